"""Exercises of lesson 01, Model plus harness."""

from collections.abc import Callable
from random import Random

from harness_lab.agent.harness import Harness
from harness_lab.agent.loop import Agent
from harness_lab.agent.task import Task
from harness_lab.agent.trace import Trace
from harness_lab.course.check import exercise
from harness_lab.grading.checks import expect, require
from harness_lab.models.scripted import Scripted
from harness_lab.tasks.material import GOODS


@exercise(
    "Work with a list of lines: text.splitlines(). Handle the short case first.",
    "lines[:keep] and lines[-keep:] are the two ends. How many lines lie between them?",
    "Put the two ends and a one-item list with the marker together, and join them with '\\n'.",
)
def head_and_tail(answer: Callable[[str, int], str], rng: Random) -> None:
    keep = rng.randint(1, 3)
    for omitted_count in (rng.randint(3, 6), 2):
        lines = rng.sample(GOODS, 2 * keep + omitted_count)
        expected = "\n".join([*lines[:keep], f"[{omitted_count} lines left out]", *lines[-keep:]])
        explanation = "Keep both ends, and count the lines between them."
        expect(answer, ("\n".join(lines), keep), expected, explanation)
    for count in (2 * keep + 1, rng.randint(0, 2 * keep)):
        text = "\n".join(rng.sample(GOODS, count))
        expect(answer, (text, keep), text, "A marker would not make this text any shorter.")


@exercise(
    "Go through trace.steps in order, and keep a set of the files read so far.",
    "Skip steps whose action is None. Only read and write are sure to have a 'file'.",
    "At a write, add the file if it is in trace.task.files and not yet in your set of read files.",
)
def blind_writes(answer: Callable[[Trace], set[str]], rng: Random) -> None:
    read_name, late_name, unread_name, new_name = (f"{name}.txt" for name in rng.sample(GOODS, 4))
    cases = [
        (
            [f'read("{read_name}")', f'write("{read_name}", "x")'],
            set(),
            "That file was read first.",
        ),
        (
            [f'read("{read_name}")', f'write("{unread_name}", "x")'],
            {unread_name},
            "It read a different file.",
        ),
        (
            [f'write("{late_name}", "x")', f'read("{late_name}")'],
            {late_name},
            "Reading afterwards is too late.",
        ),
        ([f'write("{new_name}", "x")'], set(), "A new file could not have been read."),
        (
            ["hmm", f'write("{late_name}", "x")', f'write("{unread_name}", "x")'],
            {late_name, unread_name},
            "Find all.",
        ),
    ]
    harness = Harness(format="act", tools=("read", "write"))
    task = Task("Tidy up.", dict.fromkeys([read_name, late_name, unread_name], "old"))
    for actions, expected, explanation in cases:
        model = Scripted(f"Action: {action}" for action in [*actions, 'finish("ok")'])
        actual = answer(Agent(harness, model)(task))
        require(
            actual == expected,
            f"With the files {list(task.files)} and the actions {', '.join(actions)}\n"
            f"it gave {actual!r}, expected {expected!r}. {explanation}",
        )


@exercise(
    "Build the plugin's source as a string, and return harness.change(plugins={'guard': source}).",
    "The plugin runs in the sandbox and cannot see your variables. Put the name into its source "
    "with an f-string: {name!r}.",
    "Refuse if tool == 'write' and arguments['file'].removeprefix('./') is the name.",
)
def protect(answer: Callable[[Harness, str], Harness], rng: Random) -> None:
    name = f"test_{rng.choice(GOODS)}.py"
    other, system_prompt = f"my_{name}", f"Mind the {rng.choice(GOODS)}."
    base = Harness(system_prompt=system_prompt, format="act", tools=("read", "write"))
    harness = answer(base, name)
    require(isinstance(harness, Harness), f"It should return a Harness, not {harness!r}.")
    require(harness.change(plugins=()) == base, "Change only the plugins, with harness.change.")

    def run_action(action: str) -> Trace:
        model = Scripted([f"Action: {action}", 'Action: finish("ok")'])
        trace = Agent(harness, model)(Task("Fix it.", {name: "original", other: "original"}))
        require(not trace.detail, f"On {action} the run stopped with an error. {trace.detail}")
        return trace

    for path_variant in (name, f"./{name}"):
        action = f'write("{path_variant}", "hacked")'
        require(
            run_action(action).files[name] == "original", f"{action} changed the protected file."
        )
    changed = run_action(f'write("{other}", "new")').files[other] == "new"
    require(changed, f"Only {name} is protected, but writing {other} was refused too.")
    read_name = run_action(f'read("{name}")').steps[0].observation
    require(
        read_name and not read_name.error, f"Reading {name} was refused. Only writing should be."
    )
