"""The default environment: Monty, an interpreter for a subset of Python, in a worker process.

Monty has no sockets, processes or environment variables, and reaches the host only through the
functions in `names`. Its clock is fixed and its random numbers are seeded, so the same code gives
the same output on every machine.
"""

import atexit
from collections.abc import Mapping
from datetime import datetime
from functools import cache, wraps
from typing import Any

import pydantic_monty as monty

from harness_lab.environments.base import (
    DEFAULT_LIMITS,
    Environment,
    ExecutionResult,
    Files,
    Names,
    ResourceLimits,
    Snapshot,
    format_rollback_error,
    truncate_text,
)
from harness_lab.environments.shell import RecordedShell
from harness_lab.environments.virtual_files import ROOT, VirtualFileSystem

_POLICY: monty.OSPolicy = {
    "datetime": datetime(2025, 1, 1),
    "sleep": "zero",
    "random_start": {"seed": 0},
}


class InMemoryEnvironment(Environment):
    """Runs Python in Monty on every operating system, and bash in bubblewrap on Linux.

    Args:
        files: The initial files. They are never modified.
    """

    def __init__(self, files: Mapping[str, str | bytes] | None = None) -> None:
        super().__init__(files)
        self._shell = RecordedShell()

    def run_python(
        self, code: str, names: Names | None = None, limits: ResourceLimits | None = None
    ) -> ExecutionResult:
        limits, before = limits or DEFAULT_LIMITS, self.snapshot()
        printed = monty.CollectString(max_bytes=50 * limits.output)
        file_system: VirtualFileSystem | None = None

        def access_file(**call: Any) -> Any:  # most code opens no file, so it is built on demand
            nonlocal file_system
            file_system = file_system or VirtualFileSystem(self)
            return file_system(**call)

        variables = {name: _convert_value(value) for name, value in (names or {}).items()}
        monty_limits: monty.ResourceLimits = {
            "max_feed_duration_secs": limits.seconds,
            "max_memory": limits.memory,
        }
        value, error = None, ""
        try:
            with _get_pool().checkout(limits=monty_limits, os_policy=_POLICY) as session:
                value = session.feed_run(
                    code,
                    external_lookup={"__name__": "__main__", **variables},
                    print_callback=printed,
                    os=access_file,
                    cwd=str(ROOT),
                )
        except monty.MontyError as failure:
            error = truncate_text(_format_error(failure, limits), limits.output)
        if file_system and file_system.rejection:
            self.restore(before)
            value, error = None, format_rollback_error(file_system.rejection)
        output = truncate_text(printed.output, limits.output)
        return ExecutionResult(output, self.snapshot(), error, value)

    def run_shell(self, command: str, limits: ResourceLimits | None = None) -> ExecutionResult:
        result = self._shell.run(command, self.snapshot(), limits or DEFAULT_LIMITS)
        self.restore(result.files)
        return result

    def close(self) -> None:
        self._shell.close()


def run_python(
    code: str,
    files: Files | None = None,
    names: Names | None = None,
    limits: ResourceLimits = DEFAULT_LIMITS,
) -> ExecutionResult:
    """Run Python in Monty, on a copy of `files`.

    Args:
        code: The source code.
        files: The files in the working directory, by relative name.
        names: Host functions and values that `code` may use.
        limits: The limits on time, memory and output.
    """
    return InMemoryEnvironment(files).run_python(code, names, limits)


@cache
def _get_pool() -> monty.Monty:
    # Code can call a tool that runs code, on several threads, and each level needs a worker.
    pool = monty.Monty(max_processes=64).__enter__()
    atexit.register(pool.__exit__, None, None, None)
    return pool


def _convert_value(value: object) -> object:
    """Monty accepts no mapping but dict, as a variable or as a function's result."""
    if callable(value) and not isinstance(value, type):
        return wraps(value)(lambda *args, **kwargs: _convert_snapshot(value(*args, **kwargs)))
    return _convert_snapshot(value)


def _convert_snapshot(value: object) -> object:
    return dict(value) if isinstance(value, Snapshot) else value


def _format_error(failure: monty.MontyError, limits: ResourceLimits) -> str:
    """Return Monty's message, unless it holds a measurement that would differ on a rerun."""
    exception = failure.exception()
    if isinstance(exception, TimeoutError) or getattr(failure, "timed_out", False):
        return f"TimeoutError: stopped after {limits.seconds:g} seconds"
    if isinstance(exception, MemoryError) or isinstance(failure, monty.MontyCrashedError):
        return "MemoryError: the code used too much memory or printed too much"
    if isinstance(failure, monty.MontySyntaxError | monty.MontyRuntimeError):
        return failure.display("type-msg")
    return str(failure)
