from random import Random

import pytest

import harness_lab as lab
from harness_lab.optimizers.output import find_requested_files


@pytest.mark.parametrize(
    "prompt",
    [
        "Who owns example.com?",
        "Write a greeting to example.com.",
        "Write a reply to ann@example.md.",
        "Save the link to https://example.com/a/index.html.",
        "What does os.path.join return at 9 a.m, e.g. in v1.x?",
        "Write a server in Node.js.",
        "Explain requirements.txt.",
        "Who wrote a.txt? Ignore old.txt.",
        "Do not write the answer to old.txt.",
        "Write the answer here, not in old.txt.",
        "How do I open a table and save it to out.csv?",
        "Write a command that copies a.txt to b.txt.",
        "Write the default port used in config.yaml.",
        "Write a summary of README.md.",
        "Write a sentence about the settings in setup.py.",
        "Note that the port is in config.yaml.",
        "Answer the question in old.txt.",
        "The program saves its state to state.json. Name the format.",
        "Write the answer to a.txt.",
    ],
)
def test_mentioned_name_is_not_an_output_file(prompt):
    task = lab.Task(prompt, {"data/a.txt": "x"})
    assert find_requested_files(task) == []
    assert lab.extract_output(lab.Trace(task, task.files, answer="42")) == "42"


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("Who owns example.com? Write the answer to out.txt.", ["out.txt"]),
        (
            "Ignore old.txt and save the total as `results/Q1.total.json`.",
            ["results/Q1.total.json"],
        ),
        ("Could you put the sum in ./sum.csv?", ["sum.csv"]),
        ("Create a.md. Then write the count into b.txt.", ["a.md", "b.txt"]),
        ("Write the name of the most frequent customer to name.txt.", ["name.txt"]),
        ("Output file: answer.txt", ["answer.txt"]),
    ],
)
def test_write_instruction_names_an_output_file(prompt, expected):
    assert find_requested_files(lab.Task(prompt)) == expected


@pytest.mark.parametrize("suite", ["files", "files-unseen"])
def test_every_wording_in_a_suite_is_recognized(suite):
    for task in lab.load_tasks(suite, 100, 7):
        assert find_requested_files(task) == [task.check.output], task.prompt


def test_answer_to_a_question_about_a_domain_counts_as_output():
    task = lab.Task("Which port does example.com use for HTTPS?", check=lab.Expect("443"))
    result = lab.harness2(lab.Harness(), [task], lab.Scripted(lambda request: "443"), k=1)
    assert result.archive[0].verdict.startswith("submitted '443'; chosen")


def test_random_prompts_yield_only_names_that_they_contain():
    rng = Random(0)
    words = "write save to in not , . ? a.txt x/b.csv ../c.md example.com @ ( ` 答案 \n".split(" ")
    found_count = 0
    for _ in range(2000):
        prompt = " ".join(rng.choices(words, k=rng.randint(1, 12)))
        names = find_requested_files(lab.Task(prompt))
        assert set(names) <= {"a.txt", "x/b.csv"} & set(prompt.split())
        found_count += len(names)
    assert found_count > 10
