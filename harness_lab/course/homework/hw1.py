"""Homework 1, on lessons 01 to 03."""

from collections.abc import Callable
from random import Random
from typing import Any

import harness_lab as lab
from harness_lab.tasks.material import CITIES, GOODS

hw = lab.Assignment(
    "hw1",
    "Homework 1 · A loop that survives its model",
    """For lessons 01 to 03. You build the parts of a ReAct agent, and then the loop. The checks use
    scripted models, so you need no Ollama. Later answers may call earlier ones.""",
)


@hw.exercise
def shorten(text: str, limit: int) -> str:
    """A long observation crowds out the task. Return `text` as it is if it has at most `limit`
    characters. Otherwise return its first `limit` characters, followed by `[N more]`, where N is
    the number of characters left out. So `shorten("abcdef", 4)` is `"abcd[2 more]"`."""
    raise NotImplementedError


@hw.visible(1)
def truncates_long_text(answer: Any, rng: Random) -> None:
    """A long text is cut, and says how much is missing."""
    head, tail = rng.sample(CITIES, 2)
    lab.expect(answer, (head + tail, len(head)), f"{head}[{len(tail)} more]")


@hw.hidden(2)
def keeps_short_text(answer: Any, rng: Random) -> None:
    """A text that is short enough, or just fits, is left alone."""
    word = rng.choice(GOODS)
    for text, limit in [(word, len(word)), (f" {word}\n", 99), ("", 0)]:
        lab.expect(answer, (text, limit), text)


@hw.exercise
def final_number(reply: str) -> float | None:
    """A chain of thought has many numbers, and the answer is the last. Return the last number in
    `reply` as a float, or `None` if there is none. A number may have a minus sign directly before
    it, commas between its thousands, and decimals. A period may follow it."""
    raise NotImplementedError


@hw.visible(1)
def takes_last_number(answer: Any, rng: Random) -> None:
    """It takes the last of several whole numbers."""
    a, b = rng.sample(range(2, 99), 2)
    lab.expect(answer, (f"{a} + {b} = {a + b}, so there are {a + b + 1}.",), a + b + 1)


@hw.hidden(2)
def parses_number_formats(answer: Any, rng: Random) -> None:
    """Signs, thousands and decimals are read as part of the number."""
    n = rng.randint(1001, 9_999_999)
    for written, value in [(f"{n:,}", n), (f"-{n}", -n), (f"${n:,}.25", n + 0.25)]:
        lab.expect(answer, (f"First 7, and in the end {written}.",), value)


@hw.hidden(1)
def no_number(answer: Any, rng: Random) -> None:
    """Zero is a number, and a reply without one gives None."""
    lab.expect(answer, (f"Well, no {rng.choice(GOODS)} - sorry.",), None)
    lab.expect(answer, (f"From {rng.randint(1, 99)} down to 0",), 0)


@hw.exercise
def majority(answers: list[str | None]) -> str | None:
    """Return the most frequent of the answers, lowercased and stripped of whitespace.
    Answers that differ only in those ways are the same. `None` is a failed run, and has no vote.
    In a tie, the answer that came first wins. With no votes, return `None`."""
    raise NotImplementedError


@hw.visible(1)
def picks_most_frequent(answer: Any, rng: Random) -> None:
    """The most frequent answer wins, regardless of case and spaces."""
    a, b = rng.sample(GOODS, 2)
    lab.expect(answer, ([a, b.upper(), f" {b}"],), b)


@hw.hidden(1)
def breaks_ties_by_order(answer: Any, rng: Random) -> None:
    """A tie goes to the answer that came first."""
    a, b = rng.sample(GOODS, 2)
    lab.expect(answer, ([a, b, b, a],), a)
    lab.expect(answer, ([b, a],), b)


@hw.hidden(1)
def ignores_failed_runs(answer: Any, rng: Random) -> None:
    """Failed runs have no vote."""
    lab.expect(answer, ([None, None, word := rng.choice(GOODS)],), word)
    for votes in ([], [None]):
        lab.expect(answer, (votes,), None)


@hw.exercise
def read_action(reply: str) -> tuple[str, str] | None:
    """Find the first line of the form `Action: tool[argument]`, and return `(tool, argument)`, or
    `None` if there is none. Small models vary the format: `Action:` may be in any case or in bold
    (`**Action:**`), and spaces may precede and follow it. Return the tool name lowercased. The
    argument runs to the *last* `]` on that line; strip the spaces around it."""
    raise NotImplementedError


@hw.visible(1)
def parses_action(answer: Any, rng: Random) -> None:
    """A well-formed action is read, and a reply without one gives None."""
    city = rng.choice(CITIES)
    lab.expect(answer, (f"Thought: Look.\nAction: search[{city}]",), ("search", city))
    lab.expect(answer, (f"It is {city}.",), None)


@hw.hidden(2)
def tolerates_formatting(answer: Any, rng: Random) -> None:
    """Bold, case and stray spaces do no harm."""
    city = rng.choice(CITIES)
    for line in ("**Action:** Search[{}]", "  ACTION:search[ {} ]", "action:  search[{}] "):
        lab.expect(answer, (line.format(city),), ("search", city))


@hw.hidden(2)
def first_only(answer: Any, rng: Random) -> None:
    """Only the first action counts, and its argument may hold brackets."""
    a, b = rng.sample(GOODS, 2)
    reply = f"Action: calc[{a}[0]]\nObservation: [made up]\nAction: finish[{b}]"
    lab.expect(answer, (reply,), ("calc", f"{a}[0]"))


@hw.exercise
def react(
    model: lab.Model, tools: dict[str, Callable[[str], str]], question: str, max_steps: int
) -> tuple[str | None, str]:
    """The loop. `tools` is a dict from each tool's name to a function from string to string.
    Start with the messages `[lab.user(question)]`. Each step, call `model.chat(messages)`, add its
    `.text` as an assistant message, and read the action as `read_action` does:

    - `finish[x]`: return `(x, "finished")`.
    - A key of `tools`: call `tools[name](argument)`; add the user message `Observation: RESULT`.
    - No action, an unknown tool, or a tool that raises: add a user message that begins `Error:`.

    After three replies *in a row* with no action, return `(None, "malformed")`, even on the last
    step. An unknown tool and a tool that raises both count as an action. Otherwise, after
    `max_steps` model calls, return `(None, "step_limit")`."""
    raise NotImplementedError


def run_loop(answer: Any, replies: list[str], steps: int, expected: object) -> list[str]:
    """Run the loop on these replies. Returns the messages of its last request."""
    model = lab.Scripted([*replies, *["Action: upper[more]"] * 30])
    actual = answer(model, {"upper": lambda text: text.upper(), "half": _halve}, "Go.", steps)
    calls = len(model.requests)
    lab.require(
        (actual, calls) == (expected, len(replies)),
        f"On {replies} it gave {actual!r} after {calls} calls, "
        f"not {expected!r} after {len(replies)}.",
    )
    return [message["content"] for message in model.requests[-1].messages]


def _halve(text: str) -> str:
    return str(int(text) / 2)


@hw.visible(2)
def calls_tool_and_finishes(answer: Any, rng: Random) -> None:
    """It calls a tool, shows the model the result, and finishes."""
    word = rng.choice(GOODS)
    replies = [f"Action: upper[{word}]", f"Action: finish[{word}s]"]
    observed = run_loop(answer, replies, 5, (f"{word}s", "finished"))
    expected = ["Go.", replies[0], f"Observation: {word.upper()}"]
    lab.require(observed == expected, f"Request 2 should hold {expected}, not {observed}.")


@hw.hidden(2)
def reports_errors(answer: Any, rng: Random) -> None:
    """A missing action, an unknown tool and a tool that raises are each reported as an error."""
    word = rng.choice(GOODS)
    for invalid_reply in (f"I like {word}.", f"Action: {word}[1]", f"Action: half[{word}]"):
        observed = run_loop(
            answer, [invalid_reply, f"Action: finish[{word}]"], 5, (word, "finished")
        )
        lab.require(observed[-1].startswith("Error:"), "The model was not told.")


@hw.hidden(1)
def limit(answer: Any, rng: Random) -> None:
    """It makes exactly max_steps calls, and may finish on the last."""
    steps = rng.randint(4, 7)
    run_loop(answer, ["Action: half[x]"] * steps, steps, (None, "step_limit"))
    run_loop(
        answer, ["Action: half[4]"] * (steps - 1) + ["Action: finish[2]"], steps, ("2", "finished")
    )


@hw.hidden(2)
def stops_after_format_errors(answer: Any, rng: Random) -> None:
    """Three replies in a row without an action end the run as malformed. An action resets that."""
    word = rng.choice(GOODS)
    run_loop(answer, [word] * 3, 3, (None, "malformed"))
    run_loop(answer, [word, word, "Action: upper[a]", word, word, word], 9, (None, "malformed"))
