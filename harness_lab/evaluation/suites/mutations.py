"""One-line mutations of Python source. The rest of the text, comments included, is preserved."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

OPERATOR_REPLACEMENTS = {
    "+": ("-", "*"),
    "-": ("+",),
    "*": ("+", "/"),
    "/": ("*", "//"),
    "//": ("/", "%"),
    "%": ("//",),
    "+=": ("-=", "=", "*="),
    "-=": ("+=",),
    "*=": ("+=",),
    "and": ("or",),
    "or": ("and",),
}
COMPARISON_REPLACEMENTS = {
    "<": ("<=", ">"),
    "<=": ("<", ">="),
    ">": (">=", "<"),
    ">=": (">", "<="),
    "==": ("!=",),
    "!=": ("==",),
    "in": ("not in",),
    "not in": ("in",),
}
_CALL_PAIRS = (
    "min/max any/all sum/len int/round ceil/floor sorted/list lower/upper islower/isupper "
    "isalpha/isdigit startswith/endswith append/extend keys/values sort/reverse"
)
CALL_REPLACEMENTS = {
    pair.split("/")[index]: pair.split("/")[1 - index]
    for pair in _CALL_PAIRS.split()
    for index in (0, 1)
}


class Mutation(NamedTuple):
    """The replacement of the UTF-8 bytes `start:end` of the line `line_number` by `text`."""

    kind: str
    line_number: int
    start: int
    end: int
    text: str

    def apply(self, source: str) -> str:
        lines = source.encode().split(b"\n")
        line = lines[self.line_number - 1]
        lines[self.line_number - 1] = line[: self.start] + self.text.encode() + line[self.end :]
        return b"\n".join(lines).decode()


def list_mutations(source: str) -> list[Mutation]:
    """Return every mutation of `source`, sorted. A few of the mutants may be invalid syntax."""
    lines = source.encode().split(b"\n")
    return sorted(
        {
            Mutation(kind, node.lineno, start, end, text)
            for node in ast.walk(ast.parse(source))
            if isinstance(node, ast.expr | ast.AugAssign) and node.lineno == node.end_lineno
            for kind, start, end, text in _mutate_node(node, lines[node.lineno - 1])
        }
    )


def _get_span(node: ast.expr | ast.stmt) -> tuple[int, int]:
    return node.col_offset, node.end_col_offset or 0


def _mutate_node(
    node: ast.expr | ast.AugAssign, line: bytes
) -> Iterator[tuple[str, int, int, str]]:
    """Yield the kind, start, end and new text of each mutation of `node`, which is in `line`."""

    def get_text(child: ast.expr) -> str:
        return line[slice(*_get_span(child))].decode()

    def replace_operator(left: ast.expr, right: ast.expr) -> Iterator[tuple[str, int, int, str]]:
        token = re.compile(rb"not in|[^\s()]+").search(line, _get_span(left)[1], right.col_offset)
        assert token
        for text in OPERATOR_REPLACEMENTS.get(token[0].decode(), ()):
            yield "operator", *token.span(), text
        for text in COMPARISON_REPLACEMENTS.get(token[0].decode(), ()):
            yield "comparison", *token.span(), text

    start, end = _get_span(node)
    match node:
        case ast.BinOp(left, _, right) | ast.AugAssign(left, _, right):
            yield from replace_operator(left, right)
        case ast.Compare(left, _, comparators):
            for operands in zip([left, *comparators], comparators, strict=False):
                yield from replace_operator(*operands)
        case ast.BoolOp(operator, values):
            yield from replace_operator(values[0], values[1])
            separator = " and " if isinstance(operator, ast.And) else " or "
            for dropped in values:
                texts = [
                    f"({get_text(value)})" if isinstance(value, ast.BoolOp) else get_text(value)
                    for value in values
                    if value is not dropped
                ]
                yield "condition", start, end, separator.join(texts)
        case ast.UnaryOp(ast.Not()):
            yield "condition", start, end, get_text(node).removeprefix("not").lstrip()
        case ast.Constant(bool(value)):
            yield "constant", start, end, str(not value)
        case ast.Constant(int(value) | float(value)):
            for number in (value + 1, value - 1):
                yield "constant", start, end, str(number)
        case ast.Call(function, arguments):
            name = getattr(function, "id", getattr(function, "attr", ""))
            if name in CALL_REPLACEMENTS:
                name_end = _get_span(function)[1]
                yield "call", name_end - len(name), name_end, CALL_REPLACEMENTS[name]
            if len(arguments) >= 2:
                first, second = arguments[:2]
                between = line[_get_span(first)[1] : second.col_offset].decode()
                text = f"{get_text(second)}{between}{get_text(first)}"
                yield "arguments", first.col_offset, _get_span(second)[1], text
