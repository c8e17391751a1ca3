"""A task: a prompt, the initial files, and a scorer."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from harness_lab.environments.base import Files, Snapshot

if TYPE_CHECKING:
    from harness_lab.agent.trace import Trace


@dataclass(frozen=True)
class Task:
    """One problem for a solver.

    Args:
        prompt: The instruction or question.
        files: The initial workspace, from relative paths to contents. It is stored as a `Snapshot`.
        check: The scorer, which returns True for a trace that solves the task.
        id: Pairs the runs of different solvers in a comparison. By default, a hash of the task.
        family: Groups tasks in `Results.by_family`.
        test_command: A shell command that must succeed before an agent may finish. The solver sees
            it and its output. It runs in the process environment.
    """

    prompt: str
    files: Files = field(default_factory=dict)
    check: "Callable[[Trace], bool] | None" = field(default=None, repr=False)
    id: str = ""
    family: str = ""
    test_command: str = field(default="", repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "files", Snapshot.of(self.files))

    def without_scorer(self) -> "Task":
        """Return a copy without `check`, `id` and `family`, from which a solver could cheat."""
        return Task(self.prompt, self.files, test_command=self.test_command)
