"""Exercises of lesson 07, workflows."""

from collections.abc import Callable
from random import Random

from harness_lab.agent.task import Task
from harness_lab.agent.trace import Solver, Trace
from harness_lab.agent.tracer import Tracer
from harness_lab.course.check import exercise
from harness_lab.grading.checks import expect, require
from harness_lab.models.scripted import Scripted
from harness_lab.tasks.material import GOODS, PROJECTS


def _make_trace(task: Task, text: str) -> Trace:
    tracer = Tracer(Scripted([text]), task)
    return tracer.finish(tracer.chat(task.prompt).text)


def _assert_trace(trace: object, answer: str, calls: int, case: str) -> None:
    actual = (trace.answer, trace.calls) if isinstance(trace, Trace) else None
    require(actual, f"{case} It gave {trace!r}, not a trace; return lab.joined(...).")
    require(
        actual == (answer, calls), f"{case} Expected {answer!r} and {calls} calls; got {trace!r}."
    )


@exercise(
    "Start from `chain` in section 2: a function that defines a solver and returns it.",
    "After each run, ask its gate about run.answer, and break out of the loop if it rejects.",
    "Append the run before you ask the gate: a rejected run still counts toward the cost.",
)
def pipeline(answer: Callable[..., Solver], rng: Random) -> None:
    start, *words = rng.sample(GOODS, 4)

    def make_appender(word: str) -> Solver:
        return lambda task: _make_trace(task, " ".join([task.prompt, *task.files, word]))

    for last_index, case in [(2, "Every gate accepts."), (1, "The second gate rejects.")]:
        rejected_word = words[1] if last_index == 1 else "none"
        steps = [
            (
                make_appender(word),
                lambda text, rejected_word=rejected_word: rejected_word not in text,
            )
            for word in words
        ]
        solver = answer(steps)
        require(callable(solver), f"pipeline(steps) gave {solver!r}; it should return a solver.")
        for _ in range(2):  # A solver must be reusable.
            expected = " ".join([start, "a.txt", *words[: last_index + 1]])
            description = f"Three steps each add their task's file names and a word. {case}"
            _assert_trace(solver(Task(start, {"a.txt": ""})), expected, last_index + 1, description)


@exercise(
    "Sort the probabilities from high to low, and compare the first two.",
    "max(odds, key=odds.get) is the name of the most probable route.",
    "Add a 0 to the sorted list, so that a single route has a runner-up too.",
)
def pick_desk(answer: Callable[[dict[str, float], float], str], rng: Random) -> None:
    a, b, c = rng.sample(PROJECTS, 3)
    cases = [
        ({a: 0.125, b: 0.75, c: 0.125}, 0.5, b, "It leads by more than the margin."),
        ({a: 0.5, b: 0.0625, c: 0.4375}, 0.25, "general", "Compare with the runner-up."),
        ({a: 0.25, b: 0.25, c: 0.5}, 0.25, c, "A lead of exactly the margin is enough."),
        ({a: 0.5, b: 0.375, c: 0.125}, 0.25, "general", "A lead is a difference, not a ratio."),
        ({a: 1.0}, 0.5, a, "It is the only route."),
        ({a: 0.25}, 0.5, "general", "With no runner-up, it leads by its own probability."),
    ]
    for probabilities, margin, expected, explanation in cases:
        expect(answer, (probabilities, margin), expected, explanation)


@exercise(
    "Collect the traces in a list, and break when faults(trace.answer) is empty.",
    "min(runs, key=...) gives the earliest of those that tie.",
    "End with lab.joined(task, runs, winner), where the key is len(faults(run.answer)).",
)
def best_draft(answer: Callable[..., Trace], rng: Random) -> None:
    names, task = rng.sample(GOODS, 4), Task("Write.")
    for counts, rounds, best, calls in [
        ([2, 0, 1, 0], 4, 1, 2),
        ([2, 1, 3, 0], 3, 1, 3),
        ([1, 2, 1, 2], 4, 0, 4),
    ]:
        faults = {
            name: [f"fault {9 - count}"] * count for name, count in zip(names, counts, strict=True)
        }
        trace = answer(
            task,
            lambda task, sample_index: _make_trace(task, names[sample_index]),
            faults.get,
            rounds,
        )
        case = f"Samples 0 to 3 are {names}, with {counts} faults, and there are {rounds} rounds."
        _assert_trace(trace, names[best], calls, case)
