"""The default context selector. Its heuristics suit short questions about small text files."""

from collections.abc import Sequence
from functools import lru_cache

from harness_lab.agent.harness import Example, Harness
from harness_lab.agent.prompt import RETRY_TEMPERATURE, Context, count_retries
from harness_lab.agent.task import Task
from harness_lab.agent.trace import Trace
from harness_lab.context.compaction import compact_history
from harness_lab.context.preview import build_preview
from harness_lab.context.retrieval import rank_examples


class KeywordSelector:
    """Implements `ContextSelector` by matching the words of the task."""

    compact_history = staticmethod(compact_history)

    def __init__(self, harness: Harness, task: Task, note: str) -> None:
        self.harness, self.note = harness, note
        self.preview = build_preview(task.prompt, task.files) if harness.preview_files else []
        self.examples: Sequence[Example] = harness.examples
        if harness.nearest_examples and harness.examples:
            self.examples = rank_examples(harness.examples, task.prompt, task.files)

    def select_context(self, trace: Trace) -> Context:
        """Odd retries sample again with a note of the error; even ones show the next examples."""
        retry, batch_size, note = count_retries(trace), self.harness.nearest_examples, self.note
        examples = _select_batch(self.examples, batch_size, retry // 2)
        if retry % 2 and (error := trace.steps[-1].observation):
            note = f"{note}\nNote: {error.text}".strip()
        should_resample = retry % 2 == 1 or (retry > 0 and not batch_size)
        return Context(
            format_task(trace.task.prompt, [*self.preview, note]),
            [_add_preview(e) for e in examples] if self.harness.preview_files else examples,
            temperature=RETRY_TEMPERATURE if should_resample else 0.0,
        )


def format_task(prompt: str, sections: Sequence[str]) -> str:
    """Return the non-empty `sections`, followed by the task."""
    return "\n\n".join([*filter(None, sections), f"Task: {prompt}"]) if any(sections) else prompt


@lru_cache(maxsize=1024)
def _add_preview(example: Example) -> Example:
    return example.change(
        task=format_task(example.task, build_preview(example.task, example.files))
    )


def _select_batch(ranked: Sequence[Example], size: int, index: int) -> Sequence[Example]:
    if not size:
        return ranked
    start = index * size if (index + 1) * size <= len(ranked) else 0
    return ranked[start : start + size][::-1]  # the most similar comes last, next to the task
