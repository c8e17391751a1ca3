"""Tools from a Model Context Protocol server, through the official SDK."""

import inspect
import json
import keyword
import os
import re
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from harness_lab.agent.harness import RESERVED_TOOL_NAMES
from harness_lab.errors import InvalidInputError, Unavailable
from harness_lab.models.base import Json
from harness_lab.tools.approval import Approver, ask_user, needs_approval
from harness_lab.tools.tool import Tool, summarize_docstring
from harness_lab.tools.workspace import Workspace


class McpTool(Tool):
    """A tool that a server lists. `call` sends its arguments to the server."""

    def __init__(self, listed: Any, call: Callable[[Json], str]) -> None:
        name = re.sub(r"\W|^(?=\d)", "_", listed.name)
        self.name = f"{name}_" if name in RESERVED_TOOL_NAMES or keyword.iskeyword(name) else name
        self.function, self.description = call, summarize_docstring(listed.description or "")
        self.reversible = bool(listed.annotations and listed.annotations.read_only_hint)
        self.schema = {"type": "object", "properties": {}, **listed.input_schema}
        self._required = self.schema.get("required", ())
        self.parameters = {
            key: inspect.Parameter.empty if key in self._required else _get_default(schema)
            for key, schema in self.schema["properties"].items()
        }

    def validate_arguments(self, arguments: Json) -> Json:
        """Check the argument names. The server checks the types."""
        if missing := [key for key in self._required if key not in arguments]:
            raise TypeError(f"{self.usage} needs argument {missing[0]}")
        extra = [key for key in arguments if key not in self.parameters]
        is_closed = self.schema.get("additionalProperties") is False
        if extra and is_closed and not self.schema.get("patternProperties"):
            raise TypeError(f"{self.usage} has no argument {extra[0]}")
        return dict(json.loads(json.dumps(arguments)))

    def run(self, workspace: Workspace, values: Json) -> object:
        return self.function(values)


def _get_default(schema: object) -> object:
    return schema.get("default") if isinstance(schema, dict) else None


@contextmanager
def mcp_tools(
    command: Sequence[str | os.PathLike[str]],
    *,
    approve: Approver = ask_user,
    env: Mapping[str, str] | None = None,
    seconds: float = 60,
) -> Iterator[list[Tool]]:
    """Start an MCP server over stdio and yield its tools. It stops when the `with` block ends.

    Args:
        command: The program and its arguments.
        approve: Asked before each call of a tool that the server does not mark as read-only.
        env: Environment variables for the server.
        seconds: The timeout of each request.
    """
    from anyio.from_thread import start_blocking_portal
    from mcp import Client, StdioServerParameters, stdio_client
    from mcp.shared.exceptions import ConnectionClosedError, RequestTimeoutError

    if isinstance(command, str | os.PathLike) or not command:
        raise InvalidInputError(
            'Give the server\'s command as a list, such as ["python", "server.py"].'
        )
    program, *arguments = map(str, command)
    with ExitStack() as stack:
        log = stack.enter_context(tempfile.TemporaryFile("a+", encoding="utf-8", errors="replace"))

        def describe_failure(error: BaseException) -> Unavailable:
            while isinstance(error, BaseExceptionGroup):
                error = error.exceptions[0]
            log.seek(0)
            last_line = "".join(
                f" Its last output: {line}" for line in log.read().splitlines()[-1:]
            )
            return Unavailable(
                f"The MCP server {' '.join([program, *arguments[:1]])} does not answer ({error}); "
                f"run its command in a terminal to see why, or increase `seconds`.{last_line}"
            )

        def call(name: str, values: Json) -> str:
            if is_stopped:
                raise Unavailable("The MCP server has been stopped; run inside the `with` block.")
            try:
                result = portal.call(client.call_tool, name, values)
            except (ConnectionClosedError, RequestTimeoutError) as error:
                raise describe_failure(error) from error
            text = _format_result(result)
            if result.is_error:
                raise RuntimeError(text)
            return text

        is_stopped = False
        server = StdioServerParameters(command=program, args=arguments, env=dict(env or {}))
        client = Client(stdio_client(server, log), read_timeout_seconds=seconds)
        portal = stack.enter_context(start_blocking_portal())  # a notebook's own loop is busy
        try:
            session = portal.wrap_async_context_manager(client)
            session.__enter__()
            # Pass no exception, or the SDK would wrap the user's exception in an ExceptionGroup.
            stack.callback(session.__exit__, None, None, None)
            pages = [portal.call(client.list_tools)]
            cursors = set()
            while (cursor := pages[-1].next_cursor) is not None and cursor not in cursors:
                cursors.add(cursor)  # a cursor is opaque, so "" is valid; a repeated one is a loop
                pages.append(portal.call(partial(client.list_tools, cursor=cursor)))
        except Exception as error:
            raise describe_failure(error) from error
        by_name = {listed.name: listed for page in pages for listed in page.tools}
        tools = [McpTool(listed, partial(call, name)) for name, listed in by_name.items()]
        try:
            yield [tool if tool.reversible else needs_approval(tool, approve) for tool in tools]
        finally:
            is_stopped = True


def _format_result(result: Any) -> str:
    pieces = [
        getattr(getattr(piece, "resource", piece), "text", f"[{piece.type}, not shown]")
        for piece in result.content
    ]
    if not pieces and result.structured_content:
        return json.dumps(result.structured_content, ensure_ascii=False)
    return "\n".join(pieces)
