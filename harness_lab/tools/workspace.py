"""A tool's access to the files of the environment in which the agent runs."""

from harness_lab.environments.base import (
    Environment,
    ExecutionResult,
    Files,
    Snapshot,
    normalize_path,
)
from harness_lab.registry import get_environment_class


class Workspace:
    """Passed to a tool whose first parameter has this type. The model never supplies it.

    Args:
        files: An environment to share with running code, or the files for a new in-memory one.
    """

    def __init__(self, files: Files | Environment) -> None:
        self.environment: Environment = (
            files if isinstance(files, Environment) else get_environment_class("in_memory")(files)
        )
        self.answer: str | None = None

    @property
    def files(self) -> Snapshot:
        """The current files. Assign a mapping to replace them all."""
        return self.environment.snapshot()

    @files.setter
    def files(self, files: Files) -> None:
        if isinstance(files, Snapshot):
            self.environment.restore(files)
            return
        # A dict holds only text, so a file whose text is unchanged keeps its bytes and its mode.
        current = self.files
        names = set(map(normalize_path, files))
        deleted = {name: None for name in current if name not in names}
        changed = {name: text for name, text in files.items() if current.get(name) != text}
        self.environment.restore(current.with_changes({**deleted, **changed}))

    def read(self, name: str) -> str:
        """Return the text of the file `name`, or raise `FileNotFoundError`."""
        return self.environment.read(name)

    def read_bytes(self, name: str) -> bytes:
        """Return the bytes of the file `name`, or raise `FileNotFoundError`."""
        return self.environment.read_bytes(name)

    def write(self, name: str, text: str | bytes) -> None:
        """Create or replace the file `name`, with `text` as its content."""
        self.environment.write(name, text)

    def run_shell(self, command: str) -> ExecutionResult:
        """Run the bash command line `command` on the files, and keep its changes."""
        return self.environment.run_shell(command)
