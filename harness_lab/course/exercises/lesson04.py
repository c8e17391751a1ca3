"""Exercises of lesson 04, memory."""

from collections.abc import Callable
from random import Random

from harness_lab.course.check import exercise
from harness_lab.grading.checks import expect
from harness_lab.tasks.material import CITIES, GOODS, PEOPLE


@exercise(
    "There are two orders here: one for choosing, and another for the result.",
    "Loop over sorted(notes, key=..., reverse=True), and count words with len(text.split()).",
    "When a note does not fit, go on to the next. At the end, sort what you took by its day.",
)
def pack(answer: Callable[..., list[str]], rng: Random) -> None:
    short, brief = (f"Saw {name}." for name in rng.sample(PEOPLE, 2))
    long = f"I went all the way to {rng.choice(CITIES)}."
    early, middle, late = sorted(rng.sample(range(1, 30), 3))
    notes = [(brief, 0.2, early), (short, 0.9, late), (long, 0.5, middle)]
    rng.shuffle(notes)
    expect(answer, (notes, 2), [short], "The best note has two words, and so just fits.")
    expect(answer, (notes, 20), [brief, long, short], "All fit. The oldest comes first.")
    expect(answer, (notes, 5), [brief, short], "Skip a note that is too long, and go on.")
    expect(answer, (notes, 9), [long, short], "Higher scores are selected first.")
    expect(answer, (notes, 1), [], "Nothing fits.")


@exercise(
    "Start with the set {false}, and let it grow.",
    "A note joins the set if any of its evidence is in the set.",
    "One pass is not enough, since the ids are in no order. Repeat until a pass adds nothing.",
)
def tainted(answer: Callable[..., set[int]], rng: Random) -> None:
    false_id, valid_id, child, grandchild, other = rng.sample(range(1, 50), 5)
    evidence = {
        grandchild: [child],
        other: [valid_id],
        child: [valid_id, false_id],
        false_id: [],
        valid_id: [],
    }
    expect(answer, (evidence, other), {other}, "Nothing depends on it, but it is false itself.")
    explanation = "One false source is enough, and taint is transitive."
    expect(answer, (evidence, false_id), {false_id, child, grandchild}, explanation)


@exercise(
    "Handle the two kinds of relation separately, and join the results.",
    "For the single relations, keep a dict: a later entry overwrites an earlier one.",
    "Its key must be (subject, relation), or one person's move would replace another's.",
)
def current_facts(answer: Callable[..., set[tuple[str, str, str]]], rng: Random) -> None:
    (one, two), (old, new) = rng.sample(PEOPLE, 2), rng.sample(CITIES, 2)
    old_home, new_home, other = (
        (one, "lives in", old),
        (one, "lives in", new),
        (two, "lives in", old),
    )
    owned, born = [(one, "owns", item) for item in rng.sample(GOODS, 2)], (one, "born in", old)
    cases = [
        ([old_home, new_home], {new_home}, "The later home replaces the earlier one."),
        (owned, set(owned), "This relation is not single-valued, so both stay."),
        ([other, new_home], {other, new_home}, "These are two different people."),
        ([born, new_home], {born, new_home}, "These are two different relations."),
        ([old_home, new_home, old_home], {old_home}, "People can move back."),
    ]
    for triples, expected, explanation in cases:
        expect(answer, (triples, {"lives in", "born in"}), expected, explanation)
