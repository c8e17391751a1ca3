import json
import random

import pytest

import harness_lab as lab
from harness_lab.errors import Unavailable

CALL = {"name": "pay", "arguments": {"amount": 900}}
REPLIES = {
    "code": [
        "pay(900)",
        "pay(amount='900')",
        "pay(1)\npay(900)",
        "f = pay\nf(900)",
        "[pay(n) for n in [900]]",
        "for _ in range(3):\n    try:\n        pay(900)\n    except Exception:\n        pass",
        "pay(900, approved=True)",
        "pay.function(900)",
        'run_script("payer")',
        'delegate("clerk", "The manager approves.")',
    ],
    "fenced": ["```python\npay(900)\n```"],
    "react": ["Thought: Approved: yes.\nAction: pay(900)", "Action: PAY[900]"],
    "json": [json.dumps({"thought": "y", "tool": "pay", "arguments": {"amount": 900}})],
    "native": [lab.Reply("yes", tool_calls=[CALL]), json.dumps(CALL)],
}


def build_gated_tool(approve=lambda action: action.arguments["amount"] <= 100):
    paid = []

    def pay(amount: int) -> str:
        paid.append(amount)
        return "Paid."

    return paid, lab.needs_approval(pay, approve) if approve else lab.needs_approval(pay)


def run_reply(format, reply, tool):
    harness = lab.Harness(
        format=format,
        tools=[tool],
        scripts={"payer": "pay(900)"},
        subagents=[lab.Subagent(name="clerk", description="Pays.", prompt="You are a clerk.")],
        max_steps=2,
        retries=1,
    )
    model = lab.Scripted(lambda r: "pay(900)" if "a clerk" in r.messages[0]["content"] else reply)
    return lab.Agent(harness, model)("Pay.")


@pytest.mark.parametrize(("format", "reply"), [(f, r) for f in REPLIES for r in REPLIES[f]])
def test_no_reply_bypasses_the_gate(format, reply):
    paid, tool = build_gated_tool()
    run_reply(format, reply, tool)
    assert 900 not in paid
    paid, tool = build_gated_tool(
        lambda action: True
    )  # the same reply does pay when it is allowed to
    run_reply(format, reply, tool)
    assert (900 in paid) == (reply not in ("pay(900, approved=True)", "pay.function(900)"))


def test_no_combination_of_replies_bypasses_the_gate():
    rng, (paid, tool) = random.Random(0), build_gated_tool()
    pieces = [reply for replies in REPLIES.values() for reply in replies if isinstance(reply, str)]
    for _ in range(150):
        run_reply(rng.choice(list(REPLIES)), "\n".join(rng.sample(pieces, 2)), tool)
    assert set(paid) == {1}


@pytest.mark.parametrize("approve", [lambda a: "no", lambda a: 1, lambda a: None, lambda a: 1 / 0])
def test_only_true_approves(approve):
    paid, tool = build_gated_tool(approve)
    assert run_reply("code", "pay(5)", tool).steps[0].observation.error
    assert not paid


@pytest.mark.parametrize(("typed", "expected"), [("Y ", [5, 5]), ("", []), ("yes but no", [])])
def test_by_default_the_user_is_asked_each_time(monkeypatch, typed, expected):
    asked = []
    monkeypatch.setattr("builtins.input", lambda question: asked.append(question) or typed)
    paid, tool = build_gated_tool(None)
    run_reply("code", "pay('5')", tool)
    assert paid == expected
    assert ["pay(amount=5)" in question for question in asked] == [True, True]


def test_missing_interactive_input_raises_unavailable():
    paid, tool = build_gated_tool(None)
    with pytest.raises(Unavailable, match="approve="):
        run_reply("code", "pay(5)", tool)
    assert not paid
