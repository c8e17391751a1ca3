"""Compare `grade` with `nbgrader autograde`: `python benchmarks/grading.py`. Needs Linux.

Both get the same notebooks, the same checks, the same Python environment for the students' code,
and every core. nbgrader itself may be installed in another virtual environment.
"""

import argparse
import ast
import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from random import Random
from typing import Any

import nbformat

import harness_lab as lab
from harness_lab import settings
from harness_lab.notebooks import KERNEL

SEED = "benchmark"
MUTATIONS = [
    ("<= limit", "< limit"),
    ("-?", ""),
    ("max(votes,", "max(sorted(votes),"),
    ("(.*)", "(.*?)"),
    ("except Exception", "except KeyError"),
]
PREAMBLES = {"plain": "", "pandas": "import pandas as pd\nimport matplotlib.pyplot as plt\n"}
TEST_CELL = """from random import Random
import harness_lab as lab
check = lab.homework("hw1").checks[{index}]
rng = Random(f"{seed} {{check.exercise}} {{check.about}}")
for _ in range(check.rounds):
    check.function({exercise}, rng)"""
# A child's peak memory starts at its parent's, so a small parent process measures it.
MEASURE_PEAK_MEMORY = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""
v4: Any = nbformat.v4
Totals = dict[str, float]


def create_cell(source: str, name: str, points: float | None = None) -> Any:
    """Return a cell with nbgrader's metadata: a test if it has `points`, and else an answer."""
    is_test = points is not None
    metadata = {"schema_version": 3, "grade_id": name, "grade": is_test, "locked": is_test}
    metadata |= {"task": False, "solution": not is_test} | ({"points": points} if is_test else {})
    return v4.new_code_cell(source, metadata={"nbgrader": metadata})


def create_notebook(source: str, include_hidden: bool) -> str:
    parts = [ast.get_source_segment(source, node) or "" for node in ast.parse(source).body]
    cells = [create_cell(part, f"answer{index}") for index, part in enumerate(parts)]
    for index, check in enumerate(lab.homework("hw1").checks):
        code = TEST_CELL.format(index=index, seed=SEED, exercise=check.exercise)
        code = code if include_hidden or not check.hidden else ""
        cells.append(create_cell(code, f"test{index}", check.points))
    return str(v4.writes(v4.new_notebook(cells=cells, metadata={"kernelspec": KERNEL})))


def write_file(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")


def generate_submissions(solution: str, count: int) -> dict[str, str]:
    """Return distinct notebooks by student. Each has each mutation with probability 1/4."""
    rng, notebooks = Random(count), {}
    for index in range(count):
        source = solution.replace("Solutions to", f"Submission {index} of")
        for original, mutated in MUTATIONS:
            source = source.replace(original, mutated) if rng.random() < 0.25 else source
        notebooks[f"s{index:04}"] = create_notebook(source, include_hidden=False)
    return notebooks


def read_totals(path: Path, student_column: str, total_column: str) -> Totals:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return {row[student_column]: float(row[total_column]) for row in csv.DictReader(file)}


def run_harness_lab(notebooks: dict[str, str], directory: Path) -> tuple[float, Totals]:
    for name, text in notebooks.items():
        write_file(directory / "in" / f"{name}.ipynb", text)
    command = [sys.executable, "-c", MEASURE_PEAK_MEMORY, sys.executable, "-m", "harness_lab"]
    command += ["grade", "hw1", "in", "--out", "out", "--seed", SEED]
    durations = []
    for label in ("first run", "rerun"):
        start = time.monotonic()
        peak_megabytes = int(subprocess.check_output(command, cwd=directory)) / 1024
        durations.append(time.monotonic() - start)
        print(f"grade, {len(notebooks)}, {label}: {durations[-1]:.1f} s, {peak_megabytes:.0f} MB")
    return durations[0], read_totals(directory / "out" / "grades.csv", "student", "total")


def run_nbgrader(
    python: str, solution: str, notebooks: dict[str, str], directory: Path
) -> tuple[float, Totals]:
    """nbgrader is serial within a course, so each core gets a course of its own."""
    courses = [directory / str(core) for core in range(os.cpu_count() or 1)]
    argv = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    write_file(directory / "kernels/python3/kernel.json", json.dumps({**KERNEL, "argv": argv}))
    environment = {**os.environ, "JUPYTER_PATH": str(directory)}
    environment["PATH"] = os.pathsep.join([str(Path(python).parent), os.environ["PATH"]])  # alembic

    def run_in_all_courses(*arguments: str) -> None:
        command = [python, "-m", "nbgrader", *arguments, "--log-level=ERROR"]
        processes = [subprocess.Popen(command, cwd=c, env=environment) for c in courses]
        if any([process.wait() for process in processes]):
            sys.exit(f"nbgrader {arguments[0]} failed.")

    for course in courses:
        write_file(course / "source/hw1/hw1.ipynb", create_notebook(solution, include_hidden=True))
        write_file(course / "nbgrader_config.py", 'c.CourseDirectory.course_id = "benchmark"')
    for index, (name, text) in enumerate(notebooks.items()):
        write_file(courses[index % len(courses)] / "submitted" / name / "hw1/hw1.ipynb", text)
    run_in_all_courses("generate_assignment", "hw1")
    start = time.monotonic()
    run_in_all_courses("autograde", "hw1")
    seconds = time.monotonic() - start
    print(f"nbgrader autograde, {len(notebooks)}, {len(courses)} at once: {seconds:.1f} s")
    run_in_all_courses("export")
    tables = (read_totals(course / "grades.csv", "student_id", "score") for course in courses)
    return seconds, {name: total for table in tables for name, total in table.items()}


def compare_graders(solution: str, count: int, nbgrader_python: str, directory: Path) -> None:
    notebooks = generate_submissions(solution, count)
    seconds, totals = run_harness_lab(notebooks, directory / "harness-lab")
    peer_seconds, peer_totals = run_nbgrader(nbgrader_python, solution, notebooks, directory / "nb")
    equal_count = sum(totals[name] == peer_totals[name] for name in notebooks)
    print(f"{peer_seconds / seconds:.1f} times as fast.", end=" ")
    print(f"Equal totals: {equal_count} of {count}, with {len(set(totals.values()))} distinct.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", nargs="?", type=int, default=100, help="number of submissions")
    parser.add_argument("--nbgrader-python", default=sys.executable, help="a Python with nbgrader")
    parser.add_argument("--parts", nargs="+", choices=[*PREAMBLES, "scale"])
    options = parser.parse_args()
    solution = (settings.COURSE_DIRECTORY / "solutions" / "hw1.py").read_text(encoding="utf-8")
    for part in options.parts or [*PREAMBLES, "scale"]:
        print(f"\n{part}", flush=True)
        with tempfile.TemporaryDirectory() as directory:
            if part == "scale":
                run_harness_lab(generate_submissions(solution, 10 * options.count), Path(directory))
            else:
                source = PREAMBLES[part] + solution
                compare_graders(source, options.count, options.nbgrader_python, Path(directory))


if __name__ == "__main__":
    main()
