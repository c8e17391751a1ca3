"""Checks on a query's syntax tree: for safety, and for queries that run but mislead."""

from collections.abc import Iterator, Sequence
from typing import Any

from duckdb import DuckDBPyConnection

from harness_lab.errors import InvalidInputError
from harness_lab.tools.sql.sources import quote_identifier, quote_string

Json = dict[str, Any]
Columns = Sequence[tuple[str, str]]  # the quoted table and the name of each

# Other table functions read settings and files, or write logs.
ALLOWED_TABLE_FUNCTIONS = {"range", "generate_series", "unnest", "json_each"}
NUMERIC_FUNCTIONS = {"min", "max", "sum", "avg", "mean", "median"}
MIN_NUMERIC_SHARE = 0.6


def reject_table_functions(tree: Json) -> None:
    for node in _walk_tree(tree):
        if node.get("type") == "TABLE_FUNCTION":
            function = node["function"].get("function_name")
            if function not in ALLOWED_TABLE_FUNCTIONS:
                raise InvalidInputError(f"{function} is not allowed; select from a table.")


def reject_text_ordering(connection: DuckDBPyConnection, tree: Json, columns: Columns) -> None:
    """Reject ordering or aggregating numbers or dates that stayed text: "9" sorts after "10"."""
    ordered_names = set(_list_ordered_columns(tree))
    for table, name in columns:
        if name not in ordered_names:
            continue
        column = quote_identifier(name)
        is_number = f"regexp_full_match({column}, '[^\\pL\\d]{{0,2}}\\d[\\d,]*(\\.\\d+)?%?')"
        is_date = f"regexp_matches({column}, '^\\d\\d?[/-]\\d\\d?[/-]\\d\\d')"
        [(number_share, other, date_share, example)] = connection.execute(
            f"SELECT avg({is_number}::INT), min({column}) FILTER (NOT {is_number}), "
            f"avg({is_date}::INT), min({column}) FROM {table}"
        ).fetchall()
        if other and number_share >= MIN_NUMERIC_SHARE:
            raise InvalidInputError(
                f"The column {name} has numbers, but also {other[:40]!r}; correct that cell."
            )
        if date_share and date_share >= MIN_NUMERIC_SHARE:
            raise InvalidInputError(
                f"The order of day and month in {name} is unclear ({example!r}); "
                "save the dates as YYYY-MM-DD."
            )


def reject_misplaced_literals(connection: DuckDBPyConnection, tree: Json, columns: Columns) -> None:
    """Reject `column = 'text'` if the text is stored only in another case or another column.

    Such a query counts zero rows, which would pass for an answer.
    """
    for name, literal in _list_comparisons(tree):
        if not any(column == name for _, column in columns):
            continue
        matches = [
            (column, value)
            for table, column in columns
            for (value,) in connection.execute(
                f"SELECT DISTINCT {quote_identifier(column)} FROM {table} WHERE "
                f"lower({quote_identifier(column)}) = lower({quote_string(literal)}) ORDER BY 1"
            ).fetchall()
        ]
        if matches and (name, literal) not in matches:
            column, value = max(matches, key=lambda match: match[0] == name)
            raise InvalidInputError(
                f"No row has {name} = {quote_string(literal)}, "
                f"but there is {column} = {quote_string(value)}."
            )


def _walk_tree(node: object) -> Iterator[Json]:
    if isinstance(node, dict):
        yield node
        node = list(node.values())
    for child in node if isinstance(node, list) else ():
        yield from _walk_tree(child)


def _list_ordered_columns(tree: Json) -> Iterator[str]:
    """Yield the columns that are direct operands of ORDER BY, an inequality or an aggregate."""
    for node in _walk_tree(tree):
        operands = [order["expression"] for order in node.get("orders", ())]
        if node.get("function_name") in NUMERIC_FUNCTIONS:
            operands = [argument["expression"] for argument in node["arguments"]]
        elif any(word in str(node.get("type")) for word in ("LESSTHAN", "GREATERTHAN", "BETWEEN")):
            operands = [node.get(key, {}) for key in ("left", "right", "input")]
        yield from (o["column_names"][-1].lower() for o in operands if "column_names" in o)


def _list_comparisons(tree: Json) -> Iterator[tuple[str, str]]:
    """Yield the column name and the string of each `column = 'text'` and `column IN (...)`."""
    for node in _walk_tree(tree):
        if node.get("type") in ("COMPARE_EQUAL", "COMPARE_NOTEQUAL", "COMPARE_IN"):
            column, *values = node.get("children") or (node["left"], node["right"])
            for literal in (value.get("literal", {}) for value in values):
                if "column_names" in column and literal.get("kind") == "STRING":
                    yield column["column_names"][-1].lower(), literal["text"]
