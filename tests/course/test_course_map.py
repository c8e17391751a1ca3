import json
import os
import re
import shutil
from pathlib import Path
from random import Random

import nbformat
import pytest
import yaml
from nbformat import v4

import harness_lab as lab
from harness_lab import settings
from harness_lab.course.check import load_exercises
from harness_lab.course.copying import MANIFEST_NAME, copy_course
from harness_lab.course.course_map import COURSE_MAP_FILENAME, write_map
from harness_lab.errors import InvalidInputError
from harness_lab.grading.assignment import list_shipped_assignments
from harness_lab.notebooks import find_lessons
from tests.jupyter_server import run_jupyter_server

LESSON = "notebooks/01_model_plus_harness.ipynb"


@pytest.fixture
def release(tmp_path, monkeypatch):
    """An installed course of three files, which a test can update."""
    (source := tmp_path / "installed" / "notebooks").mkdir(parents=True)
    for name in "abc":
        (source / f"{name}.ipynb").write_bytes(b"old")
    monkeypatch.setattr(settings, "COURSE_DIRECTORY", source.parent)
    monkeypatch.setattr(settings, "IN_CHECKOUT", False)
    return source


def read_notebooks(directory):
    return {path.name[0]: path.read_bytes() for path in directory.glob("*.ipynb")}


def test_update_replaces_only_unmodified_files(release, tmp_path):
    copy_course(course := tmp_path / "mine")
    for name in "ab":
        (course / f"notebooks/{name}.ipynb").write_bytes(b"work")
    for name in "acd":
        (release / f"{name}.ipynb").write_bytes(b"new")
    [update_path] = copy_course(course)
    assert read_notebooks(course / "notebooks") == {
        "a": b"work",
        "b": b"work",
        "c": b"new",
        "d": b"new",
    }
    assert read_notebooks(course / "updates") == {"a": b"new"}
    update_path.write_bytes(b"more work")
    (course / MANIFEST_NAME).unlink()
    copy_course(course)
    assert update_path.read_bytes() == b"more work"
    update_path.unlink()
    assert copy_course(course) == []


@pytest.mark.parametrize("manifest", [None, b"", b"[1]", b'{"offered": 3}'])
def test_files_count_as_modified_without_a_valid_manifest(release, tmp_path, manifest):
    shutil.copytree(release.parent, course := tmp_path / "mine")
    if manifest is not None:
        (course / MANIFEST_NAME).write_bytes(manifest)
    (release / "a.ipynb").write_bytes(b"new")
    assert len(copy_course(course)) == 1
    assert set(read_notebooks(course / "notebooks").values()) == {b"old"}


def test_copy_from_a_clone_is_never_overwritten(release, tmp_path, monkeypatch):
    monkeypatch.setattr(settings, "IN_CHECKOUT", True)
    copy_course(course := tmp_path / "mine")
    (release / "a.ipynb").write_bytes(b"reset")
    copy_course(course)
    assert read_notebooks(course / "notebooks")["a"] == b"old"


def test_manifest_from_0_2_0_distinguishes_edited_from_unmodified_files(release, tmp_path):
    course = tmp_path / "course"
    shutil.copytree(Path(__file__).parents[1] / "data/v0_2_0/course_copy", course)
    (docs := release.parent / "docs").mkdir()
    for content, expected_updates in ((b"old\n", []), (b"new\n", [b"new\n"])):
        for name in ("edited.md", "unmodified.md"):
            (docs / name).write_bytes(content)
        assert [path.read_bytes() for path in copy_course(course)] == expected_updates
        assert (course / "docs/unmodified.md").read_bytes() == content
        assert (course / "docs/edited.md").read_bytes() == b"work\n"


def write_notebook(path, outputs_by_source):
    """Write a notebook with one code cell for each source, and the given text as its output."""
    cells = [
        v4.new_code_cell(source, outputs=[v4.new_output("stream", text=output)])
        for source, output in outputs_by_source.items()
    ]
    nbformat.write(v4.new_notebook(cells=cells), path)


def get_statuses(directory, title):
    [line] = [
        line for line in repr(lab.course_map(directory)).splitlines() if f"| [{title}" in line
    ]
    return " ".join(line.split("|")[-2].split())


def test_map_shows_the_saved_check_outputs(tmp_path, capsys):
    copy_course(tmp_path)
    assert "**0 of " in repr(lab.course_map(tmp_path))
    namespace = {}
    exec((settings.COURSE_DIRECTORY / "solutions/01_model_plus_harness.py").read_bytes(), namespace)
    passed, failed = lab.check(namespace["protect"]), lab.check(lambda *_: "", "head_and_tail")
    write_notebook(tmp_path / LESSON, {"lab.check(head_and_tail)": repr(failed)})
    write_notebook(tmp_path / "notebooks/01 mine.ipynb", {"lab.check(protect)": repr(passed)})
    exec((settings.COURSE_DIRECTORY / "solutions/hw1.py").read_bytes(), namespace)
    lab.homework("hw1").check(namespace["shorten"])
    output = {"hw.check(shorten)": capsys.readouterr().out, "hw.check(majority)": "✓ a\n✗ b"}
    write_notebook(tmp_path / "notebooks/homework/hw1.ipynb", output)
    assert get_statuses(tmp_path, "01") == "✗ ○ ✓"
    assert get_statuses(tmp_path, "Homework 1").startswith("✓ ○ ✗")
    write_notebook(
        tmp_path / LESSON, {f"lab.check({n})": "✓ " for n in ("head_and_tail", "blind_writes")}
    )
    assert "Go on with [02" in repr(lab.course_map(tmp_path))


def test_outline_lists_every_notebook_after_its_prerequisites():
    outline = yaml.safe_load((settings.COURSE_DIRECTORY / "data/outline.yaml").read_bytes())
    lessons = settings.COURSE_DIRECTORY.glob("notebooks/[0-9][0-9]_*.ipynb")
    names = {path.stem for path in lessons} | set(list_shipped_assignments())
    assert {name.removeprefix("homework/") for name in outline} == names
    for index, (name, entry) in enumerate(outline.items()):
        first_cell = (
            nbformat.read(settings.COURSE_DIRECTORY / f"notebooks/{name}.ipynb", 4).cells[0].source
        )
        assert first_cell.startswith(f"# {entry['title']}\n")
        assert set(re.findall(r"\d\d", entry["needs"])) <= {n[:2] for n in list(outline)[:index]}
    lines = repr(lab.course_map(settings.COURSE_DIRECTORY)).splitlines()
    assert sum(line.count("○") for line in lines if re.match(r"\| \[\d", line)) == len(
        load_exercises()
    )


def test_outline_live_minutes_match_the_recordings():
    outline = yaml.safe_load((settings.COURSE_DIRECTORY / "data/outline.yaml").read_bytes())
    recorded = {
        path.stem: [json.loads(line)["answer"] for line in path.read_bytes().splitlines()]
        for path in settings.RECORDING_DIRECTORY.glob("*.jsonl")
    }
    assert {name: entry["live"] for name, entry in outline.items() if "live" in entry} == {
        name: round(sum(answer.get("seconds", 0) for answer in answers) / 60)
        for name, answers in recorded.items()
    }


def test_damaged_notebook_affects_only_its_own_progress(tmp_path):
    (tmp_path / "notebooks").mkdir()
    rng = Random(0)
    invalid_values = [
        None,
        3,
        "x",
        [],
        [3],
        {},
        {"data": 1},
        [{"output_type": "stream", "text": 3}],
    ]
    for _ in range(12):
        cell = v4.new_code_cell("lab.check(protect)") | {
            rng.choice(["outputs", "source"]): rng.choice(invalid_values)
        }
        text = json.dumps({**v4.new_notebook(), "cells": [cell]})
        (tmp_path / LESSON).write_text(text[: rng.choice([None, 40])], encoding="utf-8")
        assert get_statuses(tmp_path, "01") == "○ ○ ○"
    (tmp_path / LESSON).write_bytes(b"\xff")
    assert "harness.ipynb</code> could not be read" in repr(lab.course_map(tmp_path))
    with pytest.raises(InvalidInputError, match="course directory"):
        lab.course_map(tmp_path / "notebooks")


def test_write_map_preserves_user_cells(tmp_path):
    copy_course(tmp_path)
    write_map(tmp_path)
    notebook = nbformat.read(tmp_path / COURSE_MAP_FILENAME, 4)
    notebook.cells.append(v4.new_markdown_cell("My notes"))
    nbformat.write(notebook, tmp_path / COURSE_MAP_FILENAME)
    write_notebook(tmp_path / LESSON, {"lab.check(protect)": "✓ protect passes."})
    write_map(tmp_path)
    map_cell, user_cell = nbformat.read(tmp_path / COURSE_MAP_FILENAME, 4).cells
    assert "**1 of " in map_cell.outputs[0].data["text/markdown"]
    assert user_cell.source == "My notes"
    (tmp_path / COURSE_MAP_FILENAME).write_bytes(b"{ half")
    write_map(tmp_path)
    assert (tmp_path / COURSE_MAP_FILENAME).read_bytes() == b"{ half"


def test_glossary_terms_have_both_chinese_scripts_and_a_lesson():
    text = (settings.COURSE_DIRECTORY / "docs/glossary.md").read_text(encoding="utf-8")
    terms = [line.strip("| ").split(" | ") for line in text.splitlines() if line[:1] == "|"][2:]
    assert {lesson for *_, lesson in terms} == {path.name[:2] for path in find_lessons([])}
    for _, traditional, simplified, _, _ in terms:
        assert not traditional.encode("big5").isascii()  # each raises on the other's characters
        assert not simplified.encode("gb2312").isascii()


@pytest.mark.skipif(os.name == "nt", reason="terminate() there would orphan the server")
def test_start_opens_the_map_without_ollama(tmp_path):
    with run_jupyter_server(tmp_path / "my course") as client:
        assert client.get("/").headers["location"].startswith(f"/lab/tree/{COURSE_MAP_FILENAME}")
        for name in (COURSE_MAP_FILENAME, LESSON):
            assert client.get(f"/api/contents/{name}").json()["type"] == "notebook"
    assert b"run on recordings" in (tmp_path / "start.log").read_bytes()
