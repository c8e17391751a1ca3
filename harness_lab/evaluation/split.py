"""Splitting tasks into training, validation and test sets."""

from collections.abc import Iterable
from random import Random
from typing import NamedTuple

from harness_lab.agent.task import Task
from harness_lab.errors import InvalidInputError


class Split(NamedTuple):
    train: list[Task]
    validation: list[Task]
    test: list[Task]


def split(tasks: Iterable[Task], seed: int = 0) -> Split:
    """Split tasks into three sets of equal size, stratified by family.

    Args:
        tasks: At least three distinct tasks. Duplicates are used once.
        seed: The seed of the shuffle.
    """
    distinct = list({(" ".join(t.prompt.split()), *t.files.items()): t for t in tasks}.values())
    if len(distinct) < 3:
        raise InvalidInputError(
            f"{len(distinct)} distinct tasks cannot be split for training, validation and test; "
            "give at least 3, and 60 or more for a reliable result."
        )
    rng = Random(seed)
    rng.shuffle(distinct)
    distinct.sort(key=lambda task: task.family)
    parts = [distinct[start::3] for start in range(3)]
    return Split(*(rng.sample(part, len(part)) for part in parts))
