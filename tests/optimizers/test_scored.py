"""Improving with scores, against a scripted student that can only imitate its examples."""

import re
from collections import Counter
from dataclasses import replace
from random import Random

import pytest

import harness_lab as lab
from harness_lab.errors import InvalidInputError, Unavailable
from harness_lab.optimizers import edits, scored
from harness_lab.optimizers.archive import Candidate
from harness_lab.optimizers.drafts import generate_variants
from harness_lab.optimizers.editor import edit_component
from harness_lab.optimizers.examples import build_example
from harness_lab.optimizers.proposals import Proposal, TrainingRound, demonstrate

START = lab.Harness(format="code", tools=["lookup", "write"], max_steps=2)


def make_tasks(count=12):
    return [
        lab.Task(
            f"What is key{n} in a.ini? Save it as out.txt.",
            {"a.ini": f"other = 1\nkey{n} = {7000 + n}\n"},
            lab.Expect(str(7000 + n), "out.txt"),
            f"t{n}",
        )
        for n in range(count)
    ]


def imitate_examples(request):
    """As the student, pass only with an example. As the teacher, add an extra argument."""
    texts = [message["content"] for message in request.messages]
    key = re.findall(r"key\d+", " ".join(texts))[-1:]
    if request.logprobs:
        return "get"
    if request.schema:
        return '"out.txt"'
    if texts[-1].startswith("answer = lookup"):
        return f' "{key[0]}", "nowhere")'
    if "Reply with Python code only" not in texts[0]:
        return "Be careful."
    if any("answer = lookup" in text for text in texts):
        return f'finish(lookup("a.ini", "{key[0]}"), "out.txt")'
    return "I do not know."


def test_teacher_demonstrations_raise_the_test_score():
    result = lab.improve(START, make_tasks(), lab.Scripted(imitate_examples))
    assert (result.comparison.wins, result.comparison.losses, result.comparison.total) == (4, 0, 4)
    [action] = [turn.action for turn in result.harness.examples[0].turns]
    assert re.fullmatch(
        r'answer = lookup\("a.ini", "key\d+"\)\nfinish\(answer, "out.txt"\)', action
    )
    assert [c.name for c in result.archive if c.kept] == ["start", "c1"]
    assert result.archive[2].verdict == "dropped: passed 4 of 4"  # a tie is no gain


def test_the_teacher_sees_only_training_tasks_and_the_test_comes_last():
    parts, student, teacher = (
        lab.split(make_tasks()),
        lab.Scripted(imitate_examples),
        lab.Scripted(imitate_examples),
    )
    lab.improve(START, parts, student, teacher=teacher)

    def mentions_task(request, tasks):
        return any(task.prompt in str(request.messages) for task in tasks)

    assert teacher.requests
    assert not any(mentions_task(r, parts.validation + parts.test) for r in teacher.requests)
    testing = [mentions_task(request, parts.test) for request in student.requests]
    assert testing == sorted(testing)
    assert sum(testing) == len(parts.test) * (2 + 1)  # two failed steps, or one that passes


def test_plain_harness_learns_from_sampled_runs():
    def pass_when_sampled(request):
        n = int(re.findall(r"\d+", request.messages[-1]["content"] or "0")[0])
        works = request.temperature or len(request.messages) > 1
        return f"{n} + {n} = {2 * n}\nAnswer: {2 * n}" if works else "Answer: 0"

    tasks = [lab.Task(f"Double {n}.", check=lab.Expect(str(2 * n))) for n in range(100, 109)]
    result = lab.improve(lab.Harness(), tasks, lab.Scripted(pass_when_sampled), rounds=1)
    assert result.comparison.gain == 1
    assert " + " in result.harness.examples[0].turns[0].thought


def test_leaked_answers_are_rejected_statically_or_by_validation():
    def make_leaking_proposer(encode):
        def propose(round):
            round.solved.append(lab.Trace(round.runs[0].trace.task, {}, answer=answer))
            return Proposal(round.harness.change(memory=encode(answer)), "")

        return propose

    parts = lab.split(make_tasks())
    answer = parts.train[0].check.answer
    proposers = [
        make_leaking_proposer(lambda a: f"It is {a}."),
        make_leaking_proposer(lambda a: a[::-1] + " backwards"),
    ]
    result = lab.improve(
        START, parts, lab.Scripted(imitate_examples), rounds=1, proposers=proposers
    )
    assert [c.verdict.split(":")[0] for c in result.archive[1:]] == ["memorised", "dropped"]
    assert result.harness == START
    assert "unchanged" in repr(result)


@pytest.mark.parametrize("limit", range(10, 60, 7))
def test_call_limit_is_not_exceeded_and_reserves_the_test(limit):
    model = lab.Scripted(imitate_examples)
    result = lab.improve(START, make_tasks(30), model, budget=lab.Budget(limit))
    assert len(model.requests) == result.budget.calls <= limit
    assert len(result.test.outcomes) == result.test.planned > 0


@pytest.mark.parametrize("limit", [1, 700, 1500, 2500])
def test_token_limit_is_not_exceeded(limit):
    result = lab.improve(
        START, make_tasks(30), lab.Scripted(imitate_examples), budget=lab.Budget(tokens=limit)
    )
    assert result.budget.tokens <= limit
    assert "budget" in repr(result)
    assert "Score by round" in lab.plot_rounds(result).get_suptitle()


def test_the_estimate_is_an_upper_bound():
    parts = lab.split(make_tasks())
    result = lab.improve(START, parts, lab.Scripted(lambda request: "No."))
    assert 0 < result.budget.calls <= scored.estimate_max_calls(START, parts, 4)


@pytest.mark.parametrize("fault", [KeyboardInterrupt, Unavailable])
@pytest.mark.parametrize("after", [0, 5, 11, 20])
def test_interrupted_run_resumes_and_counts_each_call_once(tmp_path, fault, after):
    uninterrupted = lab.improve(START, make_tasks(), lab.Scripted(imitate_examples))

    def fail_after_limit(request):
        if len(first.requests) > after:
            raise fault
        return imitate_examples(request)

    first, second, journal = (
        lab.Scripted(fail_after_limit),
        lab.Scripted(imitate_examples),
        tmp_path / "calls",
    )
    with pytest.raises(fault):
        lab.improve(START, make_tasks(), first, budget=lab.Budget(journal=journal))
    result = lab.improve(START, make_tasks(), second, budget=lab.Budget(journal=journal))
    assert after + len(second.requests) == result.budget.calls == uninterrupted.budget.calls
    assert (result.harness, result.budget.tokens) == (
        uninterrupted.harness,
        uninterrupted.budget.tokens,
    )


def test_split_is_disjoint_and_stratified():
    tasks = lab.load_tasks("files", 60, 5)
    parts = lab.split([*tasks, *tasks[:7]], 5)
    assert sorted(t.id for part in parts for t in part) == sorted(t.id for t in tasks)
    assert all(len({task.family for task in part}) == 10 for part in parts)
    with pytest.raises(InvalidInputError, match="at least 3"):
        lab.split(tasks[:1] * 9)


GUARD = {"guard": "def before_action(task, tool, arguments):\n    return 'No.'"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"memory": "x" * 4001}, "exceed"),
        ({"tools": ["lookup", "write", "bash"]}, "add a tool"),
        ({"plugins": {}}, "guard"),
        ({"max_steps": 9}, "limit"),
        ({"scripts": {"s": "def ("}}, "not valid Python"),
        ({"plugins": {**GUARD, "idle": "x = 1"}}, "no hook"),
        ({"guardrails": "Call run_script('gone')."}, "no script gone"),
    ],
)
def test_invalid_edit_reports_its_reason(change, message):
    old = START.change(plugins=GUARD)
    assert message in edits.find_edit_error(old.change(**change), old)


@pytest.mark.parametrize("component", edits.COMPONENTS)
def test_each_component_can_be_written_and_saved(component, tmp_path):
    trace = lab.Agent(START, lab.Scripted(imitate_examples))(lab.Task("Say hello."))
    new = edit_component(lab.Scripted([" return None"]), START, trace, component)
    assert component in edits.list_changed_fields(new, START)
    assert not edits.find_edit_error(new, START)
    lab.save_harness(new, tmp_path)
    assert lab.load_harness(tmp_path) == new


def test_output_file_is_learned_from_the_scorer_when_the_request_is_not_parsed():
    tasks = [replace(t, prompt=t.prompt.replace("Save it as", "答案寫入 ")) for t in make_tasks()]
    assert lab.improve(START, tasks, lab.Scripted(imitate_examples), rounds=1).comparison.gain == 1


def test_variants_of_a_line_are_valid_python_with_only_its_own_parts():
    rng, pieces = Random(0), ['"é,)"', "1", "f(2, 3)", "[4]", "'a'", "x", ")", "(", "\0", "k=5"]
    found = 0
    for _ in range(200):
        call = f"lookup({', '.join(rng.choices(pieces, k=rng.randint(0, 4)))})"
        line = rng.choice(["{}", "sum({})", "{}[0] # c"]).format(call)
        for variant in generate_variants(line, START.tools[0]):
            found += 1
            assert not Counter(variant) - Counter(line)
            assert edits.parse_python(variant), (line, variant)
    assert found > 200


@pytest.mark.parametrize("second_reply", ["crash", "finish(1)"])
def test_run_that_passed_in_a_failed_step_is_not_an_example(second_reply):
    [task] = make_tasks(1)
    run = lab.Agent(START, lab.Scripted(['write("out.txt", 7000)\ncrash', second_reply]))(task)
    assert task.check(run)
    training_round = TrainingRound(
        1, START, lab.Scripted([]), [], [run], [Candidate("start", START)]
    )
    assert demonstrate(training_round).harness == START


def test_new_skill_gets_an_unused_name():
    start = START.change(skills=[lab.Skill(name="learned-2", description="Old", body="Old")])
    run = lab.Agent(start, lab.Scripted(["finish(1)"]))(make_tasks(1)[0])
    edited = edit_component(lab.Scripted(["Look first."]), start, run, "skills")
    assert [skill.name for skill in edited.skills] == ["learned-2", "learned-3"]


def test_example_keeps_every_tool_call_of_a_step():
    harness = lab.Harness(format="native", tools=["read"])
    calls = [{"name": "read", "arguments": {"file": name}} for name in "ab"]
    model = lab.Scripted([lab.Reply("", tool_calls=calls), "3"])
    trace = lab.Agent(harness, model)(lab.Task("Add them.", {"a": "1", "b": "2"}))
    turns = build_example(trace, harness).turns[:2]
    assert [(turn.action, turn.observation) for turn in turns] == [
        ("read(file='a')", "1"),
        ("read(file='b')", "2"),
    ]
