"""Which file counts, in any order of downloads."""

import re
import shutil
from itertools import permutations

import pytest

from harness_lab import settings
from tests.grading.classroom import (
    QuizRun,
    build_quiz_notebook,
    graded,
    hand_in,
    notebook,
    requires_linux,
    write_zip,
)

pytestmark = requires_linux
FULL, PARTIAL, POOR = map(build_quiz_notebook, (10, 6, 4))
SCRATCH = notebook(["x = 1"])
STUB = notebook(["def double(n):\n    raise NotImplementedError"])


@pytest.fixture
def run(tmp_path):
    return QuizRun(tmp_path)


@pytest.mark.parametrize(
    "names",
    [
        ["ann_1_100_quiz.ipynb", "ann_LATE_1_200_other.ipynb", "ann_LATE_1_300_scan.pdf"],
        [f"Ann_1_assignsubmission_file/{n}" for n in ("quiz.ipynb", "quiz.ipynb", "scan.pdf")],
        ["ann/quiz.ipynb", "ann/final.ipynb", "ann/scan.pdf"],
    ],
    ids=["canvas", "moodle", "plain"],
)
def test_the_newest_readable_upload_counts_in_every_order(run, tmp_path, names):
    downloads = [
        write_zip(tmp_path / f"{day}.zip", {name: text}, day)
        for day, name, text in zip((1, 2, 3), names, (FULL, PARTIAL, "%PDF"), strict=True)
    ]
    tables = set()
    for order in permutations(downloads):
        shutil.rmtree(run.output, ignore_errors=True)
        for download in (*order, order[0]):
            run.grade(download)
        tables.add(run.read_text("grades.csv"))
    [row] = run.rows.values()
    assert (len(tables), row["total"], bool(row["late"])) == (1, "6", "LATE" in names[1])
    assert "scan.pdf is not a notebook" in row["note"]


def test_late_directories_with_the_same_file_name_are_two_students(run):
    run.grade({"dan/homework1.ipynb": FULL})
    assert run.grade({"eve/homework1.ipynb": POOR}) == {"dan": "10", "eve": "4"}


def test_uploads_that_may_be_two_peoples_never_replace_each_other(run):
    assert run.grade({"Untitled.ipynb": FULL, "sec1/ann.ipynb": FULL}) == {
        "Untitled": "",
        "ann": "10",
    }
    assert run.grade({"sec2/ann.ipynb": POOR})["ann"] == ""


@pytest.mark.parametrize("other", [SCRATCH, STUB, FULL], ids=["scratch", "handout", "copy"])
def test_the_file_with_the_answers_counts(run, other):
    files = {"ann_1_100_quiz.ipynb": FULL, "ann_1_101_scratch.ipynb": other}
    assert run.grade(files) == {"ann_1": "10"}


def test_a_script_counts_if_the_notebook_has_no_answers(run):
    files = {"ann/quiz.ipynb": SCRATCH, "ann/main.py": "double = lambda n: 2 * n"}
    assert run.grade(files) == {"ann": "10"}


@pytest.mark.parametrize("later", [STUB, SCRATCH, "{"], ids=["handout", "scratch", "truncated"])
def test_a_later_upload_without_answers_leaves_the_grade(run, later):
    run.grade({"ann_1_100_quiz.ipynb": FULL})
    assert run.grade({"ann_LATE_1_200_quiz.ipynb": later}) == {"ann_1": "10"}
    assert (run.rows["ann_1"]["late"], "not graded" in run.rows["ann_1"]["note"]) == ("", True)


def test_a_draft_beside_an_unreadable_notebook_needs_review(run):
    assert run.grade({"ann/quiz.ipynb": FULL[:50], "ann/draft.ipynb": POOR}) == {"ann": ""}


def test_two_files_with_answers_need_review_until_staff_choose(run):
    files = {"ann_1_100_quiz.ipynb": FULL, "ann_1_101_scratch.ipynb": POOR}
    assert run.grade(files) == {"ann_1": ""}
    label = re.search(r"ann_1_100_quiz.ipynb@\w+", run.rows["ann_1"]["note"])[0]
    run.write_table("choices.csv", "student,file", f"ann_1,{label}")
    assert run.grade(files) == {"ann_1": "10"}


def test_versions_with_the_same_time_need_review(run):
    run.grade({"ann.ipynb": FULL}, day=1)
    assert run.grade({"ann.ipynb": POOR}, day=1) == {"ann": ""}


def test_deleting_a_file_from_the_directory_resolves_the_ambiguity(run, tmp_path):
    source = hand_in(tmp_path / "in", {"ann/quiz.ipynb": FULL, "ann/draft.ipynb": POOR})
    assert run.grade(source) == {"ann": ""}
    (source / "ann/draft.ipynb").unlink()
    assert run.grade(source) == {"ann": "10"}


def test_a_file_edited_in_place_counts_even_when_reverted(run, tmp_path):
    for text, total in [(FULL, "10"), (POOR, "4"), (FULL, "10")]:
        assert run.grade(hand_in(tmp_path / "in", {"ann.ipynb": text})) == {"ann": total}


def test_the_untouched_handout_and_a_lone_markdown_file_need_review(tmp_path):
    handout = (settings.COURSE_DIRECTORY / "notebooks/homework/hw1.ipynb").read_bytes()
    source = hand_in(tmp_path / "in", {"ann.ipynb": handout, "bob.md": "# Answers"})
    rows = graded(source, tmp_path / "out")
    assert [(name, row["status"], row["total"]) for name, row in rows.items()] == [
        ("ann", "review", ""),
        ("bob", "review", ""),
    ]
