"""Finding the files that a task is about, within a limit on the bytes that are read."""

import posixpath
import re
from typing import Literal

from harness_lab.context.preview import find_mentioned_files
from harness_lab.context.ranking import score_texts
from harness_lab.environments.base import Snapshot
from harness_lab.terms import extract_terms
from harness_lab.tools.sql.sources import get_format

Kind = Literal["table", "document"]
MAX_SCANNED_BYTES = 60_000_000  # over all files
MAX_DOCUMENT_BYTES = 4_000_000
NAME_WEIGHT = 2
INSTRUCTION_FILES = ("agents.md", "claude.md", "skill.md")  # these are in the system prompt


def read_start(files: Snapshot, name: str, byte_count: int) -> str:
    """Return the text in the first `byte_count` bytes of a file, or "" if it is binary."""
    if path := files.get_source_path(name):
        with path.open("rb") as file:
            content = file.read(byte_count)
    else:
        content = files.read_bytes(name)[:byte_count]
    if b"\0" in content[:8000] or content.startswith(b"%PDF"):
        return ""
    return content.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")


def classify_file(files: Snapshot, name: str) -> Kind | None:
    """Return how the file is shown to the model, or None if it cannot be."""
    start, suffix = read_start(files, name, 4000), posixpath.splitext(name)[1].lower()
    if suffix == ".json":  # records, or else settings
        is_table = bool(re.match(r"\s*\[|[^\n]*\}\s*\n\{|.*\[\s*\{.*\},\s*\{", start, re.DOTALL))
    elif suffix == ".txt":  # a list or a log, or else prose
        lines = [line for line in start.splitlines()[:40] if line.strip()]
        is_list = all(re.fullmatch(r"[^\s:=。，]{1,20}( [^\s:=.]+){0,2}", line) for line in lines)
        is_table = len(lines) > 2 and (
            is_list or all(line[0].isdigit() and ":" in line[:20] for line in lines)
        )
    else:
        is_table = get_format(name) is not None
    return "table" if is_table else "document" if start.strip() else None


def rank_files(prompt: str, files: Snapshot, limit: int) -> list[str]:
    """Return up to `limit` files: those that `prompt` names, or else the best keyword matches."""
    if mentioned := find_mentioned_files(prompt, files):
        by_path = [name for name in mentioned if name in prompt]
        named_twice = {posixpath.basename(name) for name in by_path if "/" in name}
        return [n for n in mentioned if n in by_path or posixpath.basename(n) not in named_twice][
            :limit
        ]
    names = [name for name in files if _is_searchable(name)]
    byte_count = min(MAX_DOCUMENT_BYTES, MAX_SCANNED_BYTES // max(len(names), 1))
    terms = extract_terms(prompt)

    def match_terms(text: str) -> set[str]:
        folded = text.casefold()
        return {term for term in terms if term in folded}

    content_scores = score_texts(
        terms, [match_terms(read_start(files, n, byte_count)) for n in names]
    )
    name_scores = score_texts(terms, [match_terms(name) for name in names])
    scores = {
        name: content + NAME_WEIGHT * in_name
        for name, content, in_name in zip(names, content_scores, name_scores, strict=True)
    }
    # With no match at all, as for a Chinese question about English columns, data files come first.
    ranked = sorted(names, key=lambda name: (-scores[name], not get_format(name)))[:limit]
    return [name for name in ranked if scores[name] >= scores[ranked[0]] / 2]


def _is_searchable(name: str) -> bool:
    return "/." not in f"/{name}" and posixpath.basename(name).lower() not in INSTRUCTION_FILES
