"""Retrieving the few-shot examples that are most similar to a task, by TF-IDF cosine similarity."""

import math
import re
from collections import Counter
from functools import lru_cache
from pathlib import PurePosixPath

from harness_lab.agent.harness import Example
from harness_lab.context.preview import (
    STOP_WORDS,
    extract_question,
    find_closest_line,
    find_mentioned_files,
    read_head,
    select_relevant_files,
    split_words,
)
from harness_lab.context.ranking import SCORE_DIGITS
from harness_lab.environments.base import Files
from harness_lab.tables import detect_delimiter

Vector = dict[str, float]
STRUCTURE_WEIGHT = 1.5


def extract_features(prompt: str, files: Files) -> set[str]:
    """Return the words of `prompt` that are not in the files, and the structural features."""
    names = select_relevant_files(prompt, files)
    file_terms = split_words(" ".join(files[name] for name in names))
    query_terms = {
        word for word in split_words(extract_question(prompt, files)) - file_terms if word.isalpha()
    }
    return query_terms | {f"#{feature}" for feature in _describe_structure(prompt, files, names)}


def _describe_structure(prompt: str, files: Files, names: list[str]) -> set[str]:
    """Return features of the files `names`. An important property gets several, to weigh more."""
    features = set() if names else {"no files"}
    query_terms = split_words(extract_question(prompt, files)) - STOP_WORDS
    if line := find_closest_line(prompt, files, names):
        key = re.match(r'\W*([\w -]+)"? ?[:=]', line)
        kind = "key" if key and split_words(key[1]) <= query_terms else "line"
        features |= {f"one {kind}", f"names a {kind}", f"read the {kind}", f"just this {kind}"}
    for name in names:
        start = read_head(name, files)
        header, _, body = files[name].partition("\n")
        features |= {PurePosixPath(name).suffix, *re.findall(r"[=:{]", start)}
        if find_mentioned_files(start, files):
            features |= {"names a file", "two files"}
        if detect_delimiter(files[name]):
            features.add("table")
            if query_terms & (split_words(body) - split_words(header)):
                features |= {"names a cell", "some rows"}
        elif not line:
            features |= {
                "whole file",
                "names an entry" if query_terms & split_words(body) else "all entries",
            }
    return features


def rank_examples(examples: tuple[Example, ...], prompt: str, files: Files) -> list[Example]:
    """Return `examples`, the most similar to the task first."""
    weights, vectors = _build_index(examples)
    query_terms = extract_features(prompt, files) & weights.keys()
    scores = [
        round(
            math.fsum(weights[word] * vector[word] for word in query_terms & vector.keys()),
            SCORE_DIGITS,
        )
        for vector in vectors
    ]
    return [examples[i] for i in sorted(range(len(examples)), key=lambda i: -scores[i])]


@lru_cache(maxsize=16)
def _build_index(examples: tuple[Example, ...]) -> tuple[Vector, list[Vector]]:
    documents = [extract_features(example.task, example.files) for example in examples]
    weights = {
        word: math.log((len(documents) + 1) / (count + 0.5))
        * (STRUCTURE_WEIGHT if word[0] == "#" else 1)
        for word, count in Counter(word for terms in documents for word in terms).items()
    }
    lengths = [math.sqrt(math.fsum(weights[word] ** 2 for word in terms)) for terms in documents]
    return weights, [
        {word: weights[word] / length for word in terms}
        for terms, length in zip(documents, lengths, strict=True)
    ]
