"""Solutions to lesson 02."""

import operator
import re
from collections import Counter
from collections.abc import Callable, Sequence

import harness_lab as lab

OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}


def early_vote(draw: Callable[[], str], most: int) -> str:
    votes = Counter[str]()
    for remaining in reversed(range(most)):
        votes[draw()] += 1
        leader, runner_up, *_ = [*sorted(votes.values(), reverse=True), 0]
        if leader > runner_up + remaining:
            break
    return votes.most_common(1)[0][0]


def first_slip(chain: str) -> int | None:
    for number, line in enumerate(chain.splitlines(), 1):
        if match := re.search(r"(\d+) ([-+*/]) (\d+) = (-?\d+)", line):
            a, symbol, b, result = match.groups()
            if (symbol, int(b)) == ("/", 0) or OPERATORS[symbol](int(a), int(b)) != int(result):
                return number
    return None


def escalate(quick: Sequence[lab.Solver], careful: lab.Solver) -> lab.Solver:
    def solve(task: lab.Task) -> lab.Trace:
        runs = [solver(task) for solver in quick]
        if runs[0].answer is None or runs[0].answer != runs[1].answer:
            runs.append(careful(task))
        return lab.Trace(task, task.files, answer=runs[-1].answer, stop=runs[-1].stop, parts=runs)

    return solve
