"""Exercises of lesson 03, ReAct."""

from collections.abc import Callable
from random import Random

from harness_lab.course.check import exercise
from harness_lab.grading.checks import CheckFailedError, expect, require
from harness_lab.tasks.material import CITIES, GOODS, PEOPLE
from harness_lab.tools.workspace import Workspace


@exercise(
    "One regular expression will do, with re.IGNORECASE and re.MULTILINE so that ^ means a line.",
    r"The label is ^\**action *\d*:\** * and the tool is (\w+).",
    r"""Then an opening [(\[], an optional quote ['"]?, and the argument ([^'")\]]*).""",
)
def parse_action(answer: Callable[[str], tuple[str, str] | None], rng: Random) -> None:
    tool, first, second = rng.choice(["page", "search", "finish"]), *rng.sample(PEOPLE, 2)
    title, call = f"{first} of {rng.choice(CITIES)}", f'{tool}("{first}")'
    cases = [
        (f"Thought: I need it.\nAction: {call}", (tool, first), "This is the plain form."),
        (
            f"**Action:** {tool}('{title}')",
            (tool, title),
            "Bold, single quotes and spaces are fine.",
        ),
        (f"action {rng.randint(1, 12)}: {tool.title()}[{first}]", (tool, first), "Use lower case."),
        (
            f'Action: {call}\nObservation: ok\nAction: page("{second}")',
            (tool, first),
            "Take the first.",
        ),
        (f"Thought: I could try {call} next.", None, "A thought about an action is not one."),
        (f"Thought: My last action: {call} failed.", None, "An action begins a line."),
    ]
    for reply, expected, explanation in cases:
        expect(answer, (reply,), expected, explanation)


@exercise(
    "Try each length n from 1 to 3, and look only at the end of the list.",
    "Compare the last n actions with the n before them.",
    "Those are actions[-n:] and actions[-2 * n : -n]. Check first that there are 2 * n actions.",
)
def in_a_rut(answer: Callable[[list[str]], bool], rng: Random) -> None:
    names = dict(zip("abcd", (f"page({name})" for name in rng.sample(CITIES, 4)), strict=True))
    cases = {
        "abcc": (True, "The last action repeats the one before."),
        "abcbc": (True, "The last two actions repeat the two before."),
        "dabcabc": (True, "The last three actions repeat the three before."),
        "aab": (False, "It repeated itself earlier, but has moved on."),
        "abca": (False, "Coming back to a page once is not a repetition loop."),
        "abcdabcd": (False, "Only cycles of up to three actions count."),
        "a": (False, "One action repeats nothing."),
        "": (False, "Nothing has happened yet."),
    }
    for pattern, (expected, explanation) in cases.items():
        expect(answer, ([names[letter] for letter in pattern],), expected, explanation)


@exercise(
    "Make a dict from each title in lower case to the real title. The titles are workspace.files.",
    "Normalize the request with .lower() and .removeprefix('the ') before you look it up.",
    "difflib.get_close_matches(word, titles, n=1, cutoff=0) finds the most similar title.",
)
def find_page(answer: Callable[[Workspace, str], str], rng: Random) -> None:
    title, *others = rng.sample([city for city in CITIES if len(city) > 5], 5)
    files = {name: f"{name} trades in {rng.choice(GOODS)}s." for name in [title, "Thebes", *others]}
    queries = {
        title: title,
        title.lower(): title,
        f"The {title.upper()}": title,
        "thebes": "Thebes",
    }
    for query, expected_title in queries.items():
        try:
            actual = answer(Workspace(files), query)
        except LookupError as error:
            raise CheckFailedError(
                f"Asked for {query!r}, it raised {error!r}; {expected_title} is a page."
            ) from error
        require(
            actual == files[expected_title],
            f"Asked for {query!r} it gave {actual!r}, not the {expected_title} page.",
        )
    typo = title[:2] + title[3:]
    try:
        actual = answer(Workspace(files), typo)
    except LookupError as error:
        suggestions = [name for name in files if name.lower() in str(error).lower()]
        require(
            suggestions == [title],
            f"For {typo!r} the error was {error}; it should name just {title}.",
        )
    else:
        raise CheckFailedError(
            f"There is no page {typo!r}, so it should raise LookupError. It gave {actual!r}."
        )
