"""Exercises of lesson 08, feedback loops."""

from collections.abc import Callable
from random import Random

from harness_lab.course.check import exercise
from harness_lab.evaluation.suites.specs import join_lines
from harness_lab.grading.checks import expect, require
from harness_lab.tasks.material import GOODS


@exercise(
    "Keep the lines for which line.startswith('FAILED').",
    "line.partition(' - ')[2] is all that follows the first dash.",
    "dict.fromkeys(messages) removes duplicates and keeps the order. Apply the limit after that.",
)
def digest(answer: Callable[[str, int], list[str]], rng: Random) -> None:
    late, early = sorted(f"no {item}" for item in rng.sample(GOODS, 2))
    failed = [f"FAILED test_{n} - {message}" for n, message in enumerate([early, early, late])]
    cases = [
        (failed, 5, [early, late], "Give each message once, in order of appearance."),
        (failed, 2, [early, late], "Duplicates do not count towards the limit."),
        (failed, 1, [early], "Apply the limit."),
        (["FAILED test_a - 3 - 1 is not 4"], 5, ["3 - 1 is not 4"], "Split at the first ' - '."),
        (["PASSED test_a - FAILED before"], 5, [], "This line does not begin with FAILED."),
    ]
    for lines, limit, expected, explanation in cases:
        expect(answer, (join_lines(lines), limit), expected, explanation)


@exercise(
    "Use `for _ in range(limit)`, and keep the latest error in a variable that starts as ''.",
    "Keep a set of all the errors seen. Comparing with just the last would miss a cycle.",
    "Break when `not error or error in seen`, and return the work after the loop.",
)
def until_stuck(answer: Callable[..., str], rng: Random) -> None:
    a, b, c, d = (f"no {item}" for item in rng.sample(GOODS, 4))
    for errors, limit, calls in [([a, "", b], 3, 2), ([a, b, a, c], 4, 3), ([a, b, c, d], 3, 3)]:
        feedback_log: list[str] = []

        def attempt(
            feedback: str, feedback_log: list[str] = feedback_log, errors: list[str] = errors
        ) -> tuple[str, str]:
            feedback_log.append(feedback)
            require(len(feedback_log) <= len(errors), f"With the errors {errors}, it did not stop.")
            return f"draft {len(feedback_log)}", errors[len(feedback_log) - 1]

        actual, case = answer(attempt, limit), f"With the errors {errors} and a limit of {limit},"
        expected = ["", *errors[: calls - 1]]
        require(
            feedback_log == expected,
            f"{case} attempt should be given {expected}, but got {feedback_log}.",
        )
        require(actual == f"draft {calls}", f"{case} it gave {actual!r}, not 'draft {calls}'.")


@exercise(
    "Score the empty list once, before the loop, and remember the best score so far.",
    "For each note, score kept + [note]. That makes a new list, and leaves kept as it was.",
    "Update both kept and the best score, and only when the new score is strictly higher.",
)
def descend(answer: Callable[..., list[str]], rng: Random) -> None:
    notes = [f"Check the {item}." for item in rng.sample(GOODS, 6)]
    gains, calls = dict(zip(notes, [-1, 3, 0, -2, -1, 1], strict=True)), []

    def score(kept: list[str]) -> int:
        calls.append(kept)
        return 5 + sum(gains[note] for note in kept)

    explanation = f"The score starts at 5, and the notes add {list(gains.values())}."
    expect(answer, (notes, score), [notes[1], notes[5]], explanation)
    require(len(calls) <= 7, f"It called score {len(calls)} times for 6 notes; 7 is enough.")
