"""The timings in docs/benchmarks.md: `python benchmarks/speed.py`. Needs no Ollama."""

import json
import statistics
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import harness_lab as lab
from harness_lab.course.record import execute_notebook
from harness_lab.notebooks import find_lessons


def report_median(label: str, run: Callable[[], object], repeat: int = 3) -> None:
    seconds = statistics.median(timeit.repeat(run, number=1, repeat=repeat))
    print(f"{seconds:8.3f} s  {label}", flush=True)


def run_python(*arguments: str) -> str:
    """Run a new interpreter with `arguments`, and return its standard output."""
    process = subprocess.run(
        [sys.executable, *arguments], check=True, capture_output=True, text=True
    )
    return process.stdout.strip()


def main(temporary_directory: Path) -> None:
    report_median("harness-lab --help", partial(run_python, "-m", "harness_lab", "--help"), 9)
    recorded = "-m harness_lab eval reference --tasks files --n 20 --seed 1".split()
    report_median("harness-lab eval, 20 recorded tasks", partial(run_python, *recorded))
    for path in find_lessons([]):
        replay = partial(
            execute_notebook,
            path,
            HARNESS_LAB_MODE="replay",
            HARNESS_LAB_CACHE=str(temporary_directory),
        )
        report_median(f"{path.stem} on recordings, kernel start included", replay)

    reference = lab.load_harness("reference").change(max_steps=1)
    for rows in (100, 100_000):
        table = "name,cost\n" + "".join(f"item{n},{n}\n" for n in range(rows))
        task = lab.Task("Add up cost in big.csv.", {"big.csv": table})
        model = lab.Scripted(lambda request: 'finish(sum(column("big.csv", "cost")))')
        report_median(
            f"one step on a table of {rows} rows", partial(lab.Agent(reference, model), task)
        )
    for count in (100, 100_000):
        line = json.dumps({"question": "How many?", "answer": 3, "files": {"a.txt": "x"}})
        (path := temporary_directory / "tasks.jsonl").write_text(
            f"{line}\n" * count, encoding="utf-8"
        )
        report_median(f"load a file of {count} tasks", partial(lab.load_tasks, path))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        main(Path(directory))
