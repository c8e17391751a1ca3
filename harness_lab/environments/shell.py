"""The in-memory environment's shell: bash and the system's programs, without Python's libraries."""

from contextlib import closing
from dataclasses import asdict

from harness_lab.environments.base import (
    DEFAULT_LIMITS,
    ExecutionResult,
    Files,
    ResourceLimits,
    Snapshot,
)
from harness_lab.environments.replay import (
    SnapshotHasher,
    build_result,
    fetch_event,
    require_sandbox,
)
from harness_lab.environments.sandbox import Message, Sandbox
from harness_lab.environments.sandbox import get_unavailable_reason as get_unavailable_reason


class RecordedShell:
    """Replays commands from recordings, and runs the others in one sandbox."""

    def __init__(self) -> None:
        self._sandbox, self._hasher = Sandbox(with_libraries=False), SnapshotHasher()

    def run(self, command: str, files: Snapshot, limits: ResourceLimits) -> ExecutionResult:
        files = files.with_metadata(files.source_directory)  # the key omits empty directories
        request = None
        if not files.source_directory:
            # Users' caches are keyed by this request, so its field names and order are fixed.
            texts = files.to_plain_dict()
            content = self._hasher.compute_digest(files) if texts is None else texts
            request = {"command": command, "files": content, "caps": asdict(limits)}

        def run_command() -> Message:
            event = self._sandbox.start_job({"command": command, "limits": asdict(limits)}, files)
            event.pop("empty_directories", None)
            return event

        return build_result(
            files, fetch_event("shell", _identify, request, run_command), limits.output
        )

    def close(self) -> None:
        self._sandbox.close()


def _identify() -> str:
    require_sandbox(get_unavailable_reason())
    return "bubblewrap"


def run_shell(
    command: str, files: Files | None = None, limits: ResourceLimits = DEFAULT_LIMITS
) -> ExecutionResult:
    """Run bash in a sandbox, on a copy of `files`, or replay the command's recording.

    Args:
        command: The command line.
        files: The files in the working directory, by relative name.
        limits: The limits on time, memory, output and processes.
    """
    with closing(RecordedShell()) as shell:
        return shell.run(command, Snapshot.of({} if files is None else files), limits)
