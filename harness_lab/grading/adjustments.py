"""`adjustments.csv`: staff's own scores and comments. Grading reads it and never changes it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from harness_lab.errors import InvalidInputError
from harness_lab.files import write_atomic
from harness_lab.grading.identity import normalize_name
from harness_lab.grading.spreadsheets import (
    BYTE_ORDER_MARK,
    escape_formula,
    format_csv,
    read_records,
    read_table_with_any_column,
)
from harness_lab.numerals import parse_number
from harness_lab.tables import Row

ADJUSTMENTS_NAME = "adjustments.csv"
COLUMNS = ("student", "exercise", "points", "comment")
TOTAL, BONUS, LATE = "total", "bonus", "late"  # values of `exercise` that are not exercises


@dataclass(frozen=True)
class Adjustment:
    """One row. `points` is None if it has only a comment."""

    student: str
    exercise: str
    points: float | None
    comment: str = ""
    line: int = 0


def create_adjustments_file(path: Path) -> None:
    """Write the header, unless the file exists."""
    if not path.exists():
        write_atomic(path, format_csv([COLUMNS]))


def read_adjustments(path: Path, maxima: Mapping[str, float]) -> Iterator[Adjustment]:
    """Yield the rows of `path`, validated against `maxima`, the points of each exercise."""
    if not path.exists() or not path.read_bytes().removeprefix(BYTE_ORDER_MARK.encode()).strip():
        return
    limits = get_point_limits(maxima)
    names = {normalize_name(name): name for name in limits} | {name: name for name in limits}
    for line, record in read_records(path, COLUMNS[:1], COLUMNS[1:3]):
        location, text = f"{path.name}, line {line}", record["points"]
        comment = record.get("comment", record.get("comments", ""))
        if not (text or comment):
            continue
        if text.isdecimal() and comment.isdecimal():
            raise InvalidInputError(
                f"{location}: {text},{comment} may be one number; write {text}.{comment}, "
                "or add a word to the comment."
            )
        given_name = record["exercise"] or ("" if text else TOTAL)
        if not (exercise := names.get(given_name) or names.get(normalize_name(given_name))):
            raise InvalidInputError(
                f"{location}: there is no exercise {given_name!r}; use one of {', '.join(limits)}."
            )
        points = parse_points(text, limits[exercise], f"{location}: {exercise}")
        yield Adjustment(record["student"], exercise, points, comment, line)


def get_point_limits(maxima: Mapping[str, float]) -> dict[str, tuple[float, float]]:
    """Return the lowest and highest `points` for each value of `exercise`."""
    total = sum(maxima.values())
    limits = {name: (0.0, maximum) for name, maximum in maxima.items()}
    return {TOTAL: (0.0, total), LATE: (0.0, total), BONUS: (-total, total)} | limits


def parse_points(text: str, limits: tuple[float, float], subject: str) -> float | None:
    """Return the number in `text`, or None if it is blank. `subject` starts an error message."""
    if not text.strip():
        return None
    low, high = limits
    try:
        points = None if "%" in text else parse_number(text)
    except ValueError as error:
        raise InvalidInputError(f"{subject} has the points {text!r}: {error}") from error
    # "+1" would read as a change, but an exercise's points replace its score.
    if points is None or not low <= points <= high + 1e-9 or (low == 0 and text.strip()[0] == "+"):
        raise InvalidInputError(
            f"{subject} has the points {text!r}; give a score from {low:g} to {high:g}, "
            f"or use the exercise {BONUS!r} to add or deduct points."
        )
    return float(points)


def lock_adjustments(path: Path) -> FileLock:
    """Return the lock to hold from reading `path` until `save_adjustment` has returned."""
    return FileLock(path.with_name(f".{path.name}.lock"), timeout=30)


def save_adjustment(path: Path, adjustment: Adjustment, replaced_lines: set[int]) -> None:
    """Write `adjustment` in place of `replaced_lines`. Other rows and columns are preserved."""
    if not (path.exists() and path.stat().st_size):
        write_atomic(path, format_csv([COLUMNS]))
    table = read_table_with_any_column(path, COLUMNS[:1])
    names = [name.casefold().replace("comments", "comment") for name in table.column_names]
    if "comment" not in names:
        names.append("comment")
        for row in (table.header, *table.rows):
            row.cells.append("comment" if row is table.header else "")
    if not (rows := [row for row in table.rows if row.line in replaced_lines]):
        table.rows.append(row := Row(0, [""] * len(names)))
        row.cells[names.index("student")] = escape_formula(adjustment.student)
        row.cells[names.index("exercise")] = adjustment.exercise
        rows = [row]
    for row in rows:
        row.cells[names.index("points")] = row.cells[names.index("comment")] = ""
    if adjustment.points is not None:
        rows[0].cells[names.index("points")] = f"{round(adjustment.points, 2):g}"
    rows[0].cells[names.index("comment")] = escape_formula(adjustment.comment)
    write_atomic(path, BYTE_ORDER_MARK + table.format_csv())
