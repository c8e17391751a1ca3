"""Finding the numbers in a file."""

import re
from collections.abc import Iterator
from decimal import Decimal

from harness_lab.numerals import CURRENCY, FULL_WIDTH_DIGITS, MINUS_SIGNS, parse_number
from harness_lab.tables import detect_delimiter, parse_table
from harness_lab.tools.readers.columns import convert_column, convert_decimal
from harness_lab.tools.readers.documents import parse_structured_data

_MULTIPLIERS = {" thousand": 10**3, " million": 10**6, " billion": 10**9}
_MULTIPLIERS |= {"萬": 10**4, "万": 10**4, "億": 10**8, "亿": 10**8}
_TOKEN = re.compile(
    rf"(?P<sign>(?<![0-9A-Za-z_%-])[{MINUS_SIGNS}]|[負负])?(?P<currency>{CURRENCY})?"
    r"(?P<digits>(?:(?<![\w.])\.)?[0-9]+(?:[.,][0-9]+|[\xa0\u202f\u2009'’][0-9]{3}(?![0-9]))*)"
    rf"(?P<exponent>[eE][-+]?[0-9]{{1,3}}(?![0-9A-Za-z]))?(?P<multiplier>{'|'.join(_MULTIPLIERS)})?"
)
_COMMA_LIST = re.compile(r"[0-9],[0-9]{1,2},[0-9]{1,2}(?![0-9])|[A-Za-z],[0-9]|[0-9],[A-Za-z]")


def find_numbers(name: str, text: str) -> list[float]:
    """Return the numbers in the file `name`. In JSON and in tables, a comma separates values."""
    if name.lower().endswith((".json", ".jsonl")) or re.fullmatch(r"\s*\[[-0-9.,\s\[\]]+", text):
        return list(_iter_json_numbers(parse_structured_data(f"{name}.json", text)))
    delimiter = detect_delimiter(text)
    has_header = not re.search("[0-9]", text.lstrip().partition("\n")[0])
    if delimiter and (name.lower().endswith((".csv", ".tsv")) or (has_header and ", " not in text)):
        return _find_in_table(text)
    return _find_in_text(text)


def _iter_json_numbers(value: object) -> Iterator[float]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _iter_json_numbers(item)
    elif isinstance(value, str):
        yield from _find_in_text(value)
    elif isinstance(value, int | Decimal) and not isinstance(value, bool):
        yield convert_decimal(Decimal(value), str(value))


def _find_in_table(text: str) -> list[float]:
    table = parse_table(text)
    grid = [[cell.strip() for cell in row.cells] for row in (table.header, *table.rows)]
    columns = [
        convert_column(cells[0], cells, table.delimiter) for cells in zip(*grid, strict=True)
    ]
    return [
        number
        for row in zip(*columns, strict=True)
        for cell in row
        for number in ([cell] if isinstance(cell, int | float) else _find_in_text(str(cell)))
    ]


def _find_in_text(text: str) -> list[float]:
    text = text.translate(FULL_WIDTH_DIGITS)
    has_comma_lists = "," in text and bool(_COMMA_LIST.search(text))
    numbers: list[float] = []
    for token in _TOKEN.finditer(text):
        if token[0].isdigit() and len(token[0]) < 100:
            numbers.append(int(token[0]))
        else:
            numbers += _parse_token(token, has_comma_lists)
    return numbers


def _parse_token(token: re.Match[str], has_comma_lists: bool) -> list[float]:
    """Return the values of one run of digits and marks. A version such as 1.2.3 has none."""
    digits = token["digits"] + (token["exponent"] or "")
    number = parse_number(digits, ".")
    if (
        token["multiplier"] in ("萬", "万", "億", "亿")
        and token.string[token.end() :][:1].isdigit()
    ):
        raise _build_ambiguity_error(token)  # 3萬5千 is one number
    if number is not None:
        could_be_list = has_comma_lists or re.fullmatch(r"[0-9]{3}(?:,[1-9][0-9]{2}){2,}", digits)
        if "," in digits and could_be_list and not token["currency"]:
            raise _build_ambiguity_error(token)
        values = [number]
    elif "," not in digits:
        values = []
    elif parse_number(digits, ",") is not None and not has_comma_lists:
        raise _build_ambiguity_error(token)  # 3,5 is a decimal or a list
    else:
        parts = (parse_number(part, ".") for part in digits.split(","))
        values = [part for part in parts if part is not None]
    if values and token["sign"]:
        values[0] = values[0].copy_negate()
    if values and token["multiplier"]:
        values[-1] *= _MULTIPLIERS[token["multiplier"]]
    return [convert_decimal(value, token[0]) for value in values]


def _build_ambiguity_error(token: re.Match[str]) -> ValueError:
    line = token.string.count("\n", 0, token.start()) + 1
    return ValueError(f"{token[0]} on line {line} could be one number or several. Use lines().")
