from decimal import Decimal
from random import Random

import pytest

from harness_lab.errors import InvalidInputError
from harness_lab.numerals import parse_number


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-$1,234.50", "-1234.5"),
        ("1.234,5 €", "1234.5"),
        ("1\xa0234", "1234"),
        ("12,34,567", "1234567"),
        ("−.25", "-0.25"),
        ("0,125", "0.125"),
        ("1e-05", "0.00001"),
        ("(5)", "-5"),
        ("NT$ 30", "30"),
    ],
)
def test_number_has_its_exact_value(text, expected):
    assert parse_number(text) == Decimal(expected)


@pytest.mark.parametrize(
    "text", ["", "nan", "1,2,3", "1.2.3", "--5", "(-5)", "5 kg", "12 34", "1_0"]
)
def test_other_text_is_not_a_number(text):
    assert parse_number(text) is None


def test_ambiguous_mark_raises_unless_the_decimal_mark_is_given():
    assert (parse_number("1,250", "."), parse_number("1,250", ",")) == (1250, Decimal("1.25"))
    with pytest.raises(InvalidInputError, match="1,250 could have a decimal mark"):
        parse_number("1,250")


def test_formatted_number_round_trips_with_either_decimal_mark():
    rng = Random(0)
    for _ in range(500):
        value = Decimal(rng.randint(-(10**9), 10**9)).scaleb(-rng.randint(0, 9))
        text = f"{value:,f}"
        assert parse_number(text, ".") == value
        assert parse_number(text.translate(str.maketrans(".,", ",.")), ",") == value
