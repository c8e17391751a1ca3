"""Exercises of lesson 06, instructions and context."""

from collections.abc import Callable
from random import Random

from harness_lab.course.check import exercise
from harness_lab.grading.checks import expect
from harness_lab.tasks.material import CITIES, GOODS, PROJECTS


@exercise(
    "Loop over sorted(files), and skip the names that do not belong.",
    "A file's headings are the lines for which line.startswith('#'). There may be none.",
    "line.lstrip('#').strip() cleans a heading.",
)
def make_map(answer: Callable[[dict[str, str]], str], rng: Random) -> None:
    (a, b), (one, two) = sorted(f"{n}.md" for n in rng.sample(PROJECTS, 2)), rng.sample(CITIES, 2)
    cases = [
        ({b: f"# {two}\n", a: f"# {one}\n"}, f"{one}: {a}\n{two}: {b}", "Go in order of name."),
        ({a: f"Draft\n## {one} \n# {two}\n"}, f"{one}: {a}", "Take the first heading, cleaned."),
        ({a: "# C#\n"}, f"C#: {a}", "Strip only the leading #."),
        ({a: "No heading.\n", b: f"# {two}\n"}, f"{two}: {b}", "Skip a page with no heading."),
        ({"run.py": "# a comment\n", "AGENTS.md": "# Map\n"}, "", "Neither of these belongs."),
    ]
    for files, expected, explanation in cases:
        expect(answer, (files,), expected, explanation)


@exercise(
    "Subtract the task's length from the budget first. Then go through the steps backwards.",
    "A step costs len(action) + len(observation). Stop at the first that does not fit.",
    "Put each step that fits in front of those you have, and the task in front of all.",
)
def trim(answer: Callable[..., list[str]], rng: Random) -> None:
    task = f"Find the {rng.choice(GOODS)}."
    old, new = ((f"go {city}", "Empty.") for city in rng.sample(CITIES, 2))
    long, exact_budget = ("look", "Dust. " * 9), len(task) + len("".join(new))
    cases = [
        ([old, new], 200, [task, *old, *new], "All of it fits. Give one flat list, in order."),
        ([old, new], exact_budget, [task, *new], "The task and the latest step just fit."),
        ([old, new], exact_budget - 1, [task], "The task counts too, and a step is never split."),
        (
            [old, long, new],
            exact_budget + 25,
            [task, *new],
            "Stop at the first step that does not fit.",
        ),
        ([new], 3, [task], "The task always stays."),
    ]
    for steps, budget, expected, explanation in cases:
        expect(answer, (task, steps, budget), expected, explanation)


@exercise(
    "Keep the previous prompt in a variable. Before the first call it is empty.",
    "Count how many tokens at the start are the same, and stop at the first that differs.",
    "zip(previous, prompt) ends with the shorter. Add len(prompt) minus the shared count.",
)
def fresh_tokens(answer: Callable[[list[list[str]]], int], rng: Random) -> None:
    x, y, *prefix = rng.sample(GOODS, rng.randint(4, 6))
    n = len(prefix)
    cases = [
        ([prefix], n, "The first prompt is read in full."),
        ([[*prefix, x], [*prefix, y]], n + 2, "Only the last token is new."),
        ([[x, *prefix], [y, *prefix]], 2 * n + 2, "After a difference, all is read again."),
        ([prefix, [*prefix, x, y], prefix], n + 2, "Prompts may grow or shrink."),
        ([prefix, [x], prefix], 2 * n + 1, "Only the prompt just before is cached."),
    ]
    for prompts, expected, explanation in cases:
        expect(answer, (prompts,), expected, explanation)
