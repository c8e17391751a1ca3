"""The time of one step beside many untouched files, against the same step beside few.

Run `python benchmarks/environments.py`. Each figure is the median over the steps of one run, with
an empty cache, so every sandboxed step really runs. The first step, which copies the files into
the sandbox, is reported separately.
"""

import argparse
import os
import statistics
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path

from harness_lab.environments.base import Environment, Snapshot
from harness_lab.environments.directory import load_directory
from harness_lab.environments.in_memory import InMemoryEnvironment
from harness_lab.environments.process import ProcessEnvironment
from harness_lab.environments.sandbox import get_unavailable_reason
from harness_lab.tools.workspace import Workspace

Action = Callable[[Environment, int], object]

SMALL_FILE_COUNT = 50
ACTIONS: dict[str, Action] = {
    "write": lambda environment, i: environment.write("out.txt", str(i)),
    "python": lambda environment, i: environment.run_python(f"open('out.txt', 'w').write('{i}')"),
    "shell": lambda environment, i: environment.run_shell(f"echo {i} > out.txt"),
}


def build_files(file_count: int) -> dict[str, str]:
    return {f"data/{i}.txt": f"line {i}\n" * 10 for i in range(file_count - 1)} | {"out.txt": ""}


def measure_steps(environment: Environment, action: Action, step_count: int) -> list[float]:
    """Return each step's milliseconds: the action, then a snapshot and its comparison."""
    durations = []
    with environment:
        for index in range(step_count + 1):
            started, before = time.perf_counter(), environment.snapshot()
            action(environment, index)
            assert environment.snapshot().find_changes(before) == ["out.txt"]
            durations.append(1000 * (time.perf_counter() - started))
    return durations


def report_steps(file_count: int, step_count: int) -> None:
    print(f"| environment | step | {SMALL_FILE_COUNT} files | {file_count} files | ratio | first |")
    print("| --- | --- | --- | --- | --- | --- |")
    for environment_class in (InMemoryEnvironment, ProcessEnvironment):
        for name, action in ACTIONS.items():
            is_portable = (environment_class, name) == (InMemoryEnvironment, "python")
            if name != "write" and not is_portable and get_unavailable_reason():
                continue
            few, many = (
                measure_steps(environment_class(build_files(count)), action, step_count)
                for count in (SMALL_FILE_COUNT, file_count)
            )
            few_ms, many_ms = statistics.median(few[1:]), statistics.median(many[1:])
            print(
                f"| {environment_class.__name__} | {name} | {few_ms:.3f} ms | {many_ms:.3f} ms "
                f"| {many_ms / few_ms:.2f} | {many[0]:.1f} ms |"
            )


def report_memory() -> None:
    workspace, history = Workspace(Snapshot.of({"large.txt": "x" * 10**6})), []
    tracemalloc.start()
    for index in range(200):
        workspace.environment.run_python(f"open('out.txt', 'w').write('{index}')")
        history.append(workspace.files)
    print(
        f"\n200 steps beside a 1 MB file retain {tracemalloc.get_traced_memory()[0] / 1e6:.2f} MB"
    )
    tracemalloc.stop()


def report_loading(directory: Path, file_count: int) -> None:
    (directory / "data").mkdir(parents=True)
    for name, text in (build_files(file_count) | {".gitignore": "*.log\nbuild/\n"}).items():
        (directory / name).write_text(text, encoding="utf-8")
    with (directory / "large.csv").open("wb") as file:
        file.truncate(10**9)
    started = time.perf_counter()
    load_directory(directory)
    print(f"Loading {file_count} files and a 1 GB file takes {time.perf_counter() - started:.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=5_000)
    parser.add_argument("--steps", type=int, default=100)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        os.environ["HARNESS_LAB_CACHE"] = str(Path(directory, "cache"))
        report_steps(options.files, options.steps)
        report_memory()
        report_loading(Path(directory, "project"), 2 * options.files)


if __name__ == "__main__":
    main()
