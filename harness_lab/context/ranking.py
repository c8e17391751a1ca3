"""The lexical ranker: documents are sets of terms, and rare terms count most."""

import math
from collections import Counter
from collections.abc import Sequence, Set

# A last digit that differs between processors must not change a ranking, and so a prompt.
SCORE_DIGITS = 9


def score_texts(query_terms: Set[str], documents: Sequence[Set[str]]) -> list[float]:
    """Return, for each document, the summed inverse document frequency of its query terms."""
    matches = [query_terms & terms for terms in documents]
    frequency = Counter(term for terms in matches for term in terms)
    weights = {term: math.log((len(documents) + 0.1) / count) for term, count in frequency.items()}
    return [round(math.fsum(weights[term] for term in terms), SCORE_DIGITS) for terms in matches]


def rank_texts(
    query_terms: Set[str], documents: Sequence[Set[str]], min_ratio: float = 0.0
) -> list[int]:
    """Return the indices of `documents`, best match first. Ties keep their order.

    Args:
        query_terms: The terms to look for.
        documents: The terms of each document.
        min_ratio: Omit documents that score below this fraction of the best score.
    """
    scores = score_texts(query_terms, documents)
    threshold = min_ratio * max(scores, default=0)
    indices = (index for index, score in enumerate(scores) if score >= threshold)
    return sorted(indices, key=lambda index: -scores[index])
