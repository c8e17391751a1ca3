"""The pass rates in docs/benchmarks.md, live: `python benchmarks/accuracy.py [SEED]`.

Replies go to the cache as they arrive, so a stopped run resumes. No shipped recording has these
tasks, and the output says whether the replies were live or cached.
"""

import json
import sys
from pathlib import Path
from typing import Any

import harness_lab as lab
from harness_lab import settings


def load_lesson_variable(stem: str, name: str) -> Any:
    """Run the cells of the lesson `stem` until one defines `name`, and return its value."""
    notebook = json.loads((settings.COURSE_DIRECTORY / "notebooks" / f"{stem}.ipynb").read_bytes())
    namespace: dict[str, Any] = {}
    for cell in notebook["cells"]:
        if cell["cell_type"] == "code" and name not in namespace:
            exec("".join(cell["source"]), namespace)
    return namespace[name]


def main(seed: int) -> None:
    shipped_harnesses = {name: lab.load_harness(name) for name in ("bare", "reference")}
    lesson_harnesses = {
        name: load_lesson_variable("02_chain_of_thought", name) for name in ("direct", "cot")
    }
    everyday_path = str(Path(__file__).with_name("everyday.jsonl"))
    for suite, task_count, harnesses in [
        ("files-unseen", 120, {"reference": shipped_harnesses["reference"]}),
        ("files", 100, shipped_harnesses),
        ("arithmetic", 100, lesson_harnesses),
        (everyday_path, 30, {"reference": shipped_harnesses["reference"]}),
    ]:
        results = lab.evaluate(harnesses, lab.load_tasks(suite, task_count, seed))
        print(f"\n{Path(suite).name}, seed {seed}\n{results}\n{results.by_family()}", flush=True)
        if len(results.outcomes) < results.planned:
            return
        if len(harnesses) > 1:
            print(results.compare(results.solvers[-1], results.solvers[0]))


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 2027)
