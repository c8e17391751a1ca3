"""Time a fresh clone to the end of its first command: pip alone against `python course.py`.

    python benchmarks/install.py [--repeats N] [--baseline REVISION]

Each measurement clones the last commit and starts with empty pip and uv caches. The pip baseline
installs the same pinned versions. `--baseline` also times the `course.py` of another revision.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV_PYTHON = ".venv/Scripts/python.exe" if os.name == "nt" else ".venv/bin/python"
COURSE_COMMANDS = [[sys.executable, "course.py", "--help"]]
PIP_COMMANDS = [
    [sys.executable, "-m", "venv", ".venv"],
    [VENV_PYTHON, "-m", "pip", "install", "-q", "-c", "constraints.txt", "-e", "."],
    [VENV_PYTHON, "-m", "harness_lab", "--help"],
]


def time_commands(commands: list[list[str]], revision: str) -> float:
    """Return the seconds that `commands` take in a new clone of `revision`."""
    with tempfile.TemporaryDirectory() as directory:
        clone = Path(directory, "clone")
        subprocess.run(["git", "clone", "-q", "--no-checkout", ROOT, clone], check=True)
        subprocess.run(["git", "checkout", "-q", "--detach", revision], cwd=clone, check=True)
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        environment |= {"PIP_CACHE_DIR": f"{directory}/pip", "UV_CACHE_DIR": f"{directory}/uv"}
        start_time = time.perf_counter()
        for program, *arguments in commands:
            command = [str(clone / program), *arguments]
            subprocess.run(
                command, cwd=clone, env=environment, stdout=subprocess.DEVNULL, check=True
            )
        return time.perf_counter() - start_time


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--baseline", metavar="REVISION")
    options = parser.parse_args()
    methods = {"course.py": (COURSE_COMMANDS, "HEAD"), "pip": (PIP_COMMANDS, "HEAD")}
    if options.baseline:
        methods[f"course.py at {options.baseline}"] = (COURSE_COMMANDS, options.baseline)
    timings: dict[str, list[float]] = {name: [] for name in methods}
    for _ in range(options.repeats):
        for name, (commands, revision) in methods.items():
            timings[name].append(time_commands(commands, revision))
    medians = {name: statistics.median(seconds) for name, seconds in timings.items()}
    print("| method | median seconds | time of course.py, as a fraction |\n| --- | --- | --- |")
    for name, seconds in medians.items():
        print(f"| {name} | {seconds:.1f} | {medians['course.py'] / seconds:.2f} |")


if __name__ == "__main__":
    main()
