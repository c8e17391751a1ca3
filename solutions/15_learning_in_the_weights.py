"""Solutions to lesson 15."""

from itertools import combinations


def worst_span(ratios: list[float]) -> tuple[int, int] | None:
    if all(ratio >= 0 for ratio in ratios):
        return None
    spans = combinations(range(len(ratios) + 1), 2)
    return min(spans, key=lambda span: sum(ratios[span[0] : span[1]]))


def largest_rank(shapes: list[tuple[int, int]], budget: int) -> int:
    return budget // sum(rows + columns for rows, columns in shapes)


def without(vector: list[float], confound: list[float]) -> list[float]:
    pairs = list(zip(vector, confound, strict=True))
    coefficient = sum(v * c for v, c in pairs) / (sum(c * c for c in confound) or 1)
    return [v - coefficient * c for v, c in pairs]
