"""The files that go back to the LMS: the filled-in gradebook and the feedback archive."""

import io
import json
import textwrap
import zipfile
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from harness_lab.errors import InvalidInputError
from harness_lab.files import write_atomic
from harness_lab.grading.gradebook import ExportHistory, Grade, Gradebook
from harness_lab.grading.ledger import Ledger
from harness_lab.grading.reports import format_feedback_text, render_feedback_page
from harness_lab.grading.results import ClassResults, Result
from harness_lab.grading.roster import has_same_name

GRADEBOOK_NAME, NOTES_NAME, ARCHIVE_NAME = "gradebook.csv", "gradebook-notes.txt", "feedback.zip"


def record_gradebook_edits(ledger: Ledger, output_directory: Path, column: str | None) -> None:
    """Store the scores that staff changed in the last run's `gradebook.csv`."""
    path = output_directory / GRADEBOOK_NAME
    if path.exists():
        history = ExportHistory(**ledger.get_state("exports", {}))
        try:
            history.record_edits(Gradebook(path, ledger.assignment.name, history.column or column))
        except InvalidInputError as error:
            raise InvalidInputError(
                f"{path} may hold corrections, but cannot be read; repair or delete it. {error}"
            ) from error
        ledger.set_state("exports", asdict(history))


def remove_gradebook(output_directory: Path) -> None:
    """Delete the last run's gradebook, whose scores may be stale."""
    for name in (GRADEBOOK_NAME, NOTES_NAME):
        (output_directory / name).unlink(missing_ok=True)


def write_gradebook(
    gradebook: Gradebook, course: ClassResults, ledger: Ledger, directory: Path, overwrite: bool
) -> list[str]:
    """Write `gradebook.csv` and `gradebook-notes.txt` to `directory`, and return the notes."""
    person_ids = {person.id for person in gradebook.people}
    grades, notes = [], []
    for result in course.results:
        if not (result.person and result.person.id in person_ids):
            notes.append(f"{result.name}: matches no single row.")
            continue
        comment = format_feedback_text(course, result)
        grades.append(Grade(result.name, result.person.id, result.total, comment))
        student = result.file.student if result.file else None
        if student and student.lms == "canvas" and not result.group:
            name = student.name_without_id
            if name != "anon" and not has_same_name(name, result.person):
                notes.append(
                    f"{result.name}: credited by id to {result.person.name} alone. "
                    "If it is a group's work, add --groups."
                )
    history = ExportHistory(**ledger.get_state("exports", {}))
    notes = gradebook.fill_grades(grades, course.max_total, history, overwrite) + notes
    ledger.set_state("exports", asdict(history))
    write_atomic(directory / GRADEBOOK_NAME, gradebook.format_csv())
    write_atomic(directory / NOTES_NAME, "".join(f"{note}\n" for note in notes))
    return notes


def write_feedback_archive(course: ClassResults, output_directory: Path) -> None:
    """Write `feedback.zip`, if any graded work came from Canvas or Moodle."""
    if entries := dict(_list_archive_entries(course)):
        with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
            for name, text in entries.items():
                archive.writestr(zipfile.ZipInfo(name), text, zipfile.ZIP_DEFLATED)
        write_atomic(output_directory / ARCHIVE_NAME, buffer.getvalue())
    else:
        (output_directory / ARCHIVE_NAME).unlink(missing_ok=True)


def _list_archive_entries(course: ClassResults) -> Iterator[tuple[str, str]]:
    canvas_results: dict[str, list[Result]] = {}
    for result in course.results:
        if not (result.files and (student := (result.file or result.files[-1]).student).id):
            continue
        if student.lms == "canvas":
            canvas_results.setdefault((result.file or result.files[-1]).name, []).append(result)
        elif student.lms == "moodle" and result.person and result.person.id and not result.review:
            # Moodle splits the directory name at underscores, and needs a participant's id.
            name = result.person.name.replace("_", " ").replace("/", " ").strip(". ")
            path = f"{name}_{result.person.id}_assignsubmission_file_/feedback.html"
            yield path, render_feedback_page(course, result)
    for file_name, results in canvas_results.items():
        # Canvas shows one file to a whole group, so it must not hold one member's own feedback.
        texts = {"" if r.review else format_feedback_text(course, r) for r in results}
        if len(texts) == 1 and (text := texts.pop()) and results[0].file:
            yield file_name, _format_canvas_feedback(file_name, text)


def _format_canvas_feedback(file_name: str, text: str) -> str:
    """Canvas attaches the feedback under the submitted file's name, so it has that file's type."""
    lines = text.splitlines()
    if file_name.lower().endswith(".py"):
        return "".join(f"# {line}\n" for line in lines)
    source = "# Feedback\n\n" + textwrap.indent("\n".join(lines), "    ")
    cell = {"cell_type": "markdown", "metadata": {}, "source": source}
    return json.dumps({"cells": [cell], "metadata": {}, "nbformat": 4, "nbformat_minor": 4})
