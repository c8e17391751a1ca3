"""A budget shared by threads, and optimizers with several jobs against a serial run."""

import math
import pickle
import sqlite3
import threading
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

import harness_lab as lab
from harness_lab.evaluation.jobs import BudgetExceededError
from harness_lab.evaluation.runner import EvaluationAbortedError
from tests.optimizers.test_harness2 import CLERK, LEDGERS, make_student, make_teacher
from tests.optimizers.test_scored import START, imitate_examples, make_tasks


def make_slow_model(generate_reply):
    """Return a model whose latency varies by request, so that jobs finish out of order."""

    def reply_after_delay(request):
        time.sleep(zlib.crc32(repr(request).encode()) % 5 / 1000)
        return generate_reply(request)

    return lab.Scripted(reply_after_delay)


def call_from_threads(model, prompts):
    with ThreadPoolExecutor(len(prompts)) as pool:
        futures = [pool.submit(model.chat, prompt, max_tokens=10) for prompt in prompts]
    return [type(future.exception()) for future in futures if future.exception()]


def summarize_run(budget, *models):
    with closing(sqlite3.connect(budget.journal)) as connection:
        rows = connection.execute("SELECT * FROM calls").fetchall()
    requests = sorted(repr(request) for model in models for request in model.requests)
    return rows, requests, budget.cost.to_csv(), budget.exhausted


def summarize_improvement(result):
    candidates = [(c.harness, c.runs, c.score, c.evidence) for c in result.archive]
    outcomes = [*result.training_runs, *(result.test.outcomes if result.test else ())]
    return result.harness, repr(result), result.table.to_csv(), candidates, outcomes


def test_call_limit_holds_across_threads():
    budget, model = lab.Budget(calls=2), lab.Scripted(lambda request: time.sleep(0.05) or "ok")
    errors = call_from_threads(budget.meter(model, "test"), "abcdefgh")
    assert (len(model.requests), budget.calls, errors) == (2, 2, [BudgetExceededError] * 6)


def test_token_limit_holds_across_threads_and_unused_reservations_are_released():
    reply = lab.Reply("ok", prompt_tokens=100)
    budget, model = lab.Budget(tokens=600), lab.Scripted(lambda request: time.sleep(0.02) or reply)
    call_from_threads(budget.meter(model, "test"), "abcdefgh")
    assert (len(model.requests), budget.tokens) == (5, 500)  # each reserves 101 to 200 tokens


def test_identical_concurrent_requests_are_sent_and_counted_once(tmp_path):
    budget = lab.Budget(calls=1, journal=tmp_path / "journal")
    model = lab.Scripted(lambda request: time.sleep(0.05) or "ok")
    assert call_from_threads(budget.meter(model, "test"), "a" * 8) == []
    assert (len(model.requests), budget.calls) == (1, 1)


def test_failed_request_releases_its_reservation():
    budget = lab.Budget(calls=1)
    with pytest.raises(lab.LabError):
        budget.meter(lab.Scripted([]), "test").chat("a")
    assert budget.meter(lab.Scripted(["ok"]), "test").chat("a").text == "ok"


def test_metered_model_cannot_be_sent_to_a_process_that_would_not_count_its_calls():
    with pytest.raises(TypeError, match="another process"):
        pickle.dumps(lab.Budget(1).meter(lab.load_model(), "test"))


@pytest.mark.parametrize("limits", [{"calls": 7}, {"calls": 18}, {"tokens": 2500}])
@pytest.mark.parametrize("is_opaque", [False, True])
def test_evaluate_stops_at_the_same_request_as_a_serial_run(tmp_path, limits, is_opaque):
    def run_evaluation(jobs):
        budget = lab.Budget(**limits, journal=tmp_path / str(jobs))
        model = make_slow_model(imitate_examples)
        agent = lab.Agent(START, budget.meter(model, "test"))
        with pytest.raises(EvaluationAbortedError, match="exceed the budget") as raised:
            lab.evaluate(agent.__call__ if is_opaque else agent, make_tasks(30), jobs=jobs)
        assert raised.value.results.outcomes
        return raised.value.results.outcomes, str(raised.value), summarize_run(budget, model)

    assert run_evaluation(8) == run_evaluation(1)


@pytest.mark.parametrize(
    "limits", [{}, *({"calls": n} for n in (17, 45, 66, 90)), {"tokens": 2500}, {"tokens": 6000}]
)
def test_improve_with_jobs_equals_a_serial_run(tmp_path, limits):
    def run_optimizer(jobs):
        budget, lines = lab.Budget(**limits, journal=tmp_path / str(jobs)), []
        model = make_slow_model(imitate_examples)
        options = {"budget": budget, "jobs": jobs, "on_progress": lines.append}
        result = lab.improve(START, make_tasks(24), model, rounds=2, **options)
        return summarize_improvement(result), summarize_run(budget, model), lines

    assert run_optimizer(8) == run_optimizer(1)


@pytest.mark.parametrize("mode", ["parallel", "sequential"])
@pytest.mark.parametrize("max_calls", [math.inf, 1, 4, 13, 16, 60])
def test_harness2_with_jobs_equals_a_serial_run(tmp_path, mode, max_calls):
    def run_optimizer(jobs):
        budget, library = lab.Budget(max_calls, journal=tmp_path / str(jobs)), lab.Library()
        student, teacher = (make_slow_model(m.complete) for m in (make_student(), make_teacher()))
        options = {"budget": budget, "jobs": jobs, "library": library, "mode": mode}
        result = lab.harness2(CLERK, LEDGERS, student, teacher=teacher, **options)
        return summarize_improvement(result), summarize_run(budget, student, teacher), library.index

    assert run_optimizer(8) == run_optimizer(1)


def test_improve_runs_concurrently_under_a_call_limit():
    barrier = threading.Barrier(4, timeout=30)
    model = lab.Scripted(lambda request: f"finish({barrier.wait() * 0})")
    result = lab.improve(START, make_tasks(), model, rounds=0, budget=lab.Budget(800), jobs=4)
    assert result.budget.calls == 8


def test_harness2_editors_run_concurrently_under_a_call_limit():
    barrier, teacher = threading.Barrier(4, timeout=30), make_teacher()

    def wait_for_all_editors(request):
        if request.messages[-1]["content"].startswith("```python"):
            barrier.wait()
        return teacher.complete(request)

    options = {"teacher": lab.Scripted(wait_for_all_editors), "budget": lab.Budget(800), "jobs": 4}
    assert lab.harness2(CLERK, LEDGERS[:1], make_student(), **options).comparison.wins == 1
