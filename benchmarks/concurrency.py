"""Speed-up of `jobs`: `python benchmarks/concurrency.py [TASK_COUNT]`. Needs no Ollama.

A fake Ollama server in a separate process answers each request after 200 ms, and serves any number
at once. Every measurement starts with an empty cache, so each request reaches the server.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import harness_lab as lab

LATENCY_SECONDS = 0.2
SERVER_SOURCE = f"""
import sys, time
from tests.fake_ollama import FakeOllama, build_reply_lines

FakeOllama.request_queue_size = 128
server = FakeOllama()
server.chat = lambda body: time.sleep({LATENCY_SECONDS}) or build_reply_lines("Answer: 7")
print(server.host, flush=True)
sys.stdin.read()
"""


def measure_run(run: Callable[[int], object], jobs: int) -> tuple[float, object]:
    """Return the wall time of `run(jobs)` with an empty cache, and its result."""
    with tempfile.TemporaryDirectory() as cache_directory:
        os.environ["HARNESS_LAB_CACHE"] = cache_directory
        started = time.perf_counter()
        result = run(jobs)
        return time.perf_counter() - started, result


def main(task_count: int) -> None:
    harness = lab.Harness(max_steps=1)
    tasks = [lab.Task(f"Sum {n} and 7.", check=lab.Expect(str(n + 7))) for n in range(task_count)]

    def run_evaluate(jobs: int) -> object:
        return lab.evaluate(harness, tasks, jobs=jobs).table.drop(columns="seconds").to_csv()

    def run_improve(jobs: int) -> object:
        result = lab.improve(harness, tasks, rounds=2, budget=lab.Budget(800), jobs=jobs)
        return result.harness, result.table.to_csv(), result.budget.calls

    def run_harness2(jobs: int) -> object:
        result = lab.harness2(harness, tasks[:4], k=2, budget=lab.Budget(800), jobs=jobs)
        return result.harness, result.table.to_csv(), result.budget.calls

    measure_run(run_evaluate, 8)  # warm-up: imports, and the index of the recordings
    for run in (run_evaluate, run_improve, run_harness2):
        (serial_seconds, expected), (seconds, actual) = measure_run(run, 1), measure_run(run, 8)
        print(
            f"{run.__name__.removeprefix('run_')}: {serial_seconds:.2f} s with 1 job, "
            f"{seconds:.2f} s with 8 ({serial_seconds / seconds:.1f}x); "
            f"results are {'identical' if actual == expected else 'DIFFERENT'}",
            flush=True,
        )


if __name__ == "__main__":
    with subprocess.Popen(
        [sys.executable, "-c", SERVER_SOURCE],
        cwd=Path(__file__).parents[1],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as server:
        assert server.stdout
        os.environ.update(OLLAMA_HOST=server.stdout.readline().strip(), HARNESS_LAB_MODE="auto")
        for name in ("HARNESS_LAB_BASE_URL", "HARNESS_LAB_MODEL"):
            os.environ.pop(name, None)
        main(int(sys.argv[1]) if sys.argv[1:] else 96)
