"""Submissions, downloads and gradebooks for the grading tests."""

import ast
import csv
import json
import sys
import zipfile

import pytest

from harness_lab import settings
from harness_lab.grading.assignment import format_answer_cell
from harness_lab.grading.grade import Options, grade

requires_linux = pytest.mark.skipif(sys.platform != "linux", reason="grading needs Linux")

QUIZ = '''
import harness_lab as lab

hw = lab.Assignment("quiz", "Quiz")


@hw.exercise
def double(n):
    """Return twice `n`."""
    return 2 * n


@hw.visible(points=4, rounds=1)
def check_positive(answer, rng):
    """A positive number is doubled."""
    lab.expect(answer, (3,), 6)


@hw.hidden(points=6, rounds=1)
def check_negative(answer, rng):
    """A negative number is doubled."""
    lab.expect(answer, (-7351,), -14702)
'''
WRITTEN_QUIZ = QUIZ + '\nhw.written("why", "Why double?", "Mentions parity.", points=5)\n'
# Answers to QUIZ, by the points that they deserve.
ANSWERS = {
    10: "def double(n):\n    return n + n",
    6: "def double(n):\n    return -2 * abs(n)",
    4: "def double(n):\n    assert n > 0, 'negative'\n    return 2 * n",
    0: "def double(n):\n    return n",
}
MOODLE_HEADINGS = (
    "Identifier,Full name,Email address,Status,Group,Grade,Maximum Grade,Grade can be changed,"
    "Last modified (submission),Last modified (grade),Feedback comments"
).split(",")


def solution(name="hw1"):
    """Return the shipped solution, with a cell for each statement."""
    source = (settings.COURSE_DIRECTORY / "solutions" / f"{name}.py").read_text(encoding="utf-8")
    return [ast.get_source_segment(source, node) for node in ast.parse(source).body]


def notebook(cells, outputs=(), markdown="def shorten(): pass", **metadata):
    """Return the JSON of a notebook with one Markdown cell, and then the code `cells`."""
    code_cells = [
        {
            "cell_type": "code",
            "source": cell.splitlines(True),
            "outputs": list(outputs),
            "metadata": {},
        }
        for cell in cells
    ]
    all_cells = [{"cell_type": "markdown", "source": markdown}, *code_cells]
    return json.dumps(
        {"cells": all_cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 0}
    )


def build_quiz_notebook(points, written_answer="It is even."):
    return notebook([ANSWERS[points]], markdown=format_answer_cell("why", written_answer))


def hand_in(directory, files):
    """Write `files`, a mapping of relative paths to text or bytes, and return `directory`."""
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return directory


def write_zip(path, files, day=1):
    """Write a download whose entries are dated `day` March 2027."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in files.items():
            entry = zipfile.ZipInfo(name, (2027, 3, day, 12, 0, 0))
            archive.writestr(entry, text, zipfile.ZIP_DEFLATED)
    return path


def write_csv(path, rows):
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


def read_csv(path, key_column):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return {row[key_column]: row for row in csv.DictReader(file)}


def write_canvas_gradebook(path, grades_by_id):
    """Student `n` is called `Student, Sn`."""
    rows = [[f"Student, S{key}", key, "A", cell] for key, cell in grades_by_id.items()]
    header = [["Student", "ID", "Section", "Quiz (7)"], ["Points Possible", "", "", "10"]]
    return write_csv(path, header + rows)


def build_worksheet_row(key, name, group="", time="-", status="Submitted for grading", maximum=10):
    email = f"user{key}@example.org"
    return [f"Participant {key}", name, email, status, group, "", maximum, "Yes", time, "-", ""]


def grades(output_directory):
    """Return the rows of `grades.csv` by student."""
    return read_csv(output_directory / "grades.csv", "student")


def graded(source, output_directory, assignment="hw1", **options):
    """Grade `source` in this process, and return `grades(output_directory)`."""
    grade(str(assignment), source, output_directory, Options(**{"jobs": 1, **options}))
    return grades(output_directory)


class QuizRun:
    """Grades downloads of QUIZ into one output directory."""

    def __init__(self, directory, code=QUIZ):
        self.directory, self.output = directory, directory / "marks"
        self.assignment = hand_in(directory, {"quiz.py": code}) / "quiz.py"
        self.download_count = 0

    def grade(self, download, day=None, **options):
        """Grade a path, or a mapping of files as a zip that is newer than the previous one."""
        if isinstance(download, dict):
            self.download_count += 1
            path = self.directory / f"download{self.download_count}.zip"
            download = write_zip(path, download, day or self.download_count)
        options = Options(**{"jobs": 1, **options})
        self.lines = grade(str(self.assignment), download, self.output, options)
        self.rows = grades(self.output)
        return {name: row["total"] for name, row in self.rows.items()}

    def write_table(self, name, *lines):
        return hand_in(self.output, {name: "\n".join(lines)}) / name

    def read_text(self, name):
        return (self.output / name).read_text(encoding="utf-8-sig")

    def read_exported(self):
        """Return the grade cells of `gradebook.csv` by id."""
        is_canvas = self.read_text("gradebook.csv").startswith("Student")
        key, column = ("ID", "Quiz (7)") if is_canvas else ("Identifier", "Grade")
        rows = read_csv(self.output / "gradebook.csv", key)
        return {int(key.split()[-1]): row[column] for key, row in rows.items() if key}
