"""The record of a run (its trajectory). `prompt.py` derives the model's context from it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import reduce

from harness_lab.agent.task import Task
from harness_lab.environments.base import Files
from harness_lab.errors import InvalidInputError
from harness_lab.models.base import Json, Reply, Request


class Stop(StrEnum):
    """The reason why a run ended."""

    RUNNING = "running"
    FINISHED = "finished"  # the agent gave an answer; only the scorer knows whether it is correct
    NO_ANSWER = "no_answer"  # the context selector has nothing more to try
    STEP_LIMIT = "step_limit"
    TOKEN_LIMIT = "token_limit"
    CONTEXT_FULL = "context_full"
    MALFORMED = "malformed"
    CUT_SHORT = "cut_short"
    PLUGIN_ERROR = "plugin_error"
    NO_SANDBOX = "no_sandbox"  # a limitation of the machine, so the run is not scored


@dataclass(frozen=True)
class Action:
    """A request to call the tool named `tool` with `arguments`."""

    tool: str
    arguments: Json = field(default_factory=dict)

    def __str__(self) -> str:
        if self.tool == "python":
            return str(self.arguments.get("code", ""))
        return f"{self.tool}({', '.join(f'{k}={v!r}' for k, v in self.arguments.items())})"


@dataclass(frozen=True)
class Observation:
    text: str
    error: bool = False


@dataclass(frozen=True)
class ToolCall:
    action: Action
    observation: Observation


@dataclass(frozen=True)
class Step:
    """One reply of the model, and the result of executing it."""

    request: Request | None  # None if the reply did not come from the model
    reply: Reply
    files: Files  # the snapshot after this step
    thought: str = ""
    action: Action | None = None  # the first action of the reply
    observation: Observation | None = None  # of all its actions
    answer: str | None = None  # set by the step that ends the run
    error_reason: Stop | None = None  # the run's stop reason, if this is its last step
    undone: bool = False  # rolled back and hidden from the model; its tokens still count
    parts: Sequence["Trace"] = ()  # the runs of subagents
    calls: Sequence[ToolCall] = ()  # each executed action with its own observation
    is_reversible: bool = True  # False if a tool may have had an effect outside the workspace

    @property
    def has_failed(self) -> bool:
        return bool(self.observation and self.observation.error)


@dataclass(frozen=True, repr=False)
class Trace:
    """An immutable run of a solver on `task`, with the `files` as the run left them."""

    task: Task
    files: Files
    steps: Sequence[Step] = ()
    answer: str | None = None
    stop: Stop = Stop.RUNNING
    detail: str = ""  # the error message that belongs to `stop`
    parts: Sequence["Trace"] = ()  # the inner runs of a composite solver
    name: str = ""  # of this run as a stage of a workflow

    def __repr__(self) -> str:
        return f"<Trace {self.stop}: {self.calls} calls, {self.tokens} tokens, {self.answer!r}>"

    def with_step(self, step: Step) -> "Trace":
        """Return a copy with `step` appended."""
        return replace(self, steps=(*self.steps, step), files=step.files, answer=step.answer)

    def after(self, steps: int) -> "Trace":
        """Return the run as it was after its first `steps` steps."""
        return reduce(Trace.with_step, self.steps[:steps], Trace(self.task, self.task.files))

    def named(self, name: str) -> "Trace":
        """Return a copy that is labelled as the workflow stage `name`."""
        return replace(self, name=name)

    @property
    def path(self) -> list[str]:
        """The names of the stages that ran, in order."""
        inner = [name for part in self.parts for name in part.path]
        return [self.name, *inner] if self.name else inner

    def replies(self) -> Iterator[Reply]:
        """Yield every model reply of this run and of its inner runs."""
        for step in self.steps:
            if step.request is not None:
                yield step.reply
            for part in step.parts:
                yield from part.replies()
        for part in self.parts:
            yield from part.replies()

    @property
    def calls(self) -> int:
        return sum(1 for _ in self.replies())

    @property
    def tokens(self) -> int:
        """Prompt and reply tokens. A prompt counts in full each time that it is sent."""
        return sum(reply.prompt_tokens + reply.reply_tokens for reply in self.replies())

    @property
    def reply_tokens(self) -> int:
        return sum(reply.reply_tokens for reply in self.replies())

    @property
    def seconds(self) -> float:
        """The model's latency, as measured in the live calls."""
        return sum(reply.seconds for reply in self.replies())

    @property
    def sources(self) -> set[str]:
        return {reply.source for reply in self.replies()}


Solver = Callable[[Task], Trace]


def joined(task: Task, runs: Sequence[Trace], winner: Trace | None = None) -> Trace:
    """Combine several runs into one trace, whose cost is their sum.

    Args:
        task: The task of the combined trace.
        runs: The inner runs.
        winner: The run that supplies the answer, files and stop reason. By default, the last.
    """
    if not runs or not all(isinstance(run, Trace) for run in [*runs, winner or runs[-1]]):
        raise InvalidInputError(
            "`runs` needs at least one Trace, and `winner` must be a Trace or None."
        )
    return replace(
        winner or runs[-1], task=task.without_scorer(), steps=(), parts=tuple(runs), name=""
    )
