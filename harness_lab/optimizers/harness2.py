"""Harness² on a list of tasks. Scorers run only after every task has been adapted to."""

from collections import Counter
from collections.abc import Iterable, Sequence

from harness_lab.agent.formats import FORMATS
from harness_lab.agent.harness import Code, Example, Harness
from harness_lab.agent.task import Task
from harness_lab.environments.base import truncate_text
from harness_lab.evaluation.results import Results
from harness_lab.evaluation.runner import assign_task_ids, score_trace
from harness_lab.models.base import Model
from harness_lab.models.cache import load_model
from harness_lab.optimizers.adapter import Adaptation, TaskAdapter
from harness_lab.optimizers.archive import Improvement, OnProgress
from harness_lab.optimizers.budget import Budget
from harness_lab.optimizers.drafts import MAX_DRAFT_TOOLS, dry_run_program
from harness_lab.optimizers.editor import find_rewritable_script
from harness_lab.optimizers.edits import find_called_scripts
from harness_lab.optimizers.examples import add_examples, build_example
from harness_lab.optimizers.library import Library
from harness_lab.optimizers.output import extract_output
from harness_lab.optimizers.redaction import Redactor
from harness_lab.optimizers.selection import normalize_output


def harness2(
    harness: Harness,
    tasks: Iterable[Task],
    model: Model | None = None,
    *,
    teacher: Model | None = None,
    k: int = 2,
    mode: str = "parallel",
    library: Library | None = None,
    base_competes: bool = True,
    components: Sequence[str] = (),
    budget: Budget | None = None,
    jobs: int = 1,
    on_progress: OnProgress = lambda line: None,
) -> Improvement:
    """Adapt a harness to each task in turn, without expected answers.

    Args:
        harness: The starting harness of every task.
        tasks: The tasks. Those with a scorer are scored afterwards, for the report only.
        model: The student model, which runs the harness. The default is `load_model()`.
        teacher: The model that edits, composes, judges and reflects. The default is `model`.
        k: The number of baseline runs, of editors in each scope, and of composers: 1 to 8.
        mode: `parallel` derives every edit from the starting harness, and `sequential` from the
            previous composition.
        library: The experience that carries over between tasks. The default is in memory.
        base_competes: Whether the starting harness can be selected.
        components: The components that the editors write in turn, in place of the default order.
        budget: Limits on calls and tokens. The default has no limit.
        jobs: The number of candidates to build and run concurrently, within one task. It does
            not affect the result.
        on_progress: Called with one line for each task.
    """
    budget, model, tasks = budget or Budget(), model or load_model(), assign_task_ids(tasks)
    student, teacher = budget.meter(model, "student"), budget.meter(teacher or model, "teacher")
    adapter = TaskAdapter(
        harness, student, teacher, k, library or Library(), base_competes, components, jobs
    )
    adaptations: list[Adaptation] = []
    with budget.stop_when_exhausted():
        for task in tasks:  # in order, because each task reads the earlier tasks' library entries
            base = adapter.run_baseline(task.without_scorer())
            adaptations.append(adapter.adapt_harness(base, mode))
            on_progress(f"{task.id}: {adaptations[-1].chosen!r}")
    finished = list(zip(tasks, adaptations, strict=False))
    scorable = [(task, adaptation) for task, adaptation in finished if task.check]
    for task, adaptation in finished:
        _score_candidates(task, adaptation, use_scorer=bool(scorable))
    outcomes = [score_trace("start", task, a.candidates[0].runs[0].trace) for task, a in scorable]
    outcomes += [score_trace("improved", task, a.trace) for task, a in scorable]
    notes = []
    if budget.exhausted:
        notes.append(f"The budget ended the run after {len(finished)} of {len(tasks)} tasks.")
    if (improved := apply_general_edits(harness, adaptations)) == harness:
        notes.append("No selected edit generalizes beyond its task, so the harness is unchanged.")
    archive = [candidate for adaptation in adaptations for candidate in adaptation.candidates]
    metric = "runs that passed" if scorable else "runs with an output"
    test = Results(outcomes, len(outcomes)) if scorable else None
    return Improvement("harness2", improved, archive, budget, metric, test, notes=notes)


def apply_general_edits(harness: Harness, adaptations: Sequence[Adaptation]) -> Harness:
    """Apply the selected edits that can serve other tasks. No score has validated them.

    A rewritten script is kept if it contains none of its task's data and the original never beat
    a rewrite. A new program becomes a few-shot example if the starting harness had no output.
    """
    rewrites, undefeated_names, examples = Counter[Code](), set[str](), list[Example]()
    for adaptation in adaptations:
        base, chosen = adaptation.candidates[0], adaptation.chosen
        trace, base_output = base.runs[0].trace, normalize_output(base)
        new = [script for script in chosen.harness.scripts if script not in harness.scripts]
        if original := find_rewritable_script(harness, trace):
            redactor = Redactor(trace.task, extract_output(adaptation.trace), harness)
            rewrites.update(s for s in new if redactor.redact_code(s.source) == s.source)
            was_contested = any(normalize_output(c) != base_output for c in adaptation.finals)
            if chosen is base and was_contested:
                undefeated_names.add(original.name)
        elif base_output == "" and FORMATS[harness.format].runs_code:
            # A merge can keep a second script that no example calls.
            names = find_called_scripts(chosen.harness) | {s.name for s in harness.scripts}
            programs = [
                s.source for s in new if s.name in names and s.source.startswith("answer = ")
            ]
            runs = (dry_run_program(harness, trace.task, program) for program in programs)
            examples += [build_example(run, harness) for run in runs if extract_output(run)]
    winners = [s for s, _ in rewrites.most_common() if s.name not in undefeated_names]
    scripts = {script.name: script for script in [*harness.scripts, *reversed(winners)]}
    return add_examples(harness.change(scripts=list(scripts.values())), examples, harness)


def estimate_max_calls(harness: Harness, task_count: int, k: int) -> int:
    """Assume that every run takes `max_steps` and every editor retries. Omits subagents."""
    return task_count * (4 * k * harness.max_steps + k * (MAX_DRAFT_TOOLS + 3) + 4)


def _score_candidates(task: Task, adaptation: Adaptation, use_scorer: bool) -> None:
    """Set each candidate's score: whether it passed or, without `use_scorer`, has an output."""
    for candidate in adaptation.candidates:
        candidate.task = task.id
        candidate.runs = [score_trace(candidate.name, task, run.trace) for run in candidate.runs]
        output = extract_output(candidate.runs[0].trace)
        if task.check or not use_scorer:
            candidate.score = float(bool(candidate.runs[0].passed if use_scorer else output))
        summary = f"submitted {truncate_text(output, 40)!r}" if output else ""
        candidate.verdict = "; ".join(filter(None, [summary, candidate.verdict])) or "no output"
