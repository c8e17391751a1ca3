"""Solutions to lesson 03."""

import difflib
import re

import harness_lab as lab

ACTION_PATTERN = re.compile(
    r"""^\**action *\d*:\** *(\w+)[(\[]['"]?([^'")\]]*)""", re.IGNORECASE | re.MULTILINE
)


def parse_action(reply: str) -> tuple[str, str] | None:
    match = ACTION_PATTERN.search(reply)
    return (match[1].lower(), match[2]) if match else None


def in_a_rut(actions: list[str]) -> bool:
    return any(len(actions) >= 2 * n and actions[-n:] == actions[-2 * n : -n] for n in (1, 2, 3))


def find_page(workspace: lab.Workspace, title: str) -> str:
    """Read the page about a ship, a person or a town."""
    titles = {name.lower(): name for name in workspace.files}
    key = title.lower().removeprefix("the ")
    if key in titles:
        return workspace.read(titles[key])
    [nearest] = difflib.get_close_matches(key, titles, n=1, cutoff=0)
    raise LookupError(f"There is no page called {title}. Did you mean {titles[nearest]}?")
