"""A unified diff of two harnesses."""

import difflib

from harness_lab.agent.harness import Harness
from harness_lab.context.harness_directory import serialize_harness
from harness_lab.display.pages import TEMPLATES
from harness_lab.display.views import HtmlView


def diff(old: Harness, new: Harness) -> HtmlView:
    """Show the differences between two harnesses, for each file of their saved form.

    Args:
        old: The harness before the change.
        new: The harness after the change.
    """
    before, after = serialize_harness(old), serialize_harness(new)
    files = {}
    for name in sorted(before.keys() | after.keys()):
        old_lines, new_lines = (version.get(name, "").splitlines() for version in (before, after))
        if lines := list(difflib.unified_diff(old_lines, new_lines, n=1, lineterm=""))[3:]:
            files[name] = [" ⋯" if line.startswith("@@") else line for line in lines]
    text = "\n".join(line for name, lines in files.items() for line in [name, *lines])
    return HtmlView(TEMPLATES.get_template("diff.html").render(files=files), text or "No changes.")
