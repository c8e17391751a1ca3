import json
import os
from random import Random
from types import SimpleNamespace

import IPython
import pytest

from harness_lab.errors import InvalidInputError
from harness_lab.local_recordings import add_local_recordings

LINE = json.dumps({"key": "a", "answer": {"text": "local"}})


@pytest.fixture
def path(tmp_path, monkeypatch):
    """The path of a recording file in the directory where the kernel started."""
    monkeypatch.setattr(IPython, "get_ipython", lambda: SimpleNamespace(starting_dir=tmp_path))
    return tmp_path / "lesson.recordings.jsonl"


@pytest.mark.parametrize("text", [LINE, f"\ufeff{LINE}\r\n", f"\n{LINE}\n \n"])
def test_local_entries_take_precedence_over_shipped_ones(path, text):
    path.write_bytes(text.encode())
    path.with_name(f"._{path.name}").write_bytes(b"\0macOS resource fork")
    path.with_name("tasks.jsonl").write_bytes(b"{}")
    assert dict(add_local_recordings({"a": "shipped", "b": "other"})) == {"a": LINE, "b": "other"}


def test_files_are_ignored_outside_a_kernel(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(IPython, "get_ipython", lambda: None)
    (tmp_path / "lesson.recordings.jsonl").write_text(LINE, encoding="utf-8")
    assert add_local_recordings({}) == {}


def test_modified_file_is_read_again(path):
    path.write_bytes(b"")
    os.utime(path, (1, 1))
    assert "a" not in add_local_recordings({})
    path.write_text(LINE, encoding="utf-8")
    assert "a" in add_local_recordings({})


@pytest.mark.parametrize("seed", range(12))
def test_invalid_line_is_reported_with_its_number(path, seed):
    rng = Random(seed)
    truncated = LINE[: rng.randrange(1, len(LINE))]
    invalid = rng.choice([truncated, "<<<<<<< HEAD", "[]", '{"key": "a", "answer": 1}', "null"])
    path.write_text(f"{LINE}\n{invalid}\n", encoding="utf-8")
    with pytest.raises(InvalidInputError, match=r"Line 2 of .*lesson\.recordings\.jsonl"):
        add_local_recordings({})
