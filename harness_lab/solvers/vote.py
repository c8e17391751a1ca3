"""Self-consistency: a majority vote over several runs."""

from collections import Counter
from collections.abc import Sequence

from harness_lab.agent.task import Task
from harness_lab.agent.trace import Solver, Trace, joined
from harness_lab.evaluation.scorers import normalize_answer


def select_majority(runs: Sequence[Trace]) -> Trace:
    """Return the first run with the most frequent normalized answer.

    Args:
        runs: One or more traces. If none has an answer, the first is returned.
    """
    ballots = [(normalize_answer(run.answer), run) for run in runs if run.answer is not None]
    counts = Counter(answer for answer, _ in ballots)
    return max(ballots, key=lambda ballot: counts[ballot[0]])[1] if ballots else runs[0]


def vote(solvers: Sequence[Solver]) -> Solver:
    """Return a solver that runs several solvers, and takes a majority vote.

    Args:
        solvers: The voters. A tie goes to the earliest.
    """

    def solve(task: Task) -> Trace:
        runs = [solver(task) for solver in solvers]
        return joined(task, runs, winner=select_majority(runs))

    return solve
