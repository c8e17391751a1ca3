"""Exercises of lesson 09, planning."""

from collections.abc import Callable
from random import Random

from harness_lab.course.check import exercise
from harness_lab.grading.checks import expect, require
from harness_lab.tasks.material import GOODS


@exercise(
    "There are links ** n paths of n clicks.",
    "Before the first click `depth` clicks are left, and before the last only one.",
    "For each number of clicks left, add up links ** n for n from 1 to min(horizon, left).",
)
def lookahead_cost(answer: Callable[[int, int, int], int], rng: Random) -> None:
    links, depth = rng.randint(2, 6), rng.randint(3, 6)
    expect(answer, (links, depth, 1), links * depth, "Each click is chosen from that many paths.")
    expected = depth * links + (depth - 1) * links**2
    expect(answer, (links, depth, 2), expected, "Count the short paths too, and stop at the end.")
    expect(answer, (links, 1, 3), links, "No path goes past the end of the task.")


@exercise(
    "Build the dictionary link by link.",
    "Ask final(link) before you do anything else with a link.",
    "`imagine(link) if final(link) else click(link)` makes just one of the two calls.",
)
def careful_look(answer: Callable[..., dict[str, str]], rng: Random) -> None:
    links = rng.sample(GOODS, 4)
    irreversible, clicked, simulated = rng.sample(links, 2), list[str](), list[str]()

    def make_observer(log: list[str], word: str) -> Callable[[str], str]:
        def observe(link: str) -> str:
            log.append(link)
            return f"{word} {link}"

        return observe

    actual = answer(
        list(links),
        irreversible.__contains__,
        make_observer(clicked, "real"),
        make_observer(simulated, "simulated"),
    )
    case = f"With the links {links}, of which {irreversible} cannot be undone,"
    require(not {*clicked} & {*irreversible}, f"{case} it clicked {clicked}.")
    expected = {link: f"{'simulated' if link in irreversible else 'real'} {link}" for link in links}
    require(actual == expected, f"{case} it gave {actual!r}, not {expected!r}.")
    require(len(clicked + simulated) == 4, f"{case} it looked at a link more than once.")


@exercise(
    "Write a recursive function, get_value(node).",
    "isinstance(node, dict) is True for a subtree, whose value comes from its best child.",
    "max(tree, key=lambda link: get_value(tree[link])) returns the link, not its value.",
)
def first_click(answer: Callable[..., str], rng: Random) -> None:
    near, far, good, bad = rng.sample(GOODS, 4)
    subtree = {good: 0.9, bad: 0.0}
    expect(answer, ({near: 0.6, far: subtree}, 0.9), far, "The planner can choose the best child.")
    expect(answer, ({far: subtree, near: 0.6}, 0.5), near, "A subtree's value is discounted.")
    expect(answer, ({far: {good: subtree}, near: 0.6}, 0.8), near, "Each level is discounted.")
