"""Staff's scores: `adjustments.csv`, written answers and the review widget."""

import pytest

from harness_lab.errors import InvalidInputError
from harness_lab.grading.review_panel import review
from tests.grading.classroom import (
    WRITTEN_QUIZ,
    QuizRun,
    build_quiz_notebook,
    requires_linux,
    write_canvas_gradebook,
    write_csv,
)

pytestmark = requires_linux
HEADER = "student,exercise,points,comment"
FILES = {
    "students1_1_10_quiz.ipynb": build_quiz_notebook(4, "<b>Parity</b> is kept."),
    "students2_2_11_quiz.ipynb": build_quiz_notebook(10),
    "students3_3_12_scan.pdf": "",
}


@pytest.fixture
def run(tmp_path):
    run = QuizRun(tmp_path, WRITTEN_QUIZ)
    run.gradebook = write_canvas_gradebook(tmp_path / "export.csv", dict.fromkeys(range(1, 5), ""))
    run.grade(FILES, gradebook=run.gradebook)
    return run


def test_written_answers_are_not_exported_until_they_are_scored(run):
    assert set(run.read_exported().values()) == {""}
    assert (run.rows["students1_1"]["double"], run.rows["students1_1"]["why"]) == ("4", "")
    run.write_table("adjustments.csv", HEADER, "students1_1,why,5,Good.", "2,why,,Not yet.")
    run.grade(FILES, gradebook=run.gradebook)
    assert run.read_exported() == {1: "6.00", 2: "", 3: "", 4: ""}
    page = run.read_text("feedback/students1_1.html")
    assert ("Good." in page, "Mentions parity" in page, "<b>Parity" in page) == (True, False, False)


def test_adjustments_outlive_a_regrade_and_a_resubmission(run):
    rows = ["1,why,1", "1,double,9", "1,bonus,-0.5", "3,total,12", '"Student, S4",total,3']
    text = run.write_table("adjustments.csv", HEADER, *rows).read_bytes()
    expected = {"Student, S4_4": "3", "students1_1": "9.5", "students2_2": "", "students3_3": "12"}
    assert run.grade(FILES, seed="another") == expected
    assert run.grade({"students1_1_20_quiz.ipynb": build_quiz_notebook(0)}) == expected
    assert "students1_1: the adjustment of why predates" in "".join(run.lines)
    assert (run.output / "adjustments.csv").read_bytes() == text


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffstudent,exercise,points,comment\r\nstudents1_1,why,2.5,\r\n,,,\r\n",
        "sep=;\nStudent;Exercise;Points;Comment\nstudents1_1;why;2,5;Fine\n",
        "Quiz regrades,,\n\nPoints ,Student,Exercise\n 2.50 , STUDENTS1 ,Why\n",
        'student\texercise\tpoints\tcomment\tgrader\n1\twhy\t2.5\t"Two\nlines"\tTA\n',
        f"{HEADER}\n1,why,2.5\nstudents1_1,why,2.5,Twice",
    ],
)
def test_the_file_is_read_as_spreadsheets_save_it(run, text):
    run.write_table("adjustments.csv", text)
    assert run.grade(FILES)["students1_1"] == "6.5"


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("nobody,why,1", "line 2: there is no student 'nobody'"),
        ("1,what,1", "line 2: there is no exercise 'what'"),
        ("1,,1", "line 2: there is no exercise ''"),
        ("1,why,50", "line 2.*from 0 to 5"),
        ("1,why,-1", "line 2.*bonus"),
        ("1,why,+1", "line 2.*bonus"),
        ("1,why,4%", "line 2.*from 0 to 5"),
        ("1,why,nan", "line 2.*from 0 to 5"),
        ("1,why,2,5", "line 2.*write 2.5"),
        ("1,why,1\nstudents1_1,why,2", "lines 2 and 3"),
    ],
)
def test_an_invalid_row_is_an_error_that_names_its_line(run, row, message):
    run.write_table("adjustments.csv", HEADER, row)
    with pytest.raises(InvalidInputError, match=message):
        run.grade(FILES)


def test_the_class_page_links_to_each_student(run):
    page = run.read_text("class.html")
    assert all(f'href="feedback/{name}.html"' in page for name in run.rows)


def test_the_widget_saves_each_score_and_moves_to_the_next_student(run):
    panel = review(run.output)
    assert all(text in panel.output.value for text in ("Mentions parity", "&lt;b&gt;Parity"))
    panel.subset.value = "not scored"
    for points, comment in [("2,5", "=Vague, but\nfine"), ("5", "")]:
        panel.points.value, panel.comment.value = points, comment
        panel.next_button.click()
    assert panel.student.options == ("students3_3",)
    assert run.grade(FILES) == {"students1_1": "6.5", "students2_2": "15", "students3_3": ""}
    assert "'=Vague" in run.read_text("adjustments.csv")
    assert ">=Vague, but\nfine" in run.read_text("feedback/students1_1.html")


def test_the_widget_shows_the_code_with_a_hidden_checks_input_and_traceback(run):
    panel = review(run.output)
    panel.exercise.value = "double"
    assert all(
        text in panel.output.value for text in ("assert n &gt; 0", "-7351", "AssertionError")
    )


def test_the_widget_keeps_invalid_input_and_stays_on_the_student(run):
    panel = review(run.output)
    panel.points.value = "50"
    panel.exercise.value = "double"
    assert (panel.exercise.value, panel.points.value) == ("why", "50")
    assert "Not saved" in panel.status.value


def test_two_widgets_never_overwrite_each_other_unnoticed(run):
    run.write_table("adjustments.csv", "grader;student;exercise;points", "TA;2;why;1")
    first, second = review(run.output), review(run.output)
    first.points.value, second.points.value = "3", "4"
    first.next_button.click()
    second.next_button.click()
    assert "Not saved" in second.status.value
    first.points.value = "2"
    first.next_button.click()
    assert run.read_text("adjustments.csv").splitlines()[1:] == [
        "TA;2;why;2;",
        ";students1_1;why;3;",
    ]


def test_the_widget_scores_a_groups_answer_for_all_members(run, tmp_path):
    groups = write_csv(tmp_path / "teams.csv", [["student", "group"], [1, "Owls"], [4, "Owls"]])
    run.grade(FILES, groups=groups)
    panel = review(run.output)
    panel.points.value = "5"
    panel.next_button.click()
    totals = run.grade(FILES)
    assert totals["Student, S1_1"] == totals["Student, S4_4"] == "9"
