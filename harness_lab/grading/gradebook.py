"""Reading and filling in the instructor's export: a Canvas gradebook or a Moodle worksheet."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from html import escape, unescape
from pathlib import Path

from harness_lab.errors import InvalidInputError
from harness_lab.grading.identity import normalize_name
from harness_lab.grading.policy import parse_time
from harness_lab.grading.roster import Person
from harness_lab.grading.spreadsheets import BYTE_ORDER_MARK
from harness_lab.tables import HeaderNotFoundError, Table, read_table

_CANVAS_ID_HEADINGS = ("id", "sis user id", "sis login id", "integration id")
# Moodle translates its headings and statuses.
_GRADE_HEADING = re.compile("grade|成績|成绩|分數|分数|評分|评分|bewertung|note|calificación", re.I)
_COMMENT_HEADING = re.compile(
    r"feedback (comments|als kommentar|par commentaires)|comentarios de retroalimentación"
    r"|(回饋|反馈)?(評語|评语|評論|评论)",
    re.I,
)
_STATUS_HEADING = re.compile("status|statut|estado|estatus|狀態|状态", re.I)
_LATE_STATUS = re.compile(r"\b(late|spät|retard|tarde|después)\b|遲交|迟交|過期|过期|逾期", re.I)
_EXTENSION_STATUS = re.compile(
    r"(?:extension|verlängert|prolongation|prórroga|展延|延期|延長)\D*?[:：]\s*(.+?)(?: - |$)", re.I
)
_NUMBER = re.compile(r"\d+(?:[.,]\d+)?")


@dataclass
class ExportHistory:
    """What earlier runs exported, to tell it from staff's corrections. Keyed by person id.

    Attributes:
        values: Every score and comment that was exported.
        last_cells: The grade cells of the last `gradebook.csv`.
        edits: The cells of that file that staff have changed since.
        column: The heading of its grade column.
        migrated_fractions: The scores in a ledger of schema version 1, by student name.
    """

    values: dict[str, list[float | str]] = field(default_factory=dict)
    last_cells: dict[str, str] = field(default_factory=dict)
    edits: dict[str, str] = field(default_factory=dict)
    column: str | None = None
    migrated_fractions: dict[str, float] = field(default_factory=dict)

    def record_edits(self, exported: "Gradebook") -> None:
        """Keep the corrections in a `gradebook.csv` that is about to be replaced."""
        cells = exported.get_grade_cells()
        self.edits |= {
            key: cell
            for key, cell in cells.items()
            if _parse_cell(cell) != _parse_cell(self.last_cells.get(key, ""))
        }
        self.last_cells = cells


@dataclass(frozen=True)
class Grade:
    """What to enter for one person. `total` is None while the work needs review."""

    student: str
    person_id: str
    total: float | None
    comment: str = ""


class Gradebook:
    """An export, with the column that receives the grades.

    Args:
        path: The CSV file.
        assignment_name: Selects the column in Canvas, unless `column` is given.
        column: The heading of the grade column.
    """

    def __init__(self, path: Path, assignment_name: str, column: str | None = None) -> None:
        self._table = _read_export(path)
        self._headings = self._table.column_names
        folded = [heading.casefold() for heading in self._headings]
        self.lms = "canvas" if {"id", "section"} <= set(folded) else "moodle"
        self._id_index = folded.index("id") if self.lms == "canvas" else 0
        id_pattern = r"(\d+)" if self.lms == "canvas" else r"\D+(\d+)"
        self._rows: dict[str, list[str]] = {}
        for line, cells in self._table.rows:
            if match := re.fullmatch(id_pattern, cells[self._id_index].strip()):
                if match[1] in self._rows:
                    raise InvalidInputError(
                        f"{path.name}, line {line}: the id {match[1]} is repeated; export it again."
                    )
                self._rows[match[1]] = cells
        if not self._rows or sum(map(bool, self._headings)) < 4:
            raise InvalidInputError(
                f"{path} is not a Canvas gradebook or a Moodle grading worksheet, with the "
                "headings first and then a row and an id for each student; export it again."
            )
        self._grade_index = self._select_column(assignment_name, column)
        self._maxima = {key: self._get_maximum(cells) for key, cells in self._rows.items()}
        self.people = [self._parse_person(key, cells) for key, cells in self._rows.items()]

    def get_grade_cells(self) -> dict[str, str]:
        return {key: cells[self._grade_index].strip() for key, cells in self._rows.items()}

    def fill_grades(
        self, grades: Iterable[Grade], out_of: float, history: ExportHistory, overwrite: bool
    ) -> list[str]:
        """Enter `grades`, update `history`, and return notes for the instructor.

        A cell is replaced only if it is blank or holds an earlier export, unless `overwrite` is
        true. `EX` and other text is never replaced.
        """
        by_id = {grade.person_id: grade for grade in grades}
        maxima = {_parse_cell(maximum) or out_of for maximum in self._maxima.values()} - {out_of}
        notes = [f"Scores out of {out_of:g} are scaled to the column's {m:g}." for m in maxima]
        if overwrite:
            history.edits.clear()
        for person in self.people:
            if note := self._fill_row(person.id, by_id.get(person.id), out_of, history, overwrite):
                notes.append(f"{person.name}: {note}")
        history.last_cells = self.get_grade_cells()
        history.column = self._headings[self._grade_index]
        return notes

    def format_csv(self) -> str:
        return BYTE_ORDER_MARK + replace(self._table, title_rows=[]).format_csv()

    def _fill_row(
        self, key: str, grade: Grade | None, out_of: float, history: ExportHistory, overwrite: bool
    ) -> str:
        cells = self._rows[key]
        # A column worth 0 points is for extra credit, and is not scaled.
        maximum = float(_parse_cell(self._maxima[key])) or out_of
        exported = history.values.setdefault(key, [])
        if grade and grade.student in history.migrated_fractions:
            exported.append(round(history.migrated_fractions.pop(grade.student) * maximum, 2))
            if _parse_cell(history.edits.get(key, "")) == exported[-1]:
                del history.edits[key]  # a migrated run has no `last_cells` to compare with
        if history.edits.get(key) and _parse_cell(cells[self._grade_index]) in ("", *exported):
            cells[self._grade_index] = history.edits[key]
            return f"{history.edits[key]} was entered in gradebook.csv by staff and is kept."
        current = _parse_cell(cells[self._grade_index])
        if not grade or grade.total is None:
            return f"{'needs review' if grade else 'no submissions'}; left as it was."
        if current and isinstance(current, str):
            return f"{current}; left as it was."
        score = round(grade.total * maximum / out_of, 2) if out_of else 0
        if not (overwrite or current in ("", score, *exported)):
            return f"{current:g} was entered by staff and is kept; the computed score is {score:g}."
        decimal_mark = "," if "," in self._maxima[key] else "."
        cells[self._grade_index] = f"{score:.2f}".replace(".", decimal_mark)
        exported += [score] * (score not in exported)
        self._fill_comment(cells, grade.comment, exported)
        return "" if current in ("", score) else f"{current:g} is replaced by {score:g}."

    def _fill_comment(self, cells: list[str], comment: str, exported: list[float | str]) -> None:
        """Enter Moodle's feedback comment, which is HTML, unless staff have written one."""
        index = self._find_column(_COMMENT_HEADING)
        if index is not None and comment and _strip_markup(cells[index]) in ("", *exported):
            cells[index] = "<p>" + escape(comment).replace("\n", "<br>") + "</p>"
            text = _strip_markup(cells[index])
            exported += [text] * (text not in exported)

    def _find_column(self, pattern: re.Pattern[str]) -> int | None:
        matches = (index for index, name in enumerate(self._headings) if pattern.fullmatch(name))
        return next(matches, None) if self.lms == "moodle" else None

    def _select_column(self, assignment_name: str, column: str | None) -> int:
        # Canvas's assignment columns end with the assignment's id.
        titles = {
            index: re.sub(r"\s*\(\d+\)$", "", heading)
            for index, heading in enumerate(self._headings)
            if self.lms == "moodle" or re.search(r"\(\d+\)$", heading)
        }
        if self.lms == "moodle" and not column:
            matches = [index for index, title in titles.items() if _GRADE_HEADING.fullmatch(title)]
        else:
            key = normalize_name(column or assignment_name)
            matches = [
                index
                for index, title in titles.items()
                if key in (normalize_name(title), normalize_name(self._headings[index]))
            ]
        if len(matches) != 1:
            choices = ", ".join(repr(self._headings[index]) for index in titles)
            raise InvalidInputError(
                "Name the column for the grades with --column. "
                f"There are {choices or 'none: add the assignment'}."
            )
        return matches[0]

    def _get_maximum(self, cells: list[str]) -> str:
        """Return the cell that gives the grade column's maximum."""
        candidates = cells[self._grade_index + 1 :][:1]
        if self.lms == "canvas":
            rows = (row.cells for row in self._table.rows if not row.cells[self._id_index].strip())
            candidates = [row[self._grade_index] for row in rows]
        for cell in map(str.strip, candidates):
            if _NUMBER.fullmatch(cell):
                return cell
        raise InvalidInputError(
            f"The maximum of the column {self._headings[self._grade_index]!r} is not a plain "
            "number, so scores cannot be scaled; set its points, and export it again."
        )

    def _parse_person(self, key: str, cells: list[str]) -> Person:
        cells = [cell.strip() for cell in cells]
        record = {name.casefold(): cell for name, cell in zip(self._headings, cells, strict=True)}
        if self.lms == "canvas":
            aliases = [cell for name, cell in record.items() if name in _CANVAS_ID_HEADINGS]
            return Person(record.get("student", cells[0]), key, self.lms, aliases)
        status_index = self._find_column(_STATUS_HEADING)
        status = "" if status_index is None else cells[status_index]
        # The columns are: identifier, name and other user fields, status, group, grade.
        aliases = cells[: min(self._grade_index, status_index or 4)]
        person = Person(aliases[:2][-1], key, self.lms, aliases)
        person.worksheet_groups = cells[(status_index or 1) + 1 : self._grade_index]
        person.late = bool(_LATE_STATUS.search(status))
        extension = _EXTENSION_STATUS.search(status)
        if due := extension[1] if extension else record.get("due date", "").strip("-"):
            person.extended_to = _format_iso_time(due) or due
        # "Last modified (submission)" is the first heading with parentheses after the grade.
        later_columns = list(zip(self._headings, cells, strict=True))[self._grade_index + 1 :]
        times = [cell for name, cell in later_columns if re.search("[(（](?!grade)", name)]
        person.submitted_at = _format_iso_time(times[0]) if times else ""
        return person


def _read_export(path: Path) -> Table:
    if not path.is_file():
        raise InvalidInputError(f"There is no gradebook {path}; check the path.")
    for required_columns in (["id", "section"], ["identifier"]):
        with suppress(HeaderNotFoundError):
            return read_table(path, required_columns, pad_short_rows=True)
    return read_table(path, pad_short_rows=True)


def _parse_cell(cell: str) -> float | str:
    cell = cell.strip()
    return float(cell.replace(",", ".")) if _NUMBER.fullmatch(cell) else cell


def _format_iso_time(text: str) -> str:
    """Return `text` in ISO format, or "" if it is not an unambiguous time."""
    with suppress(InvalidInputError):
        return parse_time(text, "").isoformat() if re.search(r"\d:\d\d", text) else ""
    return ""


def _strip_markup(comment: str) -> str:
    """Return a comment's text without tags and whitespace, which Moodle may rewrite."""
    return re.sub(r"\s", "", unescape(re.sub(r"<[^>]*>", "", comment)))
