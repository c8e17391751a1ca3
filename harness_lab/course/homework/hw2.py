"""Homework 2, on lessons 04 to 06."""

from random import Random
from typing import Any

import harness_lab as lab
from harness_lab.tasks.material import CITIES, GOODS, PEOPLE, PROJECTS

hw = lab.Assignment(
    "hw2",
    "Homework 2 · Within the context budget",
    """For lessons 04 to 06. Memories, instructions and tool results all compete for one window.
    You need no Ollama. Later answers may call earlier ones.""",
)


@hw.exercise
def rescale(values: list[float]) -> list[float]:
    """Return the values scaled so that the lowest is 0 and the highest is 1. If they are all the
    same, each becomes 0.5. An empty list stays empty."""
    raise NotImplementedError


@hw.visible(1)
def normalizes_range(answer: Any, rng: Random) -> None:
    """The lowest becomes 0, the highest 1, and the order is kept."""
    low = rng.randint(-9, 9)
    lab.expect(answer, ([low + 2, low + 8, low],), [0.25, 1, 0])


@hw.hidden(2)
def handles_constant_values(answer: Any, rng: Random) -> None:
    """Equal values, one value and no values."""
    value = rng.randint(1, 9)
    for count in (3, 1, 0):
        lab.expect(answer, ([value] * count,), [0.5] * count)


@hw.exercise
def nearest_rules(files: dict[str, str], path: str) -> list[str]:
    """`files` is a dict that maps paths such as `src/ui/AGENTS.md` to text. Return the texts of the
    `AGENTS.md` files that apply to `path`: those in its directory and in each ancestor directory,
    the outermost first. `path` names a file, and `AGENTS.md` with no directory is in the root."""
    raise NotImplementedError


@hw.visible(1)
def outermost_first(answer: Any, rng: Random) -> None:
    """The rules of the root come before those of a directory."""
    directory = rng.choice(PROJECTS)
    files = {f"{directory}/AGENTS.md": "inner", "AGENTS.md": "outer"}
    lab.expect(answer, (files, f"{directory}/a.py"), ["outer", "inner"])


@hw.hidden(2)
def only_ancestors(answer: Any, rng: Random) -> None:
    """Rules beside or below the path do not apply, even if a name begins the same way."""
    a, b = rng.sample(PROJECTS, 2)
    names = [f"{a}x/{b}/AGENTS.md", f"{a}/AGENTS.md", f"{a}x/{b}/c/AGENTS.md", "OLD_AGENTS.md"]
    files = dict(zip(names, rng.sample(GOODS, 4), strict=True))
    lab.expect(answer, (files, f"{a}x/{b}/m.py"), [files[names[0]]])


@hw.exercise
def compact(model: lab.Model, messages: list[lab.Message], keep: int) -> list[lab.Message]:
    """The first message is the task. Return a list of the task, one summary, and the last `keep`
    messages. For the summary, call `model.chat` once. Its prompt is exactly the `"content"` of the
    messages between those, joined by newlines, with no instruction added. Put the reply's `.text`
    in a user message `Earlier: TEXT`. `keep` may be 0. If there are fewer than two messages
    between, return the messages as they are, and do not call the model."""
    raise NotImplementedError


def check_compaction(answer: Any, rng: Random, between: int, keep: int) -> None:
    task, *rest = [lab.user(word) for word in rng.sample(GOODS, 1 + between + keep)]
    model = lab.Scripted([summary := rng.choice(CITIES)] * 9)
    actual = answer(model, [task, *rest], keep)
    received = [request.messages[-1]["content"] for request in model.requests]
    expected, prompts = [task, *rest], []
    if between > 1:
        expected = [task, lab.user(f"Earlier: {summary}"), *rest[between:]]
        prompts = ["\n".join(message["content"] for message in rest[:between])]
    lab.require(actual == expected, f"From {[task, *rest]} it made {actual}, not {expected}.")
    lab.require(received == prompts, f"The model should be asked {prompts}, not {received}.")


@hw.visible(2)
def summarizes_middle(answer: Any, rng: Random) -> None:
    """The middle is replaced by the model's summary."""
    check_compaction(answer, rng, between=3, keep=2)


@hw.hidden(1)
def keeps_none(answer: Any, rng: Random) -> None:
    """With keep=0 only the task and the summary are left."""
    check_compaction(answer, rng, between=rng.randint(2, 5), keep=0)


@hw.hidden(1)
def skips_short_history(answer: Any, rng: Random) -> None:
    """With too little to summarise, nothing changes and the model is not called."""
    for between in (0, 1):
        check_compaction(answer, rng, between, keep=rng.randint(1, 3))


@hw.exercise
def recall(notes: list[dict[str, Any]], owner: str, budget: int) -> list[str]:
    """Each note is a dict with `text`, `owner`, `time`, `importance` and `relevance`. Consider only
    this owner's notes. A note's score is the sum of its time, importance and relevance, each
    passed through `rescale` over those notes. In descending order of score, take each note whose
    text still fits in a total of `budget` characters, and skip each that does not. Return a list of
    the texts that you took, in ascending order of `time`."""
    raise NotImplementedError


def note(text: str, owner: str, time: int, importance: int, relevance: float) -> dict[str, Any]:
    return dict(text=text, owner=owner, time=time, importance=importance, relevance=relevance)


@hw.visible(2)
def best_that_fit(answer: Any, rng: Random) -> None:
    """The best notes are taken, and given oldest first."""
    (a, b, c), owner = rng.sample(GOODS, 3), rng.choice(PEOPLE)
    notes = [note(a, owner, 3, 9, 0.9), note(b, owner, 1, 1, 0.1), note(c, owner, 2, 8, 0.8)]
    lab.expect(answer, (notes, owner, len(a + c)), [c, a])


@hw.hidden(2)
def on_one_scale(answer: Any, rng: Random) -> None:
    """Each part is rescaled, so that large numbers do not drown the others."""
    (a, b), owner = (word[:3] for word in rng.sample(CITIES, 2)), rng.choice(PEOPLE)
    lab.expect(answer, ([note(a, owner, 9000, 2, 0.1), note(b, owner, 5, 3, 0.2)], owner, 3), [b])


@hw.hidden(2)
def isolates_owners(answer: Any, rng: Random) -> None:
    """Another owner's notes are never returned, and do not affect the scale."""
    (a, b, c), (owner, other_owner) = (
        (word[:3] for word in rng.sample(CITIES, 3)),
        rng.sample(PEOPLE, 2),
    )
    notes = [note(a, owner, 2, 1, 0.1), note(b, owner, 1, 2, 0.2), note(c, other_owner, 1, 900, 90)]
    lab.expect(answer, (notes, owner, 3), [b])
    lab.expect(answer, (notes, "nobody", 99), [])


@hw.hidden(1)
def skips_long_note(answer: Any, rng: Random) -> None:
    """A note that is too long is passed over, and a shorter one may still fit."""
    word, owner = rng.choice(GOODS), rng.choice(PEOPLE)
    notes = [note(word * 2, owner, 2, 2, 2), note(word, owner, 1, 1, 1)]
    lab.expect(answer, (notes, owner, len(word)), [word])


@hw.exercise
def grep(files: dict[str, str], word: str, budget: int) -> str:
    """A search tool. `files` is a dict from name to text. A match is a line that contains `word` as
    a substring, ignoring case, so `pear` matches `PEARS`. It is written `name:number:line`. Lines
    count from 1, and files go in order of name. Return the matches joined by newlines, or
    `No matches.` if there are none. If that is longer than `budget` characters, newlines included,
    return as many of the first matches as fit together with a last line `N more matches.`, where N
    is the number left out. That may be none of them. The budget is always at least 30."""
    raise NotImplementedError


@hw.visible(2)
def lists_matches(answer: Any, rng: Random) -> None:
    """Matches are listed with their file and line number."""
    word = rng.choice(GOODS)
    files = {"b.txt": f"one\n{word.upper()}s", "a.txt": word}
    lab.expect(answer, (files, word, 99), f"a.txt:1:{word}\nb.txt:2:{word.upper()}s")
    lab.expect(answer, (files, "zzz", 99), "No matches.")


@hw.hidden(3)
def keeps_to_budget(answer: Any, rng: Random) -> None:
    """The result never exceeds the budget, its last line included, and shows as much as fits."""
    word, count = rng.choice(GOODS), rng.randint(12, 20)
    files, lines = {"a": f"{word}\n" * count}, [f"a:{n + 1}:{word}" for n in range(count)]
    three, four = ("\n".join([*lines[:n], f"{count - n} more matches."]) for n in (3, 4))
    whole = "\n".join(lines)
    for budget, expected in [(len(four), four), (len(four) - 1, three), (len(whole), whole)]:
        lab.expect(answer, (files, word, budget), expected)


@hw.hidden(1)
def one_long_line(answer: Any, rng: Random) -> None:
    """If not even one match fits, only the count is given."""
    word = rng.choice(GOODS)
    lab.expect(answer, ({"a": f"{word * 20}\n{word}"}, word, 30), "2 more matches.")
