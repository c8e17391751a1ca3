"""Solutions to lesson 12."""

import re
from collections import Counter


def no_family_falls(families: list[str], old: list[bool], new: list[bool]) -> bool:
    gains = Counter[str]()
    for family, before, after in zip(families, old, new, strict=True):
        gains[family] += after - before
    return sum(new) > sum(old) and min(gains.values()) >= 0


def frontier(archive: dict[str, tuple[float, int]]) -> list[str]:
    def is_dominated(score: float, tokens: int) -> bool:
        others = set(archive.values()) - {(score, tokens)}
        return any(s >= score and t <= tokens for s, t in others)

    nondominated = [name for name in archive if not is_dominated(*archive[name])]
    return sorted(nondominated, key=lambda name: archive[name][1])


def crib_sheet(text: str, answers: dict[str, str]) -> list[str]:
    def contains_word(content: str, answer: str) -> bool:
        return bool(re.search(rf"(?<!\w){re.escape(answer)}(?!\w)", content))

    return [
        q
        for q, answer in answers.items()
        if contains_word(text, answer) and not contains_word(q, answer)
    ]
