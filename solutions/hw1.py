"""Solutions to homework 1."""

import re
from collections import Counter
from collections.abc import Callable

import harness_lab as lab


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]}[{len(text) - limit} more]"


def final_number(reply: str) -> float | None:
    found = re.findall(r"-?\d+(?:,\d{3})*(?:\.\d+)?", reply)
    return float(found[-1].replace(",", "")) if found else None


def majority(answers: list[str | None]) -> str | None:
    votes = Counter(answer.strip().lower() for answer in answers if answer is not None)
    return max(votes, key=lambda answer: votes[answer], default=None)


def read_action(reply: str) -> tuple[str, str] | None:
    found = re.search(r"^[ *]*action:[ *]*(\w+)\[(.*)\]", reply, re.IGNORECASE | re.MULTILINE)
    return (found[1].lower(), found[2].strip()) if found else None


def react(
    model: lab.Model, tools: dict[str, Callable[[str], str]], question: str, max_steps: int
) -> tuple[str | None, str]:
    messages, format_error_count = [lab.user(question)], 0
    for _ in range(max_steps):
        text = model.chat(messages).text
        action = read_action(text)
        format_error_count = 0 if action else format_error_count + 1
        if format_error_count == 3:
            return None, "malformed"
        if not action:
            observed = "Error: write a line like Action: tool[argument]."
        elif action[0] == "finish":
            return action[1], "finished"
        else:
            try:
                observed = f"Observation: {tools[action[0]](action[1])}"
            except Exception as error:
                observed = f"Error: {error!r}. The tools are {', '.join(tools)}."
        messages += [lab.assistant(text), lab.user(observed)]
    return None, "step_limit"
