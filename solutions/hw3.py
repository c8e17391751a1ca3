"""Solutions to homework 3."""

import re
from collections import deque
from collections.abc import Callable

import harness_lab as lab


def route(model: lab.Model, handlers: list[str], request: str) -> str:
    reply = model.chat(f"{request}\nWhich handler should take this: {', '.join(handlers)}?").text
    named = [handler for handler in handlers if handler in re.findall(r"\w+", reply.lower())]
    return named[0] if len(named) == 1 else "human"


def plan(imagine: Callable[[str], dict[str, str]], start: str, goal: str) -> list[str] | None:
    paths, frontier = {start: list[str]()}, deque([start])
    while frontier and goal not in paths:
        here = frontier.popleft()
        for action, there in imagine(here).items():
            if there not in paths:
                paths[there] = [*paths[here], action]
                frontier.append(there)
    return paths.get(goal)


def debate(agents: list[Callable[[list[str]], str]], rounds: int) -> list[str]:
    answers: list[str] = []
    for _ in range(rounds):
        answers = [agent(answers[:n] + answers[n + 1 :]) for n, agent in enumerate(agents)]
        if len(set(answers)) == 1:
            break
    return answers


def with_breaker(
    model: lab.Model, test: Callable[[str], str], task: str, budget: int
) -> tuple[str | None, str]:
    errors: list[str] = []
    while True:
        reply = model.chat("\n".join([task, *errors[-1:]]))
        budget -= reply.prompt_tokens + reply.reply_tokens
        errors.append(test(reply.text))
        if not errors[-1]:
            return reply.text, "passed"
        if errors[-3:].count(errors[-1]) == 3:
            return None, "stuck"
        if budget <= 0:
            return None, "budget"


def fair_compare(
    new: dict[str, tuple[bool, int]], old: dict[str, list[tuple[bool, int]]]
) -> tuple[int, int]:
    pairs = []
    for task in new.keys() & old.keys():
        (new_passed, remaining_tokens), old_passed = new[task], False
        for passed, tokens in old[task]:
            old_passed |= passed and remaining_tokens > 0
            remaining_tokens -= tokens
        pairs.append((new_passed, old_passed))
    return pairs.count((True, False)), pairs.count((False, True))
