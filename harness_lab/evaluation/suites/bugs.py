"""The `bugs` suite: fix a short function, which is scored on held-out test cases."""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random
from typing import Any

from harness_lab.agent.trace import Trace
from harness_lab.environments.in_memory import run_python
from harness_lab.evaluation.suites.specs import TaskSpec, join_lines
from harness_lab.tasks.material import GOODS


@dataclass(frozen=True)
class FunctionScorer:
    """A scorer that calls the function in the sandbox and compares its results outside it."""

    module: str
    function: str
    cases: tuple[tuple[object, object], ...]  # pairs of an argument and the expected result

    def __call__(self, trace: Trace) -> bool:
        code = f"from {self.module} import {self.function}\n[{self.function}(x) for x in inputs]"
        result = run_python(code, trace.files, {"inputs": [argument for argument, _ in self.cases]})
        return result.ok and result.value == [expected for _, expected in self.cases]


def _build_task(
    rng: Random,
    specification: str,
    source: str,
    reference_solution: Callable[[Any], object],
    generate_input: Callable[[], object],
) -> TaskSpec:
    module, name = rng.choice(["helpers", "stats", "toolkit"]), source[4:].partition("(")[0]
    cases = [
        (argument, reference_solution(argument))
        for argument in (generate_input() for _ in range(43))
    ]
    test_lines = [
        f"from {module} import {name}\n",
        *(f"assert {name}({argument!r}) == {expected!r}" for argument, expected in cases[:3]),
        'print("All tests pass.")',
    ]
    prompt = rng.choice(
        [
            f"{name} in {module}.py should return {specification}, but it has a bug. Fix it.",
            f"Repair {module}.py so that {name} returns {specification}.",
            f"verify.py fails. Correct {name} in {module}.py: it must return {specification}.",
        ]
    )
    files = {f"{module}.py": f"{source}\n", "verify.py": join_lines(test_lines)}
    return TaskSpec(prompt, files, FunctionScorer(module, name, tuple(cases[3:])))


def _generate_numbers(rng: Random, *required_values: int) -> list[int]:
    numbers = [rng.randint(1, 60) for _ in range(rng.randint(3, 5))] + list(required_values)
    return rng.sample(numbers, len(numbers))


def boundary(rng: Random) -> TaskSpec:
    limit = rng.randint(10, 50)
    return _build_task(
        rng,
        f"how many of the scores are at least {limit}",
        f"def count_high(scores):\n    return len([s for s in scores if s > {limit}])",
        lambda scores: sum(score >= limit for score in scores),
        lambda: _generate_numbers(rng, limit),
    )


def off_by_one(rng: Random) -> TaskSpec:
    start = rng.randint(1, 4)
    return _build_task(
        rng,
        f"the sum of the whole numbers from {start} up to and including n",
        f"def sum_to(n):\n    return sum(range({start}, n))",
        lambda n: sum(range(start, n + 1)),
        lambda: rng.randint(5, 90),
    )


def wrong_order(rng: Random) -> TaskSpec:
    count = rng.randint(2, 3)
    return _build_task(
        rng,
        f"the {count} largest values, largest first",
        f"def top(values):\n    return sorted(values)[:{count}]",
        lambda values: sorted(values, reverse=True)[:count],
        lambda: _generate_numbers(rng, 0, 61),
    )


def lost_total(rng: Random) -> TaskSpec:
    fee = rng.randint(2, 9)
    return _build_task(
        rng,
        f"the sum of the prices plus a single fee of {fee}",
        f"def bill(prices):\n    total = {fee}\n    for price in prices:\n"
        "        total = price\n    return total",
        lambda prices: sum(prices) + fee,
        lambda: _generate_numbers(rng),
    )


def early_return(rng: Random) -> TaskSpec:
    step = rng.randint(2, 5)
    return _build_task(
        rng,
        f"all the numbers that are multiples of {step}, in their order",
        "def multiples(numbers):\n    found = []\n    for n in numbers:\n"
        f"        if n % {step} == 0:\n            found.append(n)\n        return found",
        lambda numbers: [n for n in numbers if n % step == 0],
        lambda: _generate_numbers(rng, step, 3 * step),
    )


def missed_case(rng: Random) -> TaskSpec:
    separator = rng.choice("-_+")
    return _build_task(
        rng,
        f"the words of the title in lower case, joined by {separator!r}",
        f"def slug(title):\n    return {separator!r}.join(title.split())",
        lambda title: separator.join(title.lower().split()),
        lambda: " ".join(rng.sample(GOODS, 3)).title(),
    )


FAMILIES = (boundary, off_by_one, wrong_order, lost_total, early_return, missed_case)
