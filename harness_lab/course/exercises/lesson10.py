"""Exercises of lesson 10, many agents."""

from collections.abc import Callable
from random import Random

from harness_lab.course.check import exercise
from harness_lab.grading.checks import expect
from harness_lab.tasks.material import PEOPLE


@exercise(
    "There are agents * rounds calls, and each pays for the question and its own reply.",
    "In every round but the first, each agent also reads agents - 1 replies.",
    "Add agents * (rounds - 1) * (agents - 1) * reply to the cost of the calls themselves.",
)
def debate_tokens(answer: Callable[..., int], rng: Random) -> None:
    question, reply = rng.randint(20, 90), rng.randint(10, 60)
    call_tokens = question + reply
    expect(
        answer, (4, 1, question, reply), 4 * call_tokens, "The first round has no earlier replies."
    )
    expect(answer, (1, 3, question, reply), 3 * call_tokens, "An agent reads only the others.")
    expect(
        answer,
        (4, 3, question, reply),
        12 * call_tokens + 24 * reply,
        "Eight calls read three each.",
    )


@exercise(
    "zip(rounds, rounds[1:]) gives each round with the next.",
    "For each agent, compare its answer in the two rounds with the correct one.",
    "A change from one wrong answer to another counts for neither, and nor does no change.",
)
def swings(answer: Callable[..., tuple[int, int]], rng: Random) -> None:
    (a, b), (correct, wrong, other) = rng.sample(PEOPLE, 2), rng.sample(range(10, 99), 3)
    rounds = [{a: wrong, b: correct}, {a: correct, b: correct}, {b: correct, a: other}]
    expect(answer, (rounds, correct), (1, 1), "Count every change between two rounds in a row.")
    rounds = [{a: wrong, b: correct}, {a: other, b: wrong}]
    expect(answer, (rounds, correct), (0, 1), "One wrong answer for another does not count.")


@exercise(
    "Add up the weights in a dictionary that has the answers as keys.",
    "weights.get(agent, 0) handles a missing agent. Test with `is None`: 0 is an answer.",
    "max(totals, key=totals.get, default=None) handles no answers at all.",
)
def weighted_vote(answer: Callable[..., object], rng: Random) -> None:
    (a, b, c), (x, y) = rng.sample(PEOPLE, 3), rng.sample(range(1, 99), 2)
    weights = {a: 0.3, b: 0.3, c: 0.5}
    expect(answer, ({a: x, b: x, c: y}, weights), x, "The weights behind an answer add up.")
    expect(answer, ({a: x, b: x, c: y}, {a: 0.1, c: 0.5}), y, "Sum the weights, not the votes.")
    expect(answer, ({a: 0, c: None}, weights), 0, "None is no vote, but 0 is one.")
    expect(answer, ({a: None}, weights), None, "Nobody answered.")
