"""Building the next request from a harness and the trace so far."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Protocol

from harness_lab import registry
from harness_lab.agent.executor import collect_tools
from harness_lab.agent.formats import FORMATS, CodeFormat, ParsedReply
from harness_lab.agent.harness import Example, Harness
from harness_lab.agent.parsing import ActionParseError, Tools, parse_literal_call
from harness_lab.agent.task import Task
from harness_lab.agent.trace import Action, Step, Trace
from harness_lab.models.base import Json, Message, Request, assistant, system, user

RETRY_TEMPERATURE = 0.7


@dataclass(frozen=True)
class Context:
    """What one request shows, apart from the system prompt and the history."""

    prompt: str  # the task, with any excerpts of files and notes
    examples: Sequence[Example] = ()
    prefill: str = ""
    stop: Sequence[str] = ()
    temperature: float = 0.0  # the harness's own applies if it is higher


class ContextSelector(Protocol):
    """Decides which files, few-shot examples and earlier steps the model sees during one run."""

    def __init__(self, harness: Harness, task: Task, note: str) -> None:
        """`note` holds the text of `on_start` hooks, and the output of the task's test command."""

    def select_context(self, trace: Trace) -> Context | None:
        """Return the context of the next request, or None if there is nothing more to try."""

    def compact_history(
        self, history: Sequence[Sequence[Message]], budget: int
    ) -> Sequence[Sequence[Message]]:
        """Return the messages of each step, reduced to `budget` characters in all."""


class PromptBuilder:
    """Builds the requests of one run. Each example and step is formatted only once.

    Args:
        harness: Supplies the prompts, the format and the limits.
        task: The task of the run.
        note: Text for the context selector to show before the task.
        sample: The agent's sample index.
    """

    def __init__(self, harness: Harness, task: Task, note: str = "", sample: int = 0) -> None:
        self.harness, self.sample = harness, sample
        self.format, self.tools = FORMATS[harness.format], collect_tools(harness)
        self.selector: ContextSelector = registry.get_selector_class(harness.context)(
            harness, task, note
        )
        self.system_prompt = build_system_prompt(harness, self.tools)
        self._example_messages: dict[Example, list[Message]] = {}
        self._history: list[Sequence[Message]] = []
        self._formatted_step_count = 0

    def build_request(self, trace: Trace, context: Context) -> Request:
        """Return the next request. Constant text comes first, so that the server can cache it."""
        harness = self.harness
        messages = [system(self.system_prompt)] if self.system_prompt else []
        for example in context.examples:
            if example not in self._example_messages:
                self._example_messages[example] = list(self._format_example(example))
            messages += self._example_messages[example]
        messages.append(user(context.prompt))
        messages += [message for step in self._update_history(trace) for message in step]
        options: Json = {"stop": context.stop} | self.format.build_request_options(self.tools)
        if context.prefill:  # constrained decoding would restart its grammar after the prefill
            messages.append(assistant(context.prefill))
            options.pop("schema", None)
        return Request(
            [message.copy() for message in messages],
            max_tokens=min(harness.reply_tokens, harness.max_tokens - trace.tokens),
            temperature=max(harness.temperature, context.temperature),
            sample=self.sample * (harness.retries + 1) + count_retries(trace),
            **options,
        )

    def _update_history(self, trace: Trace) -> Sequence[Sequence[Message]]:
        new_steps = trace.steps[self._formatted_step_count :]
        self._history += filter(None, map(self._format_step, new_steps))
        self._formatted_step_count = len(trace.steps)
        if budget := self.harness.history_chars:
            return self.selector.compact_history(self._history, budget)
        return self._history

    def _format_step(self, step: Step) -> list[Message]:
        """Keep only the executed part of a reply, so that hallucinated tool output is dropped."""
        if step.undone or not step.observation:
            return []
        if step.calls:
            return self.format.format_step(step.thought, step.calls, self.tools)
        return [assistant(step.reply.text), self.format.format_observation(step.observation.text)]

    def _format_example(self, example: Example) -> Iterator[Message]:
        yield user(example.task)
        keeps_code = isinstance(self.format, CodeFormat)
        for number, turn in enumerate(example.turns, 1):
            try:
                call = None if keeps_code else parse_literal_call(turn.action, self.tools)
            except ActionParseError:  # it uses a tool that this harness lacks: show it unchanged
                call = None
            action = call or Action("python", {"code": turn.action})
            yield self.format.format_action(ParsedReply(turn.thought, action), self.tools)
            if number < len(example.turns):
                yield self.format.format_observation(turn.observation)


def count_retries(trace: Trace) -> int:
    """Return how many steps in a row at the end of `trace` were rolled back."""
    return sum(1 for _ in takewhile(lambda step: step.undone, reversed(trace.steps)))


def build_system_prompt(harness: Harness, tools: Tools) -> str:
    """Return the four text components, the format's instructions, and the on-demand indexes."""
    indexes = {
        "Skills, for load_skill": [f"{s.name}: {s.description}" for s in harness.skills],
        "Subagents, for delegate": [f"{s.name}: {s.description}" for s in harness.subagents],
        "Scripts, for run_script": [_describe_script(s.name, s.source) for s in harness.scripts],
    }
    if harness.format == "blocks":  # it has no syntax for these calls
        indexes = {}
    sections = (
        harness.system_prompt,
        harness.guardrails,
        harness.memory,
        harness.tool_guidance,
        FORMATS[harness.format].build_instructions(tools),
        *("\n".join([f"{title}:", *entries]) for title, entries in indexes.items() if entries),
    )
    return "\n\n".join(filter(None, sections))


def _describe_script(name: str, source: str) -> str:
    first_line = source.partition("\n")[0]
    return f"{name}: " + first_line.strip('#" ') if first_line.startswith(("#", '"""')) else name
