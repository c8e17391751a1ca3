"""Rollback, hook chains and replies with several tool calls."""

import json

import pytest

import harness_lab as lab

TASK = lab.Task("Go.", {"a.txt": "secret pw", "b.txt": "2"})


def run_agent(harness, *replies):
    model = lab.Scripted(replies)
    return lab.Agent(harness, model)(TASK), model


@pytest.fixture
def payments():
    return []


@pytest.fixture
def pay(payments):
    def pay(workspace: lab.Workspace, amount: int) -> str:
        payments.append(amount)
        workspace.write("receipt.txt", str(amount))
        return f"Paid {10 // amount}."

    return pay


REJECT_ONE = "def before_finish(task, answer, action, files):\n  return 'No.' * (answer == '1')"


@pytest.mark.parametrize(
    "replies",
    [
        ["pay(5)\n1 / 0"],
        ["pay(5)\nfinish(1)"],
        ['run_script("payer")'],
        ['delegate("clerk", "Pay.")\n1 / 0', "pay(5)\nfinish(3)"],
    ],
)
def test_step_with_an_external_effect_is_kept_and_reported(pay, payments, replies):
    harness = lab.Harness(
        format="code",
        tools=[pay],
        retries=1,
        scripts={"payer": "pay(5)\n1 / 0"},
        plugins={"reject": REJECT_ONE},
        subagents=[lab.Subagent(name="clerk", description="Pays.", prompt="Pay.")],
    )
    trace, model = run_agent(harness, *replies, "finish(2)")
    action, observation = model.requests[-1].messages[-2:]
    assert (payments, trace.steps[0].undone, trace.files["receipt.txt"]) == ([5], False, "5")
    assert action["content"] == replies[0]
    assert "were not undone" in observation["content"]


def test_tool_that_raises_after_its_effect_is_not_hidden(pay):
    trace, _ = run_agent(lab.Harness(format="code", tools=[pay], retries=1), "pay(0)", "finish(2)")
    assert not trace.steps[0].undone


@pytest.mark.parametrize(("code", "reversible"), [("pay(5)\n1 / 0", True), ("pay('x')", False)])
def test_step_without_external_effects_is_rolled_back(pay, code, reversible):
    harness = lab.Harness(format="code", tools=[lab.Tool(pay, reversible=reversible)], retries=1)
    trace, _ = run_agent(harness, code, "finish(2)")
    assert (trace.steps[0].undone, trace.files) == (True, TASK.files)


@pytest.mark.parametrize(
    ("expressions", "expected"),
    [
        (["text.replace('secret', '***')", "text.replace('pw', '***')"], "*** ***"),
        (["''", "None"], "(no output)"),
        (["None", "text.upper()"], "SECRET PW"),
    ],
)
def test_after_action_hooks_are_chained(expressions, expected):
    plugins = {
        f"p{index}": f"def after_action (task, tool, arguments, text):\n  return {expression}"
        for index, expression in enumerate(expressions)
    }
    harness = lab.Harness(format="code", tools=["read"], plugins=plugins)
    _, model = run_agent(harness, 'read("a.txt")', "finish(1)")
    assert model.requests[1].messages[-1]["content"] == expected


NATIVE = lab.Harness(format="native", tools=["read"])
READS = [{"name": "read", "arguments": {"file": name}} for name in ("a.txt", "none", "b.txt")]


@pytest.mark.parametrize(
    "reply",
    [
        lab.Reply("", tool_calls=READS),
        "\n".join(f"<tool_call>\n{json.dumps(call)}\n</tool_call>" for call in READS),
        json.dumps(READS),
    ],
)
def test_every_native_call_runs_and_gets_its_own_result(reply):
    _, model = run_agent(NATIVE, reply, "Done.")
    _, calls, *results = model.requests[1].messages
    assert [call["function"] for call in calls["tool_calls"]] == READS
    assert [r["tool_call_id"] for r in results] == [call["id"] for call in calls["tool_calls"]]
    assert len({result["tool_call_id"] for result in results}) == 3
    assert {result["tool_name"] for result in results} == {"read"}
    assert [result["content"][:9] for result in results] == ["secret pw", "Error: No", "2"]


@pytest.mark.parametrize(("other_call", "expected"), [(READS[0], "1"), (READS[1], None)])
def test_finish_counts_only_if_the_other_calls_succeed(other_call, expected):
    calls = [{"name": "finish", "arguments": {"answer": "1"}}, other_call]
    trace, _ = run_agent(NATIVE.change(max_steps=1), lab.Reply("", tool_calls=calls))
    assert trace.answer == expected


def test_tool_call_that_the_server_could_not_parse_is_a_format_error():
    trace, _ = run_agent(NATIVE.change(max_steps=1), lab.Reply("I will", format_error="Bad JSON."))
    assert (trace.stop, trace.steps[0].observation.text) == ("malformed", "Bad JSON.")
