import json
import subprocess
import sys

import pytest

import harness_lab as lab
from tests.fake_ollama import build_reply_lines


@pytest.fixture
def task_file(tmp_path):
    (path := tmp_path / "my tasks.csv").write_bytes(b"question,answer\nOne?,1\nTwo?,2\n")
    return path


@pytest.mark.parametrize("module", ["harness_lab", "harness_lab.cli"])
def test_importing_loads_nothing_heavy(module):
    code = f"import sys, {module}; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code]).decode().split())
    assert not loaded & {"pandas", "numpy", "matplotlib", "ipywidgets", "ollama", "pydantic"}


def test_eval_prints_one_json_object(cli, ollama, task_file, tmp_path):
    ollama.chat = lambda body: build_reply_lines("1")
    lab.save_harness(lab.Harness(memory="Mine"), tmp_path / "h")
    summary = json.loads(cli("eval", tmp_path / "h", "--tasks", task_file, "--json").stdout)
    assert [summary[key] for key in ("passed", "total", "tokens", "source")] == [1, 2, 16, "live"]
    assert ollama.get_bodies()[0]["messages"][0]["content"] == "Mine"
    rerun = cli("eval", tmp_path / "h", "--tasks", task_file)
    assert "passed 1 of 2" in rerun.stdout
    assert "cached" in rerun.stdout


def test_eval_of_the_first_lessons_tasks_needs_no_ollama(cli):
    process = cli("eval", "reference", "--tasks", "files", "--n", 20, "--seed", 1, "--json")
    assert (json.loads(process.stdout)["total"], json.loads(process.stdout)["source"]) == (
        20,
        "recorded",
    )


@pytest.mark.parametrize(
    ("arguments", "status", "remedy"),
    [
        ("eval nothing --tasks files", 2, "reference, starter"),
        ("eval bare --tasks nothing", 2, "files-unseen"),
        ("eval bare --tasks files --n 0", 2, "request 1 to"),
        ("eval bare --tasks files --seed 4321 --json", 1, "ollama serve"),
        ("record 98", 2, "pass a number"),
    ],
)
def test_errors_are_one_line_and_no_score(cli, arguments, status, remedy):
    process = cli(*arguments.split())
    assert (process.returncode, process.stdout) == (status, "")
    [line] = process.stderr.strip().splitlines()
    assert remedy in line
