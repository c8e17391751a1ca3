"""Exercises of lesson 02, Chain of thought."""

from collections.abc import Callable, Sequence
from random import Random

from harness_lab.agent.harness import Harness
from harness_lab.agent.loop import Agent
from harness_lab.agent.task import Task
from harness_lab.agent.trace import Solver, Trace
from harness_lab.course.check import exercise
from harness_lab.grading.checks import expect, require
from harness_lab.models.scripted import Scripted
from harness_lab.tasks.material import GOODS


@exercise(
    "Count the answers in a collections.Counter. Its most_common() puts ties in the order seen.",
    "After each sample, find the votes of the leader and of the runner-up (0 if there is none).",
    "Stop when leader > runner_up + remaining_samples.",
)
def early_vote(answer: Callable[[Callable[[], str], int], str], rng: Random) -> None:
    cases = [  # (samples, the number that decides the vote, the majority answer)
        ("aaabb", 3, "a"),
        ("abbba", 4, "b"),
        ("abcab", 5, "a"),
        ("baab", 4, "b"),
        ("abcaaad", 6, "a"),
        ("aabcadd", 6, "a"),
        ("abcdaaae", 7, "a"),
        ("abacadae", 7, "a"),
        ("c", 1, "c"),
    ]
    names = dict(zip("abcde", map(str, rng.sample(range(10, 99), 5)), strict=True))
    for pattern, expected_count, winner in cases:
        samples = [names[letter] for letter in pattern]
        actual, sample_count = _run_vote(answer, samples)
        case = f"With most={len(samples)} and the answers {samples}"
        require(actual == names[winner], f"{case} it gave {actual!r}, expected {names[winner]!r}.")
        require(
            sample_count == expected_count,
            f"{case} it took {sample_count} samples, not {expected_count}.",
        )


def _run_vote(
    answer: Callable[[Callable[[], str], int], str], samples: list[str]
) -> tuple[str, int]:
    remaining = samples.copy()

    def draw() -> str:
        require(remaining, f"It called draw() more than most={len(samples)} times.")
        return remaining.pop(0)

    return answer(draw, len(samples)), len(samples) - len(remaining)


@exercise(
    "Use enumerate(chain.splitlines(), 1), and skip lines that contain no equation.",
    r"re.search(r'(\d+) ([-+*/]) (\d+) = (-?\d+)', line) parses an equation.",
    "Map each operator to a function of the operator module. Use true division: 7 / 2 is not 3.",
)
def first_slip(answer: Callable[[str], int | None], rng: Random) -> None:
    a, b = rng.randint(2, 9), rng.randint(11, 19)
    equations = [
        (f"{b} + {a}", b + a),
        (f"{a} - {b}", a - b),
        (f"{a} * {b}", a * b),
        (f"{a * b} / {a}", b),
    ]
    rng.shuffle(equations)

    def build_chain(*error_lines: int) -> str:
        lines = [
            f"{rng.choice(GOODS).title()}s: {expression} = {result + (number in error_lines)}."
            for number, (expression, result) in enumerate(equations, 2)
        ]
        return "\n".join([f"We start with {b} things.", *lines, "Answer: 5"])

    first = rng.randint(2, 4)
    expect(answer, (build_chain(),), None, "Every equation here is correct.")
    expect(
        answer, (build_chain(first),), first, "Count all lines from 1, also those with no equation."
    )
    expect(answer, (build_chain(first, 5),), first, "Two equations are wrong; return the first.")
    expect(answer, (f"Each: {a * b + 1} / {a} = {b}.",), 1, "That division leaves a remainder.")


@exercise(
    "Define a function solve(task) inside escalate and return it, as vote does.",
    "Start with runs = [solver(task) for solver in quick], and append to it only if needed.",
    "Either way, the run whose answer you use is now runs[-1].",
)
def escalate(answer: Callable[[Sequence[Solver], Solver], Solver], rng: Random) -> None:
    a, b, c = map(str, rng.sample(range(10, 99), 3))
    for replies, expected, calls in [([a, a, c], a, 2), ([a, b, c], c, 3), (["", "", c], c, 3)]:
        models = [Scripted([reply] * 5) for reply in replies]
        *cheap_solvers, fallback_solver = (Agent(Harness(max_steps=1), model) for model in models)
        solver = answer(cheap_solvers, fallback_solver)
        require(callable(solver), f"It should return a solver (a function), not {solver!r}.")
        trace = solver(Task("How many?"))
        case = f"When the quick solvers answered {replies[0] or None} and {replies[1] or None}"
        require(isinstance(trace, Trace), f"The solver should return a Trace, not {trace!r}.")
        require(
            trace.answer == expected, f"{case} it gave {trace.answer!r}, expected {expected!r}."
        )
        call_count = sum(len(model.requests) for model in models)
        require(call_count == calls, f"{case} it ran {call_count} solvers; it should run {calls}.")
        require(trace.calls == calls, f"{case} the trace has {trace.calls} of the {calls} runs.")
        require(trace.stop == "finished", f"{case} the stop reason was {trace.stop}.")
