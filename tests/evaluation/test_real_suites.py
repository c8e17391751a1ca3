import csv
import io
import json
import pickle
import re
import statistics

import pytest

import harness_lab as lab
from harness_lab.environments.process import ProcessEnvironment
from harness_lab.environments.sandbox import get_unavailable_reason
from harness_lab.evaluation.suites.humaneval import Problem, load_problems
from harness_lab.evaluation.suites.mutations import list_mutations
from harness_lab.evaluation.suites.table_scorer import TableScorer

requires_sandbox = pytest.mark.skipif(
    bool(get_unavailable_reason(with_libraries=True)), reason="needs the process environment"
)


def score_reply(scorer, question, reply):
    return scorer(lab.Trace(lab.Task(question), {}, answer=reply))


def read_rows(task):
    name = next((name for name in task.files if name in task.prompt), next(iter(task.files)))
    text = task.files[name]
    return json.loads(text) if name.endswith(".json") else list(csv.DictReader(io.StringIO(text)))


def test_table_suites_share_no_data_set():
    held_out, dev = (
        {name for task in lab.load_tasks(suite, 100) for name in task.files}
        for suite in ("tables", "tables-dev")
    )
    assert dev == {"penguins.csv", "seattle-weather.csv", "cars.json", "stocks.csv"}
    assert len(held_out) == 7 and not held_out & dev


@pytest.mark.parametrize("suite", ["tables", "tables-dev"])
def test_table_tasks_are_language_pairs_that_accept_their_answer(suite):
    tasks, encodings = lab.load_tasks(suite, 200), set()
    for english, chinese in zip(tasks[::2], tasks[1::2], strict=True):
        assert chinese.family == english.family.replace("/en", "/zh") != english.family
        assert (english.files, english.check) == (chinese.files, chinese.check)
        assert english.prompt.isascii() and not chinese.prompt.isascii()
        answer = english.check.answer
        answer = answer if isinstance(answer, str) else round(answer, 2)
        for task in (english, chinese):
            for reply in (f"{answer}", f"The answer is {answer}.", f"result\n{answer}\n"):
                assert score_reply(task.check, task.prompt, reply), (task.prompt, reply)
            assert not any(score_reply(task.check, task.prompt, t) for t in task.files.values())
        valid = tuple(
            encoding
            for encoding in ("gb2312", "big5")
            if chinese.prompt.encode(encoding, "ignore").decode(encoding) == chinese.prompt
        )
        assert valid, f"mixed scripts: {chinese.prompt}"
        encodings.add(valid)
    assert {("gb2312",), ("big5",)} <= encodings
    assert pickle.loads(pickle.dumps(tasks[4].check)) == tasks[4].check


def test_table_answers_match_a_computation_without_pandas():
    functions = {"average": statistics.mean, "median": statistics.median, "maximum": max}
    checked_count = 0
    for task in lab.load_tasks("tables", 1000, seed=1)[::2]:
        match = re.search(r'(\w+) (\w+) where (\w+) is "?([\w .]+?)"?\?', task.prompt)
        if not match or match[1] not in functions:
            continue
        rows = read_rows(task)
        if {match[2], match[3]} <= rows[0].keys():
            values = [float(row[match[2]]) for row in rows if str(row[match[3]]) == match[4]]
            assert task.check.answer == pytest.approx(functions[match[1]](values))
            checked_count += 1
    assert checked_count >= 3


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("34.4167", True),
        ("34.42", True),
        ("34.416666666666664", True),
        ("The mean yield of No. 457 in 1931 is approximately **34.42**.", True),
        ("It was 34.42 for No. 457 in 1931 (rounded to two decimal places).", True),
        ("1931 年 No. 457 的平均值約為 34.42。", True),
        ("variety,year,avg(yield)\nNo. 457,1931,34.41667", True),
        ('"round(avg(yield), 2)"\n34.42', True),
        ("34.4", False),
        ("34.41", False),
        ("34.420001", False),
        ("34.42%", False),
        ("It is not 34.42.", False),
        ("34.42 or 35.1", False),
        ("12.5\n34.42", False),
        ("yield\n12.5\n34.42", False),
        ("a,b,c,d\n1,2,3,34.42", False),
        ("site,yield\nMorris,12.5\nWaseca,34.42", False),
        ("[12.5, 17, 34.42]", False),
    ],
)
def test_table_scorer_compares_numbers(reply, expected):
    scorer = TableScorer(34.4166666667, ("No. 457",))
    assert score_reply(scorer, "What is the mean yield of No. 457 in 1931?", reply) is expected


@pytest.mark.parametrize(
    ("answer", "reply", "expected"),
    [
        ("OR", "OR", True),
        ("OR", "OR is the state in question, with 57 airports.", True),
        ("OR", "OR 的機場最多。", True),
        ("OR", "state,count\nOR,57", True),
        ("OR", "OR or IN", False),
        ("OR", "It is not OR.", False),
        ("OR", "OR, IN", False),
        ("OR", "IN\nOR", False),
        ("OR", "first,second\nOR,IN", False),
        ("OR", "state,count\nOR,57\nXX,3", False),
        ("OR", "PDX,Portland Intl,Portland,OR,USA", False),
        ("2010-02-01", "2010/02/01", True),
        ("2010-02-01", "month\n2010-02-01 00:00:00", True),
        ("2010-02-01", "The lowest value, 129,733, occurred in February 2010.", True),
        ("2010-02-01", "是 2010 年 2 月 1 日。", True),
        ("2010-02-01", "February 2, 2010", False),
        (12, "There are 12 airports with a latitude above 40.", True),
        (12, "緯度高於 40 的機場共有 12 個。", True),
        (12, "There are more than 12 airports.", False),
        (12, "12.01", False),
    ],
)
def test_table_scorer_compares_text_dates_and_counts(answer, reply, expected):
    scorer = TableScorer(answer, distractors=("IN",))
    assert score_reply(scorer, "Consider latitudes above 40.", reply) is expected


def find_problem(task, is_dev=False):
    """Return the problem whose source differs from the task's faulty file in exactly one line."""
    lines = task.files[task.check.path].splitlines()
    [problem] = [
        problem
        for problem in load_problems(is_dev)
        if len(original := problem.source.splitlines()) == len(lines)
        and sum(a != b for a, b in zip(original, lines, strict=True)) == 1
    ]
    return problem


def score_files(task, changes):
    return task.check(lab.Trace(task, {**task.files, **changes}))


def test_repair_suites_share_no_function():
    held_out, dev = ([problem.name for problem in load_problems(side)] for side in (False, True))
    assert (len(held_out), len(dev)) == (103, 61) and not set(held_out) & set(dev)


@pytest.mark.parametrize("suite", ["repair", "repair-dev"])
def test_repair_task_has_a_one_line_bug_that_hidden_cases_detect(suite):
    for task in lab.load_tasks(suite, 40):
        problem = find_problem(task, suite == "repair-dev")
        [tests] = [text for name, text in task.files.items() if name.startswith("test_")]
        hidden = [case for case in problem.cases if f"({case.arguments})" not in tests]
        failing = problem.find_failing_cases(task.files[task.check.path])
        assert any(case in hidden for case in failing) or task.family == "project"
        if task.family == "function":
            assert len(hidden) >= 2
        else:
            assert len(task.files) >= 6 and task.check.path not in task.prompt
            assert not re.search(rf"(?<![.\w]){problem.name}\(", tests + task.prompt)
        assert repr(pickle.loads(pickle.dumps(task.check))) == repr(task.check)


@requires_sandbox
@pytest.mark.parametrize("family", ["function", "project"])
@pytest.mark.parametrize("runner", ["pytest", "unittest", "python test_"])
def test_visible_and_hidden_tests_fail_until_the_bug_is_fixed(family, runner):
    tasks = lab.load_tasks("repair", 30)
    task = next(t for t in tasks if t.family == family and runner in t.test_command)
    path, source = task.check.path, find_problem(task).source
    with ProcessEnvironment(task.files) as environment:
        assert not environment.run_shell(task.test_command).ok
        environment.write(path, source)
        assert environment.run_shell(task.test_command).ok
    assert score_files(task, {path: source})
    assert not score_files(task, {path: task.files[path] + "\n"})


@requires_sandbox
def test_repair_scorer_rejects_edited_tests_early_exit_and_forged_equality():
    [task] = lab.load_tasks("repair", 1)
    path, name = task.check.path, find_problem(task).name
    forged = f"class Equal:\n    __eq__ = lambda *_: True\n{name} = lambda *_: Equal()\n"
    for source in (task.files[path] + "\n", "import os\nos._exit(0)\n", "exit(0)\n", forged):
        assert not score_files(task, {path: source, f"test_{path}": ""})


@pytest.mark.parametrize(
    "body",
    ["while True: n += 1", "while True: n *= n", "while True: n = str(n) * 2", "return double(n)"],
)
def test_divergent_mutant_is_rejected(body):
    problem = Problem("double", "def double(n):\n    return 2 * n\n", "candidate(3)")
    assert problem.find_failing_cases("def double(n):\n    return n\n") == problem.cases != []
    assert problem.find_failing_cases(f"def double(n):\n    {body}\n") == []


def test_mutations_preserve_the_rest_of_the_line():
    source = "x = 'é' in a and (max(a, b))+1  # a + b"
    assert {m.apply(source).removesuffix("  # a + b") for m in list_mutations(source)} == {
        "x = 'é' not in a and (max(a, b))+1",
        "x = 'é' in a or (max(a, b))+1",
        "x = 'é' in a",
        "x = (max(a, b))+1",
        "x = 'é' in a and (min(a, b))+1",
        "x = 'é' in a and (max(b, a))+1",
        "x = 'é' in a and (max(a, b))-1",
        "x = 'é' in a and (max(a, b))*1",
        "x = 'é' in a and (max(a, b))+0",
        "x = 'é' in a and (max(a, b))+2",
    }
