"""The command `improve`."""

import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from harness_lab.cli.common import Jobs, handle_interrupt


def improve_harness(
    harness: Annotated[str, Argument(help="A directory, or a shipped harness such as starter.")],
    tasks: Annotated[str, Option(help="A suite, or a task file with or without answers.")],
    out: Annotated[Path, Option(help="A new directory, or that of a run to resume.")],
    method: Annotated[
        Literal["scores", "harness2"] | None,
        Option(help="By default scores, or harness2 if the tasks have no answers."),
    ] = None,
    max_calls: Annotated[int, Option(min=1, help="A hard cap on all model calls.")] = 800,
    max_tokens: Annotated[int | None, Option(min=1, help="A hard cap on all tokens.")] = None,
    teacher: Annotated[str | None, Option(help="Another model, which proposes the edits.")] = None,
    n: Annotated[int | None, Option("--n", min=1, help="How many tasks to use.")] = None,
    seed: Annotated[int, Option(help="Which tasks, and how they are split.")] = 1000,
    rounds: Annotated[int, Option(min=1, max=1000, help="With scores: rounds of edits.")] = 4,
    k: Annotated[int, Option("--k", min=1, max=8, help="Harness2: editors in each scope.")] = 2,
    mode: Annotated[
        Literal["parallel", "sequential"],
        Option(help="Harness2: edit the start, or each composition."),
    ] = "parallel",
    library: Annotated[str | None, Option(help="Harness2: a library that runs share.")] = None,
    owner: Annotated[str, Option(help="Harness2: whose entries in the library.")] = "me",
    jobs: Jobs = 1,
    estimate: Annotated[bool, Option("--estimate", help="Print the estimate, and stop.")] = False,
) -> None:
    """Have a model improve a harness. Writes OUT/harness, OUT/report.html and every trace."""
    from harness_lab.optimizers.run import OptimizerRun, RunOptions

    options = RunOptions(
        method, teacher, n, seed, max_calls, max_tokens, rounds, k, mode, library, owner
    )
    run, out = OptimizerRun(harness, tasks, options), out.expanduser()
    print(run.format_estimate(), flush=True)
    if estimate:
        return
    if max_tokens and jobs > 1:
        print("With --max-tokens, requests are sent one at a time despite --jobs.", file=sys.stderr)
    with handle_interrupt():
        from harness_lab.display.report import render_report_files

        print(run.run_optimizer(out, render_report_files, jobs))
    print(f"The harness is in {out / 'harness'}, and the report is {out / 'report.html'}.")
