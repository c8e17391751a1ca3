"""A simulated term, and the grader's recovery from killed and suspended processes."""

import multiprocessing
import os
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing
from dataclasses import dataclass
from random import Random

import pytest

from tests.grading.classroom import (
    ANSWERS,
    MOODLE_HEADINGS,
    WRITTEN_QUIZ,
    QuizRun,
    build_quiz_notebook,
    build_worksheet_row,
    notebook,
    requires_linux,
    write_csv,
    write_zip,
)

pytestmark = requires_linux
DUE, PENALTY_PERCENT = "2027-03-01 23:59 Asia/Taipei", 10
DOWNLOAD_DAYS = (1, 3, 6)  # of March; each upload precedes a download on the same day


@dataclass
class Team:
    """A Moodle group, which may have a single member."""

    name: str
    group_id: int
    member_ids: list[int]
    points_by_day: dict[int, int]  # what each upload's code deserves


def count_marked_files(run):
    try:
        address = f"file:{run.output}/marks.sqlite3?mode=ro"
        with closing(sqlite3.connect(address, uri=True)) as connection:
            return connection.execute("SELECT count(key) FROM files").fetchone()[0]
    except sqlite3.Error:
        return 0


def wait_until(condition, timeout=120):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def create_teams(rng):
    """Return 300 students in groups, whose ids overlap with the participants' ids."""
    student_ids, teams = rng.sample(range(1, 301), 300), []
    for group_id, size in enumerate([1] * 120 + [3] * 60, 1):
        days = rng.choice([(1,)] * 6 + [(1, 3), (1, 6), (1, 3, 6), (3,), (6,), ()])
        points_by_day = {day: rng.choice(list(ANSWERS)) for day in days}
        members = [student_ids.pop() for _ in range(size)]
        teams.append(Team(f"Team {group_id}", group_id, members, points_by_day))
    return teams


def write_download(directory, teams, download_day):
    """Return the zip and the worksheet that Moodle would give on `download_day`."""
    files, rows = {}, []
    for team in teams:
        day = max((day for day in team.points_by_day if day <= download_day), default=0)
        status = "Submitted for grading" + f" - {day - 2} days 10 hours late" * (day > 1)
        cells = (f"{day} March 2027, 10:00 AM", status) if day else ("-", "No submission")
        rows += [
            build_worksheet_row(key, f"Student {key}", team.name, *cells, maximum=30)
            for key in team.member_ids
        ]
        # The last download has only the newest uploads.
        if day and (download_day < DOWNLOAD_DAYS[-1] or day == download_day):
            prefix = f"{team.name}_{team.group_id}_assignsubmission_file"
            files[f"{prefix}/quiz.ipynb"] = build_quiz_notebook(team.points_by_day[day])
            if team.group_id % 20 == 0:
                files[f"{prefix}/scratch.ipynb"] = notebook(["x = 1"])
    return (
        write_zip(directory / f"day{download_day}.zip", files, download_day),
        write_csv(directory / f"day{download_day}.csv", [MOODLE_HEADINGS, *rows]),
    )


def plan_staff_decisions(teams, rng):
    """Return the rows of adjustments and extensions, and each student's deserved grade cell."""
    adjustments, extensions, expected = [], [], {}
    for team in teams:
        day = max(team.points_by_day, default=0)
        written_points = rng.choice([None, 0, 2.5, 3, 4, 5, 5, 5])
        if day and written_points is not None:
            adjustments.append(f"{team.name},why,{written_points}")
        for key in team.member_ids:
            expected[key] = ""
            if not day or written_points is None:
                continue
            code_points, due_day = team.points_by_day[day], 1
            if rng.random() < 0.1:
                adjustments.append(f"user{key}@example.org,double,{(code_points := 7)}")
            if rng.random() < 0.3:
                extensions.append(f"Student {key},2027-03-0{(due_day := 4)}")
            share = 1 - max(day - due_day, 0) * PENALTY_PERCENT / 100
            expected[key] = f"{(code_points + written_points) * share * 2:.2f}"
    return adjustments, extensions, expected


def suspend_then_kill(run, download):
    """Start the command, stop its process group for 6 s, and kill it after further progress."""
    command = [sys.executable, "-m", "harness_lab", "grade", run.assignment, download]
    with subprocess.Popen([*command, "--out", run.output], start_new_session=True) as process:
        try:
            wait_until(lambda: count_marked_files(run) >= 5)
            os.killpg(process.pid, signal.SIGSTOP)
            time.sleep(6)
            marked_count = count_marked_files(run)
            os.killpg(process.pid, signal.SIGCONT)
            wait_until(lambda: count_marked_files(run) >= marked_count + 10)
        finally:
            os.killpg(process.pid, signal.SIGKILL)
    assert process.returncode == -signal.SIGKILL


def test_a_term_exports_the_deserved_scores_in_any_order(tmp_path):
    teams = create_teams(rng := Random(0))
    downloads = [write_download(tmp_path, teams, day) for day in DOWNLOAD_DAYS]
    adjustments, extensions, expected = plan_staff_decisions(teams, rng)
    tables = set()
    for index, order in enumerate([(0, 1, 2), (2, 0, 1), (1, 2, 0)]):
        run = QuizRun(tmp_path / str(index), WRITTEN_QUIZ)
        if index == 0:
            suspend_then_kill(run, downloads[0][0])
        for archive, worksheet in (downloads[position] for position in order):
            run.grade(archive, gradebook=worksheet, due=DUE, late_penalty=PENALTY_PERCENT)
            run.write_table("extensions.csv", "student,due", *extensions)
            run.write_table("adjustments.csv", "student,exercise,points", *adjustments)
        assert run.read_exported() == expected
        tables.add(tuple((name, *list(row.values())[:-1]) for name, row in run.rows.items()))
    assert (len(tables), len(expected)) == (1, 300)
    assert sum(map(bool, expected.values())) > 200


def test_a_killed_worker_is_replaced_and_costs_no_points(tmp_path):
    run, killed_workers = QuizRun(tmp_path), []
    files = {f"s{n}.py": f"import time\ntime.sleep(0.2)\n{ANSWERS[10]}" for n in range(12)}
    other_children = set(multiprocessing.active_children())

    def kill_worker():
        wait_until(lambda: count_marked_files(run))
        killed_workers.append(({*multiprocessing.active_children()} - other_children).pop())
        killed_workers[0].kill()

    (thread := threading.Thread(target=kill_worker)).start()
    totals = run.grade(files, jobs=2)
    thread.join()
    assert (len(killed_workers), list(totals.values())) == (1, ["10"] * 12)


@pytest.mark.parametrize("name", ["ann.py", "Ann_1_assignsubmission_file/quiz.py"])
def test_a_repeated_download_runs_nothing(tmp_path, name):
    run = QuizRun(tmp_path)
    for run_count in (1, 0):
        run.grade({name: ANSWERS[10]})
        assert f"1 graded and 0 to review; {run_count} were run this time." in run.lines
