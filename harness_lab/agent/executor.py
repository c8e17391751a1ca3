"""Executing a step's actions: the tools, the code that calls them, and the hooks around both."""

import logging
import time
from bisect import bisect_right
from collections.abc import Callable
from functools import partial
from itertools import accumulate
from typing import Any, TypeVar

from harness_lab import registry
from harness_lab.agent.formats import FORMATS
from harness_lab.agent.harness import Harness, Subagent
from harness_lab.agent.hooks import PluginError, collect_hook_messages, filter_observation
from harness_lab.agent.parsing import Tools
from harness_lab.agent.task import Task
from harness_lab.agent.trace import Action, Observation, Stop, Trace
from harness_lab.environments.base import (
    MAX_BYTES,
    Environment,
    ExecutionError,
    Snapshot,
    truncate_text,
)
from harness_lab.errors import SandboxUnavailableError, Unavailable
from harness_lab.tools.tool import Tool, format_value
from harness_lab.tools.workspace import Workspace

logger = logging.getLogger(__name__)

T = TypeVar("T")
RunSubagent = Callable[[Harness, Task], Trace]
TOOL_TIMEOUT_SECONDS = 20  # for all calls of built-in tools from one piece of code
NO_OUTPUT_FILE = "(no output file)"
FATAL_ERRORS = {Stop.NO_SANDBOX: SandboxUnavailableError, Stop.PLUGIN_ERROR: PluginError}


class ToolExecutor(Workspace):
    """The workspace during one step, with the state that the harness's own tools need."""

    def __init__(
        self,
        environment: Environment,
        harness: Harness,
        tools: Tools,
        trace: Trace,
        run_subagent: RunSubagent,
    ) -> None:
        super().__init__(environment)
        self.harness, self.tools = harness, tools
        self.trace, self.run_subagent = trace, run_subagent
        self.subagent_traces: list[Trace] = []
        self.is_reversible = True  # until a tool that may have external effects starts
        self.skill_chars = 0  # a skill's body is never truncated
        self.last_result = ""  # of the previous action, not truncated
        self._external_calls: list[str] = []
        self._fatal_error: Exception | None = None

    def execute(self, action: Action) -> Observation:
        """Run `action`. An error of the model or a tool is an observation; any other is raised."""
        self.answer, self._external_calls = None, []
        try:
            text, failed = format_value(self.call_tool(action)).strip(), False
        except Exception as error:
            logger.debug("%s failed", action.tool, exc_info=True)
            text = str(error) if isinstance(error, ExecutionError) else f"Error: {error}"
            failed = True
        if self._fatal_error:  # raised here, because the model's code may have caught it
            raise self._fatal_error
        if plugins := self.harness.plugins:
            task = self.trace.task
            text = filter_observation(
                plugins, task, self.files, action.tool, action.arguments, text
            )
            if self.answer is not None and not failed:
                start_files = _limit_files(Snapshot.of(task.files))
                objection = self._run_hook("before_finish", self.answer, str(action), start_files)
                text, failed = objection or text, bool(objection)
        self.last_result = text
        if self.answer is not None and not failed:
            test_output = run_test_command(self.environment, self.trace.task)
            text, failed = test_output or text, bool(test_output)
        text = truncate_text(
            text or "(no output)", self.harness.observation_chars + self.skill_chars
        )
        if failed:
            self.answer = None
            if self.harness.retries and self._external_calls:
                names = ", ".join(dict.fromkeys(self._external_calls))
                text += f"\nCalls that had already run, and were not undone: {names}."
        return Observation(text, failed)

    def call_tool(self, action: Action) -> object:
        """Call one tool. Calls from a reply and from inside code both pass through here."""
        try:
            if refusal := self._run_hook("before_action", action.tool, action.arguments):
                raise PermissionError(refusal)
            tool = self.tools[action.tool]
            if tool in _HARNESS_TOOLS or _is_built_in(tool):
                return tool(self, action.arguments)
            return self._call_user_tool(tool, action)
        except (Unavailable, PluginError) as error:
            self._fatal_error = error
            raise

    def run_code(self, code: str, hidden_tools: tuple[str, ...], **values: object) -> str:
        """Run Python with the tools as functions and `values` as variables; return its output."""
        tool_seconds = 0.0  # the sandbox's own timer is paused while a tool runs

        def call_from_code(name: str, /, *positional: object, **named: object) -> object:
            nonlocal tool_seconds
            if tool_seconds > TOOL_TIMEOUT_SECONDS:
                raise RuntimeError(f"stopped after {TOOL_TIMEOUT_SECONDS} seconds in tools")
            tool, start_time = self.tools[name], time.monotonic()
            try:
                return self.call_tool(Action(name, tool.bind_arguments(positional, named)))
            finally:
                if tool is _SCRIPT or _is_built_in(tool):  # other tools may wait for a model
                    tool_seconds += time.monotonic() - start_time

        functions = {n: partial(call_from_code, n) for n in self.tools if n not in hidden_tools}
        result = self.environment.run_python(code, functions | values)
        if not result.ok:
            raise ExecutionError(result.output + result.error)
        return result.output + format_value(result.value)

    def record_external_call(self, name: str) -> None:
        """Note that the tool `name` completed, and that its effects cannot be rolled back."""
        self.is_reversible = False
        self._external_calls.append(name)

    def _call_user_tool(self, tool: Tool, action: Action) -> object:
        """Call `tool` so that a failure changes no file, and `sys.exit` does not end the run."""
        values, files_before = tool.validate_arguments(action.arguments), self.files
        self.is_reversible &= tool.reversible  # a tool can have an effect and then raise
        try:
            result = tool.run(self, values)
        except (Exception, SystemExit) as error:
            self.files = files_before
            if isinstance(error, SystemExit | KeyError) or not str(error):  # uninformative messages
                raise RuntimeError(f"{tool.name} raised {error!r}") from error
            raise
        if not tool.reversible:
            self.record_external_call(tool.name)
        return result

    def _run_hook(self, hook: str, *arguments: object) -> str:
        if not (plugins := self.harness.plugins):
            return ""
        return collect_hook_messages(plugins, hook, self.trace.task, self.files, *arguments)


def run_test_command(environment: Environment, task: Task) -> str:
    """Return the output of `task.test_command` if it fails, or else an empty string.

    Its changes to the files, such as caches and reports, are discarded.
    """
    if not task.test_command:
        return ""
    files = environment.snapshot()
    result = environment.run_shell(task.test_command)
    environment.restore(files)
    return "" if result.ok else f"`{task.test_command}` failed ({result.error}):\n{result.output}"


def _limit_files(files: Snapshot) -> dict[str, str]:
    """Return the smallest files, up to the size of an in-memory workspace."""
    names = sorted(files, key=files.get_size)
    count = bisect_right(list(accumulate(map(files.get_size, names))), MAX_BYTES)
    return {name: files[name] for name in sorted(names[:count])}


# The name, parameters and docstring of each function below appear in prompts.


def python(executor: ToolExecutor, code: str) -> str:
    """Run Python."""
    files_before = executor.files
    output = executor.run_code(code, hidden_tools=("python",))
    if not output and executor.answer is None and executor.files == files_before:
        raise RuntimeError("The code printed nothing and changed nothing.")
    return output


def load_skill(executor: ToolExecutor, name: str) -> str:
    """Read a skill's instructions."""
    body = _get_by_name({skill.name: skill.body for skill in executor.harness.skills}, name)
    executor.skill_chars = max(executor.skill_chars, len(body))
    return body


def run_script(executor: ToolExecutor, name: str, argument: str = "") -> str:
    """Run a script."""
    source = _get_by_name({code.name: code.source for code in executor.harness.scripts}, name)
    return executor.run_code(source, hidden_tools=("python", "run_script"), argument=argument)


def delegate(executor: ToolExecutor, name: str, task: str) -> str:
    """Hand a task to a subagent and get its answer."""
    parent = executor.harness
    subagent: Subagent = _get_by_name({agent.name: agent for agent in parent.subagents}, name)
    used_tokens = executor.trace.tokens + sum(trace.tokens for trace in executor.subagent_traces)
    if used_tokens >= parent.max_tokens:
        raise RuntimeError("There are no tokens left for a subagent.")
    harness = parent.change(
        system_prompt=subagent.prompt,
        tools=[t for t in parent.tools if subagent.tools is None or t.name in subagent.tools],
        examples=subagent.examples,
        memory="",
        subagents=(),
        max_tokens=parent.max_tokens - used_tokens,
    )
    trace = executor.run_subagent(harness, Task(task, executor.files))
    executor.subagent_traces.append(trace)
    executor.files = trace.files
    if not all(step.is_reversible for step in trace.steps):
        executor.record_external_call("delegate")
    if trace.stop in FATAL_ERRORS:
        raise FATAL_ERRORS[trace.stop](trace.detail)
    if trace.answer is None:
        raise RuntimeError(f"{name} stopped without an answer ({trace.stop}).")
    return trace.answer


def finish(executor: ToolExecutor, answer: Any) -> None:
    """Give the answer."""
    executor.answer = format_value(answer)


def finish_and_save(executor: ToolExecutor, answer: Any, file: str = "") -> None:
    """Give the answer, and save it if a file is named."""
    if file:  # through the tool, so that a plugin that guards `write` is called
        executor.call_tool(Action("write", {"file": file, "text": answer}))
    finish(executor, answer)


def set_output_file(executor: ToolExecutor, file: str) -> str:
    """Choose the new file that `submit` saves the result to."""
    is_valid = "." in file and file in executor.trace.task.prompt and file not in executor.files
    return file if is_valid else NO_OUTPUT_FILE


def submit(executor: ToolExecutor) -> str:
    """Finish with the result of the previous call."""
    calls = (call for step in executor.trace.steps for call in step.calls)
    files = {call.observation.text for call in calls if call.action.tool == "set_output_file"}
    result, file = executor.last_result, min(files - {NO_OUTPUT_FILE}, default="")
    finish_and_save(executor, result + "\n" * bool(file), file)
    executor.answer = result
    return result


def _get_by_name(choices: dict[str, T], name: str) -> T:
    if name not in choices:
        raise ValueError(f"There is no {name}. Choose from: {', '.join(choices)}")
    return choices[name]


def _is_built_in(tool: Tool) -> bool:
    return registry.get_built_in_tools().get(tool.name) == tool


_PYTHON, _SKILL = Tool(python), Tool(load_skill)
_SCRIPT, _DELEGATE = Tool(run_script), Tool(delegate)
_FINISH, _FINISH_AND_SAVE = Tool(finish), Tool(finish_and_save, name="finish")
_BLOCK_TOOLS = (Tool(set_output_file), Tool(submit))
_HARNESS_TOOLS = {_PYTHON, _SKILL, _SCRIPT, _DELEGATE, _FINISH, _FINISH_AND_SAVE, *_BLOCK_TOOLS}


def collect_tools(harness: Harness) -> Tools:
    """Return the tools of `harness` by name, with those that its format and components imply."""
    can_write = any(tool.name == "write" and _is_built_in(tool) for tool in harness.tools)
    implied = {
        _PYTHON: FORMATS[harness.format].runs_code,
        _SKILL: harness.skills,
        _SCRIPT: harness.scripts,
        _DELEGATE: harness.subagents,
        **dict.fromkeys(_BLOCK_TOOLS, harness.format == "blocks"),
        _FINISH_AND_SAVE if can_write else _FINISH: True,
    }
    tools = (*harness.tools, *(tool for tool, is_needed in implied.items() if is_needed))
    return {tool.name: tool for tool in tools}
