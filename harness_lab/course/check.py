"""Define and check lesson exercises. A wrong or unfinished answer never stops the notebook."""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from random import Random

from harness_lab.course import exercises
from harness_lab.errors import InvalidInputError
from harness_lab.grading.checks import CheckFunction, Verdict, run_check

ROUND_COUNT = 8


@dataclass(frozen=True)
class Exercise:
    name: str
    check_function: CheckFunction
    hints: tuple[str, ...]


_shipped_exercises: dict[str, Exercise] = {}
_user_exercises: dict[str, Exercise] = {}


def exercise(*hints: str) -> Callable[[CheckFunction], CheckFunction]:
    """Return a decorator that registers a check function as an exercise of the same name.

    The function is called as `function(answer, rng)` once in each round, and reports a wrong
    answer through `expect` or `require`. It takes precedence over a shipped exercise of that name.

    Args:
        *hints: The hints that `hint` prints, from the most general to the most specific.
    """
    if not all(isinstance(text, str) for text in hints):
        raise InvalidInputError(
            'Each hint must be a string, as in @lab.exercise("First hint.", "Second hint."); '
            "for no hints, write @lab.exercise()."
        )

    def register(function: CheckFunction) -> CheckFunction:
        is_shipped = function.__module__.startswith(f"{exercises.__name__}.")
        registry = _shipped_exercises if is_shipped else _user_exercises
        registry[function.__name__] = Exercise(function.__name__, function, hints)
        return function

    return register


@cache
def load_exercises() -> dict[str, Exercise]:
    """Return the exercises of the shipped lessons, by name."""
    for module in pkgutil.iter_modules(exercises.__path__):
        import_module(f"{exercises.__name__}.{module.name}")
    return _shipped_exercises


def check(answer: object, name: str | None = None, seed: int | None = None) -> Verdict:
    """Test the answer to an exercise on generated inputs, and return the verdict.

    Args:
        answer: The function to test.
        name: The exercise's name. Defaults to the name of `answer`.
        seed: The seed of the generated inputs. By default they differ on each call.
    """
    definition = _find_exercise(name or answer)
    if not callable(answer):
        raise InvalidInputError(f"Pass the function itself, as in lab.check({definition.name}).")
    return run_check(definition.name, definition.check_function, answer, Random(seed), ROUND_COUNT)


def hint(name: object, stage: int = 1) -> None:
    """Print the first hints of an exercise.

    Args:
        name: The exercise's name, or a function of that name.
        stage: The number of hints to print.
    """
    definition, stage = _find_exercise(name), max(stage, 1)
    if not definition.hints:
        print(f"{definition.name} has no hints.")
    for number, text in enumerate(definition.hints[:stage], 1):
        print(f"Hint {number}: {text}")
    if stage < len(definition.hints):
        print(f'For more, run lab.hint("{definition.name}", {stage + 1}).')


def _find_exercise(name_or_function: object) -> Exercise:
    name = getattr(name_or_function, "__name__", str(name_or_function))
    available = load_exercises() | _user_exercises
    if name not in available:
        raise InvalidInputError(
            f"There is no exercise {name!r}. If the lesson imports a module of exercises, run "
            f"that cell first. The defined exercises are {', '.join(available)}."
        )
    return available[name]
