"""Whose file it is."""

from random import Random

import pytest

from harness_lab.errors import InvalidInputError
from harness_lab.grading import submissions
from harness_lab.grading.identity import Student, identify_students
from harness_lab.grading.submissions import open_download
from tests.grading.classroom import hand_in, write_zip


@pytest.mark.parametrize(
    "expected",
    [
        {"hw/ann.ipynb": "ann", "hw/bob.py": "bob"},
        {"spring/ann.ipynb": "ann", "spring/bob.py": "bob"},
        {"ann/hw1.ipynb": "ann", "bob/hw1.ipynb": "bob", "cy/mine.ipynb": "cy"},
        {"ann/final.ipynb": "ann", "bob/Untitled.ipynb": "bob"},
        {"ann/react.ipynb": "ann", "bob/agent.ipynb": "bob"},
        {"ann/quiz/quiz.ipynb": "ann", "bob/quiz/quiz.ipynb": "bob"},
        {"ann/agents/hw1.ipynb": "ann", "bob/agents/hw1.ipynb": "bob"},
        {"spring/ann/hw1.ipynb": "ann", "spring/bob/Copy of hw1 (2).ipynb": "bob"},
        {"ann/react.ipynb": "ann", "ann/plots.ipynb": "ann", "bob/hw1.ipynb": "bob"},
        {"ann/hw1.ipynb": "ann", "ann/helpers.py": "ann", "ann/tools.py": "ann"},
        {"ann/README.md": "ann", "bob/hw1.ipynb": "bob"},
        {"ann.ipynb": "ann", "bob/hw1.ipynb": "bob"},
        {"dan/homework1.ipynb": "dan"},
        {"late/dan/作業1.ipynb": "dan"},
        {"late/dan.ipynb": "dan"},
        {"dan/react.ipynb": "dan/react"},
        {"10901/hw1.ipynb": "10901", "student2/hw1.ipynb": "student2"},
        {"sec1/ann.py": "sec1/ann", "sec2/ann.py": "sec2/ann", "sec2/cy.py": "cy"},
        {"a/ann.py": "a/ann", "a/bo.py": "a/bo", "b/ann.py": "b/ann", "b/bo.py": "b/bo"},
        {"a/ann/hw1.py": "a/ann", "a/bo/hw1.py": "bo", "b/ann/hw1.py": "b/ann", "b/cy/x.py": "cy"},
        {"ann.md": "ann", "bob.csv": "bob", "README.md": None, "Grades-CS1.csv": None},
        {"hw1_2027_01_ann.ipynb": "hw1_2027_01_ann", "hw1_2027_01_bob.ipynb": "hw1_2027_01_bob"},
        {"hw1_2027_11_ann.ipynb": "hw1_2027_11_ann"},
        {"ai_2027_11_ann.py": "ai_2027_11_ann", "ai_2027_12_bob.py": "ai_2027_12_bob"},
        {"cs_101_3_ann.py": "cs_101_3_ann", "cs_101_3_bob.py": "cs_101_3_bob"},
        {"ann_101_3_hw.py": "ann_101_3_hw", "bob_101_3_hw.py": "bob_101_3_hw"},
        {"leeann_12_100_hw1_2027_01_x.ipynb": "leeann_12", "raybob_13_text.html": "raybob_13"},
        {"Ann Lee_5_assignsubmission_file/a_1_2_b.py": "Ann Lee_5"},
        {"Default group_assignsubmission_file/hw1.py": "Default group"},
    ],
    ids=lambda expected: ",".join(expected),
)
def test_paths_identify_students(expected):
    students = identify_students(expected, "hw1")
    assert {path: s.name for path, s in students.items()} == {
        path: name for path, name in expected.items() if name
    }


@pytest.mark.parametrize(
    ("path", "student"),
    [
        ("LATE_anon_11_100_hw1.ipynb", Student("anon_11", "11", True, "canvas")),
        ("anon_aB3xZ_100_hw1.ipynb", Student("anon_aB3xZ", "aB3xZ", False, "canvas")),
        ("王小明_LATE_11_900_hw1.ipynb", Student("王小明_11", "11", True, "canvas")),
        ("leeann_11_900_my_LATE_5_6_x.ipynb", Student("leeann_11", "11", False, "canvas")),
    ],
)
def test_canvas_names_give_the_id_and_the_late_flag(path, student):
    assert identify_students([path], "hw1") == {path: student}


def test_a_generic_file_belongs_to_the_directory_that_was_given(tmp_path):
    directory = hand_in(tmp_path / "dan", {"homework1.ipynb": "", ".ipynb_checkpoints/a.py": ""})
    for source in (directory, directory / "homework1.ipynb"):
        with open_download(source, "hw1") as [[file]]:
            assert file.student.name == "dan"


def test_random_paths_each_get_a_student_in_any_order():
    rng = Random(0)
    words = ["ann", "hw1", "LATE", "anon", "12", "7", "_", "_", "/", "/", "x y", "王", "sec1"]
    for _ in range(500):
        paths = {f"a{''.join(rng.choices(words, k=5))}b.py".replace("//", "/") for _ in range(4)}
        paths = [path for path in sorted(paths) if "//" not in path]
        students = identify_students(paths, "hw1")
        assert set(students) == set(paths)
        assert students == identify_students(paths[::-1], "hw1")


def test_entries_that_point_outside_or_unpack_too_large_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(submissions, "MAX_FILE_BYTES", 10**6)
    files = {"../up.py": "", "/root.py": "", "a\\..\\..\\b.py": "", "bomb.py": " " * 2 * 10**6}
    with open_download(write_zip(tmp_path / "in.zip", files)) as uploads:
        assert len(uploads) == 4
        for [file] in uploads:
            with pytest.raises(InvalidInputError, match="refused"):
                file.read()


def test_a_link_to_outside_the_directory_is_refused(tmp_path):
    hand_in(tmp_path, {"private.py": "", "in/.keep": ""})
    try:
        (tmp_path / "in" / "link.py").symlink_to(tmp_path / "private.py")
    except OSError:
        pytest.skip("this account cannot create symbolic links")
    with (
        open_download(tmp_path / "in") as [[file]],
        pytest.raises(InvalidInputError, match="outside"),
    ):
        file.read()
