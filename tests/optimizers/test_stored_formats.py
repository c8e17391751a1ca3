"""Output directories that version 0.2.0 wrote against a fake server, without their reports."""

import shutil
from pathlib import Path

import pytest

import harness_lab as lab

FIXTURES = Path(__file__).parents[1] / "data" / "v0_2_0" / "improve"


@pytest.mark.parametrize(
    ("method", "harness", "tasks"),
    [("scores", FIXTURES / "lookup", "settings.jsonl"), ("harness2", "clerk", "ledgers.jsonl")],
)
def test_run_of_0_2_0_resumes_without_a_model_call(cli, ollama, tmp_path, method, harness, tasks):
    output_directory = tmp_path / method
    shutil.copytree(FIXTURES / method, output_directory)
    shutil.rmtree(output_directory / "harness")
    process = cli(
        "improve", harness, "--tasks", FIXTURES / tasks, "--out", output_directory, "--jobs", 4
    )
    assert (process.returncode, ollama.get_bodies()) == (0, []), process.stderr
    resumed, stored = output_directory, FIXTURES / method
    assert lab.load_harness(resumed / "harness") == lab.load_harness(stored / "harness")
    assert lab.Library(resumed / "library").entries == lab.Library(stored / "library").entries


def test_library_of_0_2_0_opens_with_every_field():
    library = lab.Library(FIXTURES / "harness2" / "library")
    assert [entry.name for entry in library.entries.values()] == list(library.entries)
    entry = library.find_entry(lab.Task("Give the net total of b.txt.", {"b.txt": "1"}))
    assert entry.lesson == "Count refunds too."
    assert "sum(amounts)" in entry.scripts["total"]
