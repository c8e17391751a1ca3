"""Loading tasks from a generated suite or from a user's file."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from random import Random

from harness_lab.agent.task import Task
from harness_lab.errors import InvalidInputError
from harness_lab.evaluation.scorers import Expect
from harness_lab.evaluation.suites import (
    arithmetic,
    books,
    bugs,
    files,
    files_unseen,
    repair,
    tables,
)
from harness_lab.evaluation.suites.specs import TaskSpec
from harness_lab.evaluation.task_files import MAX_TASKS, read_task_file

SUITES: dict[str, Sequence[Callable[[Random], TaskSpec | Task]]] = {
    "files": files.FAMILIES,
    "files-unseen": files_unseen.FAMILIES,
    "arithmetic": arithmetic.FAMILIES,
    "bugs": bugs.FAMILIES,
    "books": books.FAMILIES,
    "tables": tables.FAMILIES,
    "tables-dev": tables.DEV_FAMILIES,
    "repair": repair.FAMILIES,
    "repair-dev": repair.DEV_FAMILIES,
}
PAIRED_SUITES = ("tables", "tables-dev")  # tasks 2k and 2k + 1 share a seed and differ in language
DEFAULT_TASK_COUNT = 30


def load_tasks(
    source: str | Path, n: int | None = None, seed: int | None = None, need_answers: bool = True
) -> list[Task]:
    """Return the tasks of a suite or of a task file.

    Args:
        source: A suite's name, or the path of a task file.
        n: The number of tasks. Defaults to 30 for a suite, and to all tasks of a file.
        seed: A suite's seed, 0 by default. For a file, selects a random sample of `n` tasks
            instead of the first `n`.
        need_answers: Whether every task in a file must have an answer.
    """
    if n is not None and not 1 <= n <= MAX_TASKS:
        raise InvalidInputError(f"n={n} is out of range; request 1 to {MAX_TASKS:,} tasks.")
    if isinstance(source, str) and source in SUITES:
        return [
            _generate_task(source, seed or 0, index) for index in range(n or DEFAULT_TASK_COUNT)
        ]
    if not (path := Path(source).expanduser()).is_file():
        raise InvalidInputError(
            f"There is no task file {source}; give a file, or one of {', '.join(SUITES)}."
        )
    tasks = read_task_file(path, need_answers)
    if seed is not None and n is not None and n < len(tasks):
        return [tasks[i] for i in sorted(Random(seed).sample(range(len(tasks)), n))]
    return tasks[:n]


def _generate_task(suite: str, seed: int, index: int) -> Task:
    """Seed a generator for each task, so that a smaller sample is a prefix of a larger one."""
    name = f"{suite}/{seed}/{index}"
    family = SUITES[suite][index % len(SUITES[suite])]
    seed_index = index - index % 2 if suite in PAIRED_SUITES else index
    spec = family(Random(f"{suite}/{seed}/{seed_index}"))
    if isinstance(spec, Task):
        return replace(spec, id=name, family=family.__name__)
    check = Expect(spec.answer, spec.output) if isinstance(spec.answer, str) else spec.answer
    return Task(spec.prompt, spec.files, check, name, family.__name__)
