"""Homework 4, on lessons 12 to 14."""

from collections.abc import Callable
from random import Random
from typing import Any

import harness_lab as lab
from harness_lab.tasks.material import GOODS, PEOPLE, PROJECTS

hw = lab.Assignment(
    "hw4",
    "Homework 4 · A harness of your own",
    """For lessons 12 to 14. Three tools for improving and running a harness, and then the harness
    itself. To try that on the real model you need Ollama; the checks here do not.""",
)


@hw.exercise
def climb(
    start: str, propose: Callable[[str], str], score: Callable[[str], float], rounds: int
) -> str:
    """Improve with a gate. Each round, call `propose` with the best harness so far, and keep what
    it returns only if that scores strictly higher. Start from `start`, and return the best after
    `rounds` rounds. Here a harness is a string.
    Scoring is costly, so never score the same harness twice."""
    raise NotImplementedError


def check_climb(
    answer: Any, proposals: list[str], scores: dict[str, int], parents: list[str]
) -> None:
    """`parents` are the best before each round, and after the last."""
    given, scored = list[str](), list[str]()

    def propose(best: str) -> str:
        given.append(best)
        return proposals[min(len(given), len(proposals)) - 1]

    def score(harness: str) -> int:
        scored.append(harness)
        return scores[harness]

    given.append(answer(parents[0], propose, score, len(proposals)))
    lab.require(given == parents, f"With {scores}, the best should go {parents}, not {given}.")
    lab.require(len(scored) == len(set(scored)), f"It scored one twice: {scored}.")


@hw.visible(2)
def keeps_gains(answer: Any, rng: Random) -> None:
    """A better harness is kept, and a worse one is not."""
    a, b, c = rng.sample(PROJECTS, 3)
    check_climb(answer, [b, c], {a: 1, b: 5, c: 3}, [a, b, b])


@hw.hidden(2)
def scores_each_once(answer: Any, rng: Random) -> None:
    """A tie is no gain, and a harness that is proposed again is not scored again."""
    a, b, c = rng.sample(PROJECTS, 3)
    check_climb(answer, [b, c, c, a], {a: 0, b: 0, c: -1}, [a] * 5)


@hw.exercise
def triage(lines: list[str], top: int) -> list[tuple[str, int]]:
    """Summarise a log before a model sees it. Keep the lines whose first word is exactly `ERROR`. A
    line's kind is the rest of it, stripped, with each run of digits replaced by `N`. Return a list
    of at most `top` tuples `(kind, count)`, the most frequent first, and in a tie in alphabetical
    order."""
    raise NotImplementedError


@hw.visible(1)
def groups(answer: Any, rng: Random) -> None:
    """Errors that differ only in their numbers are one kind."""
    a, b = rng.sample(range(5, 999), 2)
    lines = ["ERROR disk full", f"ERROR job {a} lost", "INFO fine", f"ERROR job {b} lost"]
    lab.expect(answer, (lines, 5), [("job N lost", 2), ("disk full", 1)])


@hw.hidden(2)
def ranks(answer: Any, rng: Random) -> None:
    """Ties are alphabetical, the list is cut at top, and only the first word marks an error."""
    a, b, c = sorted(rng.sample(GOODS, 3))
    lines = [f"ERROR {c}", f"ERROR {b} ", f"INFO no ERROR {c}", "", f"ERRORS {c}", f"ERROR {a}"]
    lab.expect(answer, (lines, 2), [(a, 1), (b, 1)])


@hw.exercise
def first_bad(commits: list[str], passes: Callable[[str], bool]) -> str:
    """The harness is in git, and `commits` lists its commits, oldest first. The first is known to
    pass and the last to fail, and once broken it stays broken. Return the first commit that fails,
    not its index. `passes(commit)` runs a whole evaluation, so bisect:
    for up to 2 to the power k commits, call it at most k times."""
    raise NotImplementedError


def check_bisection(answer: Any, rng: Random, count: int, bad: int, limit: int) -> None:
    commits, received = [f"c{n}" for n in rng.sample(range(9999), count)], list[str]()

    def passes(commit: str) -> bool:
        received.append(commit)
        lab.require(len(received) <= limit, f"It took more than {limit} runs for {count} commits.")
        return commits.index(commit) < bad

    actual = answer(list(commits), passes)
    lab.require(
        actual == commits[bad], f"Of {commits} it returned {actual!r}, not {commits[bad]!r}."
    )


@hw.visible(1)
def finds_first_failure(answer: Any, rng: Random) -> None:
    """It finds the first commit that fails."""
    check_bisection(answer, rng, 8, rng.randint(2, 6), limit=3)


@hw.hidden(2)
def handles_boundaries(answer: Any, rng: Random) -> None:
    """It keeps to the limit on runs, also when the first failure is the second or the last
    commit."""
    for bad in (1, 127, rng.randint(2, 126)):
        check_bisection(answer, rng, 128, bad, limit=7)


@hw.exercise
def my_harness() -> lab.Harness:
    """Return your best `lab.Harness` for questions about small files. The grader runs it with the
    real model on 10 new tasks of the suite `files` and 6 of `files-unseen`, and you earn the hidden
    points in proportion to the tasks passed. The leaderboard breaks ties by tokens.

    A task gets at most 6 steps, 8,000 tokens and 200 tokens a reply. Use built-in tools other than
    `bash`; code of your own goes into scripts and plugins. Only the notebook is handed in, so build
    the harness here, and not from a directory of yours. You may start from a shipped one, as in
    `lab.load_harness("reference").change(...)`, which is then the score to beat. To measure it:
    `lab.evaluate(my_harness(), lab.load_tasks("files-unseen", 12, seed=7))`."""
    raise NotImplementedError


def load_limited_harness(answer: Any) -> lab.Harness:
    harness: lab.Harness = answer()
    lab.require(isinstance(harness, lab.Harness), f"It should return a Harness, not {harness!r}.")
    lab.require(all(tool.name != "bash" for tool in harness.tools), "It may not use bash.")
    limits = {"max_steps": 6, "max_tokens": 8000, "reply_tokens": 200}
    lowered = {name: min(getattr(harness, name), limit) for name, limit in limits.items()}
    return harness.change(**lowered)


@hw.visible(1, rounds=1)
def can_act(answer: Any, rng: Random) -> None:
    """It is a harness that can act, and its plugins let a run start."""
    harness = load_limited_harness(answer)
    lab.require(harness.format != "plain", "The plain format cannot write files.")
    trace = lab.Agent(harness, lab.Scripted(lambda request: "Hello."))(
        f"Greet {rng.choice(PEOPLE)}."
    )
    lab.require(trace.stop != lab.Stop.PLUGIN_ERROR, trace.detail)


@hw.hidden(10, rounds=1, open_ended=True)
def on_private_tasks(answer: Any, rng: Random) -> lab.Share:
    """The real model passes private tasks with it."""
    seed, agent = rng.getrandbits(64), lab.Agent(load_limited_harness(answer))
    sizes = {"files": 10, "files-unseen": 6}
    tasks = [task for suite, n in sizes.items() for task in lab.load_tasks(suite, n, seed)]
    runs = [(task, agent(task)) for task in tasks]
    passed = sum(bool(task.check and task.check(trace)) for task, trace in runs)
    tokens = sum(trace.tokens for _, trace in runs)
    return lab.Share(passed / len(tasks), f"{passed} of {len(tasks)} tasks passed.", tokens)
