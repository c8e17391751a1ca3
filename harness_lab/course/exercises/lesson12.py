"""Exercises of lesson 12, improving a harness with scores."""

from collections.abc import Callable
from random import Random

from harness_lab.course.check import exercise
from harness_lab.grading.checks import expect
from harness_lab.tasks.material import PROJECTS


@exercise(
    "First compare sum(new) with sum(old). A tie is not a gain.",
    "Add up new minus old for each family, in a dict or a Counter.",
    "A family may trade one task for another. Only its total must not fall.",
)
def no_family_falls(answer: Callable[..., bool], rng: Random) -> None:
    a, b = rng.sample(PROJECTS, 2)
    cases = [
        ("1000", "1011", True, "It gains two, and no family falls."),
        ("1000", "0011", False, f"The total rises, but {a} falls from 1 to 0."),
        ("1000", "0110", True, f"{a} trades one task for another, so it does not fall."),
        ("1010", "1010", False, "A tie is not a gain."),
    ]
    for old, new, expected, explanation in cases:
        before, after = ([bit == "1" for bit in bits] for bits in (old, new))
        expect(answer, ([a, a, b, b], before, after), expected, explanation)


@exercise(
    "A candidate is dominated if another is at least as good on both metrics, and better on one.",
    "Higher is better for the score, and lower is better for the tokens.",
    "Keep each name for which not any(...) of the others dominates it, and then sort by tokens.",
)
def frontier(answer: Callable[[dict[str, tuple[float, int]]], list[str]], rng: Random) -> None:
    a, b, c = rng.sample(PROJECTS, 3)
    tokens = rng.randint(100, 400)
    cases = [
        (
            {a: (0.8, tokens * 3), b: (0.5, tokens), c: (0.4, tokens * 2)},
            [b, a],
            f"{b} dominates {c}.",
        ),
        ({a: (0.5, tokens * 2), b: (0.5, tokens)}, [b], "At the same score, the cheaper one wins."),
        ({a: (0.5, tokens), b: (0.7, tokens)}, [b], "At the same cost, the higher score wins."),
    ]
    for archive, expected, explanation in cases:
        expect(answer, (archive,), expected, explanation)


@exercise(
    "Go through the pairs of question and answer, and search the text for each answer.",
    "`answer in text` finds 12 inside 3120. Use a pattern with (?<!\\w) and (?!\\w) around it.",
    "re.escape(answer) keeps a period from matching anything. Search the question the same way.",
)
def crib_sheet(answer: Callable[[str, dict[str, str]], list[str]], rng: Random) -> None:
    n, name = rng.randint(11, 98), rng.choice(PROJECTS)
    cases = [
        (f"The port is {n}.", "Which port?", f"{n}", True, "The answer occurs in the text."),
        (f"Try up to 1{n}0 times.", "Which port?", f"{n}", False, "It is part of a longer number."),
        (f"Use {n}x5 tiles.", "Which version?", f"{n}.5", False, "A period is not a wildcard."),
        (f"Read {name} first.", f"Is it {name} or not?", name, False, "The question has it too."),
    ]
    for text, question, correct_answer, is_leaked, explanation in cases:
        expect(answer, (text, {question: correct_answer}), [question] * is_leaked, explanation)
