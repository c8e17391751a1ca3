"""Solutions to lesson 07."""

from collections.abc import Callable

import harness_lab as lab


def pipeline(steps: list[tuple[lab.Solver, Callable[[str | None], bool]]]) -> lab.Solver:
    def solve(task: lab.Task) -> lab.Trace:
        runs: list[lab.Trace] = []
        for solver, gate in steps:
            runs.append(solver(lab.Task(runs[-1].answer or "") if runs else task))
            if not gate(runs[-1].answer):
                break
        return lab.joined(task, runs)

    return solve


def pick_desk(odds: dict[str, float], margin: float) -> str:
    first, second, *_ = [*sorted(odds.values(), reverse=True), 0.0]
    return max(odds, key=lambda route: odds[route]) if first - second >= margin else "general"


def best_draft(
    task: lab.Task,
    write: Callable[[lab.Task, int], lab.Trace],
    faults: Callable[[str | None], list[str]],
    rounds: int,
) -> lab.Trace:
    drafts = []
    for sample_index in range(rounds):
        drafts.append(write(task, sample_index))
        if not faults(drafts[-1].answer):
            break
    return lab.joined(task, drafts, min(drafts, key=lambda draft: len(faults(draft.answer))))
