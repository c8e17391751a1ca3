"""The similarity report."""

import re

from harness_lab.grading.similarity import extract_answers, find_matches
from tests.grading.classroom import graded, hand_in, notebook, read_csv, requires_linux, solution

ORIGINAL = """
def rank(texts, query):
    scores = {}
    for index, text in enumerate(texts):
        words = set(text.lower().split())
        scores[index] = sum(word in words for word in query.split()) / weigh(words)
    return sorted(scores, key=lambda index: (-scores[index], index))

def weigh(words):
    return 1 + len(words) ** 0.5
"""
DISGUISED = '''
%pip install nothing
def norm(bag: set) -> float:
    """My own helper."""
    return 1+len(bag)**0.5

def unused():
    return [n * n for n in range(100) if n % 3]

def rank(docs: list, q: str):
    table = {}  # by position
    for i, doc in enumerate(docs):
        bag = set(doc.lower().split())
        table[i] = sum(
            w in bag for w in q.split()
        ) / norm(bag)
    return sorted(table, key=lambda k: (-table[k], k))
'''
INDEPENDENT = """
def rank(texts, query):
    pairs = []
    while len(pairs) < len(texts):
        count = len([w for w in texts[len(pairs)].split() if w.lower() in query])
        pairs.append((-count, len(pairs)))
    pairs.sort()
    return [index for _, index in pairs]
"""


def compare_sources(sources, starter_code=""):
    answers = {name: extract_answers([source], ["rank"]) for name, source in sources.items()}
    return [(m.first, m.second, m.percentages) for m in find_matches(answers, {}, starter_code)]


def test_a_copy_is_found_despite_renaming_reordering_and_padding():
    sources = {"ann": ORIGINAL, "bob": INDEPENDENT, "cy": DISGUISED, "di": "def rank(:"}
    assert compare_sources(sources) == [("ann", "cy", {"rank": 100})]


def test_starter_code_is_ignored():
    sources = {"ann": ORIGINAL.replace("0.5", "2"), "bob": ORIGINAL.replace("{}", "dict()")}
    assert compare_sources(sources)
    assert compare_sources(sources, ORIGINAL) == []


@requires_linux
def test_the_report_includes_the_public_solution_and_changes_no_score(tmp_path):
    cells = [re.sub(r"\bmessages\b", "history", cell) for cell in solution()]
    files = {
        "<i>ann.ipynb": notebook(cells),
        "bob.py": "def shorten(text, limit):\n    return text",
    }
    source, output = hand_in(tmp_path / "in", files), tmp_path / "out"
    rows = graded(source, output, similarity=True)
    match = read_csv(output / "similarity.csv", "other")["(public solutions/hw1.py)"]
    assert (match["student"], match["react"]) == ("<i>ann", "100")
    page = (output / "similarity.html").read_text(encoding="utf-8")
    assert ("history" in page, "<i>" in page, "bob" in page) == (True, False, False)
    assert graded(source, output) == rows
    assert not list(output.glob("similarity.*"))
