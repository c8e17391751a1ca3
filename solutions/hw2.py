"""Solutions to homework 2."""

from pathlib import PurePosixPath
from typing import Any

import harness_lab as lab


def rescale(values: list[float]) -> list[float]:
    low, high = min(values, default=0), max(values, default=0)
    return [(value - low) / (high - low) if high > low else 0.5 for value in values]


def nearest_rules(files: dict[str, str], path: str) -> list[str]:
    names = [str(directory / "AGENTS.md") for directory in reversed(PurePosixPath(path).parents)]
    return [files[name] for name in names if name in files]


def compact(model: lab.Model, messages: list[lab.Message], keep: int) -> list[lab.Message]:
    cut = len(messages) - keep
    if cut < 3:
        return messages
    summary = model.chat("\n".join(message["content"] for message in messages[1:cut])).text
    return [messages[0], lab.user(f"Earlier: {summary}"), *messages[cut:]]


def recall(notes: list[dict[str, Any]], owner: str, budget: int) -> list[str]:
    own_notes = [note for note in notes if note["owner"] == owner]
    parts = [
        rescale([note[key] for note in own_notes]) for key in ("time", "importance", "relevance")
    ]
    taken = []
    for n in sorted(range(len(own_notes)), key=lambda n: -sum(part[n] for part in parts)):
        if len(own_notes[n]["text"]) > budget:
            continue
        budget -= len(own_notes[n]["text"])
        taken.append(own_notes[n])
    return [note["text"] for note in sorted(taken, key=lambda note: note["time"])]


def grep(files: dict[str, str], word: str, budget: int) -> str:
    found = [
        f"{name}:{number}:{line}"
        for name in sorted(files)
        for number, line in enumerate(files[name].splitlines(), 1)
        if word.lower() in line.lower()
    ]
    result, shown = "\n".join(found) or "No matches.", len(found)
    while len(result) > budget:
        shown -= 1
        result = "\n".join([*found[:shown], f"{len(found) - shown} more matches."])
    return result
