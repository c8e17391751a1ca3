"""A grading run that version 0.2.0 wrote."""

import shutil
from pathlib import Path

from tests.grading.classroom import (
    ANSWERS,
    QuizRun,
    grades,
    requires_linux,
    write_canvas_gradebook,
)

FIXTURE = Path(__file__).parents[1] / "data" / "v0_2_0" / "grading"


@requires_linux
def test_an_old_run_keeps_its_students_and_grades_on(tmp_path):
    run = QuizRun(tmp_path, (FIXTURE / "quiz.py.txt").read_text(encoding="utf-8"))
    shutil.copytree(FIXTURE / "marks", run.output)
    old_rows = grades(run.output)
    gradebook = tmp_path / "export.csv"
    write_canvas_gradebook(gradebook, {1: "4.00", 2: "6.5", 3: "", 4: "", 5: ""})
    run.grade({"students5_5_30_quiz.py": ANSWERS[10]}, gradebook=gradebook)
    for name in ("students1_1", "students2_2", "students3_3"):
        assert run.rows[name] == old_rows[name]
    # Only the new file and the untouched handout, which had scored zero, are run.
    assert run.lines[0] == "3 graded and 2 to review; 2 were run this time."
    assert run.rows["students4_4"]["status"] == "review"

    files = {"students1_1_40_quiz.py": ANSWERS[10], "students2_2_11_quiz.py": ANSWERS[0]}
    assert run.grade(files, gradebook=gradebook)["students2_2"] == "6"
    assert run.read_exported() == {1: "10.00", 2: "6.5", 3: "", 4: "", 5: "10.00"}
