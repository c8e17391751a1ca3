"""The shipped assignments, and an instructor's own."""

import json
import re
import shlex
import subprocess
import sys
import zipfile
from pathlib import Path

import nbconvert
import nbformat
import pytest

import harness_lab as lab
from harness_lab import settings
from harness_lab.errors import InvalidInputError
from harness_lab.grading.assignment import (
    ANSWER_PLACEHOLDER,
    extract_written_answers,
    list_shipped_assignments,
    parse_assignment,
    read_source,
)
from harness_lab.grading.marking import Scheme
from harness_lab.grading.release import build_handout, extract_public_source
from tests.grading.classroom import hand_in, solution

linux = pytest.mark.skipif(sys.platform != "linux", reason="grading needs Linux")
# A piece of the solution, an incorrect replacement, and the exercise that must lose points.
MUTATIONS = {
    "hw1": [
        ("<= limit", "< limit", "shorten"),
        ("-?", "", "final_number"),
        ("max(votes,", "max(sorted(votes),", "majority"),
        ("(.*)", "(.*?)", "read_action"),
        ("0 if action else format_error_count + 1", "format_error_count + (not action)", "react"),
        ("except Exception", "except KeyError", "react"),
    ],
    "hw2": [
        ("if name in files]", "if name in files][::-1]", "nearest_rules"),
        ("messages[cut:]", "messages[-keep:]", "compact"),
        ("continue", "break", "recall"),
        (
            "rescale([note[key] for note in own_notes])",
            "[note[key] for note in own_notes]",
            "recall",
        ),
        ("len(result) > budget", "len(result) >= budget", "grep"),
    ],
    "hw3": [
        ('re.findall(r"\\w+", reply.lower())', "reply.lower()", "route"),
        ("popleft", "pop", "plan"),
        ("== 1:\n            break", "<= 2:\n            break", "debate"),
        ("errors[-3:]", "errors", "with_breaker"),
        ("reply.prompt_tokens + ", "", "with_breaker"),
        ("remaining_tokens > 0", "remaining_tokens >= tokens", "fair_compare"),
    ],
    "hw4": [
        ("cache(lambda", "(lambda", "climb"),
        ("(-pair[1], pair[0])", "-pair[1]", "triage"),
        ("(good + bad) // 2", "good + 1", "first_bad"),
    ],
}


def mark_source(name, source, seed):
    code = read_source(name).partition("@hw.hidden(10")[0]  # that check needs the real model
    return Scheme(code, seed)([source]).marks


@linux
@pytest.mark.parametrize("name", list_shipped_assignments())
def test_the_solution_earns_everything_and_each_mutation_costs_only_its_exercise(name):
    source = "\n".join(solution(name))
    for seed in "abc":
        assert not [mark for mark in mark_source(name, source, seed) if mark.earned < mark.points]
    for right, wrong, exercise in MUTATIONS[name]:
        assert right in source
        lost = mark_source(name, source.replace(right, wrong), "a")
        assert {mark.exercise for mark in lost if mark.earned < mark.points} == {exercise}, wrong


@pytest.mark.parametrize("name", list_shipped_assignments())
def test_the_handout_is_current_and_its_checks_accept_the_solution(name, capsys):
    assignment, path = (
        lab.homework(name),
        settings.COURSE_DIRECTORY / "notebooks" / "homework" / f"{name}.ipynb",
    )
    assert path.read_text(encoding="utf-8") == build_handout(assignment, name)
    assert 4 <= len(assignment.exercises) <= 6
    exec("\n".join(solution(name)), names := {})
    for exercise in assignment.exercises:
        assignment.check(names[exercise])
    assert [line[0] for line in capsys.readouterr().out.splitlines()] == ["✓"] * len(
        assignment.exercises
    )


MANUAL = (settings.COURSE_DIRECTORY / "docs" / "assignments.md").read_text(encoding="utf-8")
EXAMPLE, EXTENSION = re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL)


def read_handout(code):
    return nbformat.reads(build_handout(parse_assignment(code), "quiz_checks.py"), 4)


@linux
def test_every_documented_command_runs(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = EXAMPLE + EXTENSION + "\nSECRET = 'sesame'  # sesame\n"
    hand_in(tmp_path, {"quiz.py": code, "solution.py": code})
    with zipfile.ZipFile("submissions.zip", "w") as archive:
        archive.writestr("ann.py", "def tokens(text):\n    return len(text) // 4")
    commands = re.findall(r"^harness-lab (.*)", MANUAL, re.MULTILINE)
    results = [cli(*shlex.split(command, comments=True)) for command in commands]
    assert [result.returncode for result in results] == [0] * 6, results
    assert "The solution earns 6 of 6 points." in results[1].stdout
    public = "".join(file.read_text(encoding="utf-8") for file in Path("handout").iterdir())
    assert not re.search(r"sesame|hidden\(|-\(-len|One point", public)
    assert "class Usage" in public and "-> Usage" in public
    assert "none of the answers" in results[2].stdout  # the untouched handout
    Path("handout/quiz.ipynb").write_text("my work", encoding="utf-8")
    assert "may hold work" in cli("release", "quiz.py", "--out", "handout").stderr


@linux
def test_assignment_file_earns_its_own_points():
    assert Scheme(EXAMPLE, "seed")([EXAMPLE]).total == 4


@linux
def test_release_refuses_solution_that_loses_points(cli, tmp_path):
    hand_in(tmp_path, {"quiz.py": EXAMPLE.replace("// 4)", "// 2)")})
    result = cli("release", tmp_path / "quiz.py", "--out", tmp_path / "handout")
    assert "Nothing was released" in result.stderr and "Four characters" in result.stderr
    assert not (tmp_path / "handout").exists()


@linux
def test_autograder_reports_failed_self_test(cli, tmp_path, monkeypatch):
    assert cli("release", "hw1", "--gradescope", tmp_path / "a.zip").returncode == 0
    with zipfile.ZipFile(tmp_path / "a.zip") as archive:
        archive.extractall(source := tmp_path / "source")
    assert "pydantic==" in (source / "constraints.txt").read_text(encoding="utf-8")
    files = {"submission/a.py": "\n".join(solution()), "results/results.json": ""}
    hand_in(tmp_path, files | {"source/venv/bin/python": f'#!/bin/sh\n{sys.executable} "$@"'})
    (source / "venv/bin/python").chmod(0o755)
    monkeypatch.setenv("AUTOGRADER", str(tmp_path))

    def run_autograder():
        subprocess.run(["bash", source / "run_autograder"], check=True)
        return json.loads((tmp_path / "results/results.json").read_bytes())

    assert sum(test["score"] for test in run_autograder()["tests"]) == 22
    failing = "raise OSError('no Landlock')"
    hand_in(source, {"harness_lab/grading/confinement.py": f"def Confinement(*a): {failing}"})
    (tmp_path / "submission/a.py").write_text("x = 1", encoding="utf-8")
    results = run_autograder()
    assert "self-test (no Landlock)" in results["output"] and "score" not in results


@linux
def test_assignment_and_handout_of_version_0_2_0_still_grade():
    directory = Path(__file__).parents[1] / "data" / "v0_2_0" / "homework"
    handout = nbformat.read(directory / "hw4.ipynb.json", 4)
    cells = [cell.source for cell in handout.cells if cell.cell_type == "code"]
    for code in ((directory / "hw4.py.txt").read_text(encoding="utf-8"), read_source("hw4")):
        scheme = Scheme(code.partition("@hw.hidden(10")[0], "seed")
        assert scheme(cells).cause == "no answers"
        assert scheme([*cells, *solution("hw4")]).total == 11


def test_written_answer_survives_copied_cells_and_export():
    assignment, handout = parse_assignment(EXAMPLE + EXTENSION), read_handout(EXAMPLE + EXTENSION)
    sources = [cell.source for cell in handout.cells]
    assert extract_written_answers(assignment, sources) == {"bias": ""}
    answer = "Too few.\n\n# Why\n中文"
    handout.cells[-2].source = sources[-2].replace(ANSWER_PLACEHOLDER, answer)
    script, _ = nbconvert.PythonExporter().from_notebook_node(handout)
    for cells in ([*sources, handout.cells[-2].source, "x = 1"], [script]):
        assert extract_written_answers(assignment, cells) == {"bias": answer}


@pytest.mark.parametrize("name", list_shipped_assignments())
def test_the_public_part_of_a_larger_file_has_its_visible_checks_and_no_others(name):
    whole, public = lab.homework(name), extract_public_source(read_source(name))
    assert len(parse_assignment(public).checks) == len(whole.exercises)
    assert not [check for check in whole.checks if check.hidden and check.about in public]


def test_mistakes_in_an_assignment_are_named():
    with pytest.raises(InvalidInputError, match="uses tokens"):
        extract_public_source(
            EXAMPLE.replace('("abcd" * n,), n', '("abcd" * n,), tokens("abcd" * n)')
        )
    for code, message in [("x = (", "Line 1"), ("\n1 / 0", "Line 2"), ("", "one Assignment")]:
        with pytest.raises(InvalidInputError, match=message):
            parse_assignment(code)


def test_partial_credit_is_no_tick_in_the_notebook(capsys):
    hw = lab.Assignment("quiz", "Quiz", "")

    @hw.exercise
    def guess():
        """Guess."""

    @hw.visible(points=1)
    def near(answer, rng):
        """It is near."""
        return lab.Share(0.5, "Half way.")

    hw.check(guess)
    assert capsys.readouterr().out == "✗ It is near.\nIt earns 50% of the points. Half way.\n"
