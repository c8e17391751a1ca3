"""Solutions to lesson 11."""

import re
from collections.abc import Callable
from math import comb
from statistics import mean


def streak(counts: list[int], n: int, target: float) -> int:
    def compute_pass_hat_k(k: int) -> float:
        return mean(comb(c, k) / comb(n, k) for c in counts)

    return max((k for k in range(1, n + 1) if compute_pass_hat_k(k) >= target), default=0)


def both_orders(judge: Callable[[str, str], float], a: str, b: str) -> str | None:
    probability_a = (judge(a, b) + 1 - judge(b, a)) / 2
    if abs(2 * probability_a - 1) < 0.1:
        return None
    return a if probability_a > 0.5 else b


def leaked(examples: list[str], tests: list[str]) -> list[str]:
    def normalize_question(question: str) -> tuple[str, ...]:
        return tuple(re.findall(r"[a-z0-9]+", question.lower()))

    example_keys = set(map(normalize_question, examples))
    return [test for test in tests if normalize_question(test) in example_keys]
