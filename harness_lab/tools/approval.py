"""An approval gate. It wraps the tool itself, so that every way to call the tool passes it."""

from collections.abc import Callable

from harness_lab.agent.trace import Action
from harness_lab.errors import Unavailable
from harness_lab.models.base import Json
from harness_lab.tools.tool import Tool
from harness_lab.tools.workspace import Workspace

Approver = Callable[[Action], bool]


def ask_user(action: Action) -> bool:
    """Ask on standard input whether `action` may run."""
    try:
        response = input(f"The agent wants to run {action}\nAllow it? [y/N] ")
    except (EOFError, OSError, NotImplementedError) as error:  # the last: a kernel without stdin
        raise Unavailable(
            f"{action.tool} needs approval, but there is no interactive input; "
            "pass approve=, a function from an action to True or False."
        ) from error
    return response.strip().lower() in ("y", "yes")


class ApprovalGate(Tool):
    """Runs `tool` only if `approve(action)` returns True."""

    def __init__(self, tool: Tool, approve: Approver) -> None:
        self.name, self.description, self.parameters = tool.name, tool.description, tool.parameters
        self.schema, self.function = tool.schema, self.run
        self.reversible = False  # a retry must not hide a denial and ask again
        self._tool, self._approve = tool, approve

    def validate_arguments(self, arguments: Json) -> Json:
        return self._tool.validate_arguments(arguments)

    def run(self, workspace: Workspace, values: Json) -> object:
        # Every call needs its own approval, for the values that will be used. Only True approves.
        if self._approve(Action(self.name, values)) is not True:
            raise PermissionError(f"{self.name} was not approved, and did not run.")
        return self._tool.run(workspace, values)


def needs_approval(tool: Tool | Callable[..., object], approve: Approver = ask_user) -> Tool:
    """Return `tool` behind an approval gate.

    Args:
        tool: A tool, or a function that can be one.
        approve: Called with each action; only True lets it run. By default the user is asked.
    """
    return ApprovalGate(tool if isinstance(tool, Tool) else Tool(tool), approve)
