"""Running jobs on threads, with the results of a serial loop.

Results are yielded in input order. A shared budget needs more than that: a job must not spend
calls that a serial loop would have given to an earlier job. So each job declares the most model
calls it can make, and `Budget` calls `wait_for_earlier_jobs` before each request.
"""

import math
import threading
import time
from collections.abc import Callable, Generator, Sequence
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field
from typing import TypeVar

from harness_lab.errors import InvalidInputError, Unavailable

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_THREADS = 60  # below the size of the interpreter pool, so that subagents cannot deadlock
GRACE_SECONDS = 2.0  # how long earlier jobs may continue after a later job has raised
_POLL_SECONDS = 0.1  # on Windows, Ctrl-C does not interrupt a wait without a timeout
_state_changed = threading.Condition()  # guards every `_Batch`


class BudgetExceededError(Unavailable):
    """A request was refused because it could exceed the limit on calls or tokens."""


class JobCancelled(BaseException):
    """Unwinds a job whose result is no longer needed. `except Exception` does not catch it."""


@dataclass
class _Batch:
    """The state of one `map_ordered` call."""

    stop_index: int  # jobs from this index on are cancelled
    max_calls_per_job: float
    enclosing_jobs: tuple[tuple["_Batch", int], ...]
    next_index: int = 0
    running: set[int] = field(default_factory=set)
    error: BaseException | None = None  # of the job at `stop_index`
    deadline: float = math.inf


# The batch and index of this thread's job, after those of the jobs that it is nested in.
_current_jobs: ContextVar[tuple[tuple[_Batch, int], ...]] = ContextVar("jobs", default=())


def validate_job_count(jobs: int) -> None:
    if not isinstance(jobs, int) or jobs < 1:
        raise InvalidInputError(f"jobs is {jobs!r}; pass an integer of at least 1.")


def map_ordered(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    jobs: int,
    max_calls_per_job: float = math.inf,
) -> Generator[tuple[Item, Result], None, None]:
    """Yield each item with `function(item)`, in input order.

    On an exception or Ctrl-C, the unfinished jobs are cancelled without waiting for their
    requests, the finished ones are yielded, and the exception is raised.

    Args:
        function: Called once for each item.
        items: The inputs.
        jobs: The number of threads, up to `MAX_THREADS`. With 1, no thread is started.
        max_calls_per_job: An upper bound on the model calls that `function` makes for one item.
    """
    validate_job_count(jobs)
    if jobs == 1:
        yield from ((item, function(item)) for item in items)
        return
    batch = _Batch(len(items), max_calls_per_job, _current_jobs.get())
    results: dict[int, Result] = {}
    try:
        for _ in range(min(jobs, len(items), MAX_THREADS)):
            # Daemon threads, because a `ThreadPoolExecutor` delays exit until its requests end.
            arguments = (_run_jobs, batch, function, items, results)
            threading.Thread(target=copy_context().run, args=arguments, daemon=True).start()
        for index, item in enumerate(items):
            with _state_changed:
                while index not in results:
                    if batch.error and (
                        index >= batch.stop_index or time.monotonic() > batch.deadline
                    ):
                        raise batch.error
                    _state_changed.wait(_POLL_SECONDS)
            yield item, results.pop(index)
    except (GeneratorExit, BudgetExceededError):
        raise  # the caller left the loop, or a serial loop would have ended at this index
    except BaseException:
        _cancel_batch(batch)
        yield from [(items[index], result) for index, result in sorted(results.copy().items())]
        raise
    finally:
        _cancel_batch(batch)


def raise_if_cancelled() -> None:
    """Raise `JobCancelled` if the calling thread runs a job that has been cancelled."""
    if any(index >= batch.stop_index for batch, index in _current_jobs.get()):
        raise JobCancelled


def wait_for_earlier_jobs(can_afford: Callable[[float], bool]) -> None:
    """Block until no earlier job is running, or `can_afford(the most calls they can make)`."""
    with _state_changed:
        while True:
            raise_if_cancelled()
            call_bounds = [
                batch.max_calls_per_job
                for batch, index in _current_jobs.get()
                for other_index in batch.running
                if other_index < index
            ]
            if not call_bounds or can_afford(sum(call_bounds)):
                return
            _state_changed.wait()


def _run_jobs(
    batch: _Batch,
    function: Callable[[Item], Result],
    items: Sequence[Item],
    results: dict[int, Result],
) -> None:
    """The body of a worker thread: run the next job until none is left."""
    while True:
        with _state_changed:
            if (index := batch.next_index) >= batch.stop_index:
                return
            batch.next_index += 1
            batch.running.add(index)
        _current_jobs.set((*batch.enclosing_jobs, (batch, index)))
        try:
            raise_if_cancelled()
            results[index] = function(items[index])
        except BaseException as error:
            with _state_changed:
                if index < batch.stop_index:
                    batch.stop_index, batch.error = index, error
                    batch.deadline = min(batch.deadline, time.monotonic() + GRACE_SECONDS)
        with _state_changed:
            batch.running.remove(index)
            _state_changed.notify_all()


def _cancel_batch(batch: _Batch) -> None:
    with _state_changed:
        batch.stop_index = 0
        _state_changed.notify_all()
