"""The answer scorer: extract one answer from a reply, then compare whole values."""

import re
from dataclasses import dataclass
from decimal import Decimal

from harness_lab.agent.trace import Trace
from harness_lab.evaluation.answers.extraction import (
    MAX_SENTENCE_CHARS,
    extract_quantity,
    extract_text,
    extract_yes_or_no,
    is_doubtful,
)
from harness_lab.evaluation.answers.markup import normalize_text, strip_markup
from harness_lab.evaluation.answers.quantities import (
    MULTIPLIERS,
    QUANTITY_PATTERN,
    Quantity,
    parse_quantity,
)
from harness_lab.numerals import parse_number


@dataclass(frozen=True)
class Expect:
    """A scorer that passes a trace whose answer has the expected value.

    Args:
        answer: The expected answer. `docs/tasks.md` states how a reply is compared with it.
        output: If given, the file that must contain the answer and nothing else.
    """

    answer: str
    output: str | None = None

    def __call__(self, trace: Trace) -> bool:
        reply = trace.files.get(self.output) if self.output else trace.answer
        if reply is None:
            return False
        expected = normalize_text(strip_markup(str(self.answer)))
        reply, question = strip_markup(reply), trace.task.prompt
        if normalize_text(reply) == expected:
            return True
        if self.output:
            actual, number = _parse_digits(normalize_text(reply)), _parse_digits(expected)
            return bool(actual and number and _is_same_quantity(actual, number, question))
        return _matches_number(reply, expected, question) or _matches_text(reply, expected)


def normalize_answer(text: str) -> Decimal | str:
    """Return a key that is equal for two spellings of one answer, as a vote needs.

    A number gives its value. Other text loses case, spacing, markup, quotes and a final period.
    """
    text = normalize_text(strip_markup(text))
    quantity = _parse_digits(text)
    number = parse_number(text, ".") if quantity and quantity.unit != "%" else None
    return text if number is None else number


def _parse_digits(text: str) -> Quantity | None:
    """Return the value of `text` if it is one number and is written with digits."""
    match = QUANTITY_PATTERN.fullmatch(text) if len(text) <= MAX_SENTENCE_CHARS else None
    return parse_quantity(match) if match and re.search("[0-9]", text) else None


def _matches_number(reply: str, expected: str, question: str) -> bool:
    number, unit = _parse_digits(expected), ""
    if not number and (parts := re.fullmatch(r"(.{0,40}[0-9]) ?([^\W\d]+|°[cf]?)", expected)):
        number, unit = _parse_digits(parts[1]), parts[2]
    if not number or not (extracted := extract_quantity(reply, question)):
        return False
    actual, following_text = extracted
    has_unit = not unit or re.match(rf" ?{unit}(?![\w/^])", following_text)
    return bool(has_unit) and _is_same_quantity(actual, number, question)


def _is_same_quantity(actual: Quantity, expected: Quantity, question: str) -> bool:
    is_version = re.search(r"(?i)\bversion|版本", question)
    if is_version or (actual.match["numerator"] and expected.match["numerator"]):
        return actual.match[0] == expected.match[0]  # 3.10 is not 3.1; 6/8 is not simplified
    multiplier = actual.match["multiplier"]
    if multiplier and re.search(rf"(?i)\b(?:how many|in) {multiplier}s?\b", question):
        return actual.value == expected.value * (
            1 if expected.match["multiplier"] else MULTIPLIERS[multiplier]
        )
    if actual.unit == "%" and not expected.unit:
        asks_percentage = re.search(r"(?i)%|％|per ?cent|百分", question)
        return actual.value == expected.value * (1 if asks_percentage else 100)
    has_other_unit = actual.unit and expected.unit and actual.unit != expected.unit
    return actual.value == expected.value and not has_other_unit


def _matches_text(reply: str, expected: str) -> bool:
    if _parse_digits(expected):
        return False
    if extract_yes_or_no(reply) == expected:
        return True
    actual = extract_text(reply) or normalize_text(re.sub(r",?\n", ", ", reply))
    if re.fullmatch("[a-z]", expected):
        return _parse_option_letter(actual) == expected
    if ", " in expected and expected[0] not in "[({":
        return _split_items(actual) == _split_items(expected)
    return actual == expected


def _parse_option_letter(text: str) -> str | None:
    """Return `b` for `b`, `option b` or `(b) Paris`, unless a second option or a doubt follows."""
    match = re.fullmatch(
        r"(?:option |choice |[選选][項项]? ?)?[(\[]?([a-z])(?:[)\].:](.*)|[選选][項项])?", text
    )
    if (
        not match
        or re.search(r"\b[b-h]\b|\ba[).]|\ba$", match[2] or "")
        or is_doubtful(match[2] or "")
    ):
        return None
    return match[1]


def _split_items(text: str) -> list[str]:
    """Return the items of `a, b and c` or `['a', 'b', 'c']`, in order."""
    text = text[1:-1] if text.startswith("[") and text.endswith("]") else text
    return [normalize_text(item) for item in re.split(", and |, | and ", text)]
