"""The command `eval`."""

import json
import sys
import time
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from harness_lab.cli.common import Jobs, Scheduler

if TYPE_CHECKING:
    from harness_lab.evaluation.results import Results


def evaluate_harness(
    harness: Annotated[str, Argument(help="A directory, or a shipped harness such as starter.")],
    tasks: Annotated[str, Option(help="A suite such as files, or a task file.")],
    n: Annotated[int | None, Option("--n", help="How many: 30 of a suite, all of a file.")] = None,
    seed: Annotated[int | None, Option(help="Which tasks are generated or drawn.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
    jobs: Jobs = 1,
    scheduler: Scheduler = None,
) -> None:
    """Measure a harness on tasks."""
    from harness_lab import load_harness, load_model, load_tasks

    solver, loaded_tasks, model = load_harness(harness), load_tasks(tasks, n, seed), load_model()

    from harness_lab.evaluation.runner import EvaluationAbortedError, evaluate

    started = time.perf_counter()
    try:
        results = evaluate({harness: solver}, loaded_tasks, model, scheduler, jobs=jobs)
    except EvaluationAbortedError as error:
        if finished_count := len(error.results.outcomes):
            print(f"{finished_count} tasks finished; their replies are cached.", file=sys.stderr)
        raise
    if as_json:
        wall_seconds = round(time.perf_counter() - started, 2)
        print(
            json.dumps(
                {"model": model.name, **_summarize_results(results), "wall_seconds": wall_seconds}
            )
        )
    else:
        print(f"Model: {model.name}\n{results}")
        if results.outcomes:
            families = results.by_family().iloc[:, 0]
            print(*(f"{fraction:>9}  {family}" for family, fraction in families.items()), sep="\n")
            print(
                "Stops:",
                ", ".join(f"{k} {v}" for k, v in _summarize_results(results)["stops"].items()),
            )
    if len(results.outcomes) < results.planned:
        raise typer.Exit(130)
    if results.table["passed"].isna().any():
        raise typer.Exit(1)


def _summarize_results(results: "Results") -> dict[str, Any]:
    from harness_lab.evaluation.statistics import compute_wilson_interval

    table = results.table
    passed, total = int(table["passed"].sum()), int(table["passed"].count())
    return {
        "passed": passed,
        "total": total,
        "interval": [round(bound, 4) for bound in compute_wilson_interval(passed, total)],
        "calls": int(table["calls"].sum()),
        "tokens": int(table["tokens"].sum()),
        "seconds": round(float(table["seconds"].sum()), 2),
        "stops": table["stop"].value_counts().to_dict(),
        "source": results.source,
        "caveats": results.caveats,
    }
