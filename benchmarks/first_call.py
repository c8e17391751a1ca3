"""The time from loading a directory to `general`'s first model call, on large inputs.

    python benchmarks/first_call.py

It writes a 1 GB CSV file and a repository of 10,000 files to a temporary directory. Needs Linux.
"""

import tempfile
import time
from pathlib import Path

import harness_lab as lab

FUNCTION = 'def scale_{0}(value):\n    """Scale the value."""\n    return value * {0}\n\n\n'


def time_first_call(directory: Path, prompt: str, test_command: str = "") -> float:
    call_times = []

    def record_time(request: lab.Request) -> str:
        call_times.append(time.perf_counter())
        return " 1"

    start_time = time.perf_counter()
    agent = lab.Agent(lab.load_harness("general").change(max_steps=1), lab.Scripted(record_time))
    agent(lab.Task(prompt, lab.load_directory(directory), test_command=test_command))
    return call_times[0] - start_time


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        (data := Path(name, "data")).mkdir()
        rows = "".join(
            f"{n},town {n % 97},2024-01-{n % 28 + 1:02},{n / 8}\n" for n in range(30_000)
        )
        with (data / "orders.csv").open("w", encoding="utf-8") as file:
            file.write("id,city,date,amount\n")
            file.writelines([rows] * (10**9 // len(rows) + 1))
        print(f"1 GB CSV: {time_first_call(data, 'What is the total amount?'):.1f} s")
        repository = Path(name, "repository")
        for index in range(10_000):
            path = repository / f"package{index % 100}" / f"module{index}.py"
            path.parent.mkdir(parents=True, exist_ok=True)
            source = "".join(FUNCTION.format(40 * index + offset) for offset in range(40))
            path.write_text(source, encoding="utf-8")
        seconds = time_first_call(repository, "By what does scale_77 multiply?")
        print(f"10,000 files, a question: {seconds:.1f} s")
        command = "python -c 'from package1.module1 import *; assert scale_77(1) == 0'"
        seconds = time_first_call(repository, "Fix scale_77.", command)
        print(f"10,000 files, a repair: {seconds:.1f} s")


if __name__ == "__main__":
    main()
