"""Solutions to lesson 10."""

from itertools import pairwise


def debate_tokens(agents: int, rounds: int, question: int, reply: int) -> int:
    return agents * rounds * (question + reply) + agents * (rounds - 1) * (agents - 1) * reply


def swings(rounds: list[dict[str, int]], right: int) -> tuple[int, int]:
    transitions = [
        (before[agent], after[agent]) for before, after in pairwise(rounds) for agent in after
    ]
    corrected_count = sum(old != right and new == right for old, new in transitions)
    return corrected_count, sum(old == right and new != right for old, new in transitions)


def weighted_vote(answers: dict[str, int | None], weights: dict[str, float]) -> int | None:
    totals: dict[int, float] = {}
    for agent, answer in answers.items():
        if answer is not None:
            totals[answer] = totals.get(answer, 0) + weights.get(agent, 0)
    return max(totals, key=totals.__getitem__, default=None)
