"""The scorer of the `tables` suites. `docs/suites.md` states the rule."""

import csv
import re
from dataclasses import dataclass, field
from fractions import Fraction

from harness_lab.agent.trace import Trace
from harness_lab.evaluation.answers.extraction import extract_quantity, is_doubtful
from harness_lab.evaluation.answers.markup import normalize_text, strip_markup
from harness_lab.evaluation.scorers import Expect

MAX_CELL_COUNT = 3
MAX_REPLY_CHARS = 4000
MIN_DECIMAL_COUNT = 2
NUMBER_PATTERN = re.compile(r"(?<![0-9A-Za-z_.,-])-?[0-9]+(?:[.,-][0-9]+)*(?![0-9A-Za-z_])")

MONTH_NAMES = (
    "January February March April May June July August September October November December"
).split()
_MONTH = "(?P<month>" + "|".join(f"{name[:3]}(?:{name[3:]})?" for name in MONTH_NAMES) + ")"
_DATE_PATTERNS = (
    r"(?P<year>\d{4})[-/](?P<month>\d\d?)(?:[-/](?P<day>\d\d?))?(?:[ T]00:00:00)?(?!\d)",
    r"(?P<year>\d{4}) ?年 ?(?P<month>\d\d?) ?月(?: ?(?P<day>\d\d?) ?[日号號])?",
    rf"\b(?P<day>\d\d?) {_MONTH},? (?P<year>\d{{4}})",
    rf"\b{_MONTH}(?: (?P<day>\d\d?)(?:st|nd|rd|th)?)?,? (?P<year>\d{{4}})",
)
_APPROXIMATION = re.compile(r"(?i)\b(?:approximately|about|around|roughly) |大?[约約]|[≈~]")
_ROUNDING_NOTE = re.compile(r"(?i)\b(?:to )?\w+ decimal(?: place)?s?|保留.{1,3}位小[数數]")


@dataclass(frozen=True)
class TableScorer:
    """A scorer that passes a bare value, a sentence that states it, or a one-row CSV with it.

    Args:
        answer: The expected number, or the expected text with dates in ISO format.
        literals: The cell values that the question quotes. A reply may repeat them.
        distractors: The other values of the column of a text answer. A reply may name none.
    """

    answer: float | str
    literals: tuple[str, ...] = ()
    distractors: tuple[str, ...] = field(default=(), repr=False)

    def __call__(self, trace: Trace) -> bool:
        if not trace.answer or len(trace.answer) > MAX_REPLY_CHARS:
            return False
        reply = strip_markup(trace.answer)
        rows = list(csv.reader(line for line in reply.splitlines() if line.strip()))
        if len(rows) == 2 and len(rows[0]) == len(rows[1]) <= MAX_CELL_COUNT:
            header, cells = (normalize_dates("\n".join(row)) for row in rows)
            is_header = not any(NUMBER_PATTERN.fullmatch(name) for name in header.splitlines())
            if is_header and any(map(self._matches_cell, cells.splitlines())):
                return not self._has_distractor(f"{header}\n{cells}")
        if len(rows) > 1 and re.search(r"[^0-9],\S", reply.splitlines()[0]):
            return False  # a CSV header, followed by too many cells or rows
        reply, question = normalize_dates(reply), normalize_dates(trace.task.prompt)
        if isinstance(self.answer, str):
            return Expect(self.answer)(Trace(trace.task, {}, answer=reply)) or self._states_text(
                self._mask_question_values(reply, question)
            )
        reply = _ROUNDING_NOTE.sub("", _APPROXIMATION.sub("", reply))
        extracted = extract_quantity(self._mask_question_values(reply, question), question)
        return bool(extracted and not extracted[0].unit and self._is_close(extracted[0].value))

    def _matches_cell(self, cell: str) -> bool:
        if isinstance(self.answer, str):
            return normalize_text(cell) == normalize_text(self.answer)
        is_number = re.fullmatch(r" *-?[0-9]+(?:\.[0-9]+)? *", cell)
        return bool(is_number) and self._is_close(Fraction(cell))

    def _is_close(self, actual: Fraction) -> bool:
        """Return whether `actual` is `answer`, rounded to MIN_DECIMAL_COUNT decimals or more."""
        decimal_count = next(
            (n for n in range(MIN_DECIMAL_COUNT, 9) if (actual * 10**n).denominator == 1), 9
        )
        return abs(actual - Fraction(self.answer)) <= 0.5 / 10.0**decimal_count + 1e-8

    def _mask_question_values(self, reply: str, question: str) -> str:
        """Replace `literals` and the numbers of `question`, which are never the answer."""
        for literal in self.literals:
            reply = _compile_value(literal).sub("X", reply)
        numbers = set(NUMBER_PATTERN.findall(question))
        return NUMBER_PATTERN.sub(
            lambda match: "X" if match[0].replace(",", "") in numbers else match[0], reply
        )

    def _states_text(self, reply: str) -> bool:
        """Return whether `reply` is a line such as "Oslo has the highest mean, 7.5."."""
        remainder, match_count = _compile_value(str(self.answer)).subn("X", reply)
        is_dump = (
            "\n" in reply
            or len(NUMBER_PATTERN.findall(remainder)) >= MAX_CELL_COUNT
            or len(re.findall(r"[,|\t](?![0-9]{3}\b)", remainder)) >= MAX_CELL_COUNT
        )
        return match_count > 0 and not (
            is_dump or is_doubtful(remainder) or self._has_distractor(reply)
        )

    def _has_distractor(self, reply: str) -> bool:
        folded_reply, folded_answer = reply.casefold(), str(self.answer).casefold()
        return any(
            _compile_value(value).search(reply)
            for value in self.distractors
            if value.casefold() in folded_reply
            and not _compile_value(value.casefold()).search(folded_answer)
        )


def normalize_dates(text: str) -> str:
    """Return `text` with its dates in ISO format. A month stands for its first day."""
    for pattern in _DATE_PATTERNS:
        text = re.sub(pattern, _format_date, text)
    return text


def _format_date(match: re.Match[str]) -> str:
    month = match["month"]
    number = int(month) if month.isdigit() else [n[:3] for n in MONTH_NAMES].index(month[:3]) + 1
    return f"{match['year']}-{number:02}-{int(match['day'] or 1):02}"


def _compile_value(value: str) -> re.Pattern[str]:
    """Match `value` as whole words. Codes such as OR and IN are case-sensitive."""
    flags = re.NOFLAG if value.isupper() else re.IGNORECASE
    return re.compile(rf"(?<![0-9A-Za-z_]){re.escape(value)}(?![0-9A-Za-z_])", flags)
