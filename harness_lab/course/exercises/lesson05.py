"""Exercises of lesson 05, tool design."""

import re
from collections.abc import Callable
from random import Random

from harness_lab.agent.trace import Action
from harness_lab.course.check import exercise
from harness_lab.evaluation.suites.specs import join_lines
from harness_lab.grading.checks import CheckFailedError, expect, require
from harness_lab.tasks.material import GOODS, PROJECTS


@exercise(
    "text.count(old) distinguishes the three cases.",
    "enumerate(text.splitlines(), 1) gives each line with its number.",
    "Raise ValueError(f'Found on lines {numbers}; quote more.') when the count is above one.",
)
def replace_once(answer: Callable[[str, str, str], str], rng: Random) -> None:
    once, twice, doubled, absent, new = rng.sample(GOODS, 5)
    lines = [f"{once}()", f"{twice}()", f"{twice}()", f"{doubled}({doubled})", "pass"]
    rng.shuffle(lines)
    source = join_lines(lines)
    expect(answer, (source, once, new), source.replace(once, new), "It occurs just once.")
    for old in (absent, twice, doubled):
        call = f"replace_once({source!r}, {old!r}, {new!r})"
        try:
            answer(source, old, new)
        except ValueError as error:
            message = str(error)
        else:
            raise CheckFailedError(
                f"{call}\nshould raise ValueError: it occurs {source.count(old)} times."
            )
        line_numbers = {str(n) for n, line in enumerate(lines, 1) if old in line}
        is_informative = (
            line_numbers <= set(re.findall(r"\d+", message))
            if line_numbers
            else "not found" in message.lower()
        )
        expected = (
            f"name line {' and '.join(sorted(line_numbers))}" if line_numbers else 'say "not found"'
        )
        require(is_informative, f"{call}\nsaid {message!r}, but should {expected}.")


@exercise(
    "First make a dict from each name to its number of matching lines, leaving out zeros.",
    "Sorting by the key (-count, name) puts the most first and breaks ties by name.",
    "Add the last string only if len(found) > limit. Its number is len(found) - limit.",
)
def tally(answer: Callable[..., list[str]], rng: Random) -> None:
    word, max_count = rng.choice(GOODS), rng.randint(2, 4)
    a, b, c, d = sorted(f"{name}.py" for name in rng.sample(PROJECTS, 4))
    files = {d: "pass\n", b: f"{word}\n", c: f"{word}\n" * max_count, a: f"{word}({word})\n"}
    all_lines = [f"{c}: {max_count}", f"{a}: 1", f"{b}: 1"]
    expect(answer, (files, word, 9), all_lines, "Count lines. The most come first, then by name.")
    expect(answer, (files, word, 3), all_lines, "Exactly at the limit, nothing is left out.")
    expect(answer, (files, word, 1), [all_lines[0], "and 2 more"], "Say how many were left out.")
    twice = {a: f"{word}\n" * 2, b: f"{word}\n" * 2}
    expect(answer, (twice, word, 1), [f"{a}: 2", "and 1 more"], "Count the files left out.")
    expect(answer, (files, "zebra", 2), [], "No file has it.")


@exercise(
    "Define the approver inside allowance, and return it.",
    "Keep the balance in a variable of allowance, and declare it nonlocal in the approver.",
    "Subtract only when you approve. A negative payment must not increase the balance.",
)
def allowance(answer: Callable[[int], Callable[[Action], bool]], rng: Random) -> None:
    total = rng.randrange(100, 500, 10)
    cases = [
        ([total - 10, 20], [True, False], "Together they are over the total."),
        (
            [total - 10, 10],
            [True, True],
            "A new approver has its own balance, and may reach the total.",
        ),
        ([total + 1, 10], [False, True], "A refused payment costs nothing."),
        ([-50, 0, total + 1], [False, False, False], "An amount must be above zero."),
    ]
    for amounts, expected, explanation in cases:
        approve = answer(total)
        require(callable(approve), f"allowance({total}) gave {approve!r}, not a function.")
        actual = [approve(Action("pay", {"amount": amount})) for amount in amounts]
        require(
            actual == expected,
            f"With {total} to spend, {amounts} gave {actual}, not {expected}. {explanation}",
        )
