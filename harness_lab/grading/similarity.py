"""The similarity report, which suggests pairs for staff to read and never changes a score.

Each answer, with the helpers that it uses, is reduced to tokens without starter code, comments,
docstrings, annotations or the names that the student chose. RapidFuzz compares the sequences.
"""

import ast
import re
import warnings
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
from rapidfuzz import fuzz, process

from harness_lab import settings
from harness_lab.display.pages import TEMPLATES
from harness_lab.grading.assignment import Assignment
from harness_lab.grading.ledger import Ledger
from harness_lab.grading.reports import assign_page_paths
from harness_lab.grading.results import ClassResults
from harness_lab.grading.spreadsheets import escape_formula, format_csv

MIN_SIMILARITY = 85  # percent of an answer's tokens
MIN_TOKEN_COUNT = 40  # shorter answers agree by chance
MAX_TOKEN_COUNT = 4000
MAX_MATCHES_PER_STUDENT = 3
MAX_PAIRS_WITH_CODE = 100
BLOCK_ROW_COUNT = 256  # bounds the size of the score matrix
_TOKEN = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|\.?\w+|\S""")


@dataclass
class Match:
    """Two submissions, or a submission and a reference, and their similar answers."""

    first: str
    second: str
    percentages: dict[str, int] = field(default_factory=dict)  # by exercise
    token_count: int = 0  # how many tokens of those answers match


def extract_answers(cells: Iterable[str], exercises: Collection[str]) -> dict[str, str]:
    """Return each answer's source, followed by that of the top-level definitions that it uses."""
    definitions: dict[str, tuple[ast.stmt, str]] = {}
    for cell in cells:
        for node, source in _parse_statements(cell):
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
                definitions[node.name] = node, source
            elif isinstance(node, ast.Assign | ast.AnnAssign):
                targets = node.targets if isinstance(node, ast.Assign) else [node.target]
                definitions |= {t.id: (node, source) for t in targets if isinstance(t, ast.Name)}
    answers = {}
    for exercise in (name for name in exercises if name in definitions):
        names = [exercise]
        for name in names:  # grows while helpers are found
            nodes = [*ast.walk(definitions[name][0])]
            local_names = _find_bound_names(nodes)
            used = dict.fromkeys(node.id for node in nodes if isinstance(node, ast.Name))
            names += [
                other
                for other in used
                if other in definitions and other not in {*names, *exercises, *local_names}
            ]
        answers[exercise] = "\n\n".join(definitions[name][1] for name in names)
    return answers


def find_matches(
    submissions: Mapping[str, Mapping[str, str]],
    references: Mapping[str, Mapping[str, str]],
    starter_code: str,
) -> list[Match]:
    """Return each submission's closest classmates and matching references, largest match first.

    Args:
        submissions: The result of `extract_answers`, by student.
        references: The same for solutions that students may have seen.
        starter_code: The handout's code, whose lines are ignored.
    """
    names, documents = [*submissions, *references], [*submissions.values(), *references.values()]
    tokenizer = _Tokenizer(starter_code)
    exercises = dict.fromkeys(exercise for document in documents for exercise in document)
    sequences = {
        exercise: [tokenizer.encode(document.get(exercise, "")) for document in documents]
        for exercise in exercises
    }
    matches: dict[tuple[int, int], Match] = {}
    for start in range(0, len(submissions), BLOCK_ROW_COUNT):
        rows = range(start, min(start + BLOCK_ROW_COUNT, len(submissions)))
        percentages, token_counts = {}, np.zeros((len(rows), len(names)))
        for exercise, texts in sequences.items():
            queries, lengths = [texts[row] for row in rows], np.array([*map(len, texts)])
            scores = process.cdist(
                queries, texts, scorer=fuzz.ratio, score_cutoff=MIN_SIMILARITY, workers=-1
            )
            pair_lengths = np.minimum(lengths[rows, None], lengths)
            percentages[exercise] = np.where(pair_lengths >= MIN_TOKEN_COUNT, scores, 0)
            token_counts += percentages[exercise] / 100 * pair_lengths
        for offset, row in enumerate(rows):
            counts = token_counts[offset]
            counts[row] = 0
            closest = np.argsort(-counts[: len(submissions)], kind="stable")
            columns = [*closest[:MAX_MATCHES_PER_STUDENT], *range(len(submissions), len(names))]
            for column in (int(column) for column in columns if counts[column]):
                first, second = sorted((row, column))
                similar = {name: round(float(p[offset, column])) for name, p in percentages.items()}
                similar = {name: percent for name, percent in similar.items() if percent}
                token_count = round(counts[column])
                matches[first, second] = Match(names[first], names[second], similar, token_count)
    return sorted(matches.values(), key=lambda m: (-m.token_count, m.first, m.second))


def render_similarity_reports(course: ClassResults, ledger: Ledger) -> Iterator[tuple[str, str]]:
    """Yield the name and text of `similarity.html` and `similarity.csv`."""
    assignment, page_paths = course.assignment, assign_page_paths(course.results)
    submissions = {}
    for result in course.results:
        if candidates := result.selection.candidates:
            name = result.group or result.name
            page_paths.setdefault(name, page_paths[result.name])
            cells = ledger.get_cells(candidates[0].row_id)
            submissions[name] = extract_answers(cells, assignment.exercises)
    references = dict(_load_references(assignment))
    matches = find_matches(submissions, references, assignment.get_starter_code())
    page = TEMPLATES.get_template("similarity.html").render(
        title=assignment.title,
        matches=matches,
        answers=submissions | references,
        page_paths=page_paths,
        max_pairs_with_code=MAX_PAIRS_WITH_CODE,
    )
    yield "similarity.html", page
    rows = (
        [escape_formula(match.first), escape_formula(match.second), match.token_count]
        + [match.percentages.get(name, "") for name in assignment.exercises]
        for match in matches
    )
    header = ["student", "other", "matching_tokens", *assignment.exercises]
    yield "similarity.csv", format_csv([header, *rows])


def _load_references(assignment: Assignment) -> Iterator[tuple[str, dict[str, str]]]:
    """Yield the assignment's own solutions, and the public ones with the same exercise names."""
    yield "(the assignment file)", extract_answers([assignment.source], assignment.exercises)
    for path in sorted((settings.COURSE_DIRECTORY / "solutions").glob("*.py")):
        if answers := extract_answers([path.read_text(encoding="utf-8")], assignment.exercises):
            yield f"(public solutions/{path.name})", answers


def _parse_statements(cell: str) -> list[tuple[ast.stmt, str]]:
    """Return a cell's statements with their source, or none if it has a syntax error."""
    with warnings.catch_warnings(action="ignore"):
        for source in (cell, re.sub(r"(?m)^(\s*)(\w+ *= *)?[%!].*", r"\1pass", cell)):  # magics
            with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
                lines = source.split("\n")
                body = ast.parse(source).body
                return [(n, "\n".join(lines[n.lineno - 1 : n.end_lineno])) for n in body]
    return []


def _find_bound_names(nodes: Sequence[ast.AST]) -> set[str]:
    names = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    names |= {node.arg for node in nodes if isinstance(node, ast.arg)}
    named_types = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.ExceptHandler)
    return names | {node.name for node in nodes if isinstance(node, named_types) and node.name}


class _Tokenizer:
    """Encodes source as a string with one character for each token."""

    def __init__(self, starter_code: str) -> None:
        self._characters: dict[str, str] = defaultdict(lambda: chr(len(self._characters)))
        self._starter_lines = {line for _, line in self._normalize_lines(starter_code)}

    def encode(self, source: str) -> str:
        lines = (t for t, line in self._normalize_lines(source) if line not in self._starter_lines)
        tokens = [token for line in lines for token in line][:MAX_TOKEN_COUNT]
        return "".join(self._characters[token] for token in tokens)

    def _normalize_lines(self, source: str) -> Iterator[tuple[list[str], str]]:
        """Yield the tokens of each line, and the line itself, in one standard formatting."""
        module = ast.Module([node for node, _ in _parse_statements(source)], [])
        bound_names = _find_bound_names(nodes := [*ast.walk(module)])
        for node in nodes:
            if isinstance(node, ast.arg):
                node.annotation = None
            elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                node.returns = None
            elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
                node.value = ast.Constant(...)  # a docstring
        with suppress(RecursionError, ValueError):
            for line in map(str.strip, ast.unparse(module).split("\n")):
                if line not in ("", "...", "pass"):
                    tokens = _TOKEN.findall(line)
                    yield ["name" if token in bound_names else token for token in tokens], line
