"""Each student's result: the file that counts, its marks, staff's adjustments and lateness.

Results are computed from the ledger and staff's tables on every run, and never stored.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from harness_lab.errors import InvalidInputError
from harness_lab.grading.adjustments import (
    ADJUSTMENTS_NAME,
    BONUS,
    LATE,
    TOTAL,
    Adjustment,
    read_adjustments,
)
from harness_lab.grading.identity import normalize_name
from harness_lab.grading.ledger import Ledger, StoredFile
from harness_lab.grading.marking import Marks
from harness_lab.grading.policy import DUE_EXAMPLE, Lateness, LatePolicy, Timing, parse_time
from harness_lab.grading.roster import Person, Roster
from harness_lab.grading.selection import Selection, format_file_label, select_file
from harness_lab.grading.spreadsheets import read_records


@dataclass(eq=False)
class Result:
    """One row of `grades.csv`.

    Attributes:
        person: The gradebook's or group list's row, if one matches.
        group: The group whose submission this is, or "".
        ambiguity: Why it is not clear whose work this is, or "".
        adjustments: By exercise. The student's own take precedence over the group's.
        scores: By exercise; None if it is not scored yet.
        total: None exactly if `review` gives a reason.
    """

    name: str
    person: Person | None = None
    group: str = ""
    ambiguity: str = ""
    files: list[StoredFile] = field(default_factory=list)
    selection: Selection = field(default_factory=lambda: Selection([], "There is no submission."))
    adjustments: dict[str, Adjustment] = field(default_factory=dict)
    timing: Timing = Timing()
    lateness: Lateness = Lateness()
    scores: dict[str, float | None] = field(default_factory=dict)
    bonus: float = 0
    penalty: float = 0
    total: float | None = None
    review: str = ""
    notes: list[str] = field(default_factory=list)

    @property
    def file(self) -> StoredFile | None:
        return None if self.selection.review else self.selection.candidates[0]

    @property
    def marks(self) -> Marks:
        return (self.file and self.file.marks) or Marks(review=self.selection.review)

    def get_adjusted_points(self, exercise: str) -> float | None:
        return self.adjustments[exercise].points if exercise in self.adjustments else None


class ClassResults:
    """Credits the ledger's files to students. `compute_scores` then scores them.

    Attributes:
        maxima: The points of each exercise.
        results: One per student, sorted by name.
        warnings: Lines for the instructor.
    """

    def __init__(self, ledger: Ledger, output_directory: Path) -> None:
        self.assignment, self.checks = ledger.assignment, ledger.scheme.checks
        self.maxima = dict.fromkeys(self.assignment.exercise_names, 0.0)
        for check in self.checks:
            self.maxima[check.exercise] += check.points
        for name, exercise in self.assignment.written_exercises.items():
            self.maxima[name] = exercise.points
            if ledger.scheme.visible_only:
                del self.maxima[name]
        self.max_total = round(sum(self.maxima.values()), 2)
        self.warnings: list[str] = []
        self._directory, self._settings = output_directory, ledger.get_state("settings", {})
        self.policy = LatePolicy.parse(*map(self._settings.get, ("due", "late_penalty")))
        people = (Person(**fields) for fields in ledger.get_state("people", []))
        self.roster = Roster(people, self.assignment.name)
        if path := self._locate_table("groups"):
            self.roster.read_groups(path)
        self._all_results = self._credit_files(ledger.load_files())
        self._index_names()
        self.results = [result for result in self._all_results if result.files]
        for result in self.results:
            result.selection = select_file(result.files, self.assignment.name)
        self._apply_choices()

    def compute_scores(self) -> None:
        self._read_extensions()
        self._read_adjustments()
        self.results = [r for r in self._all_results if r.files or r.adjustments]
        for result in self.results:
            self._score_result(result)
        if self.policy.due:
            count = sum(bool(r.files) and not _has_submission_time(r) for r in self.results)
            self.warnings += [
                f"{count} submissions have no time, so only the LMS's late flag applies to them. "
                "A Moodle worksheet gives times; Canvas and plain directories do not."
            ] * bool(count)

    def find_results(self, name: str, location: str) -> tuple[list[Result], bool]:
        """Return the results that staff mean by `name`, and whether it names a group."""
        key = normalize_name(name)
        if result := self._by_exact_name.get(name):
            return [result], False
        matches, members = self._by_name.get(key, []), self._by_group.get(key, [])
        matches = list({*matches, *(self._by_person[p] for p in self.roster.find_people(name))})
        if len(matches) + bool(members) > 1:
            names = ", ".join(sorted(repr(result.name) for result in (*matches, *members)))
            raise InvalidInputError(f"{location}: {name!r} could be any of {names}; give one.")
        if not (matches or members):  # a Moodle group whose work is in a later download
            members = [self._by_person[person] for person in self.roster.find_worksheet_group(name)]
        return matches or members, bool(members)

    def require_results(self, name: str, location: str) -> tuple[list[Result], bool]:
        results, is_group = self.find_results(name, location)
        if not results:
            raise InvalidInputError(
                f"{location}: there is no student {name!r}; use the name in grades.csv."
            )
        return results, is_group

    def _locate_table(self, name: str) -> Path | None:
        """Return the path that the option `name` last gave, or else the default if it exists."""
        if path := self._settings.get(name):
            return Path(path)
        return default if (default := self._directory / f"{name}.csv").exists() else None

    def _credit_files(self, files: list[StoredFile]) -> list[Result]:
        files_by_name = defaultdict(list)
        for file in sorted(files, key=lambda file: (file.attachment_id, file.last_seen, file.path)):
            files_by_name[file.student.name].append(file)
        self._by_person = {person: Result(person.label, person) for person in self.roster.people}
        unmatched: dict[str, Result] = {}
        for name, own_files in sorted(files_by_name.items()):
            student = own_files[-1].student
            owners, group = self.roster.find_owners(student)
            for result in (self._by_person[person] for person in owners):
                if group:
                    result.group = group
                elif not result.files or student.id:
                    result.name = name
                result.files += own_files
            if not owners:
                # A lone `ann/react.ipynb` is Ann's if another download has a student `ann`.
                known = [part for part in name.split("/") if part in files_by_name]
                name = known[0] if len(known) == 1 else name
                unmatched.setdefault(name, Result(name)).files += own_files
                if len(files_by_name) > 1 or self.roster.people:
                    unmatched[name].ambiguity = self.roster.describe_ambiguity(student)
        return sorted([*self._by_person.values(), *unmatched.values()], key=lambda r: r.name)

    def _index_names(self) -> None:
        self._by_exact_name: dict[str, Result] = {}
        self._by_name: dict[str, list[Result]] = defaultdict(list)
        self._by_group: dict[str, list[Result]] = defaultdict(list)
        for result in sorted(self._all_results, key=lambda result: not result.files):
            while self._by_exact_name.setdefault(result.name, result) is not result:
                result.name += "_"
            students = {file.student for file in result.files}
            names = {name for s in students for name in (s.name, s.name_without_id)}
            if group := result.group or (result.person.group if result.person else ""):
                # A group's files may carry the name of the member who uploaded them.
                key = normalize_name(group)
                keys = {key} | {
                    normalize_name(s.name)
                    for s in students
                    if normalize_name(s.name_without_id) == key
                }
                for key in keys:
                    self._by_group[key].append(result)
                names = set()
            else:
                names |= {student.id for student in students}
            for key in {*map(normalize_name, {*names, result.name})} - {""}:
                self._by_name[key].append(result)

    def _apply_choices(self) -> None:
        if not (path := self._locate_table("choices")):
            return
        for line, record in read_records(path, ["student"], ["file"]):
            location = f"{path.name}, line {line}"
            for result in self.require_results(record["student"], location)[0]:
                readable = [file for file in result.files if not file.error]
                matches = {
                    file.digest: file
                    for file in readable
                    if record["file"] in (file.name, format_file_label(file))
                }
                if len(matches) != 1:
                    labels = ", ".join(sorted({*map(format_file_label, readable)}))
                    raise InvalidInputError(
                        f"{location}: {record['file']!r} matches {len(matches)} files of "
                        f"{result.name}; give one of: {labels}."
                    )
                [file] = matches.values()
                result.selection = Selection([file], notes=[f"Staff selected {file.name}."])

    def _read_extensions(self) -> None:
        if not (path := self._locate_table("extensions")):
            return
        timings: dict[tuple[bool, Result], Timing] = {}
        for line, record in read_records(path, ["student"], ["due"]):
            location = f"{path.name}, line {line}"
            if not self.policy.due:
                raise InvalidInputError(f"{path.name} needs a due date; add --due {DUE_EXAMPLE}.")
            cells = (record["due"], record.get("submitted", ""))
            timing = Timing(*(parse_time(cell, location) if cell else None for cell in cells))
            results, is_group = self.find_results(record["student"], location)
            if not results:  # an extension usually precedes the submission
                self.warnings.append(f"{location}: there is no student {record['student']!r} yet.")
            for result in results:
                if timings.setdefault((is_group, result), timing) != timing:
                    raise InvalidInputError(f"{location}: {result.name} has two rows; delete one.")
        for (_, result), timing in sorted(timings.items(), key=lambda item: not item[0][0]):
            result.timing = Timing(
                timing.due or result.timing.due, timing.submitted_at or result.timing.submitted_at
            )

    def _read_adjustments(self) -> None:
        rows: dict[tuple[bool, Result, str], list[Adjustment]] = defaultdict(list)
        for row in read_adjustments(self._directory / ADJUSTMENTS_NAME, self.maxima):
            location = f"{ADJUSTMENTS_NAME}, line {row.line}"
            results, is_group = self.require_results(row.student, location)
            for result in results:
                rows[is_group, result, row.exercise].append(row)
        for (_, result, exercise), own_rows in sorted(rows.items(), key=lambda i: not i[0][0]):
            scored = {row.points: row for row in own_rows if row.points is not None}
            if len(scored) > 1:
                lines = " and ".join(str(row.line) for row in scored.values())
                raise InvalidInputError(
                    f"{ADJUSTMENTS_NAME}, lines {lines}: {result.name} has different points for "
                    f"{exercise}; delete all but one."
                )
            points = next(iter(scored), result.get_adjusted_points(exercise))
            if group_row := result.adjustments.get(exercise):
                own_rows.insert(0, group_row)
            comment = "\n".join(dict.fromkeys(row.comment for row in own_rows if row.comment))
            result.adjustments[exercise] = Adjustment(result.name, exercise, points, comment)

    def _score_result(self, result: Result) -> None:
        marks, reasons = result.marks, [result.ambiguity] if result.ambiguity else []
        for name in self.maxima:
            points = result.get_adjusted_points(name)
            if points is None and name in self.assignment.exercises and not marks.review:
                points = round(sum(m.earned for m in marks.marks if m.exercise == name), 2)
            result.scores[name] = points
        if unscored := [name for name, points in result.scores.items() if points is None]:
            needs_marks = not result.file or any(n in self.assignment.exercises for n in unscored)
            reasons.append(
                marks.review
                if needs_marks
                else f"Written answers are not scored yet: {', '.join(unscored)}."
            )
        if BONUS not in self.maxima:
            result.bonus = result.get_adjusted_points(BONUS) or 0
        earned = sum(points or 0 for points in result.scores.values())
        result.notes = [f"Submitted by the group {result.group}."] * bool(result.group)
        result.notes += result.selection.notes
        reasons += self._apply_late_policy(result, earned)
        if (total := result.get_adjusted_points(TOTAL)) is not None:
            result.total, result.penalty, result.bonus = total, 0, 0
        elif reasons:
            result.review = " ".join(reasons)
        else:
            result.total = round(max(earned - result.penalty + result.bonus, 0), 2)
        if result.penalty and not result.review:
            result.notes.append(f"The late penalty is {result.penalty:g} points.")
        adjusted = [name for name, row in result.adjustments.items() if row.points is not None]
        if adjusted := sorted({*adjusted} - {*self.assignment.written_exercises}):
            result.notes.append(f"Adjusted by staff: {', '.join(adjusted)}.")

    def _apply_late_policy(self, result: Result, earned: float) -> list[str]:
        """Set the lateness and penalty of `result`. Return the reasons for review, if any."""
        files = result.selection.candidates[:1] or result.files
        flagged_late = any(file.student.late for file in files)
        lateness = self.policy.assess_lateness(result.timing, result.person, flagged_late)
        if lateness.late and result.selection.has_later_upload and not result.timing.submitted_at:
            lateness = Lateness(True, None)  # Moodle's time is that of the later upload
        result.lateness = lateness
        if lateness.day_count:
            result.notes.append(f"Days late: {lateness.day_count}.")
        if (penalty := result.get_adjusted_points(LATE)) is not None:
            result.penalty = penalty
        elif lateness.day_count is not None:
            result.penalty = self.policy.compute_penalty(earned, lateness.day_count)
        elif self.policy.penalty_percent:
            return [
                "It is flagged as late, but the LMS does not say by how much. Enter the times in "
                f"extensions.csv, or the penalty as the exercise {LATE!r} in {ADJUSTMENTS_NAME}."
            ]
        return []


def _has_submission_time(result: Result) -> bool:
    return bool(result.timing.submitted_at or (result.person and result.person.submitted_at))
