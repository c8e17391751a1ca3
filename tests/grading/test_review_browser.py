"""The review widget in real JupyterLab: `pytest -m browser`."""

import pytest

from tests.course.test_browser import browser, expect, lab, page, server  # noqa: F401
from tests.grading.classroom import WRITTEN_QUIZ, QuizRun, build_quiz_notebook, requires_linux

pytestmark = [pytest.mark.browser, requires_linux]
ANSWER = "It keeps <b id=bold>parity</b>, at $2n$."


def test_a_score_entered_in_jupyterlab_reaches_the_grades(lab, tmp_path):  # noqa: F811
    run = QuizRun(tmp_path, WRITTEN_QUIZ)
    files = {"ann.ipynb": build_quiz_notebook(10, ANSWER), "bob.ipynb": build_quiz_notebook(4)}
    run.grade(files)
    lab.run_cells("review.ipynb", f"import harness_lab as lab\nlab.review({str(run.output)!r})")
    output = lab.get_cell_output("lab.review")
    expect(output).to_contain_text(ANSWER)
    expect(output).to_contain_text("Mentions parity.")
    output.get_by_label("Points").fill("4.5")
    output.get_by_label("Comment").fill("Nearly complete.")
    output.get_by_role("button", name="Save and next").click()
    expect(output).to_contain_text("Saved why for ann. 1 of 2 students")
    output.get_by_label("Exercise").select_option("double")
    expect(output).to_contain_text("-7351")
    lab.page.screenshot(path=tmp_path / "review.png")
    lab.assert_no_errors()
    assert run.grade(files) == {"ann": "14.5", "bob": ""}
    assert "Nearly complete." in run.read_text("feedback/ann.html")
