"""The action formats, on real replies and on generated ones.

`data/real_replies.jsonl` holds replies of the two reference models to lesson 03's questions, at
temperature 1.2 with at most one example. What each `means` is model-labelled.
"""

import json
from pathlib import Path
from random import Random

import pytest

import harness_lab as lab
from harness_lab.agent.executor import collect_tools
from harness_lab.agent.formats import FORMATS, ParsedReply
from harness_lab.agent.parsing import ActionParseError
from harness_lab.agent.trace import Action


def page(title: str) -> str:
    return title


TOOLS = collect_tools(lab.Harness(format="fenced", tools=[page]))
LINES = (
    (Path(__file__).parents[1] / "data/real_replies.jsonl").read_text(encoding="utf-8").splitlines()
)
REAL = [json.loads(line) for line in LINES]
PIECES = [
    *"\"'()[]{}\\:,*`\n\t #=é海😀",
    "Action:",
    "Thought:",
    "page",
    "```",
    "tool",
    "1e999",
    "a",
]


def parse_action(format_name, text, tool_calls=()):
    try:
        action = FORMATS[format_name].parse(lab.Reply(text, tool_calls=tool_calls), TOOLS).action
    except ActionParseError as error:
        assert len(str(error)) > 15
        return None
    return [action.tool, action.arguments]


@pytest.mark.parametrize("real", REAL, ids=lambda real: real["format"])
def test_real_replies(real):
    assert parse_action(real["format"], real["text"], real["tool_calls"]) == real["means"]


@pytest.mark.parametrize(
    "text",
    [
        '**Thought:** Look.\n**Action:** page("Juno")',
        "Action 2: Page[Juno]",
        "### Action:\n```python\npage(title='Juno')\n```",
        'Action: `page("Juno")` and then I will see (I hope).',
        "Action: page\nAction Input: Juno",
        'Action: page\r\nAction Input: {"title": "Juno"}',
        'Action: page("Juno")\nObservation: It sank.\nAction: finish("sunk")',
        'Action: page("Juno")\nAction: page("Heron")',
    ],
)
def test_markup_is_tolerated_and_only_the_first_action_counts(text):
    assert parse_action("react", text) == ["page", {"title": "Juno"}]


@pytest.mark.parametrize("format_name", ["react", "act", "json"])
def test_format_and_parse_round_trip(format_name):
    rng = Random(format_name)
    for _ in range(300):
        title = "".join(rng.choices(PIECES, k=rng.randint(0, 9)))
        written = FORMATS[format_name].format_action(
            ParsedReply("I look.", Action("page", {"title": title})), TOOLS
        )
        assert parse_action(format_name, written["content"]) == ["page", {"title": title}]


@pytest.mark.parametrize("format_name", FORMATS)
def test_corrupted_reply_gives_a_serializable_action_or_an_error(format_name):
    rng = Random(format_name)
    for _ in range(600):
        text = rng.choice(REAL)["text"]
        for _ in range(rng.randint(1, 4)):
            at = rng.randint(0, len(text))
            text = text[:at] + rng.choice(PIECES) + text[at + rng.randint(0, 6) :]
        if found := parse_action(format_name, text):
            assert found[0] in TOOLS
            json.dumps(found, allow_nan=False, ensure_ascii=False).encode()
