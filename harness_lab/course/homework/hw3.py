"""Homework 3, on lessons 07 to 11."""

from collections.abc import Callable
from random import Random
from typing import Any

import harness_lab as lab
from harness_lab.tasks.material import CITIES, GOODS, PROJECTS

hw = lab.Assignment(
    "hw3",
    "Homework 3 · Loops that stop, and comparisons that hold",
    """For lessons 07 to 11: routing, planning, debate, feedback and measurement. The checks use
    scripted models, so you need no Ollama.""",
)


@hw.exercise
def route(model: lab.Model, handlers: list[str], request: str) -> str:
    """Call `model.chat` once, with a prompt that contains `request` and every name in `handlers`.
    Return the handler whose name is in the reply's `.text` as a whole word, ignoring case and
    punctuation. If the reply names no handler, or two different ones, return `"human"`. Handler
    names are single lowercase words."""
    raise NotImplementedError


def check_route(answer: Any, handlers: list[str], reply: str, expected: str) -> None:
    model = lab.Scripted([reply] * 9)
    actual, received = (
        answer(model, handlers, "Help me."),
        str([r.messages for r in model.requests]),
    )
    lab.require(actual == expected, f"On the reply {reply!r} it gave {actual!r}, not {expected!r}.")
    is_complete = all(part in received for part in [*handlers, "Help me."])
    lab.require(
        is_complete and len(model.requests) == 1, "Ask once, with the request and all the handlers."
    )


@hw.visible(1)
def parses_choice(answer: Any, rng: Random) -> None:
    """The model is asked once, and its choice is read."""
    handlers = rng.sample(PROJECTS, 3)
    check_route(answer, handlers, f"I would say {handlers[1].title()}.", handlers[1])


@hw.hidden(2)
def escalates_ambiguity(answer: Any, rng: Random) -> None:
    """No handler, two handlers or only part of a word go to a human. One handler named twice does
    not."""
    a, b, _ = handlers = rng.sample(PROJECTS, 3)
    for reply in ("Hmm.", f"{a} or {b}", f"un{a}ed"):
        check_route(answer, handlers, reply, "human")
    check_route(answer, handlers, f"{a}, yes, {a}", a)


@hw.exercise
def plan(imagine: Callable[[str], dict[str, str]], start: str, goal: str) -> list[str] | None:
    """Plan in a world model before acting. `imagine(state)` returns a dict from each possible
    action to the state that it leads to. Return a shortest list of actions from `start` to `goal`,
    which is empty if they are equal, or `None` if there is none. `imagine` stands for a model call,
    so call it at most once for each state."""
    raise NotImplementedError


def check_plan(answer: Any, edges: list[str], rng: Random, goal: int, expected: str | None) -> None:
    """Edges are pairs of digits, and an action is named after its edge."""
    states, received = rng.sample(CITIES, 6), list[str]()

    def imagine(state: str) -> dict[str, str]:
        received.append(state)
        lab.require(len(received) < 50, "It does not terminate.")
        return {edge: states[int(edge[1])] for edge in edges if states[int(edge[0])] == state}

    actual, best = (
        answer(imagine, states[0], states[goal]),
        expected if expected is None else expected.split(),
    )
    lab.require(actual == best, f"With the edges {edges}, from 0 to {goal}: {actual}, not {best}.")
    lab.require(len(received) == len(set(received)), f"It imagined a state twice: {received}.")


@hw.visible(1)
def shortest(answer: Any, rng: Random) -> None:
    """Of two ways to the goal, it takes the shorter."""
    check_plan(answer, ["01", "04", "12", "23", "43"], rng, 3, "04 43")
    check_plan(answer, ["04", "01", "12", "23", "43"], rng, 3, "04 43")


@hw.hidden(2)
def handles_cycles(answer: Any, rng: Random) -> None:
    """In a world with cycles and shared states, no state is imagined twice."""
    check_plan(answer, ["01", "02", "10", "13", "23", "34", "05", "54"], rng, 4, "05 54")
    check_plan(answer, ["01", "02", "13", "23", "30"], rng, 5, None)


@hw.hidden(1)
def handles_empty_plan(answer: Any, rng: Random) -> None:
    """At the goal already, the plan is empty."""
    check_plan(answer, ["01", "10"], rng, 0, "")


@hw.exercise
def debate(agents: list[Callable[[list[str]], str]], rounds: int) -> list[str]:
    """Each agent is a function from a list of answers to its own answer.
    Each round, call every agent once with a list of the *other* agents' answers from the round
    before, in order; in the first round that list is empty. Stop after `rounds` rounds, or as soon
    as a round ends with all agreeing. Return the last round's answers, as a list in the
    agents' order."""
    raise NotImplementedError


def check_debate(
    answer: Any, answers_by_round: list[list[str]], rounds: int, expected_rounds: int
) -> None:
    inputs_by_agent: list[list[list[str]]] = [[] for _ in answers_by_round[0]]

    def agent(n: int) -> Callable[[list[str]], str]:
        def respond(others: list[str]) -> str:
            inputs_by_agent[n].append(list(others))
            return answers_by_round[min(len(inputs_by_agent[n]), len(answers_by_round)) - 1][n]

        return respond

    actual = answer([agent(n) for n in range(len(inputs_by_agent))], rounds)
    for n, agent_inputs in enumerate(inputs_by_agent):
        expected = [
            [],
            *(past[:n] + past[n + 1 :] for past in answers_by_round[: expected_rounds - 1]),
        ]
        lab.require(
            agent_inputs == expected, f"Agent {n} should hear {expected}, but heard {agent_inputs}."
        )
    lab.require(
        actual == answers_by_round[expected_rounds - 1],
        f"It gave {actual}, not {answers_by_round[expected_rounds - 1]}.",
    )


@hw.visible(2)
def shares_previous_answers(answer: Any, rng: Random) -> None:
    """Each agent hears the others' answers of the round before."""
    check_debate(answer, [rng.sample(GOODS, 3) for _ in range(3)], rounds=2, expected_rounds=2)


@hw.hidden(2)
def agreement(answer: Any, rng: Random) -> None:
    """It stops when all agree, and not before. An answer that two gave is still heard."""
    a, b = rng.sample(GOODS, 2)
    check_debate(answer, [[a, a, b], [b, b, b], [a, a, a]], rounds=3, expected_rounds=2)


@hw.exercise
def with_breaker(
    model: lab.Model, test: Callable[[str], str], task: str, budget: int
) -> tuple[str | None, str]:
    """A feedback loop. Call `model.chat(prompt)`, and pass the reply's `.text` to `test`, which
    returns an error or `""`. The first prompt is `task`. Each later one is a fresh string that
    holds the task and the latest error, and no earlier error. After each try, in this order:

    - With no error, return `(text, "passed")`.
    - If the last three errors are the same, return `(None, "stuck")`.
    - If the `prompt_tokens` and `reply_tokens` of all replies so far add up to `budget` or more,
      return `(None, "budget")`."""
    raise NotImplementedError


def check_feedback_loop(answer: Any, errors: list[str], budget: int, stop_reason: str) -> None:
    """Each try costs 10 tokens, and the loop should make one for each of these errors."""
    replies = [lab.Reply(str(n), prompt_tokens=7, reply_tokens=3) for n in range(40)]
    model, task = lab.Scripted(replies), "Fix it."
    actual = answer(model, lambda text: [*errors, *["more"] * 40][int(text)], task, budget)
    expected = (str(len(errors) - 1) if stop_reason == "passed" else None, stop_reason)
    prompts = [" ".join(m["content"] for m in request.messages) for request in model.requests]
    lab.require(
        (actual, len(prompts)) == (expected, len(errors)),
        f"With the errors {errors} it gave {actual} after {len(prompts)} tries, not {expected}.",
    )
    for prompt, latest in zip(prompts, ["", *errors], strict=False):
        found = {error for error in errors if error and error in prompt}
        lab.require(task in prompt and found == {latest} - {""}, f"A prompt was {prompt!r}.")


def generate_errors(rng: Random) -> list[str]:
    return [f"<no {item}>" for item in rng.sample(GOODS, 3)]


@hw.visible(2)
def feeds_back(answer: Any, rng: Random) -> None:
    """Each try is told the latest error only, and a pass ends the loop."""
    check_feedback_loop(answer, [*generate_errors(rng)[:2], ""], 99, "passed")


@hw.hidden(2)
def trips_circuit_breaker(answer: Any, rng: Random) -> None:
    """The same error three times in a row trips the circuit breaker. Three in all do not."""
    a, b, _ = generate_errors(rng)
    check_feedback_loop(answer, [a, a, b, a, a, a], 200, "stuck")


@hw.hidden(2)
def enforces_budget(answer: Any, rng: Random) -> None:
    """Both kinds of token count towards the budget, and a pass on the last try is a pass."""
    a, b, c = generate_errors(rng)
    check_feedback_loop(answer, [a, b, c], 30, "budget")
    check_feedback_loop(answer, [a, b, ""], 21, "passed")


@hw.exercise
def fair_compare(
    new: dict[str, tuple[bool, int]], old: dict[str, list[tuple[bool, int]]]
) -> tuple[int, int]:
    """Compare a costly method with resampling at equal cost. The dict `new` maps each task to
    `(passed, tokens)`, and the dict `old` maps it to a list of such tries, in order. On each task,
    `old` may begin its next try
    only while it has spent fewer tokens than `new` did, and passes if any try that it began passed.
    Leave out tasks that are not in both. Return `(wins, losses)`: the number of tasks that only
    `new` passed, and the number that only `old` passed."""
    raise NotImplementedError


@hw.visible(1)
def pairs(answer: Any, rng: Random) -> None:
    """Only the tasks on which the two differ are counted."""
    a, b, c, d = rng.sample(PROJECTS, 4)
    new = {a: (True, 9), b: (True, 9), c: (False, 9), d: (True, 9)}
    old = {d: [(False, 9)], c: [(True, 9)], b: [(True, 9)], a: [(False, 9)]}
    lab.expect(answer, (new, old), (2, 1))


@hw.hidden(2)
def equal_cost(answer: Any, rng: Random) -> None:
    """Resampling gets every try that it can begin within the cost, and no more."""
    cost, task = rng.randint(10, 99), rng.choice(PROJECTS)
    old = {task: [(False, cost), (False, cost), (True, cost)]}
    lab.expect(answer, ({task: (True, 2 * cost)}, old), (1, 0))
    lab.expect(answer, ({task: (False, 2 * cost + 1)}, old), (0, 1))


@hw.hidden(1)
def shared_tasks(answer: Any, rng: Random) -> None:
    """A task that only one side ran is left out."""
    a, b = rng.sample(PROJECTS, 2)
    lab.expect(answer, ({a: (True, 5)}, {b: [(True, 5)]}), (0, 0))
