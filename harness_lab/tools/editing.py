"""Tools that change code. An edit that would break the file's syntax is not saved."""

import ast
import json
import textwrap
import tomllib
import warnings
from collections.abc import Iterator

from harness_lab.tools.workspace import Workspace

Function = ast.FunctionDef | ast.AsyncFunctionDef


def edit(workspace: Workspace, file: str, old: str, new: str) -> str:
    """Replace the only occurrence of the text `old` in a file."""
    text = workspace.read(file)
    if "\r\n" in text and "\r" not in old + new:
        old, new = old.replace("\n", "\r\n"), new.replace("\n", "\r\n")
    if (count := text.count(old)) != 1:
        raise ValueError(f"`old` occurs {count} times in {file}; copy a unique part exactly.")
    return _save_checked(workspace, file, text.replace(old, new))


def replace_function(workspace: Workspace, file: str, name: str, code: str) -> str:
    """Replace a Python function, or a method named Class.method, with its new definition.

    Imports and new helper functions in `code` are added before it. Its decorators stay.
    """
    lines = split_lines(workspace.read(file))
    functions = dict(list_functions(_parse_source("".join(lines), file)))
    if name not in functions:
        raise ValueError(f"{file} has no function {name}. It has: {', '.join(functions)}")
    old, new_lines = functions[name], split_lines(textwrap.dedent(code).rstrip() + "\n")
    statements = _parse_source("".join(new_lines), "The code").body
    new = next((s for s in statements if isinstance(s, Function) and s.name == old.name), None)
    if not new:
        raise ValueError(f"The code must define {old.name}.")
    if ast.dump(new.args) + _dump_body(new) == ast.dump(old.args) + _dump_body(old):
        raise ValueError(f"The code of {name} is unchanged.")
    used_names = {node.id for node in ast.walk(new) if isinstance(node, ast.Name)}
    additions = [
        "".join(new_lines[s.lineno - 1 : s.end_lineno]) + "\n\n"
        for s in statements
        if isinstance(s, ast.Import | ast.ImportFrom)
        or (isinstance(s, Function) and s.name in used_names - functions.keys() - {old.name})
    ]
    definition = "".join(new_lines[new.lineno - 1 : new.end_lineno])
    indentation = lines[old.lineno - 1][: old.col_offset]
    lines[old.lineno - 1 : old.end_lineno] = [textwrap.indent(definition, indentation)]
    additions = [text for text in additions if text.strip() + "\n" not in lines]
    lines.insert(_find_top_level_line(workspace.read(file), old.lineno) - 1, "".join(additions))
    return _save_checked(workspace, file, "".join(lines))


def list_functions(
    node: ast.Module | ast.ClassDef, prefix: str = ""
) -> Iterator[tuple[str, Function]]:
    """Yield the qualified name and the node of each top-level function and each method."""
    for child in node.body:
        if isinstance(child, Function):
            yield prefix + child.name, child
        elif isinstance(child, ast.ClassDef):
            yield from list_functions(child, f"{prefix}{child.name}.")


def split_lines(source: str) -> list[str]:
    """Split at the line breaks that Python counts. `str.splitlines` also splits at form feeds."""
    *lines, last = source.removeprefix("\ufeff").replace("\r\n", "\n").split("\n")
    return [f"{line}\n" for line in lines] + [last] * bool(last)


def _dump_body(function: Function) -> str:
    return "".join(map(ast.dump, function.body[bool(ast.get_docstring(function)) :]))


def _find_top_level_line(source: str, line: int) -> int:
    """Return the first line, with decorators, of the top-level statement that contains `line`."""
    statement = [s for s in _parse_source(source, "").body if s.lineno <= line][-1]
    return min(node.lineno for node in (statement, *getattr(statement, "decorator_list", ())))


def _parse_source(source: str, name: str) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source.removeprefix("\ufeff"))
    except SyntaxError as error:
        raise ValueError(
            f"{name} has a syntax error at line {error.lineno}: {error.msg}"
        ) from error


def _save_checked(workspace: Workspace, file: str, text: str) -> str:
    if (error := _find_syntax_error(file, text)) and not _find_syntax_error(
        file, workspace.read(file)
    ):
        raise ValueError(f"Not saved: {error}")
    workspace.write(file, text)
    return f"Changed {file}."


def _find_syntax_error(file: str, text: str) -> str:
    try:
        if file.endswith(".py"):
            _parse_source(text, file)
        elif file.endswith((".json", ".toml")):
            (json.loads if file.endswith(".json") else tomllib.loads)(text.removeprefix("\ufeff"))
    except ValueError as error:
        return str(error)
    return ""
