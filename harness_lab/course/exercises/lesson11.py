"""Exercises of lesson 11, evaluating agents."""

from collections.abc import Callable
from random import Random

from harness_lab.course.check import exercise
from harness_lab.grading.checks import expect, require
from harness_lab.tasks.material import GOODS


@exercise(
    "For one task, pass^k is comb(c, k) / comb(n, k). Take the mean over the tasks.",
    "Do not raise the overall pass rate to the power k: tasks differ, and that hides it.",
    "max((k for k in range(1, n + 1) if ... >= target), default=0)",
)
def streak(answer: Callable[[list[int], int, float], int], rng: Random) -> None:
    n = rng.randint(4, 8)
    cases = [
        ([n, 0], 0.5, n, "One task always passes and one never, so pass^k is 0.5 for every k."),
        ([n - 1], 1.5 / n, n - 2, "With one failure among n runs, pass^k is (n - k) / n."),
        ([1, 1, 0], 0.6, 0, "Even pass^1 is below the target."),
    ]
    for counts, target, expected, explanation in cases:
        expect(answer, (counts, n, target), expected, explanation)


@exercise(
    "Call judge(a, b) and judge(b, a).",
    "The second call gives the probability of b, so the probability of a is 1 minus that.",
    "If a's mean is m, b's is 1 - m. They are abs(2 * m - 1) apart.",
)
def both_orders(answer: Callable[..., str | None], rng: Random) -> None:
    a, b = rng.sample(GOODS, 2)
    cases = [(0.95, 0.7, a), (0.7, 0.95, b), (0.9, 0.86, None), (0.3, 0.15, a), (0.1, 0.1, None)]
    for first, second, expected in cases:
        probabilities = {(a, b): first, (b, a): second}
        actual = answer(lambda *pair, probabilities=probabilities: probabilities[pair], a, b)
        require(
            actual == expected,
            f"judge({a!r}, {b!r}) is {first} and judge({b!r}, {a!r}) is {second}, "
            f"so it should give {expected!r}, not {actual!r}.",
        )


@exercise(
    "Turn each question into a key, and compare keys.",
    "re.findall(r'[a-z0-9]+', text.lower()) gives the runs. A tuple of them can go in a set.",
    "Keep the order of the runs: '7 from 9' and '9 from 7' are different questions.",
)
def leaked(answer: Callable[[list[str], list[str]], list[str]], rng: Random) -> None:
    item, (x, y) = rng.choice(GOODS), rng.sample(range(2, 9), 2)
    example = f"Take {x} from {y}: how many {item} remain?"
    cases = [
        (
            f" take {x} from  {y}, HOW many {item} remain",
            True,
            "Case and punctuation do not count.",
        ),
        (f"Take {y} from {x}: how many {item} remain?", False, "The order of the words counts."),
        (f"Take {x} from {y}0: how many {item} remain?", False, "Digits count."),
    ]
    for test, is_leaked, explanation in cases:
        expect(answer, (["Why?", example], ["When?", test]), [test] * is_leaked, explanation)
