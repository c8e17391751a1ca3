"""Describing tables to the model as CREATE TABLE statements with example values."""

from collections.abc import Sequence

from harness_lab.context.ranking import rank_texts
from harness_lab.environments.base import Snapshot
from harness_lab.models.base import Json
from harness_lab.terms import extract_terms
from harness_lab.tools.sql.client import describe_file
from harness_lab.tools.sql.sources import name_tables, quote_string

MAX_TABLES = 4
MAX_COLUMNS = 40
MAX_VALUE_CHARS = 120
TYPE_NAMES = {"VARCHAR": "TEXT", "BIGINT": "INTEGER", "DOUBLE": "REAL"}


def format_schemas(question: str, files: Snapshot, names: Sequence[str]) -> str:
    """Return a statement for each table in the files `names`, and the values that are named."""
    tables = name_tables(files)
    statements, conditions = [], []
    for name in names:
        for table, columns in describe_file(files, name, tables[name], question).items():
            statements.append(_format_table(table, columns, question))
            conditions += [
                f"{column['name']} = {quote_string(value)}"
                for column in columns
                for value in column["mentioned"]
                if len(value) <= MAX_VALUE_CHARS
            ]
    statements = _select_relevant(statements, question, MAX_TABLES)
    if conditions:
        statements.append(f"Values in the question: {', '.join(dict.fromkeys(conditions))}")
    return "\n\n".join(statements)


def _format_table(table: str, columns: Sequence[Json], question: str) -> str:
    lines = [
        f"  {c['name']} {TYPE_NAMES.get(c['type'], c['type'])},{_format_values(c)}" for c in columns
    ]
    lines = _select_relevant(lines, question, MAX_COLUMNS)
    return "\n".join([f"CREATE TABLE {table} (", *lines, ");"])


def _format_values(column: Json) -> str:
    """Values that the question mentions come first, so that the model copies their spelling."""
    is_category = column["type"] == "VARCHAR" and len(column["common"]) <= 5
    values = list(dict.fromkeys(column["mentioned"] + column["common"]))
    values = values[: 5 if is_category else max(2, len(column["mentioned"]))]
    if column["type"] not in ("BIGINT", "DOUBLE"):
        values = [quote_string(" ".join(value[:MAX_VALUE_CHARS].split("\n"))) for value in values]
    return f" -- e.g. {', '.join(values)}" if values else ""


def _select_relevant(texts: Sequence[str], question: str, limit: int) -> list[str]:
    ranked = rank_texts(extract_terms(question), [extract_terms(text) for text in texts])
    return [texts[index] for index in sorted(ranked[:limit])]
