"""Due dates, late penalties and extensions."""

from datetime import datetime

import pytest

from harness_lab.errors import InvalidInputError
from harness_lab.grading.policy import LatePolicy, Timing, parse_time
from tests.grading.classroom import (
    MOODLE_HEADINGS,
    QuizRun,
    build_quiz_notebook,
    build_worksheet_row,
    requires_linux,
    write_csv,
)

DUE = "2027-03-01 23:59 Asia/Taipei"
FULL = build_quiz_notebook(10)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2027-03-02", "2027-03-02T23:59"),
        ("2027/3/2 9:05", "2027-03-02T09:05"),
        ("Tuesday, 2 March 2027, 9:05 PM", "2027-03-02T21:05"),
        ("2 March 2027 5pm", "2027-03-02T17:00"),
        ("2027年 03月 2日(二) 下午 9:05", "2027-03-02T21:05"),
        ("3/25/2027 23:59", "2027-03-25T23:59"),
        ("2027-03-02T09:05-05:00", "2027-03-02T14:05Z"),
        ("2027-07-02 09:05 America/New_York", "2027-07-02T13:05Z"),
    ],
)
def test_times_are_parsed(text, expected):
    assert parse_time(text, "here") == datetime.fromisoformat(expected)


@pytest.mark.parametrize(
    "text",
    ["3/2/2027", "2 March", "3", "46448", "soon", "2027-03-02 CST", "2027-03-02 9:00 UTC+8"]
    + ["2027-03-02 Asia/Nowhere", "2027-13-02", "2027-02-30"],
)
def test_an_ambiguous_time_is_an_error(text):
    with pytest.raises(InvalidInputError, match="^here: .*write it as"):
        parse_time(text, "here")


@pytest.mark.parametrize(
    ("due", "penalty", "message"),
    [("2027-03-01 23:59", 10, "no time zone"), (None, 10, "--due"), (DUE, 150, "0 to 100")],
)
def test_an_incomplete_policy_is_an_error(due, penalty, message):
    with pytest.raises(InvalidInputError, match=message):
        LatePolicy.parse(due, penalty)


@pytest.mark.parametrize(
    ("submitted_at", "day_count"),
    [("2027-03-13T23:59:59", 0), ("2027-03-14T00:00", 1), ("2027-03-14T04:59Z", 0)]
    + [("2027-03-15T00:59", 1), ("2027-03-15T01:00", 2)],  # clocks advance on 14 March
)
def test_each_started_24_hours_is_a_day(submitted_at, day_count):
    policy = LatePolicy.parse("2027-03-13 23:59 America/New_York", 10)
    timing = Timing(submitted_at=datetime.fromisoformat(submitted_at))
    assert policy.assess_lateness(timing, None, False).day_count == day_count


@requires_linux
def test_a_moodle_worksheet_gives_the_flag_and_the_penalty(tmp_path):
    run, time = QuizRun(tmp_path), "Thursday, 4 March 2027, 3:00 AM"
    late = "Submitted for grading - 2 days 3 hours late"
    extended = "Submitted for grading - Extension granted until: Friday, 5 March 2027, 12:00 AM"
    people = [
        (1, "Ann", "", "Monday, 1 March 2027, 11:59 PM"),
        (2, "Bob", "", time, late),
        (3, "Cy", "", time, late),
        (4, "Di", "", time, extended),
        (5, "Ed", "", "Donnerstag, 4. März 2027, 03:00", late),
    ]
    rows = [MOODLE_HEADINGS, *(build_worksheet_row(*person) for person in people)]
    files = {f"{name}_{key}_assignsubmission_file/quiz.ipynb": FULL for key, name, *_ in people}
    totals = run.grade(files, gradebook=write_csv(tmp_path / "worksheet.csv", rows))
    assert set(totals.values()) == {"10"}
    assert [row["late"] for row in run.rows.values()] == ["", "late", "late", "", "late"]
    run.write_table("extensions.csv", "student,due", "Cy,2027-03-03")
    expected = {"Ann_1": "10", "Bob_2": "7", "Cy_3": "9", "Di_4": "10", "Ed_5": ""}
    assert run.grade(files, due=DUE, late_penalty=10) == expected
    assert run.grade(files) == expected  # the run keeps its policy


@requires_linux
def test_canvas_gives_no_time_so_staff_decide_the_penalty(tmp_path):
    run = QuizRun(tmp_path)
    files = {"a_1_10_q.ipynb": FULL, "b_LATE_2_11_q.ipynb": FULL, "c_LATE_3_12_q.ipynb": FULL}
    assert run.grade(files, due=DUE, late_penalty=60) == {"a_1": "10", "b_2": "", "c_3": ""}
    assert "3 submissions have no time" in run.lines[-1]
    run.write_table("extensions.csv", "student,due,submitted", "b_2,,2027-03-03 08:00")
    run.write_table("adjustments.csv", "student,exercise,points", "c_3,late,1.5")
    assert run.grade(files) == {"a_1": "10", "b_2": "0", "c_3": "8.5"}
