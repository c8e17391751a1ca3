"""Retrieving the passages of documents that best match a question."""

import re
from collections.abc import Iterator, Sequence

from harness_lab.context.by_type.search import MAX_DOCUMENT_BYTES, read_start
from harness_lab.context.preview import find_mentioned_files
from harness_lab.context.ranking import rank_texts
from harness_lab.environments.base import Snapshot
from harness_lab.terms import extract_terms

PASSAGE_CHARS = 600
MAX_PASSAGES = 3
POINTER_CHARS = 200  # a file this short that names another is followed
_HEADING = re.compile(r"#{1,6} |\[[^\]]+\]\s*$")


def select_passages(question: str, files: Snapshot, names: Sequence[str]) -> dict[str, str]:
    """Return the best passages of the documents `names`, by file name and in their order."""
    texts = {name: read_start(files, name, MAX_DOCUMENT_BYTES) for name in names}
    for text in [text for text in texts.values() if len(text) <= POINTER_CHARS]:
        for name in find_mentioned_files(text, files)[:1]:
            texts[name] = read_start(files, name, MAX_DOCUMENT_BYTES)
    passages = [(name, passage) for name, text in texts.items() for passage in _split_text(text)]
    terms = extract_terms(question)
    matches = [{term for term in terms if term in text.casefold()} for _, text in passages]
    selected: dict[str, str] = {}
    for index in sorted(rank_texts(terms, matches)[:MAX_PASSAGES]):
        name, passage = passages[index]
        selected[name] = f"{selected.get(name, '')}\n{passage}".strip()
    return selected


def _split_text(text: str) -> Iterator[str]:
    """Yield passages of whole lines or sentences. Each begins with the heading above it."""
    heading = passage = ""
    pieces = re.findall(rf"(?s).{{1,{PASSAGE_CHARS}}}?(?:\n|\. |。|\Z)|.{{{PASSAGE_CHARS}}}", text)
    for piece in pieces:
        is_heading = bool(_HEADING.match(piece))
        limit = PASSAGE_CHARS // 2 if is_heading else PASSAGE_CHARS
        if passage.strip() and len(passage) + len(piece) > limit and len(text) > 2 * PASSAGE_CHARS:
            yield passage.strip()
            passage = "" if is_heading else heading
        heading = piece if is_heading else heading
        passage += piece
    if passage.strip():
        yield passage.strip()
