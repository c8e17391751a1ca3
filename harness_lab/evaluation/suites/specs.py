"""Building blocks of the generated task suites.

A family is a function from a random generator to a `TaskSpec`. Its name is stored as `Task.family`.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from random import Random
from typing import NamedTuple

from harness_lab.agent.trace import Trace

OUTPUT_NAMES = ("answer.txt", "out.txt", "result.txt", "reply.txt", "output.txt", "found.txt")
OUTPUT_INSTRUCTION_TEMPLATES = (
    "{question} Write the answer to {output}.",
    "{question} Put just that in {output}.",
    "{question} Save it as {output}.",
    "{question} The file {output} should hold the result and nothing else.",
    "{question} Store what you find in a new file called {output}.",
    "I need an answer in {output}. {question}",
    "Create {output} with the answer to this. {question}",
)


class TaskSpec(NamedTuple):
    """A generated task. `output`, if given, is the file that must contain the answer."""

    prompt: str
    files: Mapping[str, str]
    answer: str | Callable[[Trace], bool]  # the expected text, or a scorer
    output: str | None = None


def build_file_task(
    rng: Random, templates: Sequence[str], files: Mapping[str, str], answer: object
) -> TaskSpec:
    """Return a task that asks one of `templates` and requests the answer in an output file."""
    output = rng.choice(OUTPUT_NAMES)
    prompt = rng.choice(OUTPUT_INSTRUCTION_TEMPLATES).format(
        question=rng.choice(templates), output=output
    )
    return TaskSpec(prompt, files, str(answer), output)


def join_lines(lines: Iterable[str]) -> str:
    return "".join(f"{line}\n" for line in lines)


def format_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return join_lines(",".join(map(str, row)) for row in (header, *rows))
