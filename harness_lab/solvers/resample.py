"""Repeated sampling: the equal-cost baseline for any method that uses more tokens."""

from collections.abc import Callable

from harness_lab.agent.task import Task
from harness_lab.agent.trace import Solver, Trace, joined
from harness_lab.solvers.vote import select_majority


def resample(
    attempt: Callable[[Task, int], Trace],
    tokens: float,
    accept: Callable[[Trace], bool] | None = None,
) -> Solver:
    """Return a solver that samples independent attempts, and takes a majority vote.

    Args:
        attempt: Called with the task and the sample index: 0, 1 and so on.
        tokens: No further attempt starts once this many tokens are used.
        accept: If given, the first run that it accepts is returned without a vote.
    """

    def solve(task: Task) -> Trace:
        runs: list[Trace] = []
        while not runs or sum(max(run.tokens, 1) for run in runs) < tokens:
            runs.append(attempt(task, len(runs)))
            if accept and accept(runs[-1]):
                return joined(task, runs)
        return joined(task, runs, select_majority(runs))

    return solve
