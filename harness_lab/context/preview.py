"""File previews: the files and the line that are most relevant to a task, by keyword overlap."""

import re
from collections.abc import Mapping
from itertools import takewhile
from pathlib import PurePosixPath

from harness_lab.context.ranking import rank_texts
from harness_lab.environments.base import Files, truncate_text
from harness_lab.tables import detect_delimiter

MAX_PREVIEW_FILES, MAX_PREVIEW_LINES, MAX_PREVIEW_CHARS = 4, 24, 1000
FILE_NAME = re.compile(r"[\w/-]+\.[a-z]{1,4}\b", re.ASCII)
STOP_WORDS = set(
    "a an and are as at be by for from in is it of on or that the this to was with".split()
)


def split_words(text: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", text.lower()))


def find_mentioned_files(text: str, files: Files) -> list[str]:
    """Return the files that `text` names, with or without their directory."""
    names = {name: name.rpartition("/")[2] for name in files}
    return [
        name
        for name, short in names.items()
        if short in text and re.search(rf"(?<![\w.-]){re.escape(short)}(?![\w-])", text, re.ASCII)
    ]


def extract_question(prompt: str, files: Files) -> str:
    """Return `prompt` without file names, and without short sentences about an output file."""
    sentences = re.split(r"(?<=[.?!])\s+", prompt)
    kept = [
        sentence
        for sentence in sentences
        if not FILE_NAME.search(sentence)
        or find_mentioned_files(sentence, files)
        or "?" in sentence
        or len(sentence.split()) > 12
    ]
    return FILE_NAME.sub("", " ".join(kept or sentences))


def _stem_words(text: str) -> set[str]:
    words = split_words(text) - STOP_WORDS
    return {word[:6].rstrip("s") if word.isalpha() else word for word in words}


def _rank_keys(question: str, texts: Mapping[str, str], min_ratio: float) -> list[str]:
    """Return the keys of the `texts` that score at least `min_ratio` of the best, best first."""
    keys, documents = list(texts), [_stem_words(text) for text in texts.values()]
    return [keys[index] for index in rank_texts(_stem_words(question), documents, min_ratio)]


def select_relevant_files(prompt: str, files: Files) -> list[str]:
    """Return the files that `prompt` names, or else the most similar; then the files they name."""
    chosen = find_mentioned_files(prompt, files)[:MAX_PREVIEW_FILES]
    if not chosen:
        texts = {name: f"{name} {text}" for name, text in files.items()}
        chosen = _rank_keys(extract_question(prompt, files), texts, min_ratio=0.7)[:3]
    linked = [
        other for name in chosen for other in find_mentioned_files(read_head(name, files), files)
    ]
    return list(dict.fromkeys(chosen + linked))[:MAX_PREVIEW_FILES]


def find_closest_line(prompt: str, files: Files, names: list[str]) -> str:
    """Return the line of the files `names` that best matches `prompt`, if it is unique.

    Tables are skipped. A line that only has words of `prompt` is returned with its paragraph.
    """
    text = "\n\n".join(files[name] for name in names if not _is_table(name, files))
    lines = [line.strip() for line in re.split(r"\n|(?<=[a-z0-9]\.) (?=[A-Z])", text)]
    numbered = {
        str(n): line
        for n, line in enumerate(lines)
        if line and not find_mentioned_files(line, files)
    }
    best = _rank_keys(extract_question(prompt, files), numbered, min_ratio=1)
    if len(best) != 1 or len(numbered) == 1:
        return ""
    index = int(best[0])
    if split_words(lines[index]) - split_words(prompt):
        return lines[index]
    above = list(takewhile(bool, reversed(lines[:index])))[:4]
    return "\n".join([*reversed(above), *list(takewhile(bool, lines[index:]))[:4]])


def _is_table(name: str, files: Files) -> bool:
    return PurePosixPath(name).suffix in (".csv", ".tsv") and bool(detect_delimiter(files[name]))


def read_head(name: str, files: Files, question: str = "") -> str:
    """Return a short file whole, and the first three lines of a table, a log or a long file."""
    lines = files[name].splitlines()
    if question and _is_table(name, files):  # rows that match the question come first
        query_terms = split_words(question) - STOP_WORDS
        lines[1:] = sorted(lines[1:], key=lambda row: -len(query_terms & split_words(row)))
    whole = len(lines) <= MAX_PREVIEW_LINES and PurePosixPath(name).suffix not in (
        ".csv",
        ".tsv",
        ".log",
    )
    excerpt = "\n".join(lines if whole else lines[:3])
    is_truncated = len(excerpt) > MAX_PREVIEW_CHARS or (not whole and len(lines) > 3)
    return excerpt[:MAX_PREVIEW_CHARS] + "\n..." * is_truncated


def build_preview(prompt: str, files: Files) -> list[str]:
    names, question = select_relevant_files(prompt, files), extract_question(prompt, files)
    parts = [f"File {name}:\n{read_head(name, files, question)}" for name in names]
    if line := find_closest_line(prompt, files, names):
        parts.append(f"Closest line:\n{truncate_text(line, MAX_PREVIEW_CHARS)}")
    return parts
