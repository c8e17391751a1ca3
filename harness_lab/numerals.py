"""Numbers as people write them: with a sign, a currency, digit grouping or an exponent."""

import re
from decimal import Decimal
from typing import Literal

from harness_lab.errors import InvalidInputError

DecimalMark = Literal[".", ","]

MINUS_SIGNS = "-−–‐‑‒﹣－"
CURRENCY = r"(?:(?:US|NT|HK|AU|CA|NZ|[ACRS])?\$|[€£¥￥₹₩₽]|USD|EUR|GBP|JPY|CNY|RMB|TWD|NTD|CHF)"
FULL_WIDTH_DIGITS = str.maketrans("０１２３４５６７８９．％＄", "0123456789.%$")
_SIGN = f"[{MINUS_SIGNS}+]"
_GROUP_MARKS = " \xa0\u202f\u2009'’"
NUMBER_PATTERN = re.compile(
    rf"(?P<open>\()?(?P<sign>{_SIGN})?(?:(?P<prefix>{CURRENCY})\s*(?P<inner_sign>{_SIGN})?)?"
    rf"(?P<digits>[.,]?[0-9]+(?:[.,{_GROUP_MARKS}][0-9]+)*)(?P<exponent>[eE][-+]?[0-9]{{1,3}})?"
    rf"(?:\s*(?P<suffix>{CURRENCY}|[%元]))?(?P<trailing_sign>-)?(?(open)\))"
)
_DIGIT_PATTERNS = {
    decimal_mark: re.compile(
        rf"(?P<whole>[0-9]*|[1-9][0-9]{{0,2}}(?P<group>[{group_mark}{_GROUP_MARKS}])"
        rf"(?:(?:[0-9]{{3}}(?P=group))*|(?:[0-9]{{2}},)+)[0-9]{{3}})"  # 1,234,567 or 12,34,567
        rf"(?:[{decimal_mark}](?P<fraction>[0-9]+))?"
    )
    for decimal_mark, group_mark in (".,", ",.")
}


def parse_number(text: str, decimal_mark: DecimalMark | None = None) -> Decimal | None:
    """Return the exact value of `text`, or None if it is not one number.

    A currency or percent sign is dropped, so `12%` is 12. `(5)` and `5-` are -5.

    Args:
        text: A cell, such as `-$1,234.50`, `1 234,5 €`, `−.25` or `1e-05`.
        decimal_mark: The file's decimal mark, if known. If None, either is accepted, and text that
            has a different value with each, such as `1,250`, raises `InvalidInputError`.
    """
    if not (match := NUMBER_PATTERN.fullmatch(text.strip().translate(FULL_WIDTH_DIGITS))):
        return None
    signs = [sign for sign in match.group("open", "sign", "inner_sign", "trailing_sign") if sign]
    if len(signs) > 1:
        return None
    sign = "-" if signs and signs != ["+"] else ""
    values = {
        Decimal(
            f"{sign}{re.sub('[^0-9]', '', digits['whole'])}.{digits['fraction'] or ''}"
            f"{match['exponent'] or ''}"
        )
        for mark in decimal_mark or ".,"
        if (digits := _DIGIT_PATTERNS[mark].fullmatch(match["digits"]))
    }
    if len(values) > 1:
        raise InvalidInputError(
            f"{text.strip()} could have a decimal mark or a thousands mark; "
            "leave out a thousands mark, or add a zero after the decimals."
        )
    return values.pop() if values else None
