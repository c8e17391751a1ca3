"""What a check function uses to test an answer, and how a notebook runs one."""

import copy
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from random import Random
from typing import Any, Literal, NamedTuple

from harness_lab.errors import Unavailable

CheckFunction = Callable[[Any, Random], object]


class CheckFailedError(Exception):
    """Raised by a check. The message gives the input, the actual and the expected result."""


class Share(NamedTuple):
    """What a check returns for partial credit.

    Args:
        earned: The fraction of the check's points, from 0 to 1.
        remark: Feedback for the student.
        tokens: A cost. If it is given, the class report has a leaderboard.
    """

    earned: float
    remark: str = ""
    tokens: int | None = None


def require(condition: object, complaint: str) -> None:
    """Fail the check unless `condition` is true.

    Args:
        condition: What must hold.
        complaint: The failure message.
    """
    if not condition:
        raise CheckFailedError(complaint)


def expect(
    function: Callable[..., object], arguments: tuple[Any, ...], wanted: Any, why: str = ""
) -> None:
    """Call an answer, and fail the check unless its result equals the expected one.

    Args:
        function: The answer.
        arguments: Its positional arguments, of which it receives a deep copy.
        wanted: The expected result. Arrays and data frames are compared as a whole.
        why: An explanation to add to the failure message.
    """
    call = f"{getattr(function, '__name__', 'answer')}({', '.join(map(repr, arguments))})"
    try:
        actual = function(*copy.deepcopy(arguments))
    except (NotImplementedError, Unavailable):
        raise
    except Exception as error:
        raise CheckFailedError(f"{call}\nraised {type(error).__name__}: {error}\n{why}") from error
    if not _are_equal(actual, wanted):
        if isinstance(wanted, list | set | str) and not isinstance(actual, type(wanted)):
            why = f"It should return a {type(wanted).__name__}."
        raise CheckFailedError(f"{call}\ngave     {actual!r}\nexpected {wanted!r}\n{why}".strip())


def _are_equal(actual: Any, expected: Any) -> bool:
    """Like `==`, which NumPy and pandas apply element by element."""
    if type(expected).__name__ in ("DataFrame", "Series"):
        return bool(expected.equals(actual))
    actual, expected = (
        value.tolist() if type(value).__module__ == "numpy" else value
        for value in (actual, expected)
    )
    return type(actual).__name__ not in ("DataFrame", "Series") and bool(actual == expected)


@dataclass(frozen=True, repr=False)
class Verdict:
    """The result of checking an answer in a notebook."""

    name: str
    status: Literal["passed", "wrong", "not started"]
    feedback: str = ""

    def __bool__(self) -> bool:
        return self.status == "passed"

    def __repr__(self) -> str:
        if self:
            return f"✓ {self.name} passes."
        state = f"✗ {self.name} is not right yet.\n{self.feedback}\n"
        if self.status == "not started":
            state = f"○ {self.name} is not started. "
        return f'{state}For a hint, run lab.hint("{self.name}").'


def run_check(
    name: str, function: CheckFunction, answer: object, rng: Random, rounds: int
) -> Verdict:
    """Call `function(answer, rng)` for `rounds` rounds in this process, up to the first failure."""
    try:
        for _ in range(rounds):
            if isinstance(share := function(answer, rng), Share) and share.earned < 1:
                raise CheckFailedError(
                    f"It earns {share.earned:.0%} of the points. {share.remark}".strip()
                )
    except NotImplementedError:
        return Verdict(name, "not started")
    except CheckFailedError as failure:
        return Verdict(name, "wrong", str(failure))
    except KeyboardInterrupt:
        return Verdict(name, "wrong", "It was interrupted. Check that every loop ends.")
    except (Exception, SystemExit) as error:
        line = traceback.extract_tb(error.__traceback__)[-1].line
        feedback = f"It raised {type(error).__name__}: {error}" + (f"\nat: {line}" if line else "")
        return Verdict(name, "wrong", feedback)
    return Verdict(name, "passed")
