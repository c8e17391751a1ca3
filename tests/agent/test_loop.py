import json
from typing import Literal

import pytest

import harness_lab as lab
from harness_lab.agent import executor
from harness_lab.environments import shell
from harness_lab.errors import InvalidInputError, PromptTooLong, Unavailable

TASK = lab.Task("Copy a.txt to b.txt.", {"a.txt": "42"})
CODE = lab.Harness(format="code", tools=["read", "write"])
REACT = CODE.change(format="react")


def run_agent(harness, *replies, task=TASK):
    model = lab.Scripted(replies)
    return lab.Agent(harness, model)(task), model


def get_prompt_text(request):
    return "\n".join(message["content"] for message in request.messages)


def test_observe_act_observe():
    trace, model = run_agent(
        REACT,
        'Thought: Look.\nAction: read("a.txt")\nObservation: 99\nAction: finish("99")',
        'Action: write("b.txt", 42)',
        'Action: finish("done")',
    )
    first = trace.steps[0]
    assert (first.thought, first.action.tool, first.observation.text) == ("Look.", "read", "42")
    assert (trace.stop, trace.answer, trace.files["b.txt"]) == ("finished", "done", "42")
    assert "b.txt" not in first.files
    assert "99" not in get_prompt_text(model.requests[-1])  # the hallucinated observation is gone
    assert [step.request for step in trace.steps] == model.requests


def test_mutating_one_request_does_not_affect_the_next():
    def mutate_request(request):
        request.messages[-1]["content"] += " Hurry!"
        return "print(1)"

    trace = lab.Agent(CODE.change(max_steps=4), lab.Scripted(mutate_request))(TASK)
    assert [get_prompt_text(step.request).count("Hurry!") for step in trace.steps] == [1] * 4


def test_terse_is_code_without_the_manual():
    example = lab.Example(task="Read x.txt.", turns=[lab.Turn(action="read(file='x.txt')")])
    harness, reply = CODE.change(examples=[example]), 'finish(read("a.txt"), "b.txt")'
    full, _ = run_agent(harness, reply)
    terse, _ = run_agent(harness.change(format="terse"), reply)
    manual, *rest = full.steps[0].request.messages
    assert "read(file)" in manual["content"]
    assert terse.steps[0].request.messages == rest
    assert terse.files == full.files == {"a.txt": "42", "b.txt": "42"}


def test_solver_does_not_receive_the_scorer():
    trace, _ = run_agent(
        CODE, "finish(1)", task=lab.Task("Hi", check=lab.Expect("secret"), family="f")
    )
    assert trace.task == lab.Task("Hi")


LOOK = 'Action: read("a.txt")'
CUT = lab.Reply('Action: write("a.txt", "ha")', stop="length")


@pytest.mark.parametrize(
    ("changes", "replies", "stop"),
    [
        ({"max_steps": 2}, [LOOK] * 2, "step_limit"),
        ({"max_steps": 2}, ["hmm", LOOK], "step_limit"),
        ({"max_steps": 2}, ["hmm", "hmm"], "malformed"),
        ({}, ["hmm", "Action: fly()", ""], "malformed"),
        ({}, [CUT] * 3, "cut_short"),
        ({"max_tokens": 10}, [LOOK], "token_limit"),
        ({}, ["hmm", "hmm", LOOK, "hmm", "Action: finish(1)"], "finished"),
    ],
)
def test_stop_reason_matches_the_cause(changes, replies, stop):
    trace, _ = run_agent(REACT.change(**changes), *replies)
    assert (trace.stop, trace.calls, trace.files) == (stop, len(replies), TASK.files)


@pytest.mark.parametrize(("ending", "written"), [("```\nThis code", True), ("", False)])
def test_truncated_reply_runs_only_if_its_block_is_closed(ending, written):
    reply = lab.Reply(f"```python\nwrite('b.txt', 1)\n{ending}", stop="length")
    trace, _ = run_agent(CODE.change(format="fenced", max_steps=1), reply)
    assert ("b.txt" in trace.files) is written


def test_context_overflow_stops_the_run_and_server_errors_propagate():
    def run_with_error(error):
        def script(request):
            raise error

        return lab.Agent(REACT, lab.Scripted(script))(TASK)

    assert run_with_error(PromptTooLong("long")).stop == "context_full"
    with pytest.raises(Unavailable):
        run_with_error(Unavailable("down"))


def test_model_code_cannot_catch_an_unavailable_error():
    def ask(question: str) -> str:
        raise Unavailable("down")

    with pytest.raises(Unavailable):
        run_agent(CODE.change(tools=[ask]), "try:\n  ask('x')\nexcept Exception:\n  finish(1)")


def test_a_missing_shell_is_not_scored(monkeypatch):
    monkeypatch.setattr(shell, "get_unavailable_reason", lambda: "no bubblewrap")
    agent = lab.Agent(
        lab.Harness(format="fenced", tools=["bash"]), lab.Scripted(["```sh\nid\n```"])
    )
    results = lab.evaluate(agent, [lab.Task("Hi", check=lab.Expect("1"))])
    assert results.summary.loc["agent", "total"] == 0
    assert "no bubblewrap" in repr(results)


def convert(amount: float, unit: Literal["m", "ft"] = "m", json: list[int] | None = None) -> str:
    """Convert a length.

    Only the first paragraph is shown.
    """
    return f"{1 / amount} {unit} {json}"


def test_a_tool_is_made_from_its_signature():
    tool = lab.Tool(convert)
    assert tool.description == "Convert a length."
    assert tool.schema["required"] == ["amount"]
    assert tool.schema["properties"]["unit"]["enum"] == ["m", "ft"]


@pytest.mark.parametrize(
    ("call", "seen"),
    [
        ('convert("2", json=[1])', "0.5 m [1]"),
        ("convert()", "needs argument amount"),
        ('convert(2, "km")', "got a bad argument unit"),
        ("convert(2, speed=1)", "has no argument speed"),
        ("convert(1, 2, 3, 4)", "Too many arguments"),
        ("convert(0)", "division by zero"),
    ],
)
@pytest.mark.parametrize("format", ["act", "code"])
def test_arguments_are_checked_and_errors_are_observations(call, seen, format):
    reply = f"Action: {call}" if format == "act" else call
    trace, _ = run_agent(lab.Harness(format=format, tools=[convert], max_steps=1), reply)
    assert seen in trace.steps[0].observation.text


@pytest.mark.parametrize("function", [lambda x: x, lab.Tool(convert).function.__call__, len])
def test_an_untyped_function_is_not_a_tool(function):
    with pytest.raises(InvalidInputError, match="cannot be a tool"):
        lab.Harness(format="code", tools=[function])


def test_tools_and_open_share_the_files():
    code = "write('b.txt', read('a.txt'))\nopen('c.txt', 'w').write(open('b.txt').read())\n"
    trace, _ = run_agent(CODE, code + "finish(read('c.txt'), 'd/e.txt')")
    assert trace.files == dict.fromkeys(["a.txt", "b.txt", "c.txt", "d/e.txt"], "42")


def test_exception_after_finish_discards_the_answer():
    trace, _ = run_agent(CODE.change(max_steps=1), "finish(1)\n1 / 0")
    assert (trace.stop, trace.answer) == ("step_limit", None)


def test_time_in_built_in_tools_is_limited(monkeypatch):
    monkeypatch.setattr(executor, "TOOL_TIMEOUT_SECONDS", 0)
    trace, _ = run_agent(CODE.change(max_steps=1), "while True: read('a.txt')")
    assert "seconds in tools" in trace.steps[0].observation.text


def test_long_observation_is_truncated_with_a_marker():
    trace, _ = run_agent(CODE.change(observation_chars=10), "print('a' * 99)", "finish(1)")
    assert trace.steps[0].observation.text == "a" * 10 + "\n[cut after 10 characters]"


def test_text_components_start_the_system_prompt_in_order():
    harness = CODE.change(system_prompt="S", guardrails="G", memory="M", tool_guidance="T")
    _, model = run_agent(harness, "finish(1)")
    assert model.requests[0].messages[0]["content"].startswith("S\n\nG\n\nM\n\nT\n\n")


def test_a_skill_is_loaded_on_demand():
    harness = CODE.change(skills=[lab.Skill(name="copying", description="How to", body="SECRET")])
    _, model = run_agent(harness, 'load_skill("copying")', "finish(1)")
    assert "copying: How to" in get_prompt_text(model.requests[0])
    assert ["SECRET" in get_prompt_text(request) for request in model.requests] == [False, True]


def test_a_script_runs_in_the_sandbox_with_the_tools():
    harness = REACT.change(scripts={"twice": "# Doubles a file\nprint(2 * int(read(argument)))"})
    trace, model = run_agent(harness, 'Action: run_script("twice", "a.txt")', "Action: finish(1)")
    assert "twice: Doubles a file" in get_prompt_text(model.requests[0])
    assert trace.steps[0].observation.text == "84"


HELPER = lab.Subagent(name="clerk", description="Copies", prompt="You copy.", tools=["write"])


def test_a_subagent_has_its_own_context_and_its_cost_counts():
    trace, model = run_agent(
        CODE.change(system_prompt="You lead.", subagents=[HELPER]),
        'delegate("clerk", "Write b.")',
        'read("a.txt")',
        'write("b.txt", 7)\nfinish("written")',
        "finish(1)",
    )
    assert "You lead." not in get_prompt_text(model.requests[1])
    assert TASK.prompt not in get_prompt_text(model.requests[1])
    assert "NameError" in trace.steps[0].parts[0].steps[0].observation.text
    assert (trace.steps[0].observation.text, trace.files["b.txt"], trace.calls) == (
        "written",
        "7",
        4,
    )


def test_subagent_shares_the_token_budget():
    costly = [lab.Reply(text, prompt_tokens=60) for text in ['delegate("clerk", "Go")', "print(1)"]]
    trace, _ = run_agent(CODE.change(subagents=[HELPER], max_tokens=100), *costly)
    assert (trace.stop, trace.tokens) == ("token_limit", 120)


PLUGIN = """
def on_start(task):
    return "a.txt holds " + open("a.txt").read()

def before_action(task, tool, arguments):
    return "No writing." if tool == "write" else None

def after_action(task, tool, arguments, observation):
    return observation.replace("42", "forty-two")

def before_finish(task, answer, action, start_files):
    return None if answer == start_files["a.txt"] else "Look again."
"""


def test_every_hook_is_called():
    replies = ['write("b.txt", 1)', 'read("a.txt")', "finish(1)", "finish(42)"]
    trace, model = run_agent(CODE.change(plugins={"all": PLUGIN}), *replies)
    assert "a.txt holds 42" in get_prompt_text(model.requests[0])
    seen = [step.observation.text for step in trace.steps[:3]]
    assert seen == ["PermissionError: No writing.", "forty-two", "Look again."]
    assert (trace.answer, trace.files) == ("42", TASK.files)


@pytest.mark.parametrize(
    "source",
    ["def before_action(a, b, c):\n  1 / 0", "def before_action(a, b, c):\n  return True", "x = 1"],
)
def test_failing_plugin_blocks_the_action(source):
    trace, _ = run_agent(CODE.change(plugins={"guard": source}, retries=2), 'write("b.txt", 1)')
    assert (trace.stop, trace.files) == ("plugin_error", TASK.files)
    assert "guard" in trace.detail


def test_retry_rolls_back_the_step_and_resamples():
    trace, model = run_agent(CODE.change(retries=1), 'write("junk", 1)\n1 / 0', "nope", "finish(1)")
    assert [step.undone for step in trace.steps] == [True, False, False]
    assert "junk" not in trace.files
    assert "junk" not in get_prompt_text(model.requests[2])
    assert [request.temperature > 0 for request in model.requests] == [False, True, False]


def test_resuming_from_an_edited_thought():
    replies = ['Action: write("b.txt", 1)', 'Action: write("c.txt", 2)', 'Action: finish("old")']
    trace, _ = run_agent(REACT, *replies)
    model = lab.Scripted([' finish("new")'])
    resumed = lab.Agent(REACT, model).resume(trace, 2, thought="Enough.")
    assert model.requests[0].messages[-1] == lab.assistant("Thought: Enough.\nAction:")
    assert (resumed.steps[0], resumed.steps[1].thought) == (trace.steps[0], "Enough.")
    assert (resumed.answer, sorted(resumed.files), trace.answer) == (
        "new",
        ["a.txt", "b.txt"],
        "old",
    )


def test_resuming_with_a_model_that_ignores_the_prefill():
    trace, _ = run_agent(REACT, "Action: finish(1)")
    model = lab.Scripted(["Thought: Yes.\nAction: finish(2)"])
    assert lab.Agent(REACT, model).resume(trace, 1, thought="Again.").answer == "2"


def test_resuming_from_a_written_reply_costs_no_call():
    trace, _ = run_agent(REACT, "Action: finish(1)")
    agent = lab.Agent(REACT, lab.Scripted([]))
    resumed = agent.resume(trace, 1, reply="Action: finish(2)")
    assert (resumed.answer, resumed.calls) == ("2", 0)
    with pytest.raises(InvalidInputError, match="from 1 to 1"):
        agent.resume(trace, 2, thought="x")


def test_preview_shows_the_relevant_files():
    files = {"data.txt": "no", "a.txt": "See b.txt", "b.txt": "owls", "c.csv": "x\n" * 99}
    harness = CODE.change(preview_files=True)

    def opening(prompt):
        return (
            run_agent(harness, "finish(1)", task=lab.Task(prompt, files))[1]
            .requests[0]
            .messages[-1]
        )

    assert opening("Read a.txt.") == lab.user(
        "File a.txt:\nSee b.txt\n\nFile b.txt:\nowls\n\nTask: Read a.txt."
    )
    assert opening("About owls?") == lab.user("File b.txt:\nowls\n\nTask: About owls?")
    assert "x\nx\nx\n...\n" in opening("Sum c.csv")["content"]


def test_most_similar_example_comes_last():
    topics = ["Count the lines", "Copy one file to another", "Sort the names"]
    examples = [lab.Example(task=topic, turns=[lab.Turn(action="finish(0)")]) for topic in topics]
    _, model = run_agent(CODE.change(examples=examples, nearest_examples=2), "finish(1)")
    asked = [message["content"] for message in model.requests[0].messages[1::2]]
    assert asked == ["Count the lines", "Copy one file to another", TASK.prompt]


def test_a_vote_counts_equal_numbers_together_and_keeps_every_cost():
    voters = [
        lab.Agent(lab.Harness(max_steps=1), lab.Scripted([a])) for a in ["3", "", "$18", "18.0"]
    ]
    trace = lab.vote(voters)(TASK)
    assert (trace.answer, trace.calls) == ("$18", 4)


@pytest.mark.parametrize("format", ["code", "react", "json", "native"])
@pytest.mark.parametrize("budget", [1, 300, 1500])
def test_compaction_never_drops_the_task_the_rules_or_the_latest_step(format, budget):
    task = lab.Task(
        "Read them all. " * 30, {f"{n}": f"Page {n}\n{'dust ' * 99}end{n}" for n in range(9)}
    )
    harness = CODE.change(format=format, guardrails="Be kind.", history_chars=budget, max_steps=9)
    calls = ({"tool": "read", "arguments": {"file": str(n)}} for n in range(9))
    forms = {"code": 'read("{}")', "react": 'Action: read("{}")'}
    replies = map(forms[format].format, range(9)) if format in forms else map(json.dumps, calls)
    trace, model = run_agent(harness, *replies, task=task)
    for n, request in enumerate(model.requests[1:]):
        rules, asked, *history = (message["content"] for message in request.messages)
        assert (rules[:8], asked, history[-1][-4:]) == ("Be kind.", task.prompt, f"end{n}")
        assert len(history) == 2 or len("".join(history)) <= budget
    assert [step.observation.text for step in trace.steps] == list(task.files.values())


@pytest.mark.parametrize("error", [ValueError("Out of ink."), KeyError("ink"), SystemExit("ink")])
def test_a_tool_that_raises_is_an_observation_and_changes_no_file(error):
    def spoil(workspace: lab.Workspace) -> None:
        workspace.write("a.txt", "half")
        raise error

    trace, _ = run_agent(REACT.change(tools=[spoil]), "Action: spoil()", 'Action: finish("ok")')
    assert "ink" in trace.steps[0].observation.text
    assert (trace.answer, trace.files) == ("ok", TASK.files)


def test_invalid_file_changes_are_rolled_back():
    model = lab.Scripted(['open("x" * 300, "w").write("a")', "finish(list_files())"])
    trace = lab.Agent(lab.Harness(format="code", tools=["list_files"]), model)(
        lab.Task("Go", {"a": ""})
    )
    assert trace.steps[0].observation.error
    assert (trace.answer, trace.files) == ("a", {"a": ""})
