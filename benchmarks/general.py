"""The ablation of `general`, and its comparison with a plain tool loop.

    python benchmarks/general.py SUITE [TASK_COUNT] [CONFIGURATION ...]

Replies are cached, so an interrupted run resumes.
"""

import sys

import harness_lab as lab
from harness_lab.settings import GRANITE_MODEL

SEED = 1
GENERAL = lab.load_harness("general")
PLAIN_LOOP = lab.Harness(
    format="native",
    tools=["list_files", "read", "search", "sql", "edit", "write"],
    max_steps=GENERAL.max_steps,
    max_tokens=GENERAL.max_tokens,
    reply_tokens=GENERAL.reply_tokens,
)
CONFIGURATIONS = {
    "general": (GENERAL, GRANITE_MODEL),
    "one-attempt": (GENERAL.change(retries=0), GRANITE_MODEL),
    "no-examples": (GENERAL.change(examples=()), GRANITE_MODEL),
    "no-schema": (GENERAL.change(preview_files=False), GRANITE_MODEL),
    "plain-loop": (PLAIN_LOOP, GRANITE_MODEL),
    "plain-loop-3b": (PLAIN_LOOP, "harness-lab-3b"),
}


def main(suite: str, task_count: str = "100", *names: str) -> None:
    tasks = lab.load_tasks(suite, int(task_count), SEED)
    results = lab.Results([], 0)
    for name in names or CONFIGURATIONS:
        harness, model_name = CONFIGURATIONS[name]
        results += lab.evaluate({name: harness}, tasks, lab.load_model(model_name))
        print(results, results.by_family(), sep="\n", end="\n\n", flush=True)
    for name in results.solvers[1:]:
        print(results.compare(results.solvers[0], name))


if __name__ == "__main__":
    main(*sys.argv[1:])
