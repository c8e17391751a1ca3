"""Numeric answers: digits, fractions, multipliers, percentages, and English or Chinese numerals."""

import re
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

from harness_lab.numerals import CURRENCY, parse_number

_SMALL_NUMBERS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
).split()
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()
_WORD_VALUES = {word: value for value, word in enumerate(_SMALL_NUMBERS)} | {
    word: 10 * value for value, word in enumerate(_TENS, 2)
}
MULTIPLIERS = {"dozen": 12, "hundred": 100, "thousand": 10**3, "k": 10**3, "million": 10**6}
MULTIPLIERS |= {"billion": 10**9, "bn": 10**9, "trillion": 10**12}
_CURRENCY_NAMES = {"dollar": "$", "usd": "$", "us$": "$", "euro": "€", "eur": "€", "gbp": "£"}
_CURRENCY_NAMES |= {"美元": "$", "歐元": "€", "欧元": "€", "cent": "¢", "yen": "¥"}
_CHINESE_DIGITS = "零〇一二兩两三四五六七八九壹貳贰參叁肆伍陸陆柒捌玖"
_CHINESE_POWERS = "十百千萬万億亿拾佰仟"
MEASURE_WORDS = "個个元塊块人名位次天年歲岁本張张隻只顆颗件條条輛辆台杯瓶頁页行度秒倍種种公小"

# One number in lower-case text. A number in words must not be part of a longer word.
QUANTITY_PATTERN = re.compile(
    rf"""(?P<sign>-|\+|minus\ |negative\ |[負负]|零下)?(?P<percent_prefix>百分之)?
    (?:(?P<currency>{CURRENCY.lower()})\ ?(?P<inner_sign>-)?)?
    (?:(?:(?P<whole>[0-9]{{1,9}})\ )?(?P<numerator>[0-9]{{1,9}})/(?P<denominator>[0-9]{{1,9}})
      |(?P<chinese>(?:[0-9]+(?:\.[0-9]+)?(?![0-9])\ ?[{_CHINESE_POWERS}]+(?![克米瓦卡分]))+
        [0-9{_CHINESE_DIGITS}{_CHINESE_POWERS}]*
        |[{_CHINESE_DIGITS}十][{_CHINESE_DIGITS}{_CHINESE_POWERS}]*(?:[點点][{_CHINESE_DIGITS}]+)?
        (?=$|[{MEASURE_WORDS}\W]))
      |(?P<digits>\.?[0-9]+(?:[.,][0-9]+)*(?:e[-+]?[0-9]{{1,3}})?)
        (?:\ ?[×x*]\ ?10\^\{{?(?P<exponent>-?[0-9]{{1,3}})\}}?)?
      |\b(?P<words>(?:{"|".join(_TENS)})[-\ ](?:{"|".join(_SMALL_NUMBERS[1:10])})
        |{"|".join(_WORD_VALUES)})\b)
    (?:\ ?(?P<multiplier>(?<!\ )k|{"|".join(word for word in MULTIPLIERS if word != "k")})\b)?
    (?:\ ?(?P<percent>%|per\ ?cent\b)
      |\ ?(?P<currency_name>[$€£¥¢]|{"|".join(map(re.escape, _CURRENCY_NAMES))})s?(?![a-z]))?""",
    re.VERBOSE,
)


class Quantity(NamedTuple):
    value: Fraction  # as written: 12 for 12%
    unit: str  # "%", a currency sign, or ""
    match: re.Match[str]  # of QUANTITY_PATTERN


def parse_quantity(match: re.Match[str]) -> Quantity | None:
    """Return the value of a QUANTITY_PATTERN match, or None for text such as `007` or `1.2.3`."""
    value = _parse_magnitude(match)
    if value is None or (match["sign"] and match["inner_sign"]):
        return None
    value *= MULTIPLIERS.get(match["multiplier"], 1) * Fraction(10) ** int(match["exponent"] or 0)
    is_negative = (match["sign"] or match["inner_sign"] or "+") != "+"
    unit = match["currency"] or match["currency_name"] or ""
    if match["percent"] or match["percent_prefix"]:
        unit = "%"
    return Quantity(-value if is_negative else value, _CURRENCY_NAMES.get(unit, unit), match)


def _parse_magnitude(match: re.Match[str]) -> Fraction | None:
    if match["words"]:
        return Fraction(sum(_WORD_VALUES[word] for word in re.split("[- ]", match["words"])))
    if match["chinese"]:
        return _parse_chinese_numeral(match["chinese"].replace(" ", ""))
    if match["numerator"]:
        numerator, denominator = int(match["numerator"]), int(match["denominator"])
        if not denominator or numerator % denominator == 0:  # 10/2 is an expression, not a value
            return None
        return int(match["whole"] or 0) + Fraction(numerator, denominator)
    number = None if re.match("0[0-9]", match["digits"]) else parse_number(match["digits"], ".")
    return None if number is None else Fraction(number)


def _parse_chinese_numeral(text: str) -> Fraction | None:
    import cn2an  # type: ignore[import-untyped]  # imported on demand: it is slow to load

    if re.match(f"[^點点]*[{_CHINESE_DIGITS[2:]}]{{2}}", text) and not re.fullmatch(
        f"[{_CHINESE_DIGITS}]{{4}}", text
    ):
        return None  # 五六 means "five or six"; four digits are a year
    if single_power := re.fullmatch(f"([0-9.]+)([{_CHINESE_POWERS}]+)", text):
        power = _parse_chinese_numeral(f"一{single_power[2]}")  # exact, where cn2an uses floats
        return power and Fraction(Decimal(single_power[1])) * power
    try:
        return Fraction(str(cn2an.cn2an(text, "smart")))
    except (ValueError, KeyError):
        return None
