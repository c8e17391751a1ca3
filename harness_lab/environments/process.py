"""The process environment: bash and CPython with the installed libraries, in bubblewrap.

A job is a sequence of events: one for each call of a host function, then one for its end. Each
event is recorded under everything that preceded it. A replay therefore calls the real host
functions, and uses a recorded event only if they have returned what they did before.
"""

import builtins
import json
import re
import sys
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from harness_lab.environments.base import (
    Environment,
    ExecutionResult,
    Names,
    ResourceLimits,
    Snapshot,
    truncate_text,
)
from harness_lab.environments.bubblewrap import list_site_directories
from harness_lab.environments.guest.runner import decode_value, encode_value
from harness_lab.environments.replay import (
    SnapshotHasher,
    build_result,
    fetch_event,
    hash_json,
    require_sandbox,
)
from harness_lab.environments.sandbox import Message, Sandbox, apply_event, get_unavailable_reason

PROCESS_LIMITS = ResourceLimits(seconds=120.0, memory=4_000_000_000, processes=256)
MAX_HOST_CALLS = 1_000

_TEST_DURATION = re.compile(
    r"^(Ran \d+ tests?|(?:=+ )?(?:\d+ \w+(?:, \d+ \w+)*|no tests ran)) in [\d.]+s(?: \([\d:]+\))?",
    re.MULTILINE,
)
_DECODING_ERRORS = (ValueError, TypeError, KeyError, AttributeError, RecursionError)


class ProcessEnvironment(Environment):
    """Runs bash and CPython on a copy of the files, on Linux and WSL2.

    The sandbox starts at the first job that has no recording, and stays alive until `close`. Jobs
    on files from `load_directory` are never recorded or cached.

    Args:
        files: The initial files. They are never modified.
    """

    def __init__(self, files: Mapping[str, str | bytes] | None = None) -> None:
        super().__init__(files)
        self._hasher = SnapshotHasher()
        self._idle_sandboxes: list[Sandbox] = []  # a job that a host function starts needs its own

    def run_python(
        self, code: str, names: Names | None = None, limits: ResourceLimits | None = None
    ) -> ExecutionResult:
        functions = {name: value for name, value in (names or {}).items() if callable(value)}
        values = {name: value for name, value in (names or {}).items() if name not in functions}
        job = {"code": code, "functions": sorted(functions), "values": encode_value(values)}
        return self._run_job(job, functions, limits or PROCESS_LIMITS)

    def run_shell(self, command: str, limits: ResourceLimits | None = None) -> ExecutionResult:
        result = self._run_job({"command": command}, {}, limits or PROCESS_LIMITS)
        if re.search("pytest|unittest", command):  # a duration would change the next prompt
            return replace(result, output=_TEST_DURATION.sub(r"\1", result.output))
        return result

    def close(self) -> None:
        for sandbox in self._idle_sandboxes:
            sandbox.close()

    def _run_job(
        self, job: Message, functions: Mapping[str, Any], limits: ResourceLimits
    ) -> ExecutionResult:
        idle = self._idle_sandboxes
        execution = _Execution(idle.pop() if idle else Sandbox(with_libraries=True), self._hasher)
        try:
            event = execution.fetch_next_event(job | {"limits": asdict(limits)}, self._snapshot)
            for _ in range(MAX_HOST_CALLS):
                if "call" not in event:
                    break
                self._snapshot = apply_event(self._snapshot, event)
                reply = _call_host_function(functions, event["call"])
                event = execution.fetch_next_event(reply, self._snapshot)
        finally:
            if execution.is_suspended:
                execution.sandbox.close()
            idle.append(execution.sandbox)
        if "call" in event:
            event = event | {"output": "", "error": f"stopped after {MAX_HOST_CALLS} tool calls"}
        result = build_result(self._snapshot, event, limits.output)
        self._snapshot = result.files
        if not result.ok or "result" not in event:
            return result
        try:
            outcome = json.loads(event["result"])
            error = truncate_text(str(outcome.get("error", "")), limits.output)
            return replace(result, error=error, value=decode_value(outcome.get("value")))
        except _DECODING_ERRORS as failure:
            return replace(result, error=f"The code's result cannot be decoded: {failure}")


class _Execution:
    """One job's events, from recordings as far as they exist, and then from the sandbox."""

    def __init__(self, sandbox: Sandbox, hasher: SnapshotHasher) -> None:
        self.sandbox, self._hasher = sandbox, hasher
        self.is_suspended = False  # whether the sandbox is waiting for a host function's reply
        self._requests: list[tuple[Message, Snapshot]] = []
        self._events: list[Message] = []
        self._sent_count = 0
        self._history_digest: str | None = ""  # None once an event has bypassed the cache

    def fetch_next_event(self, request: Message, files: Snapshot) -> Message:
        """Return the event that follows `request`: the job, or a host function's reply."""
        self._requests.append((request, files))
        key = None
        if self._history_digest is not None and not files.source_directory:
            digest = self._hasher.compute_digest(files)
            key = {"history": self._history_digest, "files": digest, **request}
        self._events.append(event := fetch_event("process", _identify, key, self._send_requests))
        self._history_digest = hash_json([key, event]) if key else None
        return event

    def _send_requests(self) -> Message:
        """Repeat the replayed requests in the sandbox, without host calls, then send the last."""
        while True:
            index = self._sent_count
            send = self.sandbox.send_request if index else self.sandbox.start_job
            event = send(*self._requests[index])
            self._sent_count, self.is_suspended = index + 1, "call" in event
            if index == len(self._events):
                return event
            if event != self._events[index]:
                error = "stopped: the code's tool calls differ from those of its cached run"
                return {"output": "", "error": error, "changes": {}}


def _identify() -> str:
    """Return a digest that changes when a library or a system program is installed or removed."""
    require_sandbox(get_unavailable_reason(with_libraries=True))
    directories = [*list_site_directories(), Path("/usr/bin")]
    return hash_json([sys.version, *(path.stat().st_mtime_ns for path in directories)])[:32]


def _call_host_function(functions: Mapping[str, Any], call: str) -> Message:
    try:
        name, args, kwargs = decode_value(json.loads(call)["call"])
        return {"value": encode_value(functions[name](*args, **kwargs))}
    except Exception as error:
        # The sandbox has only the built-in classes, and some of those take several arguments.
        base = next(
            base
            for base in type(error).__mro__
            if getattr(builtins, base.__name__, None) is base
            and not issubclass(base, UnicodeError | BaseExceptionGroup)
        )
        arguments = list(map(str, error.args)) if base is KeyError else [str(error)]
        return {"exception": base.__name__, "arguments": arguments}
