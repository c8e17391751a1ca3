"""A locked DuckDB database that answers SELECT statements about a fixed set of files."""

import glob
import json
import re
from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

import duckdb

from harness_lab.errors import InvalidInputError
from harness_lab.tools.sql.loading import LARGE_FILE_BYTES, load_file
from harness_lab.tools.sql.query_checks import (
    reject_misplaced_literals,
    reject_table_functions,
    reject_text_ordering,
)
from harness_lab.tools.sql.sources import quote_identifier, quote_string

MEMORY_LIMIT = "1GB"
MAX_ROWS = 100_000
EXAMPLE_VALUE_COUNT = 3

Json = dict[str, Any]


class Database:
    """Loads `sources`, each with a `file`, `path`, `format` and `table`, and then locks itself."""

    def __init__(self, sources: Sequence[Json], scratch: Path) -> None:
        paths = [Path(source["path"]) for source in sources]
        large_paths = [path for path in paths if path.stat().st_size > LARGE_FILE_BYTES]
        self.connection = duckdb.connect(
            config={
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
                "memory_limit": MEMORY_LIMIT,
                "temp_directory": "",
                **({} if large_paths else {"threads": 1}),  # so that row order is repeatable
            }
        )
        self.connection.execute("SET TimeZone = 'UTC'; SET python_enable_replacements = false")
        self.samples: dict[str, str] = {}
        for source, path in zip(sources, paths, strict=True):
            try:
                self.samples |= load_file(
                    self.connection, path, source["format"], source["table"], scratch
                )
            except (InvalidInputError, duckdb.Error) as error:
                reason = re.sub(r'( in file)? "[^"]*[/\\][^"]*"', "", _summarize_error(error))
                raise InvalidInputError(f"{source['file']} cannot be read: {reason}") from error
        allowed_paths = [*large_paths, *(glob.escape(str(path)) for path in large_paths)]
        self.connection.execute(
            f"SET allowed_paths = [{', '.join(map(quote_string, allowed_paths))}]; "
            "SET enable_external_access = false; SET lock_configuration = true"
        )

    def describe_tables(self, question: str) -> Json:
        """Return each table's columns, with common values and those that `question` mentions."""
        return {
            table: [
                self._describe_column(sample, name, kind, question)
                for name, kind, *_ in self._fetch(f"DESCRIBE {sample}")
            ]
            for table, sample in self.samples.items()
        }

    def run_query(self, query: str) -> Json:
        """Return the `columns` and `rows` of one SELECT statement, as text."""
        [(serialized,)] = self._fetch(f"SELECT json_serialize_sql({quote_string(query)})")
        tree = json.loads(serialized)
        if tree.get("error_type") == "parser":
            raise InvalidInputError(tree["error_message"])
        if len(tree.get("statements", ())) != 1:
            raise InvalidInputError("Write exactly one SELECT statement.")
        reject_table_functions(tree)
        text_columns = [
            (sample, name)
            for sample in self.samples.values()
            for name, kind, *_ in self._fetch(f"DESCRIBE {sample}")
            if kind == "VARCHAR"
        ]
        reject_text_ordering(self.connection, tree, text_columns)
        if all(sample == quote_identifier(table) for table, sample in self.samples.items()):
            reject_misplaced_literals(self.connection, tree, text_columns)  # needs all rows
        try:
            result = self.connection.execute(query)
            columns, rows = [c[0] for c in result.description], result.fetchmany(MAX_ROWS + 1)
        except duckdb.Error as error:
            message, has_candidates, _ = _summarize_error(error).partition("Candidate bindings")
            if has_candidates:  # DuckDB's guesses go by spelling, and often omit the right column
                names = [
                    row[0] for t in self.samples.values() for row in self._fetch(f"DESCRIBE {t}")
                ]
                message += f"The columns are: {', '.join(names[:40])}"
            raise InvalidInputError(message) from error
        if len(rows) > MAX_ROWS:
            raise InvalidInputError(f"The result has over {MAX_ROWS:,} rows; filter or aggregate.")
        return {"columns": columns, "rows": [list(map(_format_cell, row)) for row in rows]}

    def _fetch(self, query: str) -> list[Any]:
        return self.connection.execute(query).fetchall()

    def _describe_column(self, sample: str, name: str, kind: str, question: str) -> Json:
        column = quote_identifier(name)
        values = f"SELECT {column} FROM {sample} WHERE {column} IS NOT NULL"
        common = self._fetch(f"{values} GROUP BY 1 ORDER BY count(*) DESC, 1 LIMIT 9")
        mentioned = []
        if kind == "VARCHAR":
            test = f"contains(lower({quote_string(question)}), lower({column}))"
            for (value,) in self._fetch(f"{values} AND {test} GROUP BY 1 ORDER BY 1"):
                flags = re.IGNORECASE if len(value) > 3 else re.NOFLAG  # `in` is not Indiana
                if re.search(
                    rf"(?<![A-Za-z0-9]){re.escape(value)}(?![A-Za-z0-9])", question, flags
                ):
                    mentioned.append(value)
        return {
            "name": name,
            "type": kind,
            "common": [_format_cell(value) for (value,) in common],
            "mentioned": sorted(mentioned, key=len, reverse=True)[:EXAMPLE_VALUE_COUNT],
        }


def _summarize_error(error: Exception) -> str:
    return " ".join(str(error).partition("\n\n")[0].partition("Candidate functions")[0].split())[
        :300
    ]


def _format_cell(value: object) -> str | None:
    if isinstance(value, float):
        return f"{value:.15g}"
    if isinstance(value, Decimal):
        return f"{value:f}"
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    return None if value is None else str(value)
