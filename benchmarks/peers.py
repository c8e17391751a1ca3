"""Side by side with smolagents and mini-swe-agent: `python benchmarks/peers.py [PART...]`.

It needs `pip install --group benchmarks` and bubblewrap; `solved` and `wall` also need Ollama.
Replies go to the cache as they arrive, so a stopped run resumes.
"""

import compileall
import os
import statistics
import sys
import tempfile
import time
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

from speed import run_python

import harness_lab as lab
from harness_lab import notebooks
from harness_lab.models.ollama_server import OllamaServer

SEED = 2028  # held out from tuning
IMPORTS = {
    "the package": {
        "harness_lab": "import harness_lab",
        "smolagents": "import smolagents",
        "mini-swe-agent": "import minisweagent",
    },
    "and its agent": {
        "harness_lab": "from harness_lab import Agent, Harness",
        "smolagents": "from smolagents import CodeAgent",
        "mini-swe-agent": "import minisweagent.agents.default, minisweagent.environments.local",
    },
    "and its client for Ollama": {
        "harness_lab": "import harness_lab.models.ollama",
        "smolagents": "import openai",
        "mini-swe-agent": "import minisweagent.models.litellm_textbased_model",
    },
}
LARGE_EVALUATION_SCRIPT = """
import resource, sys, time
import harness_lab as lab
from harness_lab.display.views import render_html

def get_peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024

def run(count):
    model = lab.Scripted(lambda request: 'finish(len(list_files()), "out.txt")')
    harness = lab.load_harness("reference").change(max_steps=1)
    results = lab.evaluate(harness, lab.load_tasks("files", count, 7), model)
    return len(render_html((results, results.by_family(), results.stops(), lab.plot(results))))

run(10)
before, started = get_peak_megabytes(), time.perf_counter()
length = run(int(sys.argv[1]))
seconds, megabytes = time.perf_counter() - started, get_peak_megabytes() - before
print(f"{seconds:.1f} s, {megabytes:.0f} MB more, {length:,} characters")
"""


def compare_timings(
    title: str, runs: dict[str, Callable[[], object]], rounds: int, steps: int = 1
) -> None:
    """Interleave `runs` so that load affects all equally. The ratio is first / fastest other."""
    timings = [[timeit.timeit(run, number=1) for run in runs.values()] for _ in range(rounds + 1)]
    medians = [statistics.median(times[1:]) / steps for times in zip(*timings, strict=True)]
    summaries = (
        f"{name} {1000 * seconds:.2f} ms" for name, seconds in zip(runs, medians, strict=True)
    )
    print(f"{title}: {', '.join(summaries)}; ratio {medians[0] / min(medians[1:]):.2f}", flush=True)


def measure_pass_rates() -> None:
    import with_mini_swe_agent
    import with_smolagents

    model = lab.load_model(context=8192)  # smolagents' prompt nearly fills the default window.
    reference = lab.load_harness("reference")
    solvers: dict[str, Any] = {"reference": reference}
    for count in (6, 2):  # The cheaper peer gets the same token-saving settings.
        solvers[f"terse, {count}"] = reference.change(format="terse", nearest_examples=count)
        solvers[f"mini-swe-agent, terse, {count}"] = partial(
            with_mini_swe_agent.solve, model=model, examples=count, terse=True
        )
    for examples, suffix in ((4, " with examples"), (0, "")):
        for name, peer in {
            "mini-swe-agent": with_mini_swe_agent,
            "smolagents": with_smolagents,
        }.items():
            solvers[name + suffix] = partial(peer.solve, model=model, examples=examples)
    counts = {"files": 20, "files-unseen": 12}
    tasks = {suite: lab.load_tasks(suite, count, SEED) for suite, count in counts.items()}
    results = lab.evaluate(
        solvers, [task for suite_tasks in tasks.values() for task in suite_tasks], model
    )
    print(results, results.stops(), sep="\n")
    table = results.table
    for suite, suite_tasks in tasks.items():
        rows = table[table["task"].isin([task.id for task in suite_tasks])]
        print(suite, rows.groupby("solver", sort=False)["passed"].sum().to_dict())
    for name in results.solvers:
        if name != (baseline := "terse, 6"):
            print(results.compare(baseline, name))


def measure_step_overhead() -> None:
    import with_mini_swe_agent
    import with_smolagents

    def make_overhead_run(steps: int) -> Callable[[], object]:
        harness = lab.Harness(format="code", max_steps=steps)
        replies = [lab.Reply("print(1)")] * (steps - 1) + [lab.Reply("finish(1)")]

        def run() -> None:
            assert lab.Agent(harness, lab.Scripted(replies))("Count.").answer == "1"

        return run

    for steps in (6, 50):
        runs = {
            "harness_lab": make_overhead_run(steps),
            "smolagents": with_smolagents.make_overhead_run(steps),
            "mini-swe-agent": with_mini_swe_agent.make_overhead_run(steps),
        }
        compare_timings(f"A step, in a run of {steps}", runs, 30, steps)


def measure_import_time() -> None:
    compileall.compile_dir(Path(lab.__file__).parent, quiet=1)  # as pip did for the peers
    code: dict[str, str] = {}
    for title, statements in IMPORTS.items():
        code = {name: f"{code.get(name, '')}\n{line}" for name, line in statements.items()}
        compare_timings(
            f"Importing {title}", {name: partial(run_python, "-c", code[name]) for name in code}, 15
        )


def measure_wall_time() -> None:
    reported, stream = [], OllamaServer.stream

    def record_durations(server: OllamaServer, path: str, body: Any) -> Iterator[Any]:
        for part in stream(server, path, body):
            reported.append(part.get("total_duration", 0) / 1e9)
            yield part

    with (
        patch.object(OllamaServer, "stream", record_durations),
        patch.dict(os.environ, HARNESS_LAB_MODE="live"),
    ):
        started = time.perf_counter()
        lab.evaluate(lab.load_harness("reference"), lab.load_tasks("files", 20, SEED + 1))
        seconds = time.perf_counter() - started
    print(
        f"Live: {seconds:.1f} s, Ollama {sum(reported):.1f} s; ratio {seconds / sum(reported):.3f}"
    )


def measure_lesson_replay() -> None:
    paths = map(str, notebooks.find_lessons([]))
    print("All lessons under nbval:", run_python("-m", "pytest", "-q", *paths).splitlines()[-1])


def measure_large_evaluation() -> None:
    for count in (1_000, 3_000, 10_000):
        print(
            f"evaluate and show {count:,} tasks:",
            run_python("-c", LARGE_EVALUATION_SCRIPT, str(count)),
            flush=True,
        )


PARTS: dict[str, Callable[[], None]] = {
    "wall": measure_wall_time,
    "overhead": measure_step_overhead,
    "imports": measure_import_time,
    "lessons": measure_lesson_replay,
    "large": measure_large_evaluation,
    "solved": measure_pass_rates,
}

if __name__ == "__main__":
    if set(sys.argv[1:]) - set(PARTS):
        sys.exit(f"Name any of {', '.join(PARTS)}; or none, for all.")
    with tempfile.TemporaryDirectory() as directory:
        # Keeps the peers from reading your settings, and from fetching a price list.
        os.environ.update(
            MSWEA_GLOBAL_CONFIG_DIR=directory,
            MSWEA_SILENT_STARTUP="1",
            LITELLM_LOCAL_MODEL_COST_MAP="True",
        )
        for name in sys.argv[1:] or PARTS:
            PARTS[name]()
