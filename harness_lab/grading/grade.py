"""`grade`: from the LMS's download to the files that it takes back."""

import hashlib
import logging
import os
import secrets
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from tqdm.auto import tqdm

from harness_lab.errors import InvalidInputError, SandboxUnavailableError
from harness_lab.evaluation.workers import map_unordered, open_worker_pool
from harness_lab.files import write_atomic
from harness_lab.grading import exports
from harness_lab.grading.adjustments import ADJUSTMENTS_NAME, create_adjustments_file
from harness_lab.grading.assignment import locate_assignment, parse_assignment, read_source
from harness_lab.grading.gradebook import Gradebook
from harness_lab.grading.gradescope import GRADESCOPE_MEMORY_BYTES
from harness_lab.grading.ledger import Ledger, open_ledger
from harness_lab.grading.marking import Marks, Scheme
from harness_lab.grading.policy import LatePolicy
from harness_lab.grading.reports import (
    format_feedback_text,
    format_gradescope_results,
    render_reports,
)
from harness_lab.grading.results import ClassResults
from harness_lab.grading.roster import Person, merge_people
from harness_lab.grading.submissions import open_download
from harness_lab.run_directory import lock_run_directory

logger = logging.getLogger(__name__)

MAX_POOL_RESTARTS = 3  # in a row without a finished submission
MAX_PRINTED_LINES = 20


@dataclass(frozen=True)
class Options:
    """The options of `harness-lab grade`; see `docs/grading.md`.

    A run keeps `due`, `late_penalty`, `extensions` and `groups`, so None means "as before".
    """

    seed: str | None = None
    visible: bool = False
    gradebook: Path | None = None
    column: str | None = None
    jobs: int | None = None
    scheduler: str | None = None
    gradescope: bool = False
    due: str | None = None
    late_penalty: float | None = None
    extensions: Path | None = None
    groups: Path | None = None
    overwrite: bool = False
    similarity: bool = False


def grade(assignment: str, source: Path, output_directory: Path, options: Options) -> list[str]:
    """Grade a download, write all reports, and return the lines to show the instructor.

    Args:
        assignment: The name of a shipped assignment, or the path of a .py file.
        source: A directory, a zip or a single file.
        output_directory: A new directory, or that of an earlier run of the same assignment.
        options: The remaining settings.
    """
    name = parse_assignment(code := read_source(assignment)).name
    if source.is_dir() and output_directory.resolve().is_relative_to(source.resolve()):
        raise InvalidInputError(f"{output_directory} is inside the submissions; change --out.")
    gradebook = Gradebook(options.gradebook, name, options.column) if options.gradebook else None
    private_paths = (source, output_directory, locate_assignment(assignment))
    settings = {"assignment": name, "visible": options.visible}
    initial_state = {"seed": options.seed or secrets.token_hex(16)}
    with (
        open_download(source, name, single_student=options.gradescope) as uploads,
        lock_run_directory(output_directory, settings, initial_state) as state,
    ):
        secret = tuple(str(path.resolve()) for path in private_paths)
        scheme = Scheme(code, options.seed or state["seed"], options.visible, secret)
        if options.gradescope:
            scheme = replace(scheme, memory_bytes=GRADESCOPE_MEMORY_BYTES)
        with open_ledger(output_directory, scheme) as ledger:
            _store_settings(ledger, options, gradebook)
            if options.gradescope:
                ledger.delete_files()  # Gradescope scores each attempt separately
            for upload in uploads:
                ledger.add_upload(upload, str(source.resolve()))
            try:
                course, run_count = _mark_candidates(ledger, output_directory, options)
            except SandboxUnavailableError as error:
                if options.gradescope:
                    results = format_gradescope_results(Marks(review=str(error)), [])
                    write_atomic(output_directory / "results.json", results)
                raise
            course.compute_scores()
            exports.record_gradebook_edits(ledger, output_directory, options.column)
            _flag_outdated_adjustments(course, ledger)
            _write_reports(course, ledger, output_directory, options)
            lines = list(_summarize_run(course, run_count))
            if gradebook:
                notes = exports.write_gradebook(
                    gradebook, course, ledger, output_directory, options.overwrite
                )
                lines += _limit_lines(notes, exports.NOTES_NAME)
            else:
                exports.remove_gradebook(output_directory)
    return lines


def _store_settings(ledger: Ledger, options: Options, gradebook: Gradebook | None) -> None:
    """Keep the policy and the gradebook's people, so that a rerun without them scores the same."""
    settings = ledger.get_state("settings", {})
    for name in ("due", "late_penalty", "extensions", "groups"):
        if isinstance(value := getattr(options, name), Path):
            if not value.is_file():
                raise InvalidInputError(f"There is no {value}; check the path of --{name}.")
            value = str(value.resolve())
        if value is not None:
            settings[name] = value
    LatePolicy.parse(settings.get("due"), settings.get("late_penalty"))
    ledger.set_state("settings", settings)
    if gradebook:
        stored = [Person(**fields) for fields in ledger.get_state("people", [])]
        ledger.set_state("people", [*map(asdict, merge_people(stored, gradebook.people))])


def _mark_candidates(ledger: Ledger, directory: Path, options: Options) -> tuple[ClassResults, int]:
    """Mark the files that may count. Return the class, and the number of files that were run.

    This repeats, because a file that turns out to have no answers makes an older one count.
    """
    attempted_ids: set[int] = set()
    while True:
        course = ClassResults(ledger, directory)
        pending_ids = {
            file.row_id: None
            for result in course.results
            for file in result.selection.candidates
            if (file.marks is None or file.marks.retry) and file.row_id not in attempted_ids
        }
        if not pending_ids:
            return course, len(attempted_ids)
        attempted_ids |= set(pending_ids)
        _mark_files(ledger, pending_ids, options)


def _mark_files(ledger: Ledger, pending_ids: dict[int, None], options: Options) -> None:
    """Mark and remove each of `pending_ids`. If a worker is killed, a new pool continues."""
    restart_count = 0
    with tqdm(total=len(pending_ids), unit="file", delay=1, leave=False) as progress:
        while pending_ids and restart_count <= MAX_POOL_RESTARTS:
            worker_count = min(options.jobs or os.cpu_count() or 1, len(pending_ids))
            jobs = ((row_id, ledger.get_cells(row_id)) for row_id in list(pending_ids))
            with open_worker_pool(options.scheduler, worker_count) as pool:
                try:
                    for row_id, marks in map_unordered(pool, ledger.scheme, jobs):
                        ledger.record_marks(row_id, marks)
                        del pending_ids[row_id]
                        restart_count = 0
                        progress.update()
                except BrokenExecutor:
                    restart_count += 1
                    logger.info("A worker was killed; retrying %d files", len(pending_ids))
    reason = "The grader's worker processes were killed repeatedly; run the command again."
    for row_id in pending_ids:
        ledger.record_marks(row_id, Marks(review=reason, retry=True, cause="machine"))


def _flag_outdated_adjustments(course: ClassResults, ledger: Ledger) -> None:
    """Warn of adjustments that were entered for another file than the one that now counts."""
    digests = ledger.get_state("adjusted_files", {})
    for result in course.results:
        for name, row in result.adjustments.items():
            if result.file and row.points is not None:
                key = f"{result.name}\n{name}\n{row.points}\n{row.comment}"
                if digests.setdefault(key, result.file.digest) != result.file.digest:
                    course.warnings.append(
                        f"{result.name}: the adjustment of {name} predates the file that counts. "
                        "It still applies; change its points or comment to confirm it."
                    )
    ledger.set_state("adjusted_files", digests)


def _write_reports(course: ClassResults, ledger: Ledger, directory: Path, options: Options) -> None:
    _back_up_edited_grades(course, ledger, directory)
    stale_paths = {*directory.glob("feedback/*.html"), *directory.glob("similarity.*")}

    for name, text in render_reports(course):
        write_atomic(directory / name, text)
        stale_paths.discard(directory / name)
    ledger.set_state("grades_digest", _hash_file(directory / "grades.csv"))
    for path in stale_paths:
        path.unlink()
    create_adjustments_file(directory / ADJUSTMENTS_NAME)
    exports.write_feedback_archive(course, directory)
    if options.similarity:
        from harness_lab.grading.similarity import render_similarity_reports

        for name, text in render_similarity_reports(course, ledger):
            write_atomic(directory / name, text)
    if options.gradescope:
        results = format_gradescope_results(course.results[0].marks, course.checks)
        write_atomic(directory / "results.json", results)


def _back_up_edited_grades(course: ClassResults, ledger: Ledger, directory: Path) -> None:
    path, expected_digest = directory / "grades.csv", ledger.get_state("grades_digest")
    if expected_digest and path.exists() and (digest := _hash_file(path)) != expected_digest:
        path.replace(backup := directory / f"grades-edited-{digest[:6]}.csv")
        course.warnings.append(
            f"grades.csv was edited, and is kept as {backup.name}. "
            f"Enter scores in {ADJUSTMENTS_NAME} for them to count."
        )
    ledger.set_state("grades_digest", None)


def _hash_file(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def _summarize_run(course: ClassResults, run_count: int) -> Iterator[str]:
    if len(course.results) == 1 and not course.results[0].marks.review:
        yield from format_feedback_text(course, course.results[0]).split("\n")
    reviews = [f"{result.name}: {result.review}" for result in course.results if result.review]
    graded_count = len(course.results) - len(reviews)
    yield f"{graded_count} graded and {len(reviews)} to review; {run_count} were run this time."
    yield from _limit_lines(reviews, "class.html")
    yield from course.warnings


def _limit_lines(lines: list[str], file_name: str) -> list[str]:
    if len(lines) <= MAX_PRINTED_LINES:
        return lines
    return [*lines[:MAX_PRINTED_LINES], f"Read all {len(lines)} in {file_name}."]
