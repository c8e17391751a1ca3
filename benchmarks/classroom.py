"""A class on one real Ollama: `python benchmarks/classroom.py [--students 30] [--sample 2]`.

Each student is a process with its own cache and its own task seed, and all start together. Before
each task and after the last, a student sends a marker request, whose schema allows only a string
that is unique to that request. A reply with any other text was delivered to the wrong request.
The exit status is 1 after any error or misrouted reply.
"""

import argparse
import json
import multiprocessing
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from threading import Barrier
from typing import TYPE_CHECKING

import harness_lab as lab
from harness_lab.errors import LabError
from harness_lab.models.base import Model, OnText, Reply, Request

if TYPE_CHECKING:
    from harness_lab.models.base import Vectors


@dataclass
class StudentResult:
    replies: list[Reply] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    task_count: int = 0
    marker_count: int = 0
    misrouted_count: int = 0


class LoggingModel(Model):
    """The default model, which appends each of its replies to `replies`."""

    def __init__(self, replies: list[Reply]) -> None:
        self._model, self._replies = lab.load_model(), replies
        self.name = self._model.name

    def complete(self, request: Request, on_text: OnText | None = None) -> Reply:
        self._replies.append(reply := self._model.complete(request, on_text))
        return reply

    def embed(self, texts: Sequence[str]) -> "Vectors":
        return self._model.embed(texts)


def run_student(index: int, sample_size: int, barrier: Barrier) -> StudentResult:
    result = StudentResult()
    model = LoggingModel(result.replies)
    agent = lab.Agent(lab.load_harness("reference"), model)
    tasks = lab.load_tasks("files", sample_size, 1000 + index) if sample_size else []
    with tempfile.TemporaryDirectory() as cache_directory:
        os.environ.update(HARNESS_LAB_MODE="live", HARNESS_LAB_CACHE=cache_directory)
        barrier.wait()
        for task_index, task in enumerate([*tasks, None]):
            marker = f"s{index}t{task_index}"
            try:
                reply = model.chat(f"Say {marker}.", schema={"const": marker}, max_tokens=16)
                result.marker_count += 1
                result.misrouted_count += not reply.text.startswith(json.dumps(marker))
                if task:
                    agent(task)
                    result.task_count += 1
            except LabError as error:
                result.errors.append(str(error))
    return result


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--students", type=int, default=30, help="concurrent students")
    parser.add_argument("--sample", type=int, default=2, help="tasks for each student")
    options = parser.parse_args()
    with multiprocessing.Manager() as manager, ProcessPoolExecutor(options.students) as pool:
        barrier = manager.Barrier(options.students + 1, timeout=300)
        futures = [
            pool.submit(run_student, index, options.sample, barrier)
            for index in range(options.students)
        ]
        barrier.wait()
        start_time = time.perf_counter()
        results = [future.result() for future in futures]
        minutes = (time.perf_counter() - start_time) / 60

    replies = [reply for result in results for reply in result.replies]
    errors = [error for result in results for error in result.errors]
    task_count = sum(result.task_count for result in results)
    marker_count = sum(result.marker_count for result in results)
    misrouted_count = sum(result.misrouted_count for result in results)
    token_count = sum(reply.prompt_tokens + reply.reply_tokens for reply in replies)
    latencies = [reply.seconds for reply in replies] or [0.0]
    print(f"{options.students} students on {lab.load_model().name}: {minutes:.1f} minutes")
    print(f"errors: {len(errors)}", *sorted(set(errors)), sep="\n  ")
    print(f"misrouted replies: {misrouted_count} of {marker_count} marker requests")
    for name, count in [("tasks", task_count), ("calls", len(replies)), ("tokens", token_count)]:
        print(f"{name}: {count:,} ({count / minutes:,.1f} a minute)")
    print(f"latency: median {statistics.median(latencies):.1f} s, maximum {max(latencies):.1f} s")
    return int(bool(errors or misrouted_count))


if __name__ == "__main__":
    sys.exit(main())
