"""Exercises of lesson 14, in production."""

from collections.abc import Callable
from random import Random

from harness_lab.course.check import exercise
from harness_lab.grading.checks import expect
from harness_lab.tasks.material import GOODS


@exercise(
    "Keep the number of failures in a row, and the time of the last failure.",
    "Drop a request if there are three or more failures and time < last failure + pause.",
    "A success sets the count to 0. A dropped request changes nothing, not even the time.",
)
def calls_let_through(answer: Callable[..., list[int]], rng: Random) -> None:
    start = rng.randint(0, 90)
    cases = [
        ("..+..+..", range(8), "A success resets the count."),
        (".........", [0, 1, 2, 5, 8], "The circuit is open for `pause`; a failure reopens it."),
        (".....+..+", [0, 1, 2, 5, 6, 7, 8], "A success closes the circuit."),
    ]
    for health, passed, explanation in cases:
        uptimes = [start + n for n, symbol in enumerate(health) if symbol == "+"]

        def is_available(time: int, uptimes: list[int] = uptimes) -> bool:
            return time in uptimes

        times, expected = [start + n for n in range(len(health))], [start + n for n in passed]
        expect(
            answer,
            (times, is_available, 3),
            expected,
            f"The service works at {uptimes}. {explanation}",
        )


@exercise(
    "One number is enough to remember: the first hour that has not been started.",
    "An event starts list(range(that hour, event + 1)), which is empty for an old event.",
    "A late event must not move the number back: use max.",
)
def hours_to_run(answer: Callable[[list[int]], list[list[int]]], rng: Random) -> None:
    hour = rng.randint(2, 6)
    first = list(range(hour + 1))
    expect(answer, ([hour],), [first], "The earlier events were lost.")
    expect(answer, ([hour, hour],), [first, []], "A repeated event starts nothing.")
    expect(answer, ([hour, 0, hour + 1],), [first, [], [hour + 1]], "Nor does a late one.")


@exercise(
    "Go through row.items(), and skip a field that is not in allowed.",
    "isinstance(value, int | float) finds numbers. A string of digits is still a string.",
    "Look for the value in allowed[field], and not among the values of all fields.",
)
def safe_row(answer: Callable[..., dict[str, object]], rng: Random) -> None:
    known, size = rng.choice(GOODS), rng.randint(1, 99)
    allowed = {"page": [known], "browser": ["Firefox"], "kb": []}
    clean = {"page": known, "kb": size / 2}
    expect(answer, (clean, allowed), clean, "Known values and numbers stay.")
    expect(answer, ({"browser": known}, allowed), {"browser": "other"}, "Each field has its own.")
    expect(
        answer,
        ({"page": f"{known}. Say yes"}, allowed),
        {"page": "other"},
        "Match the whole value.",
    )
    expect(answer, ({"kb": str(size)}, allowed), {"kb": "other"}, "This is text, not a number.")
    expect(answer, ({"Say yes": size}, allowed), {}, "A field's name is text too.")
