"""Rendering an `Improvement` to files: the report, a page for each set of runs, and all traces."""

import json
from collections.abc import Iterator
from dataclasses import asdict

from harness_lab.display.improvement import group_by_task, plot_lineage, plot_rounds, show_candidate
from harness_lab.display.pages import TEMPLATES
from harness_lab.display.views import render_html
from harness_lab.evaluation.results import Outcome
from harness_lab.optimizers.archive import Improvement

MAX_LINEAGE_PLOTS = 30  # each is an image; later tasks show only their diffs


def render_report_files(improvement: Improvement) -> Iterator[tuple[str, str]]:
    """Yield each file's path and text. The report is last, so that its links are never broken."""
    groups, archive = group_by_task(improvement), improvement.archive
    numbers = {id(candidate): number for number, candidate in enumerate(archive)}
    runs_by_page = {str(numbers[id(c)]): list(c.runs) for c in archive if c.runs}
    runs_by_page |= {"training": improvement.training_runs} if improvement.training_runs else {}
    runs_by_page |= {"test": list(improvement.test.outcomes)} if improvement.test else {}
    for name, runs in runs_by_page.items():
        page = TEMPLATES.get_template("runs.html").render(runs=runs, html=render_html)
        yield f"traces/{name}.html", page
    lines = (
        _serialize_outcome(name, outcome) for name, runs in runs_by_page.items() for outcome in runs
    )
    yield "traces/all.jsonl", "".join(lines)
    trees = {task: plot_lineage(groups[task]) for task in list(groups)[:MAX_LINEAGE_PLOTS]}
    yield (
        "report.html",
        TEMPLATES.get_template("report.html").render(
            improvement=improvement,
            groups=groups,
            trees=trees,
            rounds=plot_rounds(improvement),
            number=lambda candidate: numbers[id(candidate)],
            show=show_candidate,
            html=render_html,
        ),
    )


def _serialize_outcome(page: str, outcome: Outcome) -> str:
    metadata = {"page": page, "solver": outcome.solver, "task": outcome.task.id}
    return json.dumps({**metadata, "passed": outcome.passed, "trace": asdict(outcome.trace)}) + "\n"
