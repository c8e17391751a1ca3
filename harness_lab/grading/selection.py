"""Selecting the file that counts, from all files that a student has submitted."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from harness_lab.grading.identity import CANVAS_PATTERN, get_attachment_id, is_generic_name
from harness_lab.grading.ledger import StoredFile


@dataclass(frozen=True)
class Selection:
    """The outcome of `select_file`.

    Attributes:
        candidates: The files that may count. If `review` is empty, there is exactly one.
        review: Why staff must decide, or "".
        notes: What was not graded.
        has_later_upload: Whether an upload without answers followed the one that counts.
    """

    candidates: list[StoredFile]
    review: str = ""
    notes: list[str] = field(default_factory=list)
    has_later_upload: bool = False


def format_file_label(file: StoredFile) -> str:
    """Return a name that tells apart the versions of a file, as `choices.csv` takes it."""
    return f"{file.name}@{file.digest[:6]}"


def select_file(files: Sequence[StoredFile], assignment_name: str) -> Selection:
    """Select the newest file with answers. An unmarked file is assumed to have answers.

    Args:
        files: All files of one student or group, in any order.
        assignment_name: A student with this name is not identified by it.
    """
    files = sorted(files, key=lambda file: (file.student.late, file.path, file.digest))
    if any(file.student.late and not file.path for file in files):
        # A migrated file has no attachment id, but a late upload is newer than one on time.
        files = [file for file in files if file.student.late]
    if not (usable := [file for file in files if _has_answers(file)]):
        newest = _filter_newest(files, assignment_name)
        return Selection([], " ".join(dict.fromkeys(map(_describe_defect, newest))))
    newest = _filter_newest(usable, assignment_name)
    candidates = list({file.digest: file for file in reversed(newest)}.values())[::-1]
    selected = candidates[0]
    siblings = [f for f in files if f.upload == selected.upload and f.digest != selected.digest]
    unreadable = [f for f in siblings if f.error and f.name.lower().endswith(".ipynb")]
    if len(candidates) > 1 or unreadable:
        labels = ", ".join(map(format_file_label, candidates[:5]))
        review = f"It is not clear which file counts: {labels}. Name one in choices.csv."
        return Selection(candidates, " ".join([review, *(file.error for file in unreadable)]))
    ignored = [
        file
        for file in files
        if file.upload != selected.upload
        and not _has_answers(file)
        and not _is_newer(selected, file, assignment_name)
    ]
    notes = [f"Another upload was not graded: {_describe_defect(file)}" for file in ignored]
    if version_count := len({file.digest for file in (*usable, *siblings)} - {selected.digest}):
        notes.insert(0, f"Graded {selected.name}, of {version_count + 1} files.")
    return Selection(candidates, "", list(dict.fromkeys(notes)), bool(ignored))


def _has_answers(file: StoredFile) -> bool:
    if file.error:
        return False
    if file.marks is None or any(file.written_answers.values()):
        return True
    return file.marks.cause != "no answers" and bool(file.marks.marks or file.marks.review)


def _describe_defect(file: StoredFile) -> str:
    reason = (file.marks and file.marks.review) or "It has no answers."
    return file.error or f"{file.name}: {reason}"


def _filter_newest(files: list[StoredFile], assignment_name: str) -> list[StoredFile]:
    newest = [f for f in files if not any(_is_newer(other, f, assignment_name) for other in files)]
    return newest or files  # attachment ids and times can contradict each other


def _is_newer(file: StoredFile, other: StoredFile, assignment_name: str) -> bool:
    """Return whether `file` is known to supersede `other`. This is a partial order."""
    if file.upload == other.upload:
        return _has_precedence(file, other)
    if file.attachment_id and other.attachment_id and file.attachment_id != other.attachment_id:
        return file.attachment_id > other.attachment_id
    if not _has_same_submitter(file, other, assignment_name):
        return False
    # An upload that reappears after another is either a revert or a fresh copy of an old download.
    # The times are reliable in Moodle's own zip, and for a file that is edited in place.
    is_zip = all(each.source.lower().endswith(".zip") for each in (file, other))
    if file.student.lms == "moodle" if is_zip else file.source == other.source:
        return file.last_seen > other.last_seen
    return file.first_seen > other.last_seen


def _has_precedence(file: StoredFile, other: StoredFile) -> bool:
    """Order the files of one upload: a notebook before a .py, and `hw1-1` before Canvas's `hw1`."""
    suffixes = [PurePosixPath(each.path).suffix.lower() for each in (file, other)]
    if suffixes[0] != suffixes[1]:
        return suffixes[0] == ".ipynb"
    return (
        file.student.lms == "canvas"
        and _get_original_stem(file) == _get_original_stem(other)
        and get_attachment_id(file.path) > get_attachment_id(other.path)
    )


def _get_original_stem(file: StoredFile) -> str:
    match = CANVAS_PATTERN.fullmatch(file.name)
    stem = PurePosixPath((match and match["original_name"]) or "").stem
    return re.sub(r"(-\d+| ?\(\d+\))+$", "", stem)


def _has_same_submitter(file: StoredFile, other: StoredFile, assignment_name: str) -> bool:
    """Return whether two uploads are certainly versions of one person's or group's work."""
    student = file.student
    if student.id or other.student.id:
        return student.id == other.student.id
    if student.name != other.student.name:
        return False
    if not other.path or file.source == other.source:
        return True
    sections = {re.search(r"(?i)(^|/)sec[^/]*/", each.path) for each in (file, other)}
    is_namesake = len({match[0].strip("/") for match in sections if match}) > 1
    return not (is_namesake or is_generic_name(student.name, assignment_name))
