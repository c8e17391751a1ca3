"""The model, tools, sandboxes, limits and few-shot examples that every peer uses on a task."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pydantic_monty as monty

import harness_lab as lab
from harness_lab.context.retrieval import rank_examples
from harness_lab.environments.base import DEFAULT_LIMITS, truncate_text
from harness_lab.environments.virtual_files import ROOT, VirtualFileSystem
from harness_lab.errors import PromptTooLong
from harness_lab.tools.tool import format_value


def finish(workspace: lab.Workspace, answer: Any, file: str = "") -> None:
    """Give the answer, and save it if a file is named."""
    if file:
        workspace.write(file, format_value(answer))
    workspace.answer = format_value(answer)


REFERENCE = lab.load_harness("reference")
TOOLS = (*REFERENCE.tools, lab.Tool(finish))


@dataclass
class PeerRuntime:
    task: lab.Task
    model: lab.Tracer
    workspace: lab.Workspace
    session: monty.MontySession  # one per task, because smolagents expects variables to persist
    stop: lab.Stop = lab.Stop.STEP_LIMIT

    def query_model(self, messages: list[lab.Message], stop: list[str]) -> lab.Reply | None:
        """Return the reply, or None if the token limit or the context window is exhausted."""
        if self.model.finish(None).tokens >= REFERENCE.max_tokens:
            self.stop = lab.Stop.TOKEN_LIMIT
            return None
        try:
            return self.model.chat(messages, max_tokens=REFERENCE.reply_tokens, stop=stop)
        except PromptTooLong:
            self.stop = lab.Stop.CONTEXT_FULL
            return None

    def run_python(self, code: str) -> tuple[str, object, str]:
        """Run `code` in the sandbox, and return its output, value and error."""

        def call_tool(tool: lab.Tool, /, *arguments: object, **keyword_arguments: object) -> object:
            return tool(self.workspace, tool.bind_arguments(arguments, keyword_arguments))

        names: dict[str, object] = {tool.name: partial(call_tool, tool) for tool in TOOLS}
        names["final_answer"] = names["finish"]
        output, value, error = monty.CollectString(), None, ""
        try:
            value = self.session.feed_run(
                code,
                external_lookup=names,
                print_callback=output,
                os=VirtualFileSystem(self.workspace.environment),
                cwd=str(ROOT),
            )
        except monty.MontyError as failure:
            error = str(failure)
        if self.workspace.answer is not None:
            self.stop = lab.Stop.FINISHED
        return truncate_text(output.output, REFERENCE.observation_chars), value, error

    def build_examples(
        self, task_template: str, observation_template: str, count: int
    ) -> list[lab.Message]:
        """Return the `count` most similar reference examples, as messages in the peer's format."""
        messages = []
        ranked_examples = rank_examples(REFERENCE.examples, self.task.prompt, self.task.files)
        for example in reversed(ranked_examples[:count]):
            [turn] = example.turns
            messages.append(lab.user(task_template.format(example.task)))
            # A peer has no file preview, so its example reads the files first.
            if example.files and re.match(r'answer = ["\d]', turn.action):
                reads = "\n".join(f'print(read("{name}"))' for name in example.files)
                messages.append(lab.assistant(f"```python\n{reads}\n```"))
                messages.append(
                    lab.user(observation_template.format("\n".join(example.files.values())))
                )
            messages.append(lab.assistant(f"```python\n{turn.action}\n```"))
        return messages

    def build_trace(self) -> lab.Trace:
        run = self.model.finish(self.workspace.answer, self.stop)
        return replace(run, files=self.workspace.files)


@contextmanager
def create_runtime(task: lab.Task, model: lab.Model) -> Iterator[PeerRuntime]:
    limits: monty.ResourceLimits = {
        "max_feed_duration_secs": DEFAULT_LIMITS.seconds,
        "max_memory": DEFAULT_LIMITS.memory,
    }
    with monty.Monty() as pool, pool.checkout(limits=limits) as session:
        yield PeerRuntime(task, lab.Tracer(model, task), lab.Workspace(task.files), session)
