"""Exercises of lesson 13, improving without answers."""

from collections.abc import Callable
from random import Random

from harness_lab.course.check import exercise
from harness_lab.grading.checks import expect, require


@exercise(
    "A task takes 4 * k executions and 3 * k + 1 calls, and one call more if k is above 1.",
    "Try each k from 1 upwards, for as long as tasks * cost(k) is within the cap.",
    "k can never exceed the cap, so range(1, cap + 1) is enough. Use max(..., default=0).",
)
def largest_k(answer: Callable[[int, int, int], int], rng: Random) -> None:
    tasks, steps, k = rng.randint(2, 9), rng.randint(2, 5), rng.randint(2, 5)
    exact_cost, minimum_cost = tasks * (4 * k * steps + 3 * k + 2), tasks * (4 * steps + 4)
    cases = [
        (exact_cost, k, f"k = {k} costs exactly {exact_cost}."),
        (
            exact_cost - 1,
            k - 1,
            f"k = {k} costs {exact_cost}, with the selector and the reflector.",
        ),
        (minimum_cost, 1, "At k = 1 there is nothing to select."),
        (minimum_cost - 1, 0, f"Even k = 1 costs {minimum_cost}."),
    ]
    for cap, expected, explanation in cases:
        expect(answer, (tasks, steps, cap), expected, explanation)


@exercise(
    "Drop the empty outputs, and sort the remaining names so that their given order cannot matter.",
    "Shuffle them with Random(seed).shuffle.",
    "zip('ABCDEFGH', names) gives the key. What is shown is made from the key.",
)
def blindfold(answer: Callable[..., tuple[dict[str, str], dict[str, str]]], rng: Random) -> None:
    outputs = dict(zip(["start", "one", "two"], map(str, rng.sample(range(99), 3)), strict=True))
    first_names = set()
    for seed in range(30):
        result = answer({**outputs, "failed": ""}, seed)
        require(isinstance(result, tuple) and len(result) == 2, "Return two dicts: shown, and key.")
        shown, key = result
        require(
            sorted(key) == list("ABC") and set(key.values()) == set(outputs),
            f"With one empty output of four, the key should give A, B and C a name each: {key}",
        )
        expected = {letter: outputs[name] for letter, name in key.items()}
        require(shown == expected, f"With the key {key}, it should show {expected}, not {shown}.")
        reordered_result = answer(dict(reversed(outputs.items())), seed)
        require(
            reordered_result == result,
            "The same outputs and seed, in another order, gave another key.",
        )
        first_names.add(key["A"])
    require(
        len(first_names) == 3,
        f"Over 30 seeds, only {sorted(first_names)} ever came first. Shuffle.",
    )


@exercise(
    "Make a dict from each output to the *set* of the programs that gave it.",
    "Leave out empty outputs. Runs of the incumbent's output count like any other.",
    "Find the largest set. Return its output only if it is the only one of that size.",
)
def overrule(answer: Callable[[list[tuple[str, str]], str], str], rng: Random) -> None:
    old, new, other = map(str, rng.sample(range(10, 99), 3))
    cases = [
        ([("p", old), ("q", new), ("r", new)], new, "Two different programs beat one."),
        ([("q", new), ("q", new), ("p", old)], old, "The same program twice is one vote."),
        ([("p", old), ("q", ""), ("r", "")], old, "An empty output is not a vote."),
        ([("q", new), ("r", other)], old, "In a tie the incumbent stays."),
        ([], old, "With no votes the incumbent stays."),
    ]
    for runs, expected, explanation in cases:
        expect(answer, (runs, old), expected, explanation)
