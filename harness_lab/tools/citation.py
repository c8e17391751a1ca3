"""A check that an answer is supported by the documents that it cites."""

import re

from harness_lab.terms import extract_terms
from harness_lab.tools.workspace import Workspace

NOT_FOUND = "The files do not contain the answer."
_ABSTENTION = re.compile(
    r"^\W*(unknown|none|n/a)\W*$|\bnot (found|provided|mentioned|specified|stated|given)\b"
    r"|\b(does|do) not (say|mention|specify|provide|contain|state)\b"
    r"|未提[及供到]|沒有提|没有提|找不到",
    re.IGNORECASE,
)


def cite(workspace: Workspace, files: list[str], answer: str) -> str:
    """Return the answer, if the files contain all its numbers and at least half of its words."""
    text = "\n".join(map(workspace.read, files)).casefold()
    if _ABSTENTION.search(answer) and (len(answer) < 12 or answer.casefold() not in text):
        raise ValueError(NOT_FOUND)
    numbers = r"\d+(?:[.,]\d+)*"
    terms = extract_terms(answer) - {"yes", "no"}
    has_words = 2 * sum(term in text for term in terms) >= len(terms)
    if not (has_words and set(re.findall(numbers, answer)) <= set(re.findall(numbers, text))):
        raise ValueError(f"{answer!r} is not in the files. Copy the answer from them.")
    return answer
