"""Solutions to lesson 13."""

from collections import defaultdict
from random import Random


def largest_k(tasks: int, steps: int, cap: int) -> int:
    def compute_cost(k: int) -> int:
        return tasks * (4 * k * steps + 3 * k + (k > 1) + 1)

    return max((k for k in range(1, cap + 1) if compute_cost(k) <= cap), default=0)


def blindfold(outputs: dict[str, str], seed: int) -> tuple[dict[str, str], dict[str, str]]:
    names = sorted(name for name in outputs if outputs[name])
    Random(seed).shuffle(names)
    key = dict(zip("ABCDEFGH", names, strict=False))
    return {letter: outputs[name] for letter, name in key.items()}, key


def overrule(runs: list[tuple[str, str]], incumbent: str) -> str:
    programs_by_output = defaultdict(set)
    for program, output in runs:
        if output:
            programs_by_output[output].add(program)
    max_votes = max(map(len, programs_by_output.values()), default=0)
    leaders = [
        output for output in programs_by_output if len(programs_by_output[output]) == max_votes
    ]
    return leaders[0] if len(leaders) == 1 else incumbent
