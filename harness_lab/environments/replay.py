"""Records the events of sandboxed jobs, so that they replay on machines without a sandbox."""

import hashlib
import json
import logging
from collections.abc import Callable, Sequence

from harness_lab import settings
from harness_lab.environments.base import ExecutionResult, format_rollback_error, truncate_text
from harness_lab.environments.sandbox import Message, apply_event
from harness_lab.environments.snapshot import Snapshot
from harness_lab.errors import InvalidInputError, SandboxUnavailableError
from harness_lab.recordings import Effect, fetch_results

logger = logging.getLogger(__name__)


class _UncachedEventError(Exception):
    """Carries an event out of `fetch_results` without storing it."""


class SnapshotHasher:
    """Computes content digests of successive snapshots, hashing only the files that changed."""

    def __init__(self) -> None:
        self._files, self._total = Snapshot(), 0

    def compute_digest(self, files: Snapshot) -> str:
        for name in files.find_changes(self._files):
            self._total += _hash_entry(files, name) - _hash_entry(self._files, name)
        self._files = files
        return hash_json([self._total, files.empty_directories])


def _hash_entry(files: Snapshot, name: str) -> int:
    if name not in files:
        return 0
    file = files.get_file(name)
    return int(hash_json([name, file.digest, file.executable]), 16)


def hash_json(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()


def require_sandbox(unavailable_reason: str) -> None:
    if unavailable_reason:
        raise SandboxUnavailableError(
            f"This shell command has no recording and was not run: {unavailable_reason}."
        )


def fetch_event(
    name: str, identify: Callable[[], str], request: Message | None, run: Callable[[], Message]
) -> Message:
    """Return the recorded or cached event for `request`, or else the result of `run()`.

    Args:
        name: The kind of sandbox, which is part of the key.
        identify: Returns the digest of the installed software, or raises if there is no sandbox.
        request: Everything that determines the event, or None to bypass recordings and the cache.
        run: Produces the event in a sandbox.
    """

    def run_requests(requests: Sequence[Message]) -> list[Message]:
        event = run()
        # Whether a job exceeds a limit or is killed depends on the machine's load.
        is_transient = event.get("error", "").startswith(("stopped", "exit status -"))
        if is_transient and not settings.get_recording_log_path():
            raise _UncachedEventError(event)
        return [event]

    if request is None:
        identify()
        return run()
    try:
        effect = Effect(name, lambda: (identify(), "bubblewrap"), run_requests, is_model=False)
        [(event, source)] = fetch_results(effect, [request])
    except _UncachedEventError as uncached:
        event, source = uncached.args[0], "live"
    logger.debug("Sandbox event for %s: source=%s, error=%r", name, source, event.get("error"))
    return event


def build_result(files: Snapshot, event: Message, output_limit: int) -> ExecutionResult:
    """Return the result of a job that ended with `event`, given its earlier `files`."""
    output = truncate_text(event["output"], output_limit)
    if "rejection" in event:
        return ExecutionResult(output, files, format_rollback_error(event["rejection"]))
    try:
        return ExecutionResult(output, apply_event(files, event), event["error"])
    except InvalidInputError as error:
        return ExecutionResult(output, files, format_rollback_error(error))
