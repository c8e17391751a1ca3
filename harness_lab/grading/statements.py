"""Parse a notebook cell into top-level statements, recovering from syntax errors."""

import ast
import re
import textwrap
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise

from harness_lab.grading.starter_code import Definition

_BLOCK_START = re.compile(r"(?!(else|elif|except|finally)\b)[^\s#)\]}]")
_DEFINITION_NAME = re.compile(r"(?:@.*\n)*(?:async def|def|class) (\w+)")
_PARSE_ERRORS = (SyntaxError, ValueError, RecursionError, MemoryError)
_MAX_MERGED_BLOCKS = 200


@dataclass
class ParsedCell:
    """A cell after IPython's input transformation.

    Attributes:
        source: Python source, to which the statements' line numbers refer.
        statements: The top-level statements that are valid.
        syntax_errors: A message for each invalid block, by the name that it defines, or else "".
    """

    source: str
    statements: list[ast.stmt]
    syntax_errors: dict[str, str] = field(default_factory=dict)


def parse_cell(cell: str, transform: Callable[[str], str]) -> ParsedCell:
    """Parse `cell`, leaving out each top-level block that has a syntax error.

    Args:
        cell: The cell's text.
        transform: IPython's `transform_cell`, which turns magics into Python.
    """
    try:
        return _parse(cell, transform)
    except _PARSE_ERRORS:
        lines = textwrap.dedent(cell.replace("\xa0", " ")).split("\n")
    starts = [
        n for n in range(1, len(lines)) if _BLOCK_START.match(lines[n]) and lines[n - 1][:1] != "@"
    ]
    blocks = ["\n".join(lines[start:end]) for start, end in pairwise([0, *starts, len(lines)])]
    sources, syntax_errors = [], {"": "The cell has a syntax error."}
    while blocks:
        try:
            source, block_count = _parse_leading_blocks(blocks[:_MAX_MERGED_BLOCKS], transform)
            sources.append(source)
        except _PARSE_ERRORS as error:
            block_count = 1
            if match := _DEFINITION_NAME.match(blocks[0]):
                syntax_errors[match[1]] = f"it has a syntax error: {error}"
        del blocks[:block_count]
    source = "\n".join(sources)
    return ParsedCell(source, ast.parse(source).body, syntax_errors)


def _parse_leading_blocks(blocks: list[str], transform: Callable[[str], str]) -> tuple[str, int]:
    """Return the source of the shortest valid prefix of `blocks`, and its number of blocks.

    A string or bracket with unindented lines spans several blocks.
    """
    errors = []
    for count in range(1, len(blocks) + 1):
        try:
            return _parse("\n".join(blocks[:count]), transform).source, count
        except SyntaxError as error:
            errors.append(error)
            if not re.search("never closed|unterminated triple|EOF", error.msg):
                break
    raise errors[0]


def _parse(cell: str, transform: Callable[[str], str]) -> ParsedCell:
    try:
        return ParsedCell(cell, ast.parse(cell, "its definition").body)  # `transform` is far slower
    except SyntaxError:
        source = transform(cell)
        return ParsedCell(source, ast.parse(source, "its definition").body)


def get_wrapped_source(node: ast.stmt) -> str | None:
    """Return the code that `%%time`, `%time` or `%%capture` wraps, if `node` is such a magic."""
    match node:
        case ast.Expr(ast.Call(ast.Attribute(attr="run_cell_magic" | "run_line_magic"), arguments)):
            match [getattr(argument, "value", None) for argument in arguments]:
                case ["time" | "capture", "", str(source)] | ["time", str(source)]:
                    return source
    return None


def is_stub(node: ast.stmt) -> bool:
    """Return whether `node` is a function or class that is not implemented."""
    if not isinstance(node, Definition):
        return False
    body = node.body[ast.get_docstring(node) is not None :]
    if isinstance(node, ast.ClassDef):
        methods = [child for child in body if not isinstance(child, ast.AnnAssign)]
        return bool(methods) and all(isinstance(m, Definition) and is_stub(m) for m in methods)
    return all(
        isinstance(child, ast.Raise | ast.Pass | ast.Expr)
        and re.match(r"raise NotImplementedError|pass$|\.\.\.$", ast.unparse(child))
        for child in body
    )
