"""What `run` shows in the terminal: its steps, its outcome and its diff."""

import difflib
import re
import sys
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import TextIO

from harness_lab.agent.trace import Step, Stop, Trace
from harness_lab.environments.base import Snapshot, truncate_text

MAX_DIFF_FILE_BYTES = 2_000_000
MAX_OBSERVATION_CHARS = 300
# Control characters, and the overrides of text direction, could hide part of a diff.
_UNSAFE_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def print_text(text: str, stream: TextIO) -> None:
    """Print `text` with its control characters escaped, so that the terminal does not obey them."""
    text = _UNSAFE_CHARACTERS.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))
    print(text, file=stream, flush=True)


def print_step(number: int, step: Step) -> None:
    text = _format_action(step)
    if step.observation:
        text += "\n-> " + truncate_text(step.observation.text, MAX_OBSERVATION_CHARS)
    title = f"Step {number}{' (rolled back)' if step.undone else ''}"
    print_text(f"{title}\n{textwrap.indent(text, '    ')}", sys.stderr)


def format_outcome(trace: Trace) -> str:
    """Return the answer with the action that produced it, or why there is none."""
    check = trace.task.test_command
    if trace.answer is not None:
        actions = (s.action for s in reversed(trace.steps) if s.action and not s.undone)
        source = next((action for action in actions if action.tool != "finish"), None)
        lines = [trace.answer, "", f"From: {source or 'the model alone; no file was used'}"]
        if source and source.tool == "sql":
            lines[-1] = f"From the query: {source.arguments.get('query')}"
        elif source and source.tool == "cite":
            lines[-1] = f"From the files: {', '.join(source.arguments['files'])}"
        elif check:
            del lines[1:]
        return "\n".join([*lines, f"`{check}` passes."] if check else lines)
    if check and not trace.calls and trace.stop is Stop.NO_ANSWER:
        return (
            f"Nothing was changed: `{check}` already passes, or its failure names no Python "
            "function. Add a failing test, or name the function in the task."
        )
    outcome = f"No change made `{check}` pass" if check else "No answer was found"
    errors = (s.observation.text for s in trace.steps if s.observation and s.has_failed)
    detail = trace.detail or ("" if check else next(errors, ""))
    return f"{outcome} ({trace.stop}, {trace.calls} model calls). {detail}".strip()


def format_diff(before: Snapshot, after: Snapshot, names: Sequence[str]) -> str:
    """Return the unified diff of the files `names`. A binary or large file gets one line."""
    lines = []
    for name in names:
        texts = [_read_for_diff(files, name) for files in (before, after)]
        old_name = f"a/{name}" if name in before else "/dev/null"
        new_name = f"b/{name}" if name in after else "/dev/null"
        if texts[0] is None or texts[1] is None:
            lines.append(f"Binary or large files {old_name} and {new_name} differ")
            continue
        hunks = list(difflib.unified_diff(texts[0], texts[1], lineterm=""))[2:]
        lines += [f"--- {old_name}", f"+++ {new_name}", *hunks]
    return "\n".join(lines)


def ask_for_approval(directory: Path) -> bool:
    if not sys.stdin.isatty():
        print("There is no terminal to ask for approval; add --yes to apply.", file=sys.stderr)
        return False
    print(f"Apply these changes to {directory}? [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def _format_action(step: Step) -> str:
    if not step.action:
        return step.reply.text
    if step.action.tool == "replace_function":
        return "\n".join(map(str, step.action.arguments.values()))
    return "\n".join(str(call.action) for call in step.calls if call.action.tool != "submit")


def _read_for_diff(files: Snapshot, name: str) -> list[str] | None:
    if name not in files:
        return []
    if files.get_size(name) > MAX_DIFF_FILE_BYTES or "\0" in (text := files[name]):
        return None
    return text.removeprefix("\ufeff").replace("\r\n", "\n").removesuffix("\n").split("\n")
