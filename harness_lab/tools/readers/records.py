"""Reading a file as records: a delimited table, a workbook, or a list of objects."""

import re
from contextlib import suppress
from functools import lru_cache
from math import isclose
from typing import Any

from harness_lab.errors import InvalidInputError
from harness_lab.numerals import CURRENCY, NUMBER_PATTERN
from harness_lab.tables import TOTAL_LABEL, detect_delimiter, parse_table, reject_duplicate_columns
from harness_lab.tools.readers.columns import convert_column
from harness_lab.tools.readers.documents import iter_containers, parse_structured_data
from harness_lab.tools.readers.keys import convert_leaves, normalize_name

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")


class RecordTable:
    """Records by column. A column is converted on request, so an unread one cannot raise."""

    def __init__(
        self, columns: dict[str, list[Any]], delimiter: str, objects: list[Any] | None = None
    ) -> None:
        self.columns, self._delimiter, self._objects = columns, delimiter, objects
        self._converted: dict[str, list[object]] = {}

    def get_column(self, name: str) -> list[object]:
        cells = self.columns[name]
        if self._objects is None:
            if name not in self._converted:
                self._converted[name] = convert_column(name, cells, self._delimiter)
            return self._converted[name]
        has_only_text = all(isinstance(cell, str) for cell in cells)
        if has_only_text and re.search(CURRENCY, "".join(cells[:100])):
            return convert_column(name, cells, self._delimiter)
        return [convert_leaves(cell, name) for cell in cells]

    def get_records(self, indices: list[int]) -> list[dict[str, object]]:
        columns = {name: self.get_column(name) for name in self.columns}
        return [
            {name: columns[name][index] for name in self._objects[index]}
            if self._objects
            else {name: values[index] for name, values in columns.items()}
            for index in indices
        ]

    def select_rows(self, where: str) -> list[int]:
        """Return the indices of the rows that match `value` or `column=value`.

        If `where` is empty, all rows match, except a final row of totals.
        """
        if not where:
            return list(range(len(next(iter(self.columns.values()))) - self._has_total_row()))
        name, _, value = (normalize_name(part.strip(" '\"=")) for part in where.rpartition("="))
        indices = set()
        for column_name, cells in self.columns.items():
            if name in ("", normalize_name(column_name)):
                indices |= _find_cells(cells, value)
                if _has_other_spelling(cells, value):
                    indices |= _find_cells(self.get_column(column_name), value)
        return sorted(indices)

    def _has_total_row(self) -> bool:
        """Return whether the last row is labelled as a total, and sums one of the columns."""
        last_row = [str(cell) for cells in self.columns.values() for cell in cells[-1:]]
        if not any(map(TOTAL_LABEL.fullmatch, last_row)):
            return False
        for name in self.columns:
            with suppress(ValueError):
                *values, total = self.get_column(name)
                numbers = [value for value in values if isinstance(value, int | float)]
                if numbers and isinstance(total, int | float) and isclose(sum(numbers), total):
                    return True
        return False


def _has_other_spelling(cells: list[Any], value: str) -> bool:
    """Return whether a cell could be the number `value` in another format, as $9.50 is 9.5."""
    if not NUMBER_PATTERN.fullmatch(value):
        return False
    digits = re.sub("[^0-9]", "", value).strip("0")
    same_digits = re.compile(f"[^1-9]*{'[^0-9]?'.join(digits)}[^1-9]*" if digits else "[^1-9]*")
    return any(map(same_digits.fullmatch, set(map(str, cells)) - {value}))


def _find_cells(cells: list[Any], value: str) -> set[int]:
    return {index for index, cell in enumerate(cells) if normalize_name(cell) == value}


@lru_cache(maxsize=2)  # code often reads several columns of one large file
def parse_records(name: str, content: str | bytes) -> RecordTable:
    """Parse the file `name`, whose `content` is text or the bytes of a workbook."""
    data = parse_structured_data(name, content) if isinstance(content, str) else None
    table = _parse_delimited(name, content) if data is None else _find_object_list(name, data)
    if table is None or not table.columns:
        raise ValueError(f"{name} is not a table.")
    return table


def _parse_delimited(name: str, content: str | bytes) -> RecordTable | None:
    has_table_suffix = isinstance(content, bytes) or name.lower().endswith(TABLE_SUFFIXES)
    is_table = has_table_suffix or (isinstance(content, str) and detect_delimiter(content))
    try:
        table = parse_table(content)
        reject_duplicate_columns(table.column_names, table.header.line)
    except InvalidInputError as error:
        if is_table:
            raise ValueError(f"{name}, {error}") from error
        return None
    names = table.column_names
    if not is_table and min(len(names), len(table.rows)) < 2:
        return None
    if all(map(NUMBER_PATTERN.fullmatch, names)):
        raise ValueError(f"{name} has no header: its first row is numbers. Use numbers().")
    columns = {
        column_name: [row.cells[index].strip() for row in table.rows]
        for index, column_name in enumerate(names)
        if column_name
    }
    return RecordTable(columns, table.delimiter)


def _find_object_list(name: str, data: object) -> RecordTable | None:
    """Return the outermost list of objects in `data`, which must be unique."""
    lists: dict[tuple[str, ...], list[Any]] = {}
    for path, node in iter_containers(data):
        if isinstance(node, list) and node and all(isinstance(item, dict) for item in node):
            if not any(path[:end] in lists for end in range(len(path) + 1)):
                lists[path] = node
            if not path:
                break
    if len(lists) > 1:
        keys = ", ".join(".".join(path) for path in lists)
        raise ValueError(f"{name} has several tables: {keys}. Choose one with lookup().")
    objects = [{str(k): v for k, v in item.items()} for node in lists.values() for item in node]
    names = dict.fromkeys(key for item in objects for key in item)
    return RecordTable({key: [item.get(key) for item in objects] for key in names}, ",", objects)
