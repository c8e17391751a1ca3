"""Exercises of lesson 15, learning in the weights."""

import math
from collections.abc import Callable
from random import Random

from harness_lab.course.check import exercise
from harness_lab.grading.checks import expect, require


@exercise(
    "A reply is short, so you can try every start and every end.",
    "`end` runs from start + 1 to len(ratios), both included.",
    "Take min of the pairs, with the slice's sum as the key. Handle None first.",
)
def worst_span(answer: Callable[[list[int]], object], rng: Random) -> None:
    negative_ratio = -rng.randint(3, 9)
    expect(answer, ([2, negative_ratio, 1, -2, 5],), (1, 4), "A span may contain a positive ratio.")
    expect(answer, ([-1, 4, negative_ratio],), (2, 3), "It may end with the last token.")
    expect(answer, ([0, -negative_ratio],), None, "No ratio is negative.")


@exercise(
    "One adapter has rank * (rows + columns) parameters.",
    "So each step of rank costs the same: rows + columns, added up over the matrices.",
    "Divide the budget by that with //.",
)
def largest_rank(answer: Callable[..., int], rng: Random) -> None:
    rows, columns, rank = rng.randint(300, 900), rng.randint(20, 200), rng.randint(2, 16)
    shapes, cost_per_rank = [(rows, columns), (rows, rows)], 3 * rows + columns
    expect(answer, (shapes, rank * cost_per_rank), rank, "The budget may be used up exactly.")
    expect(answer, (shapes, rank * cost_per_rank - 1), rank - 1, "It may not be exceeded.")


@exercise(
    "Write dot(a, b), the sum of the products.",
    "The projection is confound times dot(vector, confound) / dot(confound, confound).",
    "Subtract it element by element. Check for a zero before you divide.",
)
def without(answer: Callable[..., list[float]], rng: Random) -> None:
    a, b = rng.randint(1, 5), rng.randint(2, 5)
    vector, confound, expected = [a + b, b - a, 7], [2, 2, 0], [a, -a, 7]
    actual = answer(list(vector), list(confound))
    is_close = isinstance(actual, list) and len(actual) == 3 and math.dist(actual, expected) < 1e-6
    require(
        is_close, f"without({vector}, {confound}) gave {actual!r}, and not the list {expected}."
    )
    expect(answer, (vector, [0, 0, 0]), vector, "There is nothing to project out.")
