"""`evaluate` with several jobs. Events and barriers set the order of completion."""

import _thread
import os
import signal
import subprocess
import sys
import threading

import pytest

import harness_lab as lab
from harness_lab.errors import InvalidInputError
from harness_lab.evaluation import jobs
from harness_lab.evaluation.runner import EvaluationAbortedError
from tests.fake_ollama import build_reply_lines

TASKS = [lab.Task(str(n), check=lab.Expect("yes"), id=str(n)) for n in range(4)]
TIMEOUT = 30


def get_task_ids(results):
    return [outcome.task.id for outcome in results.outcomes]


def test_results_keep_task_order_when_jobs_finish_in_reverse():
    finished = [threading.Event() for _ in TASKS]

    def solve_after_next_task(task):
        index = int(task.prompt)
        assert all(event.wait(TIMEOUT) for event in finished[index + 1 :])
        finished[index].set()
        return lab.Trace(task, {}, answer=task.prompt)

    results = lab.evaluate(solve_after_next_task, TASKS, jobs=4)
    assert results.table["answer"].tolist() == get_task_ids(results) == list("0123")


def test_cache_filled_by_jobs_replays_in_a_serial_run(ollama):
    barrier = threading.Barrier(4, timeout=TIMEOUT)
    ollama.chat = lambda body: [barrier.wait(), build_reply_lines(body["messages"][-1]["content"])][
        1
    ]
    concurrent, serial = (lab.evaluate(lab.Harness(), TASKS, jobs=n) for n in (4, 1))
    assert concurrent.table.drop(columns="source").equals(serial.table.drop(columns="source"))
    assert (serial.table["answer"].tolist(), serial.source) == (list("0123"), "cached")


@pytest.mark.parametrize("is_interrupt", [True, False])
def test_interrupt_or_fault_returns_finished_runs_without_waiting(monkeypatch, is_interrupt):
    monkeypatch.setattr(jobs, "GRACE_SECONDS", 0.05)
    released, blocked_threads = threading.Event(), []

    def generate_reply(request):
        prompt = request.messages[-1]["content"]
        if prompt == "3" and not is_interrupt:
            raise lab.Unavailable("crash")
        if prompt in ("1", "3"):
            blocked_threads.append(threading.current_thread())
            if prompt == "3":
                _thread.interrupt_main()
            released.wait(TIMEOUT)
            return "print('not finished')"
        return "finish('yes')"

    model, harness = lab.Scripted(generate_reply), lab.Harness(format="code")
    try:
        results = lab.evaluate(harness, TASKS, model, jobs=2)
        assert is_interrupt
    except EvaluationAbortedError as error:
        results = error.results
    assert (get_task_ids(results), results.planned) == (["0", "2"], 4)
    released.set()
    for thread in blocked_threads:
        thread.join(TIMEOUT)
    assert len(model.requests) == 4  # the cancelled runs made no second request


def test_error_of_the_earliest_task_is_raised():
    later_failed = threading.Event()

    def raise_error(task):
        if task.prompt == "0":
            later_failed.wait(TIMEOUT)
        later_failed.set()
        raise RuntimeError(f"task {task.prompt}")

    with pytest.raises(RuntimeError, match="task 0"):
        lab.evaluate(raise_error, TASKS, jobs=2)


@pytest.mark.parametrize("options", [{"jobs": 0}, {"jobs": 1.5}, {"jobs": 2, "scheduler": "x"}])
def test_invalid_job_count_is_rejected(options):
    with pytest.raises(InvalidInputError, match="jobs"):
        lab.evaluate(lab.Harness(), TASKS, **options)


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
@pytest.mark.parametrize("command", ["eval", "improve"])
def test_command_exits_on_sigint_while_requests_are_in_flight(ollama, tmp_path, command):
    barrier = threading.Barrier(4, timeout=TIMEOUT)
    ollama.chat = lambda body: [barrier.wait(), ollama.stopped.wait(), []][2]
    arguments = [command, "bare", "--tasks", "arithmetic", "--seed", "4321", "--jobs", "3"]
    arguments += ["--out", str(tmp_path / "out")] if command == "improve" else []
    process = subprocess.Popen([sys.executable, "-m", "harness_lab", *arguments], env=os.environ)
    try:
        barrier.wait()
        process.send_signal(signal.SIGINT)
        assert process.wait(TIMEOUT) == 130
    finally:
        process.kill()
