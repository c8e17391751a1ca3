"""Plugins: sandboxed Python functions (hooks) that the loop calls at fixed points of a run."""

import ast
from collections.abc import Sequence
from functools import lru_cache

from harness_lab import registry
from harness_lab.agent.harness import Code
from harness_lab.agent.parsing import parse_python
from harness_lab.agent.task import Task
from harness_lab.environments.base import Files
from harness_lab.errors import LabError

HOOKS = ("on_start", "before_action", "after_action", "before_finish")


class PluginError(LabError):
    """A plugin failed. The run ends, because a broken guard must not allow any action."""


@lru_cache(maxsize=256)
def list_hooks(plugin: Code) -> list[str]:
    """Return the names of the hooks that `plugin` defines at its top level."""
    module = parse_python(plugin.source)
    kinds = (ast.FunctionDef, ast.AsyncFunctionDef)
    names = [node.name for node in module.body if isinstance(node, kinds)] if module else []
    return [name for name in names if name in HOOKS]


def collect_hook_messages(
    plugins: Sequence[Code], hook: str, task: Task, files: Files, *arguments: object
) -> str:
    """Call `hook` in every plugin, and return the non-empty results, one on each line."""
    results = (_call_hook(plugin, hook, task, files, *arguments) for plugin in plugins)
    return "\n".join(filter(None, results))


def filter_observation(
    plugins: Sequence[Code], task: Task, files: Files, tool: str, arguments: object, text: str
) -> str:
    """Pass `text` through each `after_action` hook in turn. Only None leaves it unchanged."""
    for plugin in plugins:
        result = _call_hook(plugin, "after_action", task, files, tool, arguments, text)
        text = text if result is None else result
    return text


def _call_hook(plugin: Code, hook: str, task: Task, files: Files, *arguments: object) -> str | None:
    if not (defined_hooks := list_hooks(plugin)):
        raise PluginError(
            f"The plugin {plugin.name} must be valid Python that defines one of {', '.join(HOOKS)}."
        )
    if hook not in defined_hooks:
        return None
    # The hook has an environment of its own, so its changes to the files are discarded.
    with registry.get_environment_class("in_memory")(files) as environment:
        names = {"hook_arguments": [task.prompt, *arguments]}
        result = environment.run_python(f"{plugin.source}\n{hook}(*hook_arguments)", names)
    if not result.ok or not isinstance(result.value, str | None):
        reason = result.error or "it must return text or None"
        raise PluginError(f"{hook} in the plugin {plugin.name} failed: {reason}")
    return result.value
