"""Process pools: local processes or a Dask cluster, behind the `Executor` interface."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import (
    FIRST_COMPLETED,
    BrokenExecutor,
    Executor,
    Future,
    ProcessPoolExecutor,
    ThreadPoolExecutor,
    wait,
)
from contextlib import contextmanager
from itertools import islice
from typing import TypeVar

from harness_lab.errors import Unavailable

Key = TypeVar("Key")
Job = TypeVar("Job")
Result = TypeVar("Result")
MAX_IN_FLIGHT = 256  # submitted jobs, so that memory use is independent of the job count


@contextmanager
def open_worker_pool(scheduler: str | None, count: int = 1) -> Iterator[Executor]:
    """Yield an executor, and cancel its pending jobs on exit.

    Args:
        scheduler: The address of a Dask scheduler, or None to run on this machine.
        count: The number of local worker processes. With 1, jobs run on a single thread.
    """
    if scheduler:
        with _connect_cluster(scheduler) as remote:
            yield remote
        return
    pool: Executor = ThreadPoolExecutor(1)
    if count > 1:
        pool = ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _initialize_worker)
    try:
        yield pool
    except BrokenExecutor as error:
        raise Unavailable(
            "A worker process was killed; run the command again to resume."
        ) from error
    finally:
        pool.shutdown(cancel_futures=True)


def map_unordered(
    pool: Executor, function: Callable[[Job], Result], jobs: Iterable[tuple[Key, Job]]
) -> Iterator[tuple[Key, Result]]:
    """Yield each job's key and result, in order of completion.

    Args:
        pool: The executor to submit to.
        function: Called with each job.
        jobs: Pairs of a key and a job, consumed lazily.
    """
    running: dict[Future[Result], Key] = {}
    pending = iter(jobs)
    while True:
        for key, job in islice(pending, MAX_IN_FLIGHT - len(running)):
            running[pool.submit(function, job)] = key
        if not running:
            return
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            yield running.pop(future), future.result()


@contextmanager
def _connect_cluster(address: str) -> Iterator[Executor]:
    try:
        from distributed import Client, KilledWorker
    except ImportError as error:
        raise Unavailable("A cluster needs Dask; run `pip install distributed`.") from error
    try:
        client = Client(address, timeout=10, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise Unavailable(f"No Dask scheduler responds at {address}; check the address.") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=30)
        except TimeoutError as error:
            raise Unavailable(f"{address} has no workers; run `dask worker {address}`.") from error
        try:
            yield client.get_executor(pure=False)  # type: ignore[no-untyped-call]
        except KilledWorker as error:
            raise Unavailable(
                "A job killed several Dask workers; check their logs, then rerun."
            ) from error


def _initialize_worker() -> None:
    """Ignore SIGINT, which the parent handles, and exit when the parent process does."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def exit_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=exit_with_parent, daemon=True).start()
