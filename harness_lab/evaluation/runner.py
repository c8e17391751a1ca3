"""The evaluator: runs every solver on every task, and scores the traces."""

import hashlib
import logging
import math
from collections import Counter
from collections.abc import Generator, Iterable, Mapping
from contextlib import closing
from dataclasses import replace

from tqdm.auto import tqdm

from harness_lab import settings
from harness_lab.agent.harness import Harness
from harness_lab.agent.loop import Agent
from harness_lab.agent.task import Task
from harness_lab.agent.trace import Solver, Stop, Trace
from harness_lab.errors import InvalidInputError, Unavailable
from harness_lab.evaluation.jobs import map_ordered, raise_if_cancelled, validate_job_count
from harness_lab.evaluation.results import Outcome, Results
from harness_lab.evaluation.workers import open_worker_pool
from harness_lab.models.base import Model
from harness_lab.models.cache import load_model

logger = logging.getLogger(__name__)


class EvaluationAbortedError(Unavailable):
    """An infrastructure fault ended an evaluation. `results` has the runs that finished."""

    results: Results


def evaluate(
    solvers: Mapping[str, Solver | Harness] | Solver | Harness,
    tasks: Iterable[Task],
    model: Model | None = None,
    scheduler: str | None = None,
    *,
    jobs: int = 1,
) -> Results:
    """Run each solver on each task, and score the traces in the calling thread.

    Ctrl-C returns the finished runs. Their replies are cached, so a rerun resumes from there.

    Args:
        solvers: A solver or a harness, or several by name.
        tasks: The tasks. Each needs a `check`, which the solver does not receive.
        model: The model that each harness runs on. The default is `load_model()`.
        scheduler: The address of a Dask scheduler. Its workers run the tasks, each with its own
            model server.
        jobs: The number of tasks to run concurrently, on threads. The results and their order
            are those of `jobs=1`, provided that the solver keeps no state between tasks.

    Raises:
        EvaluationAbortedError: The model server failed, or a budget was exhausted.
    """
    validate_job_count(jobs)
    if scheduler and jobs > 1:
        raise InvalidInputError(
            f"jobs={jobs} has no effect with a scheduler; omit it, and start each Dask worker "
            f"with --nthreads {jobs}."
        )
    named_solvers = solvers if isinstance(solvers, Mapping) else {"agent": solvers}
    model, tasks = model or load_model(), assign_task_ids(tasks)
    if unscorable := [task.id for task in tasks if task.check is None]:
        raise InvalidInputError(
            f"Task {unscorable[0]} has no scorer; use load_tasks, or Task(..., check=...)."
        )
    planned, outcomes = len(named_solvers) * len(tasks), []
    is_replay = settings.get_mode() == "replay"
    try:
        with tqdm(total=planned, unit="task", delay=1, leave=False, disable=is_replay) as progress:
            # One solver at a time, so that the server's prefix cache holds its system prompt.
            for name, solver in named_solvers.items():
                logger.info("Evaluating %r: task_count=%d, jobs=%d", name, len(tasks), jobs)
                progress.set_description(name, refresh=False)
                solve = Agent(solver, model) if isinstance(solver, Harness) else solver
                with closing(_run_tasks(solve, tasks, scheduler, jobs)) as runs:
                    for task, trace in runs:
                        outcomes.append(outcome := score_trace(name, task, trace))
                        logger.info("%s: passed=%s, stop=%s", task.id, outcome.passed, trace.stop)
                        progress.update()
    except KeyboardInterrupt:
        logger.info("Interrupted after %d of %d runs", len(outcomes), planned)
    except Unavailable as error:
        aborted = EvaluationAbortedError(str(error))
        aborted.results = Results(outcomes, planned)
        raise aborted from error
    return Results(outcomes, planned)


def _run_tasks(
    solver: Solver, tasks: list[Task], scheduler: str | None, jobs: int
) -> Generator[tuple[Task, Trace], None, None]:
    if scheduler:
        with open_worker_pool(scheduler) as pool:
            traces = pool.map(solver, [task.without_scorer() for task in tasks])
            yield from zip(tasks, traces, strict=True)
    else:
        max_calls = get_max_run_calls(solver.harness) if type(solver) is Agent else math.inf
        yield from map_ordered(lambda task: _run_solver(solver, task), tasks, jobs, max_calls)


def _run_solver(solver: Solver, task: Task) -> Trace:
    """Run `solver` without the task's scorer. A cancelled `Agent` stops after its current step."""
    if type(solver) is not Agent:  # a subclass may override `__call__`
        return solver(task.without_scorer())
    for trace in solver.stream(task):  # noqa: B007
        raise_if_cancelled()
    return trace


def get_max_run_calls(harness: Harness) -> float:
    """Return the most model calls in one run. Subagents and user-defined tools have no bound."""
    return math.inf if harness.subagents or harness.own_tools else harness.max_steps


def score_trace(solver: str, task: Task, trace: Trace) -> Outcome:
    """Apply a task's scorer to a trace. `passed` is None if there is no scorer or no sandbox.

    Args:
        solver: The name to record in the outcome.
        task: The task, with its `check`.
        trace: What the solver returned.
    """
    if not isinstance(trace, Trace):
        raise InvalidInputError(
            f"The solver {solver!r} returned {type(trace).__name__}; it must return a Trace, "
            "such as `tracer.finish(answer)`."
        )
    if task.check is None or trace.stop is Stop.NO_SANDBOX:
        return Outcome(solver, task, trace, None)
    return Outcome(solver, task, trace, bool(task.check(trace)))


def assign_task_ids(tasks: Iterable[Task]) -> list[Task]:
    """Return the tasks with unique ids, which paired comparisons match on."""
    identified, id_counts = [], Counter[str]()
    for task in tasks:
        if not isinstance(task, Task):
            raise InvalidInputError(
                f"tasks contains a {type(task).__name__}, not a Task; "
                "use load_tasks, or Task(..., check=...)."
            )
        task_id = task.id or hashlib.sha256(repr(task).encode()).hexdigest()[:8]
        id_counts[task_id] += 1
        task_id += f"#{id_counts[task_id]}" if id_counts[task_id] > 1 else ""
        identified.append(task if task_id == task.id else replace(task, id=task_id))
    if not identified:
        raise InvalidInputError("There are no tasks to evaluate; pass at least one.")
    return identified
