import json
import os
import subprocess
import sys
import threading

import pytest

import harness_lab as lab
from tests.fake_ollama import build_reply_lines

MARKUP = "<script>alert(1)</script>"


@pytest.fixture
def command(ollama, tmp_path):
    """The model passes only with a few-shot example, or when it is sampled."""

    def chat(body):
        passes = body["options"]["temperature"] or len(body["messages"]) > 2
        return build_reply_lines(f"{MARKUP}\nAnswer: yes" if passes else "Answer: no")

    ollama.chat = chat
    lab.save_harness(lab.Harness(memory="Mine", max_steps=1), tmp_path / "h")
    rows = "".join(f"Is the sum {n} {MARKUP}?,yes\n" for n in range(9))
    (tmp_path / "tasks.csv").write_text(f"question,answer\n{rows}", encoding="utf-8")
    return ["improve", tmp_path / "h", "--tasks", tmp_path / "tasks.csv", "--out", tmp_path / "out"]


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def test_improve_writes_harness_traces_and_report_and_rerun_calls_no_model(
    cli, command, ollama, tmp_path
):
    before, out = read_files(tmp_path / "h"), tmp_path / "out"
    process = cli(*command)
    assert "Estimate: up to" in process.stdout
    assert "improved: passed 3 of 3" in process.stdout
    assert f"{len(ollama.get_bodies())} model calls" in process.stdout
    assert read_files(tmp_path / "h") == before
    assert lab.load_harness(out / "harness").examples
    traces = (out / "traces" / "all.jsonl").read_text(encoding="utf-8").splitlines()
    assert {json.loads(line)["page"] for line in traces} >= {"0", "1", "training", "test"}
    for page in out.rglob("*.html"):
        assert "&lt;script&gt;" in page.read_text(encoding="utf-8")
        assert "<script" not in page.read_text(encoding="utf-8")

    (out / "harness" / "memory.md").write_text("Edited", encoding="utf-8")
    ollama.requests.clear()
    rerun = cli(
        *command, "--jobs", 4, HARNESS_LAB_MODE="live", HARNESS_LAB_CACHE=str(tmp_path / "other")
    )
    assert (rerun.returncode, ollama.requests) == (0, [])
    assert lab.load_harness(out / "harness").memory == "Edited"
    assert "other settings (seed)" in cli(*command, "--seed", 2).stderr


def test_after_a_kill_each_call_is_counted_once(cli, command, ollama):
    chat, blocked = ollama.chat, threading.Event()

    def block_sixth_request(body):
        if len(ollama.get_bodies()) == 6:
            blocked.set()
            ollama.stopped.wait()
            return []
        return chat(body)

    ollama.chat = block_sixth_request
    arguments = [sys.executable, "-m", "harness_lab", *map(str, command)]
    with subprocess.Popen(arguments, env=os.environ, stdout=subprocess.DEVNULL) as first:
        assert blocked.wait(60)
        assert "Another run" in cli(*command).stderr
        first.kill()
    process = cli(*command, HARNESS_LAB_MODE="live")
    answered = len(ollama.get_bodies()) - 1
    assert f"{answered} model calls (5 cached, {answered - 5} live)" in process.stdout


def test_task_file_without_answers_selects_harness2(cli, command, ollama, tmp_path):
    (tmp_path / "tasks.csv").write_text("Question\nWhat is the sum, all told?\n", encoding="utf-8")
    process = cli(*command, "--library", tmp_path / "library", "--owner", "ann")
    assert "Method harness2: 1 tasks" in process.stdout
    assert list(tmp_path.glob("library/ann/*/EXPERIENCE.md"))
    assert "all told" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    ollama.requests.clear()
    assert cli(*command, "--library", tmp_path / "library", "--owner", "ann").returncode == 0
    assert not ollama.requests


def test_invalid_arguments_are_rejected_before_any_call_or_write(cli, command, ollama, tmp_path):
    (tmp_path / "half.csv").write_text("question,answer\nOne?,1\nTwo?,\n", encoding="utf-8")
    before = read_files(tmp_path)
    for options, remedy in [
        (["--out", tmp_path / "h" / "out"], "inside the harness"),
        (["--out", tmp_path], "contains other files"),
        (["--max-calls", 2], "allow 5"),
        (["--tasks", tmp_path / "half.csv"], "--method harness2"),
    ]:
        process = cli(*command, *options)
        assert (process.returncode, remedy in process.stderr) == (2, True), process.stderr
    assert "Estimate" in cli(*command, "--estimate").stdout
    assert (read_files(tmp_path), ollama.requests) == (before, [])
