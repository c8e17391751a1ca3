"""The late policy: a due date with a time zone, a penalty per day, and extensions."""

import math
import re
import unicodedata
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from harness_lab.errors import InvalidInputError
from harness_lab.grading.roster import Person

DUE_EXAMPLE = '"2027-03-01 23:59 Asia/Taipei"'
_ZONE_SUFFIX = re.compile(r"(.*?)\s+([A-Za-z]+/[\w/+-]+|UTC)")


@dataclass(frozen=True)
class Timing:
    """One student's row of `extensions.csv`."""

    due: datetime | None = None
    submitted_at: datetime | None = None


@dataclass(frozen=True)
class Lateness:
    """Whether a submission is late, and by how many started days: None if that is unknown."""

    late: bool = False
    day_count: int | None = 0


@dataclass(frozen=True)
class LatePolicy:
    """`penalty_percent` of the earned points is deducted for each started day after `due`."""

    due: datetime | None = None
    penalty_percent: float = 0

    @classmethod
    def parse(cls, due: str | None, penalty_percent: float | None) -> "LatePolicy":
        if not 0 <= (penalty_percent or 0) <= 100:
            raise InvalidInputError(f"--late-penalty is {penalty_percent}; give 0 to 100 percent.")
        if penalty_percent and not due:
            raise InvalidInputError(f"--late-penalty needs a due date; add --due {DUE_EXAMPLE}.")
        time = parse_time(due, "--due") if due else None
        if time and not time.tzinfo:
            raise InvalidInputError(f"--due {due!r} has no time zone; write it as {DUE_EXAMPLE}.")
        return cls(time, penalty_percent or 0)

    def assess_lateness(
        self, timing: Timing, person: Person | None, flagged_late: bool
    ) -> Lateness:
        """Compare the submission time with the student's due date, if both are known.

        Args:
            timing: The staff's entries, which take precedence over the LMS's.
            person: The gradebook's row, which in Moodle has a time.
            flagged_late: Whether Canvas's file name says `LATE`.
        """
        person = person or Person("")
        submitted_at = timing.submitted_at or _parse_iso_time(person.submitted_at)
        if not (self.due and submitted_at):
            is_late = flagged_late or person.late
            return Lateness(is_late, None if is_late else 0)
        extended_to = _parse_iso_time(person.extended_to)
        zone = self.due.tzinfo
        due = _convert_to_utc(timing.due or extended_to or self.due, zone)
        delay = _convert_to_utc(submitted_at, zone).replace(second=0, microsecond=0) - due
        if delay <= timedelta(0):
            return Lateness()
        if person.extended_to and not (timing.due or extended_to):
            return Lateness(True, None)
        return Lateness(True, math.ceil(delay / timedelta(days=1)))

    def compute_penalty(self, points: float, day_count: int) -> float:
        return round(max(points, 0) * min(day_count * self.penalty_percent / 100, 1), 2)


def parse_time(text: str, location: str) -> datetime:
    """Parse a date and time, optionally followed by an offset or an IANA zone.

    A date alone means 23:59. `location` starts the message of an `InvalidInputError`.
    """
    from dateutil import parser

    normalized, zone = unicodedata.normalize("NFKC", text).strip(), None
    if match := _ZONE_SUFFIX.fullmatch(normalized):
        try:
            normalized, zone = match[1], ZoneInfo(match[2])
        except (ZoneInfoNotFoundError, ValueError, OSError) as error:
            raise InvalidInputError(
                f"{location}: the time zone {match[2]!r} is unknown; write it as {DUE_EXAMPLE}."
            ) from error
    normalized = re.sub(r"(\d+)年\s*(\d+)月\s*(\d+)日\s*(\(.\)|星期.)?", r"\1-\2-\3 ", normalized)
    normalized = re.sub(
        r"下午\s*([\d:]+)", r"\1 PM", re.sub(r"上午\s*([\d:]+)", r"\1 AM", normalized)
    )
    is_year_first = bool(re.match(r"\d{4}", normalized))
    # The two results differ if a field is missing, or if day and month could be swapped.
    defaults = {False: datetime(2000, 1, 1, 23, 59), True: datetime(2004, 3, 3, 23, 59)}
    try:
        if re.search(r"\b(?!AM|PM)[A-Z]{2,5}([+-][\d:]+)?$", normalized):
            raise ValueError("A zone abbreviation is ambiguous.")
        first, second = (
            parser.parse(
                normalized,
                default=default.replace(minute=0)
                if re.search(r"(?i)\d ?[ap]m", normalized)
                else default,
                dayfirst=is_day_first and not is_year_first,
            )
            for is_day_first, default in defaults.items()
        )
    except (ValueError, OverflowError) as error:
        raise InvalidInputError(
            f"{location}: {text!r} is not a valid time; write it as {DUE_EXAMPLE}."
        ) from error
    if first != second:
        raise InvalidInputError(
            f"{location}: {text!r} is ambiguous or incomplete; write it as {DUE_EXAMPLE}."
        )
    return first.replace(tzinfo=zone) if zone else first


def _parse_iso_time(text: str) -> datetime | None:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        return None


def _convert_to_utc(time: datetime, default_zone: tzinfo | None) -> datetime:
    return time.replace(tzinfo=time.tzinfo or default_zone).astimezone(UTC)
