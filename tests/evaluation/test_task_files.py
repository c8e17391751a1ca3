import csv
import io
import json
from random import Random

import pytest

import harness_lab as lab
from harness_lab.errors import InvalidInputError
from tests.test_tables import build_workbook


def load_content(tmp_path, content, name="t.csv"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return lab.load_tasks(tmp_path / name)


@pytest.mark.parametrize(
    "content",
    [
        'question,answer\n"Half of 7, 好?",3.5\n',
        '\ufeffQuestion , ANSWER,,\r\n\r\n"Half of 7, 好?", 3.5,,\r\n,,,\r\n',
        "sep=;\nMy tasks;;\n\nid;answer;question\n1;3,5;Half of 7, 好?",
        "question\tanswer\rHalf of 7, 好?\t3.5\r",
        '{"question": "Half of 7, 好?", "answer": 3.5}\r\n\r\n',
        '[\n {"Question": "Half of 7, 好?",\n  "answer": "7 / 2 = <<7/2=3.5>>\\n#### 3.5"}\n]',
    ],
)
def test_format_variants_give_the_same_task(tmp_path, content):
    [task] = load_content(tmp_path, content, "t.json" if content[0] == "[" else "t.csv")
    assert (task.prompt, task.check) == ("Half of 7, 好?", lab.Expect("3.5"))


def test_files_and_output_fields_are_normalized(tmp_path):
    record = {"question": "Sum.", "answer": 0, "files": {"./a": "1\r\n"}, "output": "o.txt"}
    [task] = load_content(tmp_path, json.dumps(record), "t.jsonl")
    assert (task.files, task.check) == ({"a": "1\n"}, lab.Expect("0", "o.txt"))
    assert "o.txt" in task.prompt


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no header"),
        ("question,answer\n", "no tasks"),
        ("q,a\n1,2\n", "question.*answer"),
        ("question,answer,answer\n1,2,3", "two columns"),
        ("question,answer\na,1\nb,\n", 'line 3: "answer" is missing'),
        ("question,answer\nOne, two,3\n", "line 2.*double quotes"),
        ('question,answer\n"a,1\nb,2\n', "line 2.*not closed"),
        ("question;answer\na;1,234\n", "line 2.*decimal mark"),
        ("question,answer,family\nHow many?,1,000\n", "line 2: 1,000 could be one answer"),
        ("question,answer,notes\na,5,easy\nb,$12,500.50\n", "line 3.*double quotes"),
        ("question,answer,points\na,5,2\nb,1,000\n", "line 3: 1,000"),
        ("question,answer\nHow many?,1,000\n", "line 2.*3 cells"),
        ("question,A,B,answer\nWhich?,cat,dog,A\n", 'line 2.*"a" would not reach'),
        ('{"question": "a", "choices": ["x", "y"], "answer": 1}', '"choices" would not reach'),
        ('{"question": "a", "answer": 1, "answer": 2}', 'line 1: "answer" is given twice'),
        ("question,answer\né,1".encode("cp1252"), "UTF-8"),
        ("question,answer\na,1".encode("utf-16-le"), "UTF-8"),
        ('{"question": "a", "answer": 1}\n\n{"question": "b",}', "line 3.*not valid JSON"),
        ('{"question": "a", "answer": [1, 2]}', "several values"),
        ('{"question": "a", "answer": 1, "files": {"../x": ""}}', "line 1.*workspace"),
        ('{"question": "a", "answer": 1, "files": ["x"]}', "names to text"),
    ],
)
def test_invalid_file_reports_line_and_cause(tmp_path, content, message):
    with pytest.raises(InvalidInputError, match=message):
        load_content(tmp_path, content)


def test_arbitrary_text_round_trips_through_csv_and_json(tmp_path):
    rng = Random(0)
    for _ in range(100):
        texts = ["q" + "".join(rng.choices(",;\t\"'\n 好\u2028\\{", k=8)) + "z" for _ in range(2)]
        csv.writer(buffer := io.StringIO(), delimiter=rng.choice(",;\t")).writerows(
            [["question", "answer"], texts]
        )
        line = json.dumps(dict(zip(["question", "answer"], texts, strict=True)), ensure_ascii=False)
        for content in (buffer.getvalue(), line):
            [task] = load_content(tmp_path, content)
            assert [task.prompt, task.check.answer] == texts


def test_random_suffix_gives_tasks_or_an_input_error(tmp_path):
    rng = Random(1)
    starts = ["question,answer\na,1\n", '{"question": "a", "answer": "1"}\n']
    for _ in range(400):
        noise = "".join(rng.choices([*',;"\n{}[]:1a ', "null", '"\\ud800"'], k=rng.randint(0, 9)))
        try:
            assert load_content(tmp_path, rng.choice(starts) + noise)[0].prompt == "a"
        except InvalidInputError as error:
            assert "t.csv, line" in str(error)


def test_seed_selects_a_random_sample(tmp_path):
    tasks = load_content(tmp_path, "question,answer\n" + "".join(f"q{n},{n}\n" for n in range(50)))
    sample = lab.load_tasks(tmp_path / "t.csv", 5, seed=1)
    assert lab.load_tasks(tmp_path / "t.csv", 5) == tasks[:5] != sample
    assert all(task in tasks for task in sample)


def test_context_field_is_in_the_prompt_and_metadata_is_not(tmp_path):
    record = {
        "ID": "chal-1",
        "Body": "A crate holds 14 pears and 5 are sold.",
        "Question": "How many are left?",
        "Equation": "( 14 - 5 )",
        "Answer": 9,
        "createdAt": "2024",
        "_private": "x",
    }
    [task] = load_content(tmp_path, json.dumps(record), "t.jsonl")
    assert task.prompt == "A crate holds 14 pears and 5 are sold.\n\nHow many are left?"


@pytest.mark.parametrize(
    ("question", "output", "is_appended"),
    [
        ("Write the sum of subtotal.txt.", "total.txt", True),
        ("Save the sum of total.txt.bak.", "total.txt", True),
        ("Save the sum of old/total.txt.", "total.txt", True),
        ("Write it to total.txt.", "out/total.txt", True),
        ("Add up total.txt.", "total.txt", True),
        ("Write the result.", "result", True),
        ("Write it to total.txt.", "total.txt", False),
        ("把答案寫到total.txt。", "total.txt", False),
    ],
)
def test_output_file_is_named_to_the_solver(tmp_path, question, output, is_appended):
    record = {"question": question, "answer": 1, "output": output}
    [task] = load_content(tmp_path, json.dumps(record), "t.jsonl")
    assert task.prompt == question + f" Write the answer to {output}." * is_appended


@pytest.mark.parametrize(
    ("content", "answers"),
    [
        ("question\tanswer\na\t2,3\nb\t007\nc\t3.10\n", ["2,3", "007", "3.10"]),
        ("question|answer\na|2,3\n", ["2,3"]),
        ("question;answer\na;1.234,50\nb;1, 2\nc;12,5%\n", ["1234.50", "1, 2", "12.5%"]),
        ('question,answer,family\na,"1,000",x\nb,2\n', ["1,000", "2"]),
        ("question,answer,points\na,5,20\nb,7,100\n", ["5", "7"]),
    ],
)
def test_answer_cells_keep_their_value(tmp_path, content, answers):
    assert [task.check.answer for task in load_content(tmp_path, content)] == answers


def test_single_question_column_keeps_its_commas(tmp_path):
    (tmp_path / "t.csv").write_text('question\nOne, two?\n"Three, four?"\n', encoding="utf-8")
    tasks = lab.load_tasks(tmp_path / "t.csv", need_answers=False)
    assert [task.prompt for task in tasks] == ["One, two?", "Three, four?"]


def test_workbook_gives_tasks(tmp_path):
    rows = [["Quiz 1"], [], ["Question", "Answer", "Points"], ["好?", 0.1 + 0.2], ["b", 1, 100]]
    tasks = load_content(tmp_path, build_workbook(rows), "t.xlsx")
    assert [(task.prompt, task.check.answer) for task in tasks] == [("好?", "0.3"), ("b", "1")]
