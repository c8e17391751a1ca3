"""Converting a table column's text to numbers. All its cells decide how each one is read."""

import math
import re
from collections.abc import Collection, Sequence
from decimal import Decimal

from harness_lab.numerals import FULL_WIDTH_DIGITS, NUMBER_PATTERN, DecimalMark, parse_number

IDENTIFIER_NAME = re.compile(
    r"(?i)(?<![a-z])(?:v|ver|release|python|id|code|sku|zip|phone|tel|section|chapter)(?![a-z])"
    r"|version|版本|[編编代][號号碼码]|[電电][話话]"
)
_AMOUNT_NAME = re.compile(
    r"(?i)(?<![a-z])(?:price|cost|amount|total|fee|score|weight|rate)|[價价額额]"
)
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,99}")
_CODE = re.compile(r"0[0-9].*|\+[0-9 ]{8,}|[0-9]{100,}")  # 007, or a telephone number
_VERSION = re.compile(r"[0-9]{1,2}(?:\.(?:0|[1-9][0-9]?))+")


def convert_column(name: str, cells: Sequence[str], delimiter: str) -> list[object]:
    """Return the cells, with numbers converted unless the column holds codes or versions.

    Args:
        name: The column name.
        cells: Stripped text. A cell that is not a number, such as `n/a`, is returned unchanged.
        delimiter: The table's delimiter. Spreadsheets with a decimal comma use a semicolon.

    Raises:
        ValueError: If a number is ambiguous, or the numbers have different units.
    """
    distinct = dict.fromkeys(cells)
    if all(map(_INTEGER.fullmatch, distinct)):
        return list(map(int, cells))
    matches = {
        cell: match
        for cell in distinct
        if (match := NUMBER_PATTERN.fullmatch(cell.translate(FULL_WIDTH_DIGITS)))
    }
    if not matches or _holds_identifiers(name, matches):
        return list(cells)
    if (
        len(units := {match["prefix"] or match["suffix"] for match in matches.values()} - {None})
        > 1
    ):
        raise ValueError(f"The column {name} mixes {' and '.join(sorted(units))}. Use lines().")
    decimal_mark = _select_decimal_mark(name, matches, delimiter)
    numbers = {
        cell: convert_decimal(number, cell)
        for cell in matches
        if (number := parse_number(cell, decimal_mark)) is not None
    }
    return [numbers.get(cell, cell) for cell in cells]


def convert_decimal(number: Decimal, text: str) -> float:
    """Return an int if `number` has no decimals, or else a float. `text` is for the error."""
    if not math.isfinite(float(number)):
        raise ValueError(f"{text[:40]} is too large for a number.")
    return int(number) if number.as_tuple().exponent == 0 else float(number)


def _holds_identifiers(name: str, cells: Collection[str]) -> bool:
    if any(map(_CODE.fullmatch, cells)):
        return True
    if _AMOUNT_NAME.search(name):
        return False
    if IDENTIFIER_NAME.search(name):
        return not all(map(_INTEGER.fullmatch, cells))
    # 3.9 and 3.10 are versions; 9.50 and 12.25 are amounts with a fixed number of decimals.
    fractions = [cell.partition(".")[2] for cell in cells]
    return (
        all(map(_VERSION.fullmatch, cells))
        and any(len(fraction) > 1 and fraction.endswith("0") for fraction in fractions)
        and (len(cells) == 1 or len(set(map(len, fractions)) - {0}) > 1)
    )


def _select_decimal_mark(
    name: str, matches: dict[str, re.Match[str]], delimiter: str
) -> DecimalMark:
    """Infer the decimal mark from the cells that have a value with only one of the two marks."""
    point_cells, comma_cells, ambiguous_cells = [], [], []
    has_unit = any(match["prefix"] or match["suffix"] for match in matches.values())
    for cell, match in matches.items():
        digits = match["digits"]
        if re.fullmatch(r"[1-9][0-9]{0,2}[.,][0-9]{3}", digits):
            ambiguous_cells.append(cell)
        elif "," in digits and parse_number(cell, ",") is not None:
            comma_cells.append(cell)
        elif "." in digits and digits.count(".") == 1 or re.search(",[0-9]{3},", digits):
            point_cells.append(cell)
    if comma_cells and point_cells:
        raise ValueError(
            f"The column {name} has both {point_cells[0]} and {comma_cells[0]}, "
            "so its decimal mark is unclear. Use lines()."
        )
    if comma_cells:
        could_be_lists = all(re.fullmatch("[1-9][0-9]*,[1-9][0-9]*", cell) for cell in comma_cells)
        if delimiter == ";" or has_unit or not could_be_lists:
            return ","
        raise ValueError(
            f"{comma_cells[0]} in the column {name} could be a decimal or a list. Use lines()."
        )
    if not point_cells and delimiter != ",":
        for cell in ambiguous_cells:
            if (delimiter == ";" or "," in cell) and not re.search("[$£]", cell):
                raise ValueError(
                    f"{cell} in the column {name} could have a decimal mark or a thousands mark. "
                    "Use lines()."
                )
    return "."
