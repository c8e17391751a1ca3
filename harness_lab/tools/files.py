"""The built-in tools, which a harness selects by name. `docs/file-tools.md` states their rules.

A tool's signature, the first paragraph of its docstring and its error messages reach the prompt,
so a change to them invalidates recordings.
"""

import statistics
from contextlib import suppress
from typing import Any

from harness_lab.environments.base import ExecutionError
from harness_lab.models.base import Json
from harness_lab.tools.readers.documents import parse_document
from harness_lab.tools.readers.keys import find_values, normalize_name
from harness_lab.tools.readers.numbers import find_numbers
from harness_lab.tools.readers.records import RecordTable, parse_records
from harness_lab.tools.tool import Tool, format_value
from harness_lab.tools.workspace import Workspace


def list_files(workspace: Workspace, folder: str = "") -> list[str]:
    """The names of the files."""
    prefix = f"{folder}/".removeprefix("./").strip("/")
    return [name for name in workspace.files if not prefix or name.startswith(f"{prefix}/")]


def read(workspace: Workspace, file: str) -> str:
    """The text of a file."""
    return workspace.read(file)


def write(workspace: Workspace, file: str, text: Any) -> str:
    """Save text as a file."""
    workspace.write(file, format_value(text))
    return f"Wrote {file}."


def search(workspace: Workspace, word: str) -> list[str]:
    """The lines that have the word, in all files."""
    return [
        f"{name}: {line}"
        for name, text in workspace.files.items()
        for line in text.splitlines()
        if word.casefold() in line.casefold()
    ]


def lines(workspace: Workspace, file: str, word: str = "") -> list[str]:
    """A file's lines, or those with the word.

    Blank lines are omitted. The match is case-sensitive, unless `word` never occurs as written.
    """
    all_lines = [line for line in _read_text(workspace, file).splitlines() if line.strip()]
    exact_matches = [line for line in all_lines if word in line]
    return exact_matches or [line for line in all_lines if word.casefold() in line.casefold()]


def words(workspace: Workspace, file: str) -> list[str]:
    """A file's words."""
    return _read_text(workspace, file).split()


def numbers(workspace: Workspace, file: str) -> list[float]:
    """The numbers in a file."""
    return find_numbers(file, _read_text(workspace, file))


def lookup(workspace: Workspace, file: str, key: str, after: str = "") -> object:
    """The value given for a key.

    Args:
        file: JSON, YAML, TOML, INI, .env, or text with `key: value` lines.
        key: The key, at any depth. Case is ignored, and an underscore equals a space.
        after: A section's name, or a value that identifies a record. Only that part is searched.
    """
    document = parse_document(file, workspace.read(file))
    values = find_values(document, key, after)
    if not values:
        if after and find_values(document, key):
            raise ValueError(f"{file} has {key}, but not after {after}.")
        raise ValueError(_describe_key_location(workspace, file, key))
    if any(value != values[0] for value in values):
        remedy = f" after {after}." if after else ". Choose one with after=."
        raise ValueError(f"{file} has {len(values)} values for {key}{remedy}")
    if values[0] is None:
        raise ValueError(f"{key} has no value in {file}.")
    return values[0]


def rows(workspace: Workspace, file: str, where: str = "") -> list[Json]:
    """A table's rows as dicts, or those with a value.

    Args:
        file: Delimited text, an .xlsx workbook, JSON Lines, or a document with a list of objects.
        where: A cell's value, or `column=value`. If empty, all rows are returned.
    """
    table, indices = _select_rows(workspace, file, where)
    return table.get_records(indices)


def column(workspace: Workspace, file: str, name: str, where: str = "") -> list[object]:
    """One column of those rows.

    Args:
        file: A table, as for `rows`.
        name: The column name. Case is ignored, and an underscore equals a space.
        where: A cell's value, or `column=value`. If empty, all rows are used.
    """
    table, indices = _select_rows(workspace, file, where)
    names = [other for other in table.columns if normalize_name(other) == normalize_name(name)]
    if name not in names and len(names) != 1:
        raise ValueError(
            f"{file} has no column {name}. Its columns are: {', '.join(table.columns)}"
        )
    values = table.get_column(name if name in names else names[0])
    return [values[index] for index in indices]


def mean(values: list[float]) -> float:
    """The average."""
    return statistics.fmean(values)


def bash(workspace: Workspace, command: str) -> str:
    """Run a shell command."""
    result = workspace.run_shell(command)
    if not result.ok:
        raise ExecutionError(f"{result.output.rstrip()}\n({result.error})".strip())
    return result.output


BUILT_IN_TOOLS = {
    function.__name__: Tool(function)
    for function in (
        list_files,
        read,
        write,
        search,
        lines,
        words,
        numbers,
        lookup,
        rows,
        column,
        mean,
        bash,
    )
}


def _read_text(workspace: Workspace, file: str) -> str:
    return workspace.read(file).removeprefix("\ufeff")


def _select_rows(workspace: Workspace, file: str, where: str) -> tuple[RecordTable, list[int]]:
    is_workbook = file.lower().endswith(".xlsx")
    table = parse_records(file, workspace.read_bytes(file) if is_workbook else workspace.read(file))
    if not (indices := table.select_rows(where)) and where:
        raise ValueError(f"No row of {file} has {where}.")
    return table, indices


def _describe_key_location(workspace: Workspace, file: str, key: str) -> str:
    """Name the other files that have `key`, preferring those that `file` refers to."""
    names = []
    for name, text in workspace.files.items():
        if normalize_name(key) in normalize_name(text):
            with suppress(ValueError):
                names += [name] if find_values(parse_document(name, text), key) else []
    names = [name for name in names if name in workspace.read(file)] or names
    return f"{key} is in {', '.join(names[:5])}." if names else f"No file has {key}."
