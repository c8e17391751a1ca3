"""Render traces, results, tasks and source code as HTML."""

import base64
import inspect
import re
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pandas as pd
from markupsafe import escape
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from harness_lab.agent.task import Task
from harness_lab.agent.trace import Trace
from harness_lab.display.pages import TEMPLATES
from harness_lab.environments.base import Files, Snapshot, truncate_text
from harness_lab.evaluation.results import Outcome, Results
from harness_lab.evaluation.scorers import Expect

MAX_PREVIEW_BYTES = 2_000_000


def _list_changed_files(trace: Trace) -> list[str]:
    return Snapshot.of(trace.files).find_changes(trace.task.files)


def _preview_file(files: Files, name: str) -> str:
    """Return `name` with the start of its text, or with the reason why no text is shown."""
    snapshot = Snapshot.of(files)
    if name not in snapshot:
        return f"{name} (deleted)"
    if (size := snapshot.get_size(name)) > MAX_PREVIEW_BYTES:
        return f"{name} ({size:,} bytes)"
    try:
        text = snapshot.read_bytes(name).decode()
    except UnicodeDecodeError:
        return f"{name} (binary, {size:,} bytes)"
    except OSError:  # A snapshot reads large files on demand, and the original may be gone.
        return f"{name} ({size:,} bytes)"
    return f"{name}\n\n{truncate_text(text, 3000)}"


TEMPLATES.globals |= {"list_changed_files": _list_changed_files, "preview_file": _preview_file}


@dataclass(frozen=True, repr=False)
class HtmlView:
    """An object that a notebook displays as HTML.

    Args:
        html: The markup. It is not escaped.
        text: The plain-text form, which `repr` returns.
    """

    html: str
    text: str

    def _repr_html_(self) -> str:
        return self.html

    def __repr__(self) -> str:
        return self.text


def render_html(value: Any) -> str:
    """Return HTML for `value`. A value with no rich representation becomes escaped text."""
    if isinstance(value, Trace):
        return render_trace(value)
    if isinstance(value, Outcome):
        check, expected = value.task.check, ""
        if isinstance(check, Expect):
            expected = f": expected {check.answer}" + (
                f" in {check.output}" if check.output else ""
            )
        return render_trace(value.trace, passed=value.passed, expected=expected)
    if isinstance(value, Results):
        return TEMPLATES.get_template("results.html").render(results=value)
    if isinstance(value, tuple):
        return "".join(map(render_html, value))
    if hasattr(value, "_repr_png_"):
        image = base64.b64encode(value._repr_png_()).decode()
        return f'<img style="max-width:100%" alt="plot" src="data:image/png;base64,{image}">'
    with pd.option_context("display.max_colwidth", None):
        if html := getattr(value, "_repr_html_", lambda: None)():
            return str(html)
    style = "white-space:pre-wrap;word-break:normal;line-height:1.35"
    return f'<pre style="{style}">{escape(str(value))}</pre>'


def render_trace(
    trace: Trace, partial_reply: str = "", passed: bool | None = None, expected: str = ""
) -> str:
    """Return HTML for `trace`, with the reply that is streaming in or the scorer's verdict."""
    template = TEMPLATES.get_template("trace.html")
    return template.render(
        trace=trace, partial_reply=partial_reply, passed=passed, expected=expected
    )


def show_task(task: Task) -> HtmlView:
    """Show a task's prompt and initial files.

    Args:
        task: The task to show.
    """
    return HtmlView(TEMPLATES.get_template("task.html").render(task=task), task.prompt)


@dataclass(frozen=True, repr=False)
class SourceListing:
    source: str

    def _repr_html_(self) -> str:
        """Return highlighted HTML, because JupyterLab wraps Markdown code inside words."""
        style = "margin:8px 0;white-space:pre-wrap;word-break:normal;font-size:13px"
        return highlight(self.source, PythonLexer(), HtmlFormatter(prestyles=style))

    def _repr_markdown_(self) -> str:
        fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`*", self.source)))
        return f"{fence}python\n{self.source}\n{fence}"

    def __repr__(self) -> str:
        return self.source


def show_source(code: Callable[..., object] | str) -> SourceListing:
    """Show Python source code with syntax highlighting.

    Args:
        code: A function or class, whose source is looked up, or the source itself.
    """
    source = code if isinstance(code, str) else inspect.getsource(code)
    return SourceListing(textwrap.dedent(source).strip("\n"))
