"""The agent loop: call the model, execute its action, append the observation, and repeat."""

import logging
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import takewhile

from harness_lab import registry
from harness_lab.agent.executor import FATAL_ERRORS, ToolExecutor, collect_tools, run_test_command
from harness_lab.agent.formats import FORMATS
from harness_lab.agent.harness import Harness
from harness_lab.agent.hooks import PluginError, collect_hook_messages
from harness_lab.agent.parsing import ActionParseError, Tools
from harness_lab.agent.prompt import PromptBuilder, count_retries
from harness_lab.agent.task import Task
from harness_lab.agent.trace import Observation, Step, Stop, ToolCall, Trace
from harness_lab.environments.base import Environment
from harness_lab.errors import InvalidInputError, PromptTooLong, SandboxUnavailableError
from harness_lab.models.base import Model, OnText, Reply

logger = logging.getLogger(__name__)

MAX_CONSECUTIVE_FORMAT_ERRORS = 3


@dataclass(frozen=True)
class Agent:
    """A solver made of a model and a harness. Call it with a task to get a trace.

    Args:
        harness: The prompts, tools and limits.
        model: By default, the model that the settings select.
        sample: The index of the random sample, when the temperature is above zero.
    """

    harness: Harness
    model: Model = field(default_factory=registry.load_default_model)
    sample: int = 0

    def __call__(self, task: Task | str) -> Trace:
        return deque(self.stream(task), maxlen=1)[0]

    def stream(self, task: Task | str, on_text: OnText | None = None) -> Iterator[Trace]:
        """Yield the trace after each step, and finally the trace with its stop reason.

        Args:
            task: A task, or a prompt with no files.
            on_text: Called with each chunk of the model's text as it arrives.
        """
        task = Task(task) if isinstance(task, str) else task.without_scorer()
        return self.loop(Trace(task, task.files), on_text)

    def loop(
        self, trace: Trace, on_text: OnText | None = None, prefill: str = ""
    ) -> Iterator[Trace]:
        """Continue `trace` until it stops. `prefill` is the start of the next reply."""
        task, plugins = trace.task, self.harness.plugins
        try:
            with self._open_environment(trace) as environment:
                note = collect_hook_messages(plugins, "on_start", task, task.files)
                note = "\n".join(filter(None, [note, run_test_command(environment, task)]))
                prompts = PromptBuilder(self.harness, task, note, self.sample)
                while not (stop := self.get_stop_reason(trace)):
                    if not (context := prompts.selector.select_context(trace)):
                        stop = Stop.NO_ANSWER
                        break
                    context, prefill = replace(context, prefill=prefill or context.prefill), ""
                    request = prompts.build_request(trace, context)
                    reply = self.model.complete(request, on_text)
                    reply = replace(reply, text=context.prefill + reply.text)
                    step = self.execute_step(environment, trace, Step(request, reply, trace.files))
                    if self.should_roll_back(trace, step):
                        environment.restore(trace.files)
                        step = replace(step, files=trace.files, undone=True)
                    trace = trace.with_step(step)
                    yield trace
            yield replace(trace, stop=stop, detail=_get_fatal_error(*trace.steps[-1:]))
        except PromptTooLong as error:
            yield replace(trace, stop=Stop.CONTEXT_FULL, detail=str(error))
        except SandboxUnavailableError as error:
            yield replace(trace, stop=Stop.NO_SANDBOX, detail=str(error))
        except PluginError as error:
            yield replace(trace, stop=Stop.PLUGIN_ERROR, detail=str(error))

    def execute_step(self, environment: Environment, trace: Trace, step: Step) -> Step:
        """Parse `step.reply`, execute its actions, and return `step` with their results."""
        action_format, reply = FORMATS[self.harness.format], step.reply
        if reply.cut_short and not action_format.has_complete_action(reply.text):
            return _with_error(
                step, Stop.CUT_SHORT, "Your reply was cut short. Write a shorter one."
            )
        if reply.format_error:
            return _with_error(step, Stop.MALFORMED, reply.format_error)
        try:
            parsed = action_format.parse(reply, self._tools)
        except ActionParseError as error:
            return _with_error(step, Stop.MALFORMED, str(error))
        step = replace(step, thought=parsed.thought, action=parsed.action)
        executor = ToolExecutor(
            environment, self.harness, self._tools, trace.with_step(step), self._run_subagent
        )
        calls, answer = [], None
        try:
            for action in (parsed.action, *parsed.further_actions):
                logger.debug("Step %d: %s", len(trace.steps) + 1, action)
                calls.append(ToolCall(action, executor.execute(action)))
                answer = answer if executor.answer is None else executor.answer
                if calls[-1].observation.error and action_format.stops_at_error:
                    break
        except (SandboxUnavailableError, PluginError) as error:
            stop = Stop.PLUGIN_ERROR if isinstance(error, PluginError) else Stop.NO_SANDBOX
            step = replace(step, parts=tuple(executor.subagent_traces))
            return _with_error(step, stop, str(error))
        failed = any(call.observation.error for call in calls)
        observation = Observation("\n".join(call.observation.text for call in calls), failed)
        return replace(
            step,
            files=executor.files,
            calls=tuple(calls),
            observation=observation if failed or answer is None else None,
            answer=None if failed else answer,
            parts=tuple(executor.subagent_traces),
            is_reversible=executor.is_reversible,
        )

    def should_roll_back(self, trace: Trace, step: Step) -> bool:
        """Return whether `step` failed, can be undone completely, and has a retry left."""
        is_correctable = step.has_failed and not _get_fatal_error(step)
        return is_correctable and step.is_reversible and count_retries(trace) < self.harness.retries

    def get_stop_reason(self, trace: Trace) -> Stop | None:
        """Return why the run must stop before the next model call, or None to continue."""
        if trace.answer is not None:
            return Stop.FINISHED
        last_step = trace.steps[-1] if trace.steps else None
        if last_step and _get_fatal_error(last_step):
            return last_step.error_reason
        if trace.tokens >= self.harness.max_tokens:
            return Stop.TOKEN_LIMIT
        if last_step and len(trace.steps) >= self.harness.max_steps:
            return last_step.error_reason or Stop.STEP_LIMIT
        reasons = (step.error_reason for step in reversed(trace.steps) if not step.undone)
        format_errors = list(takewhile(bool, reasons))
        return format_errors[0] if len(format_errors) >= MAX_CONSECUTIVE_FORMAT_ERRORS else None

    def resume(
        self, trace: Trace, step: int, *, thought: str | None = None, reply: str | None = None
    ) -> Trace:
        """Return a new run that shares the steps of `trace` before `step`.

        Args:
            trace: An earlier run.
            step: The first step to redo, counted from 1.
            thought: Replaces that step's thought; the model writes the action.
            reply: Replaces that step's whole reply.
        """
        if not 1 <= step <= len(trace.steps):
            raise InvalidInputError(
                f"There is no step {step}; choose one from 1 to {len(trace.steps)}."
            )
        if thought is not None and reply is not None:
            raise InvalidInputError("`reply` includes the thought; pass `thought` or `reply`.")
        trace = trace.after(step - 1)
        if reply is not None:
            trace = self.apply_reply(trace, reply)
        prefill = "" if thought is None else FORMATS[self.harness.format].build_prefill(thought)
        return deque(self.loop(trace, prefill=prefill), maxlen=1)[0]

    def apply_reply(self, trace: Trace, text: str) -> Trace:
        """Return `trace` with one more step, which executes `text` without a model call."""
        with self._open_environment(trace) as environment:
            step = Step(None, Reply(text), trace.files)
            return trace.with_step(self.execute_step(environment, trace, step))

    @cached_property
    def _tools(self) -> Tools:
        return collect_tools(self.harness)

    def _open_environment(self, trace: Trace) -> Environment:
        name = "process" if trace.task.test_command else self.harness.environment
        environment: Environment = registry.get_environment_class(name)(trace.files)
        return environment

    def _run_subagent(self, harness: Harness, task: Task) -> Trace:
        return replace(self, harness=harness)(task)


def _with_error(step: Step, reason: Stop, message: str) -> Step:
    return replace(step, error_reason=reason, observation=Observation(message, error=True))


def _get_fatal_error(step: Step | None = None) -> str:
    """Return the message of an error that the model cannot correct, or an empty string."""
    if step and step.observation and step.error_reason in FATAL_ERRORS:
        return step.observation.text
    return ""
