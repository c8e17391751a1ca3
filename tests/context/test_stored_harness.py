"""The fixture is a harness directory that `save_harness` of version 0.2.0 wrote."""

from pathlib import Path

import harness_lab as lab

DIRECTORY = Path(__file__).parents[1] / "data" / "v0_2_0" / "harness"
PLUGIN = (
    'def before_action(task, tool, arguments):\n    if tool == "write":\n'
    '        return "Read only."\n    return None'
)


def test_harness_directory_from_0_2_0_loads_with_every_field():
    turns = [
        lab.Turn(thought="Look.", action='read("a.txt")', observation="one\ntwo"),
        lab.Turn(action='finish("two")'),
    ]
    subagent = lab.Subagent(
        name="reader", description="Reads one file", prompt="Quote the file.", tools=["read"]
    )
    assert lab.load_harness(DIRECTORY) == lab.Harness(
        system_prompt="You are a clerk.\n請用中文回答。",
        guardrails="Never delete a file.",
        memory="Prices are in euros.",
        tool_guidance="Read before you write.",
        skills=[
            lab.Skill(name="totals", description="Add up a column: any table", body="Use sum.")
        ],
        subagents=[subagent],
        scripts={"greet": 'print("hello")'},
        plugins={"guard": PLUGIN},
        format="react",
        tools=["read", "write"],
        examples=[lab.Example(task="Read a.txt.", files={"a.txt": "one\ntwo\n"}, turns=turns)],
        nearest_examples=1,
        preview_files=True,
        retries=2,
        temperature=0.5,
        max_steps=4,
        max_tokens=9000,
        reply_tokens=120,
        observation_chars=800,
        history_chars=3000,
    )


def test_plugin_from_0_2_0_still_blocks_an_action():
    model = lab.Scripted(['Action: write("a.txt", "x")', 'Action: finish("ok")'])
    trace = lab.Agent(lab.load_harness(DIRECTORY), model)("Write a.txt.")
    assert "Read only." in trace.steps[0].observation.text
    assert (trace.answer, dict(trace.files)) == ("ok", {})
