"""Converting passing runs to few-shot examples."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from harness_lab.agent.harness import Example, Harness, Turn
from harness_lab.agent.trace import Step, ToolCall, Trace
from harness_lab.context.preview import select_relevant_files

MAX_NEW_EXAMPLES = 15
MAX_EXAMPLES_PER_TEMPLATE = 3


def is_valid_example(trace: Trace) -> bool:
    """Whether the successful steps explain the result. A step can write the answer, then raise."""
    files_before = [trace.task.files, *(step.files for step in trace.steps)]
    return any(map(_is_successful, trace.steps)) and all(
        _is_successful(step) or step.files == files
        for step, files in zip(trace.steps, files_before, strict=False)
    )


def _is_successful(step: Step) -> bool:
    return bool(step.action and not (step.observation and step.observation.error))


def build_example(trace: Trace, harness: Harness) -> Example:
    """Return the successful steps of `trace` as an example, with files if `harness` uses them."""
    turns = [turn for step in trace.steps if _is_successful(step) for turn in _build_turns(step)]
    task, needs_files = trace.task, harness.preview_files or harness.nearest_examples
    names = select_relevant_files(task.prompt, task.files) if needs_files else []
    files = {name: task.files[name] for name in names}
    return Example(task=task.prompt, files=files, turns=tuple(turns))


def _build_turns(step: Step) -> list[Turn]:
    """Return one turn for each tool call of `step`."""
    calls: Sequence[ToolCall | Step] = step.calls if len(step.calls) > 1 else [step]
    return [
        Turn(
            action=str(call.action),
            thought="" if index else step.thought,
            observation=call.observation.text if call.observation else "",
        )
        for index, call in enumerate(calls)
    ]


def add_examples(harness: Harness, examples: Iterable[Example], start: Harness) -> Harness:
    """Add `examples` to `harness`, within the limits on all examples added since `start`."""
    added = [example for example in harness.examples if example not in start.examples]
    for example in examples:
        template_count = Counter(map(_extract_template, added))[_extract_template(example)]
        has_capacity = len(added) < MAX_NEW_EXAMPLES and template_count < MAX_EXAMPLES_PER_TEMPLATE
        if has_capacity and example not in (*added, *start.examples):
            added.append(example)
    # Models have a recency bias, so the last examples should cover every template.
    templates = list(map(_extract_template, added))
    order = sorted(range(len(added)), key=lambda index: -templates[index:].count(templates[index]))
    return harness.change(examples=[*start.examples, *(added[index] for index in order)])


def _extract_template(example: Example) -> str:
    """Return the reasoning and actions, with string and number literals masked."""
    text = "\n".join(f"{turn.thought}\n{turn.action}" for turn in example.turns)
    return re.sub(r"\"[^\"\n]*\"|'[^'\n]*'|\d+", "_", text)
