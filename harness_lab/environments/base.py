"""The interface between the agent loop and the sandbox in which its actions run."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Self

from harness_lab.environments.snapshot import MAX_BYTES as MAX_BYTES
from harness_lab.environments.snapshot import MAX_FILES as MAX_FILES
from harness_lab.environments.snapshot import Snapshot as Snapshot
from harness_lab.environments.snapshot import normalize_path as normalize_path
from harness_lab.errors import InvalidInputError

Files = Mapping[str, str]  # relative file name -> text
Names = Mapping[str, object]  # variable name -> host function or value

MAX_READ_BYTES = 64_000_000


@dataclass(frozen=True)
class ResourceLimits:
    """Limits on one execution.

    Args:
        seconds: The timeout. Time spent in host functions does not count.
        memory: The memory limit in bytes.
        output: The number of characters after which output is truncated.
        processes: The limit on processes and threads.
    """

    seconds: float = 5.0
    memory: int = 256_000_000
    output: int = 20_000
    processes: int = 64


DEFAULT_LIMITS = ResourceLimits()


@dataclass(frozen=True)
class ExecutionResult:
    """The outcome of one execution.

    Args:
        output: What the code printed.
        files: The files after the execution.
        error: The exception, exit status or exceeded limit. Empty on success.
        value: The value of the last expression, for Python.
    """

    output: str
    files: Snapshot
    error: str = ""
    value: object = None

    @property
    def ok(self) -> bool:
        return not self.error


class ExecutionError(RuntimeError):
    """Raised by tools that run code. The message is the code's output, then its error."""


class Environment(ABC):
    """A sandbox and its files. Use it in a `with` statement, or call `close`.

    Args:
        files: The initial files. They are never modified.
    """

    def __init__(self, files: Mapping[str, str | bytes] | None = None) -> None:
        self._snapshot = Snapshot.of({} if files is None else files)

    @abstractmethod
    def run_python(
        self, code: str, names: Names | None = None, limits: ResourceLimits | None = None
    ) -> ExecutionResult:
        """Run Python in the files' directory.

        Args:
            code: The source code.
            names: Host functions and values that `code` may use. The functions may read and write
                this environment while `code` is running.
            limits: Replaces the environment's default limits.
        """

    @abstractmethod
    def run_shell(self, command: str, limits: ResourceLimits | None = None) -> ExecutionResult:
        """Run bash in the files' directory.

        Args:
            command: The command line.
            limits: Replaces the environment's default limits.
        """

    def read(self, name: str) -> str:
        """Return the text of the file `name`, or raise `FileNotFoundError`."""
        return self._snapshot[self._resolve_readable(name)]

    def read_bytes(self, name: str) -> bytes:
        """Return the bytes of the file `name`, or raise `FileNotFoundError`."""
        return self._snapshot.read_bytes(self._resolve_readable(name))

    def write(self, name: str, content: str | bytes) -> None:
        """Create or replace the file `name`."""
        self._snapshot = self._snapshot.with_changes({name: content})

    def snapshot(self) -> Snapshot:
        """Return the current files. Later changes do not affect the result."""
        return self._snapshot

    def restore(self, snapshot: Mapping[str, str | bytes]) -> None:
        """Replace all files with those of `snapshot`."""
        self._snapshot = Snapshot.of(snapshot)

    def close(self) -> None:  # noqa: B027
        """End the environment's processes, if it has any. Its snapshots stay valid."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _resolve_readable(self, name: str) -> str:
        if (path := normalize_path(name)) not in self._snapshot:
            names = ", ".join(islice(self._snapshot, 20))
            raise FileNotFoundError(f"No file {name}. The files are: {names}")
        if (size := self._snapshot.get_size(path)) > MAX_READ_BYTES:
            raise InvalidInputError(
                f"{name} has {size // 10**6:,} MB, and at most {MAX_READ_BYTES // 10**6} MB can be "
                "read at once; use SQL or the shell on it."
            )
        return path


def validate_files(files: Files) -> dict[str, str]:
    """Return `files` as a sorted dict with normalized names, or raise `InvalidInputError`."""
    return dict(Snapshot.of(files))


def format_rollback_error(cause: object) -> str:
    """Return the error of an execution whose file changes were invalid and were rolled back."""
    return f"The changes to the files were dropped: {cause}"


def truncate_text(text: str, limit: int) -> str:
    """Return the first `limit` characters of `text`, with a marker if any were removed."""
    return text if len(text) <= limit else f"{text[:limit]}\n[cut after {limit} characters]"
