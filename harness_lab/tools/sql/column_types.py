"""Inferring numbers and dates in text columns. A column converts only if every value does."""

from collections.abc import Iterator

from duckdb import DuckDBPyConnection

from harness_lab.numerals import CURRENCY
from harness_lab.tools.sql.sources import quote_identifier, quote_string

MISSING_VALUES = "('', 'NA', 'N/A', 'n/a', '#N/A', 'NaN', 'nan', 'NULL', 'null', 'None', '-', '?')"
_SPACES = " \xa0\u202f"
_WHOLE = r"(0|[1-9]\d{0,14})"  # no leading zero, and exact in a double: otherwise it is a code
_DATE_FORMATS = ("%Y-%m-%d", "%Y/%m/%d", "%Y年%m月%d日", "%b %d %Y", "%b %d, %Y", "%B %d, %Y",
                 "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d.%m.%Y")  # fmt: skip
_DAY_MONTH_ORDERS = ("%m/%d/%Y", "%d/%m/%Y")
_SHORT_YEAR_FORMATS = ("%d-%b-%y", "%m/%d/%y", "%d/%m/%y")  # as Excel saves dates
_TIME_FORMATS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")


def build_typed_columns(
    connection: DuckDBPyConnection, sample: str, is_complete: bool, delimiter: str
) -> list[str]:
    """Return an SQL expression for each column of the table `sample`.

    Args:
        connection: The database that holds `sample`.
        sample: The name of a table with some or all of the rows.
        is_complete: Whether it has all rows. If not, a later invalid value fails the query.
        delimiter: The file's cell separator. With a semicolon, `1,250` is ambiguous.
    """
    columns = {
        quote_identifier(name): kind
        for name, kind, *_ in connection.execute(f"DESCRIBE {sample}").fetchall()
    }
    text_columns = [column for column, kind in columns.items() if kind == "VARCHAR"]

    def test_values(aggregate: str, condition: str, value: str) -> bool:
        values = f"SELECT DISTINCT {value} AS value FROM {sample}"
        query = f"SELECT {aggregate}({condition}) FROM ({values}) WHERE value IS NOT NULL"
        return connection.execute(query).fetchall() == [(True,)]

    def has_match(pattern: str, column: str) -> bool:
        return test_values("bool_or", f"regexp_full_match(value, '{pattern}')", column)

    decimal_comma = rf"[^\d,]*\d+([.{_SPACES}]\d{{3}})*,(\d\d?|\d{{4,}})[^\d,]*"
    uses_comma = delimiter != "," and any(has_match(decimal_comma, c) for c in text_columns)
    expressions = dict(zip(columns, columns, strict=True))
    uses_na = False
    for column in text_columns:
        value = f"(CASE WHEN trim({column}) NOT IN {MISSING_VALUES} THEN trim({column}) END)"
        expressions[column] = ""
        if "version" in column.lower():  # 3.10 is not 3.1
            continue
        conversions = _list_conversions(uses_comma, delimiter != ";", is_complete)
        for condition, conversion in conversions:
            if test_values("bool_and", condition, value):
                expressions[column] = conversion.replace("{}", value)
                break
        else:
            expressions[column] = _convert_date(connection, sample, value)
        uses_na = uses_na or bool(expressions[column] and has_match("NA", column))
    # In a text column, NA is missing only if it is so in the typed columns: it may be Namibia.
    missing = "('', 'NA')" if uses_na else "('')"
    return [
        expression or f"(CASE WHEN trim({column}) NOT IN {missing} THEN trim({column}) END)"
        for column, expression in expressions.items()
    ]


def _list_conversions(
    uses_comma: bool, allows_comma_groups: bool, is_complete: bool
) -> Iterator[tuple[str, str]]:
    """Yield a condition on `value`, and the conversion of `{}` that applies if it always holds."""

    def match(pattern: str) -> str:
        return f"regexp_full_match(value, {quote_string(pattern)})"

    if is_complete:  # a cast to an integer would silently round a later fraction
        yield match(rf"[-+]?{_WHOLE}"), "CAST({} AS BIGINT)"
    if not uses_comma:
        yield match(rf"[-+]?({_WHOLE}(\.\d*)?|\.\d+)([eE][-+]?\d+)?"), "CAST({} AS DOUBLE)"
    decimal_mark, group_marks = (",", ".") if uses_comma else (".", "," * allows_comma_groups)
    group_marks += _SPACES
    digits = rf"({_WHOLE}|[1-9]\d{{0,2}}([{group_marks}]\d{{3}})+)([{decimal_mark}]\d+)?"
    amount = rf"[-−+]?({CURRENCY} ?)?[-−]?{digits}[{_SPACES}]?({CURRENCY}|[%元])?"
    noise = quote_string(rf"{CURRENCY}|[{group_marks}%元)]")
    cleaned = f"translate(regexp_replace({{}}, {noise}, '', 'g'), '−({decimal_mark}', '--.')"
    # Amounts in different currencies must not be added up, so such a column stays text.
    currency = f"nullif(regexp_extract(value, {quote_string(CURRENCY + '|%')}), '')"
    condition = match(rf"{amount}|\({amount}\)")
    yield f"{condition}) AND (count(DISTINCT {currency}) < 2", f"CAST({cleaned} AS DOUBLE)"
    yield match("(?i)true|false"), "CAST({} AS BOOLEAN)"
    yield (
        match(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d.*") + " AND TRY_CAST(value AS TIMESTAMP) IS NOT NULL",
        "CAST({} AS TIMESTAMP)",
    )


def _convert_date(connection: DuckDBPyConnection, sample: str, value: str) -> str:
    """Return the conversion of `value` to a date, or "" if no format, or more than one, fits."""
    long_year = rf"regexp_matches({value}, '\d{{4}}') AND length({value}) BETWEEN 8 AND 32"
    short_year = rf"regexp_matches({value}, '^\d\d?(-[A-Za-z]{{3}}-|/\d\d?/)\d\d( |$)')"
    query = f"SELECT bool_and({long_year}), bool_and({short_year}) FROM {sample}"
    [(has_long_year, has_short_year)] = connection.execute(query).fetchall()
    if not (has_long_year or has_short_year):
        return ""
    dates = _DATE_FORMATS + _DAY_MONTH_ORDERS if has_long_year else _SHORT_YEAR_FORMATS
    for time in _TIME_FORMATS:
        patterns = [quote_string(date + time) for date in dates]
        counts = ", ".join(f"count(try_strptime(value, {pattern}))" for pattern in patterns)
        query = f"SELECT count(value), {counts} FROM (SELECT DISTINCT {value} value FROM {sample})"
        [(total, *parsed)] = connection.execute(query).fetchall()
        fitting = [p for p, count in zip(patterns, parsed, strict=True) if count == total]
        if fitting and not set(patterns[-2:]) <= set(fitting):
            return f"CAST(strptime({value}, {fitting[0]}) AS {'TIMESTAMP' if time else 'DATE'})"
    return ""
