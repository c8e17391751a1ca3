"""Static checks on an edited harness, applied before it runs."""

import ast
import re
from collections.abc import Iterable

from harness_lab.agent.harness import Harness
from harness_lab.agent.hooks import list_hooks
from harness_lab.agent.trace import Trace
from harness_lab.context.harness_directory import TEXTS, serialize_harness

NAMED_COMPONENTS = ("skills", "subagents", "scripts", "plugins")
COMPONENTS = (*TEXTS, *NAMED_COMPONENTS)
MAX_TEXT_CHARS = 4_000  # for the texts in every prompt: about a quarter of the default context


def find_edit_error(new: Harness, old: Harness) -> str:
    """Return why an edit may not run, or an empty string if it may.

    Args:
        new: The edited harness.
        old: The harness before the edit.
    """
    if _count_text_chars(new) > max(MAX_TEXT_CHARS, _count_text_chars(old)):
        return f"The texts that are always shown exceed {MAX_TEXT_CHARS:,} characters."
    if set(new.tools) - set(old.tools) or set(old.plugins) - set(new.plugins):
        return "An edit may not add a tool, or change a plugin: that may be a guard."
    if new.max_steps > old.max_steps or new.max_tokens > old.max_tokens:
        return "An edit may not raise a limit."
    for code in sorted({*new.scripts, *new.plugins} - {*old.scripts, *old.plugins}, key=str):
        if not parse_python(code.source):
            return f"{code.name} is not valid Python."
    if without_hooks := [plugin.name for plugin in new.plugins if not list_hooks(plugin)]:
        return f"The plugin {without_hooks[0]} defines no hook."
    script_names = {script.name for script in new.scripts}
    if missing := find_called_scripts(new) - find_called_scripts(old) - script_names:
        return f"There is no script {min(missing)}."
    return ""


def parse_python(source: str) -> ast.Module | None:
    """Return the syntax tree of `source`, or None if it is invalid."""
    try:
        return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def list_changed_fields(new: Harness, old: Harness) -> list[str]:
    return [name for name, value in new if value != getattr(old, name)]


def find_leaked_answer(new: Harness, old: Harness, solved: Iterable[Trace]) -> str:
    """Return an answer from `solved` that the edit added outside the few-shot examples, if any."""
    old_text, new_text = (_join_files(harness.change(examples=())) for harness in (old, new))
    for trace in solved:
        answer = (trace.answer or "").strip()
        pattern = re.compile(rf"(?<![\w.]){re.escape(answer)}(?!\w|\.\d)")
        is_known = pattern.search(old_text + trace.task.prompt)
        if len(answer) > 2 and pattern.search(new_text) and not is_known:
            return answer
    return ""


def find_called_scripts(harness: Harness) -> set[str]:
    """Return the names passed to `run_script` anywhere in `harness`."""
    return set(re.findall(r"run_script\((?:name=)?[\"']([\w/-]+)[\"']", _join_files(harness)))


def _count_text_chars(harness: Harness) -> int:
    return sum(len(getattr(harness, name)) for name in TEXTS)


def _join_files(harness: Harness) -> str:
    return "\n".join(serialize_harness(harness).values())
