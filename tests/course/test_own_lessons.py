"""An instructor's own lesson, following the example in `docs/own-lessons.md`."""

import shlex
import shutil
import sys
from importlib import import_module
from pathlib import Path

import nbformat
import pytest
from markdown_it import MarkdownIt
from nbformat import v4

import harness_lab as lab
from harness_lab import settings
from harness_lab.course.copying import copy_course
from harness_lab.course.record import execute_notebook
from harness_lab.errors import InvalidInputError
from tests.course.test_course_map import get_statuses, write_notebook


@pytest.fixture(autouse=True)
def empty_user_registry(monkeypatch):
    monkeypatch.setattr(import_module("harness_lab.course.check"), "_user_exercises", {})


def hash_tree(directory):
    paths = (path for path in directory.rglob("*") if "__pycache__" not in path.parts)
    return {path: hash(path.read_bytes()) for path in paths if path.is_file()}


@pytest.fixture
def installed_package(tmp_path, monkeypatch):
    """The package in the layout of an installed wheel, first on the subprocesses' import path."""
    package = tmp_path / "site-packages" / "harness_lab"
    shutil.copytree(Path(lab.__file__).parent, package)
    for name in ("data", "docs", "notebooks", "solutions"):
        shutil.copytree(settings.COURSE_DIRECTORY / name, package / "bundled" / name)
    monkeypatch.setenv("PYTHONPATH", str(package.parent))
    return package


def test_documented_example_works_from_an_installed_package(
    installed_package, ollama, cli, tmp_path, monkeypatch
):
    page = (settings.COURSE_DIRECTORY / "docs/own-lessons.md").read_text(encoding="utf-8")
    module, heading, *sources, commands = (
        token.content for token in MarkdownIt().parse(page) if token.type == "fence"
    )
    copy_course(course := tmp_path / "我的 course")
    (path := course / "lessons/stop_sequences.ipynb").parent.mkdir()
    path.with_name("stop_exercises.py").write_text(module, encoding="utf-8")
    cells = [v4.new_markdown_cell(heading), *map(v4.new_code_cell, sources)]
    nbformat.write(v4.new_notebook(cells=cells), path)
    package_before = hash_tree(installed_package)

    monkeypatch.chdir(course)
    for command in commands.splitlines():
        result = cli(*shlex.split(command)[1:])
        assert result.returncode == 0, result.stderr
    assert len(path.with_suffix(".recordings.jsonl").read_bytes().splitlines()) == 1
    assert (course / "slides/stop_sequences.html").exists()
    assert "part of the installed package" in cli("record", "04").stderr
    assert hash_tree(installed_package) == package_before
    assert get_statuses(course, "Stop sequences](lessons/stop_sequences.ipynb)") == "○"

    # A student with no model and an empty cache solves the exercise.
    ollama.stop()
    notebook = nbformat.read(path, 4)
    stub = notebook.cells[-1]
    stub.source = stub.source.replace("raise NotImplementedError", "return reply.split(stop)[0]")
    notebook.cells.append(v4.new_code_cell('lab.hint("cut_at_stop", 2)'))
    nbformat.write(notebook, path)
    notebook = execute_notebook(path, HARNESS_LAB_CACHE=str(tmp_path / "empty"))
    nbformat.write(notebook, path)
    assert notebook.cells[2].outputs[0].text == "Hello there\n"
    assert "Hint 2: It returns three parts." in notebook.cells[-1].outputs[0].text
    assert get_statuses(course, "Stop sequences") == "✓"
    assert "**1 of " in repr(lab.course_map(course))
    assert "stop_exercises" not in sys.modules


def test_user_exercise_overrides_a_shipped_one_and_its_own_earlier_definition(capsys):
    for expected in (1, 2):

        @lab.exercise(f"Return {expected}.")
        def trim(answer, rng, expected=expected):
            lab.expect(answer, (), expected)

    assert lab.check(lambda: 2, "trim")
    assert "expected 2" in lab.check(lambda: 1, "trim").feedback
    lab.hint("trim")
    assert capsys.readouterr().out == "Hint 1: Return 2.\n"


def test_exercise_without_hints_says_so(capsys):
    @lab.exercise()
    def double(answer, rng):
        lab.expect(answer, (1,), 2)

    lab.hint("double")
    assert capsys.readouterr().out == "double has no hints.\n"


@pytest.mark.parametrize("argument", [print, ["First.", "Second."]])
def test_hints_must_be_strings(argument):
    with pytest.raises(InvalidInputError, match="Each hint must be a string"):
        lab.exercise(argument)


def test_unknown_exercise_suggests_importing_its_module():
    with pytest.raises(InvalidInputError, match="imports a module of exercises"):
        lab.check(print)


def test_map_keeps_own_lessons_separate_from_shipped_ones(tmp_path):
    (tmp_path / "notebooks").mkdir()
    (lessons := tmp_path / "lessons").mkdir()
    outputs = {"lab.check(pack)": "✓ a", "lab.check(b)": "✗ b", "lab.check(c)": ""}
    write_notebook(lessons / "04_memory.ipynb", outputs)
    (lessons / "damaged.ipynb").write_bytes(b"{")
    (lessons / "._04_memory.ipynb").write_bytes(b"\0macOS resource fork")
    assert get_statuses(tmp_path, "04_memory](lessons/04_memory.ipynb)") == "✓ ✗ ○"
    assert get_statuses(tmp_path, "04 · Memory") == "○ ○ ○"
    markdown = repr(lab.course_map(tmp_path))
    assert "damaged.ipynb</code> could not be read" in markdown
    assert "._04" not in markdown


def test_map_escapes_the_title_and_link_of_an_own_lesson(tmp_path):
    (tmp_path / "notebooks").mkdir()
    (path := tmp_path / "lessons" / "第 1 課 (a) #2.ipynb").parent.mkdir()
    nbformat.write(v4.new_notebook(cells=[v4.new_markdown_cell("# a | b] <i>")]), path)
    html = MarkdownIt().enable("table").render(repr(lab.course_map(tmp_path)))
    link = "lessons/%E7%AC%AC%201%20%E8%AA%B2%20%28a%29%20%232.ipynb"
    assert f'<a href="{link}">a | b] &lt;i&gt;</a></td>' in html
