"""Fault localization: which Python functions a failing test most likely exercises."""

import ast
import re
from collections import Counter
from dataclasses import dataclass

from harness_lab.agent.parsing import parse_python
from harness_lab.context.by_type.search import read_start
from harness_lab.environments.base import Snapshot
from harness_lab.tools.editing import Function, list_functions, split_lines

MAX_SOURCE_BYTES = 500_000
MAX_FUNCTION_CHARS = 4_000
MAX_CALL_DEPTH = 3
MAX_PARSED_FILES = 40  # at each depth
MAX_FAILURE_LINES = 4
_TEST_FILE = re.compile(r"(^|/)(tests?/|test_[^/]*$|[^/]*_test\.py$|conftest\.py$|tests?\.py$)")
_FRAME = re.compile(r'(?:File "(?:/workspace/|\./)?([^"]+)", line |^([\w./-]+\.py):)(\d+)', re.M)


@dataclass(frozen=True)
class Suspect:
    file: str
    name: str  # qualified by its class
    source: str
    header: str  # the signature and the docstring
    imports: str


def rank_suspects(prompt: str, test_output: str, files: Snapshot) -> list[Suspect]:
    """Return the functions that the task or the failure names, and those that they call."""
    sources = {
        name: read_start(files, name, MAX_SOURCE_BYTES)
        for name in files
        if name.endswith(".py") and not _TEST_FILE.search(name)
    }
    definitions: dict[str, list[str]] = {}
    for file, source in sources.items():
        for name in set(re.findall(r"\b(?:def|class) (\w+)", source)):
            definitions.setdefault(name, []).append(file)
    frames = {(quoted or bare, int(line)) for quoted, bare, line in _FRAME.findall(test_output)}
    weights = Counter[str]()
    failing_code = test_output + _read_failing_tests(frames, files)
    for name in set(re.findall(r"(\w+)\(", failing_code) + re.findall(r"in (\w+)\n", test_output)):
        weights[name] += 2
    for name in set(re.findall(r"[A-Za-z_]\w+", prompt)):
        weights[name] += 2 if name in weights or "_" in name else 1
    scores: dict[Suspect, float] = {}
    level: dict[str, float] = dict(weights)
    for _ in range(MAX_CALL_DEPTH):
        callees: dict[str, float] = {}
        # A name that many files define says little about any of them.
        level = {name: level[name] / len(definitions[name]) for name in level.keys() & definitions}
        ranked_names = sorted(level, key=lambda name: (-level[name], name))
        candidates = dict.fromkeys(file for name in ranked_names for file in definitions[name])
        for file in list(candidates)[:MAX_PARSED_FILES]:
            module = parse_python(sources[file]) or ast.Module([], [])
            for name, node in list_functions(module):
                key = name.split(".")[0] if node.name == "__init__" else node.name
                if not (weight := level.get(key)):
                    continue
                called = _list_called_names(node) - {node.name}
                callees |= {callee: max(weight, callees.get(callee, 0)) for callee in called}
                lines = range(node.lineno, (node.end_lineno or 0) + 1)
                weight += any((file, line) in frames for line in lines) + (file in prompt)
                suspect = _build_suspect(file, name, node, module, sources[file])
                scores.setdefault(suspect, weight * _estimate_fault_prior(node))
        level = {name: 0.8 * weight for name, weight in callees.items()}
    suspects = (suspect for suspect in scores if len(suspect.source) <= MAX_FUNCTION_CHARS)
    return sorted(suspects, key=lambda suspect: -scores[suspect])


def summarize_failure(test_output: str) -> str:
    """Return the lines that state the first failure: pytest's, or else the end of the traceback."""
    first = re.split(r"\n(?:_{3,} .* _{3,}|={70})\n", f"\n{test_output}", maxsplit=2)[:2][-1]
    if lines := re.findall(r"(?m)^[>E] +(\S.*)", first):
        lines = lines[:MAX_FAILURE_LINES]
    else:
        noise = r"\s*([-=~^ ]*|File \".*|Traceback.*|Ran \d+ test.*|FAILED.*|\(?exit status.*)"
        lines = [line.strip() for line in first.splitlines() if not re.fullmatch(noise, line)]
        lines = lines[-MAX_FAILURE_LINES:]
    return "\n".join(line[:240] for line in lines)


def _read_failing_tests(frames: set[tuple[str, int]], files: Snapshot) -> str:
    """Return the lines before each failing line of a test, where its calls are."""
    return "".join(
        "".join(split_lines(read_start(files, file, MAX_SOURCE_BYTES))[:line][-4:])
        for file, line in sorted(frames)
        if file in files and _TEST_FILE.search(file)
    )


def _list_called_names(function: Function) -> set[str]:
    nodes = [node for statement in function.body for node in ast.walk(statement)]
    return {getattr(node, "id", None) or getattr(node, "attr", "") for node in nodes}


def _estimate_fault_prior(function: Function) -> float:
    """A function with more operators, constants and branches has more room for a defect."""
    kinds = (ast.operator, ast.cmpop, ast.boolop, ast.unaryop, ast.Constant, ast.If, ast.For)
    body = function.body[bool(ast.get_docstring(function)) :]
    site_count = sum(isinstance(node, kinds) for statement in body for node in ast.walk(statement))
    return (1 + site_count) / (3 + site_count)


def _build_suspect(
    file: str, name: str, node: Function, module: ast.Module, source: str
) -> Suspect:
    lines, has_docstring = split_lines(source), bool(ast.get_docstring(node))
    end = node.body[0].end_lineno if has_docstring else max(node.body[0].lineno - 1, node.lineno)
    indentation = lines[node.lineno - 1][: node.col_offset]

    def extract_lines(last_line: int | None) -> str:
        selected = lines[node.lineno - 1 : last_line]
        return "".join(line.removeprefix(indentation) for line in selected).rstrip()

    imports = [ast.unparse(s) for s in module.body if isinstance(s, ast.Import | ast.ImportFrom)]
    used = _list_called_names(node)
    imports = [line for line in imports if used & set(re.findall(r"\w+", line))]
    header = (
        extract_lines(end) if has_docstring else re.sub(r"(\n\s*#.*)+\Z", "", extract_lines(end))
    )
    return Suspect(file, name, extract_lines(node.end_lineno), header, "\n".join(imports))
