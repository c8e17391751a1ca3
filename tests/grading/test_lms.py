"""What Canvas, Moodle and Gradescope give, and what they take back."""

import json
import os
import subprocess
import sys
import zipfile
from random import Random

import nbformat
import pytest

from harness_lab.errors import InvalidInputError, SandboxUnavailableError
from harness_lab.grading.gradebook import ExportHistory, Grade, Gradebook
from harness_lab.grading.marking import Scheme
from tests.grading.classroom import (
    ANSWERS,
    MOODLE_HEADINGS,
    QuizRun,
    build_quiz_notebook,
    build_worksheet_row,
    graded,
    hand_in,
    notebook,
    read_csv,
    requires_linux,
    solution,
    write_canvas_gradebook,
    write_csv,
    write_zip,
)

pytestmark = requires_linux
SOLUTION, PARTIAL_SOLUTION = notebook(solution()), notebook(solution()[:6])
FULL, PARTIAL, POOR = map(build_quiz_notebook, (10, 6, 4))


@pytest.fixture
def run(tmp_path):
    return QuizRun(tmp_path)


@pytest.fixture
def group_worksheet(tmp_path):
    people = [(1, "Ann Lee", "Team A"), (2, "Bob Ray", "Team B"), (3, "Cy Wu", "Team A")]
    rows = [build_worksheet_row(*person) for person in people]
    return write_csv(tmp_path / "worksheet.csv", [MOODLE_HEADINGS, *rows])


def read_lines(path):
    return path.read_text(encoding="utf-8-sig").splitlines()


def read_feedback_archive(run):
    with zipfile.ZipFile(run.output / "feedback.zip") as archive:
        return {name: archive.read(name).decode() for name in archive.namelist()}


def test_a_canvas_zip_fills_in_the_gradebook(tmp_path):
    files = {
        "王小明_LATE_11_900_hw1.ipynb": SOLUTION,
        "leeann_12_99_hw1.ipynb": PARTIAL_SOLUTION,
        "leeann_12_100_hw1-1.ipynb": SOLUTION,
        "raybob_13_text.html": "See my link",
        "gone_14_5_hw1.ipynb": SOLUTION,
        "excused_16_5_hw_1_2.ipynb": PARTIAL_SOLUTION,
        "__MACOSX/._leeann_12_100_hw1-1.ipynb": "junk",
        ".DS_Store": "junk",
    }
    header = [
        "Student,ID,SIS User ID,Section,HW 1 (77),HW2 (78),Final Score",
        ",,,,Manual Posting,,",
        "    Points Possible,,,,50.00,6,(read only)",
    ]
    people = [
        '"王, 小明",11,12,A,{},3,',
        '"Lee, Ann",12,007,A,{},,',
        "Bob,13,,A,,,",
        "Cy,15,,A,,,",
        "Di,16,,A,EX,,",
    ]
    gradebook = tmp_path / "book.csv"
    gradebook.write_text(
        "\r\n".join([*header, *people]).format("", "40"), encoding="utf-8-sig", newline=""
    )
    rows = graded(
        write_zip(tmp_path / "in.zip", files),
        out := tmp_path / "out",
        gradebook=gradebook,
        overwrite=True,
    )
    assert (rows["王小明_11"]["late"], rows["raybob_13"]["status"], len(rows)) == (
        "late",
        "review",
        5,
    )
    assert read_lines(out / "gradebook.csv") == [
        line.format("50.00") for line in [*header, *people]
    ]
    assert read_lines(out / "gradebook-notes.txt") == [
        "Scores out of 22 are scaled to the column's 50.",
        "Lee, Ann: 40 is replaced by 50.",
        "Bob: needs review; left as it was.",
        "Cy: no submissions; left as it was.",
        "Di: EX; left as it was.",
        "excused_16: credited by id to Di alone. If it is a group's work, add --groups.",
        "gone_14: matches no single row.",
    ]


@pytest.mark.parametrize("separator", ["_file/", "_file_/", "_file_"])
def test_a_moodle_zip_fills_in_a_localised_worksheet(tmp_path, separator):
    files = {
        f"陳 美玲_301_assignsubmission{separator}作業.ipynb": SOLUTION,
        f"Al B_302_assignsubmission{separator}a.ipynb": SOLUTION,
        f"Al B_302_assignsubmission{separator}b.ipynb": PARTIAL_SOLUTION,
    }
    lines = [
        "識別碼;全名;狀態;成績;最高成績",
        "參與者301;陳 美玲;x;{};100,00",
        "參與者302;Al B;x;;100,00",
    ]
    (gradebook := tmp_path / "book.csv").write_text("\n".join(lines).format(""), encoding="utf-8")
    rows = graded(
        write_zip(tmp_path / "in.zip", files), out := tmp_path / "out", gradebook=gradebook
    )
    assert "not clear which file" in rows["Al B_302"]["note"]
    assert read_lines(out / "gradebook.csv") == [line.format("100,00") for line in lines]


@pytest.mark.parametrize(
    ("name", "expected_id"),
    [("ann_lee", 1), ("AL7", 1), ("quiz_al7", 1), ("spring/al7", 1), ("bo", None), ("A", None)],
)
def test_a_plain_name_matches_a_login_or_a_name_but_never_two_people(run, name, expected_id):
    gradebook = run.directory / "export.csv"
    header = ["Student", "ID", "SIS Login ID", "Section", "Quiz (7)"]
    people = [["Lee, Ann", 1, "al7@x.example", "A"], ["Bo", 2, "b1", "A"], ["Bo", 3, "b2", "A"]]
    write_csv(gradebook, [header, ["Points Possible", "", "", "", 10], *people])
    run.grade({f"{name}.ipynb": POOR}, gradebook=gradebook)
    assert run.read_exported() == {key: "4.00" * (key == expected_id) for key in (1, 2, 3)}


def test_an_unknown_column_lists_the_choices(tmp_path):
    path = write_canvas_gradebook(tmp_path / "export.csv", {1: ""})
    with pytest.raises(InvalidInputError, match=r"--column.*Quiz \(7\)"):
        Gradebook(path, "hw1")
    assert Gradebook(path, "hw1", "quiz").get_grade_cells() == {"1": ""}


@pytest.mark.parametrize("maximum", ["", "n/a", "1E+02"])
def test_a_score_is_never_entered_on_an_unknown_scale(tmp_path, maximum):
    text = f"Identifier,Full name,Grade,Maximum Grade\nParticipant 1,Ann,,{maximum}"
    (path := tmp_path / "export.csv").write_text(text, encoding="utf-8")
    with pytest.raises(InvalidInputError, match="cannot be scaled"):
        Gradebook(path, "hw1")


def test_any_text_is_a_gradebook_or_a_clear_error(tmp_path):
    rng, opened_count = Random(0), 0
    fragments = ["1", ",", ",", ",", "\n", '"', ";", "A", "é", " ", "5.5", "\n1,2"]
    for _ in range(300):
        header = "Student,ID,Section,hw1 (1)\n,,,5\n"[: rng.choice([0, 9, 99, 99])]
        text = header + "".join(rng.choices(fragments, k=8))
        (path := tmp_path / "export.csv").write_text(text, encoding="utf-8")
        try:
            gradebook = Gradebook(path, "hw1")
        except InvalidInputError:
            continue
        gradebook.fill_grades([Grade("a", "2", 3)], 5, ExportHistory(), overwrite=False)
        opened_count += "hw1 (1)" in gradebook.format_csv()
    assert opened_count > 5


def test_a_moodle_group_reaches_its_members_and_not_the_participant_with_its_id(
    run, group_worksheet
):
    files = {"Team A_2_assignsubmission_file/quiz.ipynb": FULL}
    assert run.grade(files, gradebook=group_worksheet) == {"Ann Lee_1": "10", "Cy Wu_3": "10"}
    assert run.read_exported() == {1: "10.00", 2: "", 3: "10.00"}
    run.write_table(
        "adjustments.csv", "student,exercise,points", "Cy Wu,double,2", "Team A_2,double,8"
    )
    assert run.grade(files) == {"Ann Lee_1": "8", "Cy Wu_3": "2"}


def test_an_unknown_moodle_group_is_credited_to_nobody(run, group_worksheet):
    run.grade({"Team C_2_assignsubmission_file/quiz.ipynb": FULL}, gradebook=group_worksheet)
    assert run.read_exported() == {1: "", 2: "", 3: ""}
    assert (run.rows["Team C_2"]["status"], "Bob Ray" in run.rows["Team C_2"]["note"]) == (
        "review",
        True,
    )


def test_a_canvas_group_gets_its_newest_upload_whoever_sent_it(run, tmp_path):
    gradebook = write_canvas_gradebook(tmp_path / "export.csv", {1: "", 2: "", 3: ""})
    rows = [["name", "canvas_user_id", "group_name"], ["S1", 1, "Owls"], ["S2", 2, "Owls"]]
    groups = write_csv(tmp_path / "teams.csv", [*rows, ["S3", 3, ""]])
    run.grade({"owls_2_200_quiz.ipynb": PARTIAL}, gradebook=gradebook)
    assert "add --groups" in run.lines[-1]
    run.grade({"owls_1_100_quiz.ipynb": FULL}, gradebook=gradebook, groups=groups)
    assert run.read_exported() == {1: "6.00", 2: "6.00", 3: ""}


def test_a_group_list_works_without_a_gradebook(run, tmp_path):
    rows = [["student", "group"], ["ann", "A"], ["bob", "A"], ["cy", "Owls"], ["di", "Owls"]]
    groups = write_csv(tmp_path / "teams.csv", rows)
    totals = run.grade({"ann.ipynb": FULL, "owls.ipynb": POOR, "ed.ipynb": PARTIAL}, groups=groups)
    assert totals == {"ann": "10", "bob": "10", "cy": "4", "di": "4", "ed": "6"}


def test_a_correction_in_the_lms_stays_while_exported_scores_are_updated(run, tmp_path):
    path = tmp_path / "export.csv"
    files = {"s1student_1_10_quiz.ipynb": POOR, "students2_2_11_quiz.ipynb": POOR}
    run.grade(files, gradebook=write_canvas_gradebook(path, {1: "", 2: "", 3: ""}))
    late_files = {"students2_2_12_quiz.ipynb": FULL, "students3_LATE_3_13_quiz.ipynb": PARTIAL}
    run.grade(late_files, gradebook=write_canvas_gradebook(path, {1: "0", 2: "4", 3: ""}))
    assert run.read_exported() == {1: "0", 2: "10.00", 3: "6.00"}
    assert "0 was entered by staff and is kept" in run.read_text("gradebook-notes.txt")
    run.grade(late_files, gradebook=path, overwrite=True)
    assert run.read_exported() == {1: "4.00", 2: "10.00", 3: "6.00"}


def test_a_correction_in_the_output_survives_a_rerun_without_a_gradebook(run, tmp_path):
    gradebook = write_canvas_gradebook(tmp_path / "export.csv", {1: "", 2: ""})
    run.grade({"students1_1_10_quiz.ipynb": POOR}, gradebook=gradebook)
    run.write_table("gradebook.csv", run.read_text("gradebook.csv").replace("4.00", "7.5"))
    run.grade(late_files := {"students2_2_11_quiz.ipynb": FULL})
    assert not list(run.output.glob("gradebook*"))
    for path in (gradebook, run.output / "gradebook.csv", gradebook):
        run.grade(late_files, gradebook=path)
        assert run.read_exported() == {1: "7.5", 2: "10.00"}


def test_grades_have_a_byte_order_mark_and_an_edited_copy_is_kept(run):
    run.grade(files := {"王小明.ipynb": POOR})
    assert (run.output / "grades.csv").read_bytes().startswith(b"\xef\xbb\xbfstudent,")
    run.write_table("grades.csv", edited := run.read_text("grades.csv").replace(",4,", ",9,"))
    assert run.grade(files) == {"王小明": "4"}
    [backup] = run.output.glob("grades-edited-*.csv")
    assert run.read_text(backup.name) == edited


def test_canvas_feedback_has_the_name_and_type_of_each_graded_file(run):
    files = {"a_1_10_quiz.ipynb": POOR, "b_2_11_quiz.py": ANSWERS[10], "c_3_12_quiz.pdf": ""}
    run.grade(files)
    feedback = read_feedback_archive(run)
    assert list(feedback) == list(files)[:2]
    nbformat.validate(document := nbformat.reads(feedback["a_1_10_quiz.ipynb"], 4))
    assert "4 of 10 points." in document.cells[0].source
    assert feedback["b_2_11_quiz.py"].endswith("# 10 of 10 points.\n")


def test_moodle_feedback_goes_to_participants_and_keeps_staff_comments(run, group_worksheet):
    files = {"Team A_2_assignsubmission_file/quiz.ipynb": POOR}
    run.grade(files, gradebook=group_worksheet)
    assert list(read_feedback_archive(run)) == [
        "Ann Lee_1_assignsubmission_file_/feedback.html",
        "Cy Wu_3_assignsubmission_file_/feedback.html",
    ]
    rows = [*read_csv(run.output / "gradebook.csv", "Identifier").values()]
    rows[2]["Feedback comments"] += " See me."
    write_csv(group_worksheet, [MOODLE_HEADINGS, *(row.values() for row in rows)])
    run.write_table("adjustments.csv", "student,exercise,points,comment", "Team A,double,5,a < b")
    run.grade(files, gradebook=group_worksheet)
    rows = read_csv(run.output / "gradebook.csv", "Identifier")
    assert "a &lt; b" in rows["Participant 1"]["Feedback comments"]
    assert rows["Participant 3"]["Feedback comments"].endswith("See me.")


def test_hidden_inputs_reach_no_file_that_students_receive(run, group_worksheet):
    run.grade({"Team A_2_assignsubmission_file/quiz.ipynb": POOR}, gradebook=group_worksheet)
    texts = [run.read_text(name) for name in ("gradebook.csv", "feedback/Ann Lee_1.html")]
    assert not any("7351" in text for text in [*texts, *read_feedback_archive(run).values()])


def test_gradescope_shows_hidden_checks_only_after_publication(run):
    run.grade({"quiz.ipynb": POOR}, gradescope=True)
    results = json.loads(run.read_text("results.json"))
    assert [(test["score"], test["visibility"]) for test in results["tests"]] == [
        (4, "visible"),
        (0, "after_published"),
    ]


def test_gradescope_gets_a_message_if_the_self_test_fails(run, monkeypatch):
    def fail_self_test(scheme, cells):
        assert scheme.memory_bytes < 768_000_000
        raise SandboxUnavailableError("The self-test failed.")

    monkeypatch.setattr(Scheme, "__call__", fail_self_test)
    with pytest.raises(SandboxUnavailableError):
        run.grade({"quiz.ipynb": FULL}, gradescope=True)
    results = json.loads(run.read_text("results.json"))
    assert (results["output"], "score" in results) == ("The self-test failed.", False)


def test_the_gradescope_zip_grades_with_its_own_copy_of_the_package(cli, tmp_path):
    cli("release", "hw1", "--gradescope", tmp_path / "a.zip")
    with zipfile.ZipFile(tmp_path / "a.zip") as archive:
        assert archive.getinfo("run_autograder").external_attr >> 16 & 0o100
        assert "setup.sh" in archive.namelist()
        archive.extractall(source := tmp_path / "source")
    (source / "venv").symlink_to(sys.prefix)  # in place of setup.sh, which downloads a Python
    (tmp_path / "results").mkdir()
    for text, score in [(PARTIAL_SOLUTION, 3), ("{", None)]:
        hand_in(tmp_path / "submission", {"mine.ipynb": text})
        environment = {**os.environ, "AUTOGRADER": str(tmp_path)}
        subprocess.run(["bash", source / "run_autograder"], env=environment, check=True)
        results = json.loads((tmp_path / "results" / "results.json").read_bytes())
        assert results.get("score") == score
        assert sum(test["score"] for test in results.get("tests", ())) == (score or 0)
