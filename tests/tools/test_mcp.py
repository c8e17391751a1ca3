"""Against a real server process, written with the official SDK."""

import os
import sys

import pytest

import harness_lab as lab
from harness_lab.errors import InvalidInputError, Unavailable

SERVER = '''
import os, time
from mcp.server import MCPServer
from mcp.types import ToolAnnotations

server, saved = MCPServer("test"), []
reading = server.tool(annotations=ToolAnnotations(read_only_hint=True))

@reading
def add(a: int, b: int = 1) -> int:
    """Add two numbers."""
    return a + b

@reading
def state() -> str:
    return f"{os.getpid()} {saved} {os.environ.get('GIVEN')} {os.environ.get('PRIVATE')}"

@reading
def misbehave(how: str) -> str:
    {"raise": lambda: 1 / 0, "die": lambda: os._exit(1), "hang": lambda: time.sleep(99)}[how]()

@server.tool(name="save-note")
def save(text: str) -> str:
    saved.append(text)
    return "Saved."

server.run()
'''
COMMAND = [sys.executable, "-c", SERVER]


def run_step(tools, code):
    harness = lab.Harness(format="code", tools=tools, max_steps=1)
    trace = lab.Agent(harness, lab.Scripted([code]))("Go")
    return trace.answer or trace.steps[0].observation.text


def test_a_harness_uses_a_servers_tools_and_the_server_ends(monkeypatch):
    monkeypatch.setenv("PRIVATE", "key")
    with lab.mcp_tools(
        COMMAND, approve=lambda a: a.arguments["text"] == "ok", env={"GIVEN": "x"}
    ) as tools:
        assert (tools[0].usage, tools[0].description) == ("add(a, b=1)", "Add two numbers.")
        assert run_step(tools, "finish(add(2, 3))") == "5"
        assert "needs argument a" in run_step(tools, "add()")
        assert "Error" in run_step(tools, 'misbehave("raise")')
        assert "not approved" in run_step(tools, 'save_note("bad")')
        assert run_step(tools, 'save_note("ok")') == "Saved."
        pid, *rest = run_step(tools, "state()").split()
        assert rest == ["['ok']", "x", "None"]
    if os.name == "posix":
        with pytest.raises(ProcessLookupError):
            os.kill(int(pid), 0)
    with pytest.raises(Unavailable, match="stopped"):
        run_step(tools, "add(1)")


@pytest.mark.parametrize("how", ["die", "hang"])
def test_server_crash_or_timeout_raises_unavailable(how):
    with (
        pytest.raises(Unavailable, match="does not answer"),
        lab.mcp_tools(COMMAND, seconds=8) as tools,
    ):
        run_step(tools, f"misbehave({how!r})")


def test_startup_failure_reports_its_cause():
    for command, message in [
        ([sys.executable, "-c", "import nope"], "nope"),
        (["no-such-x"], "no-such-x"),
    ]:
        with pytest.raises(Unavailable, match=message), lab.mcp_tools(command):
            pass
    with pytest.raises(InvalidInputError, match="list"), lab.mcp_tools("python server.py"):
        pass


PAGED_SERVER = """
import json, sys

def describe(name, **schema):
    inputs = {"type": "object", **schema}
    return {"name": name, "inputSchema": inputs, "annotations": {"readOnlyHint": True}}

pages = {
    None: {"tools": [describe("open_schema")], "nextCursor": ""},
    "": {"tools": [describe("closed_schema", additionalProperties=False)], "nextCursor": "end"},
    "end": {"tools": [describe("last")], "nextCursor": "end"},
}
for request in map(json.loads, sys.stdin):
    parameters = request.get("params") or {}
    results = {
        "initialize": {
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "paged", "version": "1"},
        },
        "tools/list": pages[parameters.get("cursor")],
        "tools/call": {"content": [{"type": "text", "text": str(parameters.get("arguments"))}]},
    }
    response = {"error": {"code": -32601, "message": "Method not found"}}
    if request["method"] in results:
        response = {"result": results[request["method"]]}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **response}), flush=True)
"""


def test_empty_cursor_continues_paging_and_schemas_are_open_by_default():
    with lab.mcp_tools([sys.executable, "-c", PAGED_SERVER]) as tools:
        assert [tool.name for tool in tools] == ["open_schema", "closed_schema", "last"]
        assert run_step(tools, "open_schema(extra=1)") == "{'extra': 1}"
        assert "has no argument extra" in run_step(tools, "closed_schema(extra=1)")
