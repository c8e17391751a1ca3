import numpy as np
import pytest

import harness_lab as lab
from harness_lab.errors import InvalidInputError
from harness_lab.evaluation.runner import EvaluationAbortedError
from harness_lab.evaluation.statistics import Comparison, compute_wilson_interval
from tests.fake_ollama import build_reply_lines

TASKS = [lab.Task(str(n), check=lab.Expect("yes"), family=f"f{n % 2}") for n in range(10)]


def make_solver(numbers):
    model = lab.Scripted(lambda r: "yes" if int(r.messages[-1]["content"]) in numbers else "no")
    return lab.Agent(lab.Harness(), model)


def test_results_report_rates_costs_and_comparisons():
    results = lab.evaluate({"old": make_solver({0, 9}), "new": make_solver(range(9))}, TASKS)
    assert results.summary["passed"].to_dict() == {"old": 2, "new": 9}
    assert results.summary["tokens"].tolist() == [2, 2]
    assert results.by_family()["new"].to_dict() == {"f0": "5/5", "f1": "4/5"}
    assert results.compare("new", "old") == Comparison("new", "old", 10, wins=8, losses=1)
    assert results.compare("new", "old").verdict == "better"
    assert results.compare("old", "new").verdict == "worse"
    assert results.compare("old", "old").verdict == "no clear difference"
    assert results.source == "scripted"


def test_pairing_is_by_task_and_not_by_position():
    first = lab.evaluate({"a": make_solver({0})}, TASKS)
    second = lab.evaluate({"b": make_solver({0})}, TASKS[:4][::-1])
    assert (first + second).compare("a", "b") == Comparison("a", "b", 4, 0, 0)
    with pytest.raises(InvalidInputError, match="rename"):
        first + first


def test_wilson_interval_matches_a_published_value():
    assert compute_wilson_interval(81, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)


@pytest.mark.parametrize(("n", "win", "loss"), [(20, 0.2, 0.2), (20, 0.5, 0.05), (100, 0.1, 0.02)])
def test_paired_interval_has_nominal_coverage(n, win, loss):
    samples = np.random.default_rng(0).multinomial(n, [win, loss, 1 - win - loss], size=1500)
    intervals = [Comparison("a", "b", n, wins, losses).interval for wins, losses, _ in samples]
    assert 0.93 < np.mean([low <= win - loss <= high for low, high in intervals]) < 0.985


@pytest.mark.parametrize("finished", [0, 3])
def test_an_interrupt_keeps_finished_work(finished):
    def solver(task):
        if int(task.prompt) == finished:
            raise KeyboardInterrupt
        return make_solver({0})(task)

    results = lab.evaluate(solver, TASKS)
    assert len(results.table) == finished
    assert f"stopped after {finished} of 10" in repr(results)


def test_server_fault_aborts_without_scoring_and_rerun_resumes(ollama):
    ollama.chat = lambda body: (
        build_reply_lines("yes") if len(ollama.get_bodies()) != 5 else (500, "crash")
    )
    with pytest.raises(EvaluationAbortedError, match="crash") as raised:
        lab.evaluate(lab.Harness(), TASKS)
    assert raised.value.results.table["passed"].tolist() == [True] * 4
    results = lab.evaluate(lab.Harness(), TASKS)
    assert results.table["passed"].all()
    assert (results.source, len(ollama.get_bodies())) == ("cached and live", 11)


def test_solver_receives_no_scorer():
    received = []
    lab.evaluate(lambda task: received.append(task) or lab.Trace(task, {}), TASKS[:1])
    assert received == [lab.Task("0")]


@pytest.mark.parametrize(
    ("solver", "tasks", "message"),
    [
        (str, TASKS, "must return a Trace"),
        (str, [], "no tasks"),
        (str, [lab.Task("?")], "no scorer"),
    ],
)
def test_invalid_arguments_raise_input_error(solver, tasks, message):
    with pytest.raises(InvalidInputError, match=message):
        lab.evaluate(solver, tasks)


def test_adding_in_place_replaces_a_solver_that_is_run_again():
    def evaluate_answers(**answers):
        solvers = {
            name: lambda task, answer=answer: lab.Trace(task, {}, answer=answer)
            for name, answer in answers.items()
        }
        return lab.evaluate(solvers, [lab.Task("Say yes.", check=lab.Expect("yes"))])

    results = before = evaluate_answers(first="no", second="no")
    results += evaluate_answers(first="yes")
    assert dict(results.summary.passed) == {"second": 0, "first": 1}
    assert (results.caveats, before.summary.passed["first"]) == ([], 0)

    stopped = lab.Results(before.outcomes, 5)
    stopped += evaluate_answers(third="yes")
    assert "3 of 6" in stopped.caveats[0]


def test_interval_bound_near_zero_is_not_rounded_to_zero():
    text = repr(Comparison("a", "b", total=32, wins=0, losses=5))
    assert "worse" in text
    assert "-29 to -0." in text
