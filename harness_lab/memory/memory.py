"""The public interface of long-term memory, and its two tools."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

from harness_lab.errors import InvalidInputError
from harness_lab.memory.importance import importance as rate_importance
from harness_lab.memory.ranking import NoteIndex, ScoreComponents
from harness_lab.memory.store import Note, NoteStore
from harness_lab.models.base import Model
from harness_lab.models.cache import load_model
from harness_lab.tools.tool import Tool

DEFAULT_WEIGHTS = ScoreComponents(recency=1.5, importance=1.0, relevance=3.0)
BATCH_SIZE = 256  # notes per transaction in `extend`


@dataclass(frozen=True)
class RecallResult:
    note: Note
    score: float
    parts: ScoreComponents  # each normalized to the range 0 to 1, before weighting


class Memory:
    """One owner's notes, retrieved by recency, importance and relevance.

    Args:
        path: The SQLite file, which is created if necessary. None keeps the notes in RAM.
        owner: The name of a person or project. Other owners' notes in the file are inaccessible.
        model: Embeds the notes and rates their importance. Defaults to `load_model()`.
    """

    def __init__(self, path: str | Path | None, owner: str, model: Model | None = None) -> None:
        if not isinstance(owner, str) or not owner.strip() or not owner.isprintable():
            raise InvalidInputError(
                f"owner={owner!r} is not valid; pass the name of a person or a project."
            )
        self.owner, self.model = owner, model or load_model()
        self._store = NoteStore(
            None if path is None else Path(path).expanduser().absolute(), owner, self.model.embedder
        )
        self._index = NoteIndex(self._store)
        len(self)  # Loads every vector, so that a corrupt file is reported immediately.

    def add(
        self,
        text: str,
        time: datetime | None = None,
        importance: float | None = None,
        evidence: Sequence[int] = (),
        replaces: Sequence[int] = (),
    ) -> int:
        """Save a note and return its id.

        Args:
            text: The note's text.
            time: When the event happened. Defaults to now.
            importance: From 0 to 1. By default the model rates it.
            evidence: The ids of the notes that this one was derived from.
            replaces: The ids of outdated notes. They stay in the file but are no longer recalled.
        """
        note = self._create_note(text, time, importance, (*evidence, *replaces))
        return self._store.insert([note], self.model.embed([note.text]), replaces)[0]

    def extend(
        self, entries: Iterable[tuple[str, datetime] | tuple[str, datetime, float]]
    ) -> list[int]:
        """Save many notes, embedding them in batches, and return their ids.

        Args:
            entries: Each is `(text, time)` or `(text, time, importance)`, as for `add`.
        """
        notes = [self._create_note(*entry) for entry in entries]
        batches = [notes[start : start + BATCH_SIZE] for start in range(0, len(notes), BATCH_SIZE)]
        return [
            id
            for batch in batches
            for id in self._store.insert(batch, self.model.embed([note.text for note in batch]))
        ]

    def recall(
        self,
        query: str,
        k: int = 3,
        *,
        recency: float = DEFAULT_WEIGHTS.recency,
        importance: float = DEFAULT_WEIGHTS.importance,
        relevance: float = DEFAULT_WEIGHTS.relevance,
    ) -> list[RecallResult]:
        """Return the notes with the highest weighted score, in descending order.

        Args:
            query: The text to search for.
            k: The maximum number of notes to return.
            recency: The weight of how recently a note was written or touched.
            importance: The weight of a note's importance.
            relevance: The weight of the cosine similarity between a note and `query`.
        """
        weights = ScoreComponents(recency, importance, relevance)
        if not (isinstance(k, int) and k >= 1 and all(0 <= w < math.inf for w in weights)):
            raise InvalidInputError(
                f"k must be a positive integer and the weights finite and non-negative; got "
                f"k={k!r}, recency={recency!r}, importance={importance!r}, "
                f"relevance={relevance!r}."
            )
        [vector] = self.model.embed([_validate_text(query)])
        with self._store.transaction():
            self._index.refresh()
            matches = self._index.search(vector, k, weights)
            notes = self._store.get_notes([id for id, _, _ in matches])
        return [RecallResult(note, *match[1:]) for note, match in zip(notes, matches, strict=True)]

    def touch(self, *ids: int, time: datetime | None = None) -> None:
        """Mark notes as used, which resets their recency.

        Args:
            *ids: The notes' ids.
            time: When they were used. Defaults to now.
        """
        self._store.get_notes(ids)
        self._store.touch(ids, _validate_time(time))

    def forget(self, *ids: int) -> None:
        """Erase notes from the file.

        Args:
            *ids: The notes' ids.
        """
        self._store.delete(ids)

    def tools(self) -> list[Tool]:
        """Return the tools `remember` and `recall`. Both are bound to this memory's owner."""

        def remember(text: str) -> str:
            """Save a fact for later."""
            self.add(text)
            return "Saved."

        def recall(question: str) -> list[str]:
            """The saved facts that bear on a question, oldest first."""
            notes = sorted((match.note for match in self.recall(question)), key=lambda n: n.time)
            return [note.text for note in notes] or ["Nothing is saved yet."]

        return [Tool(remember), Tool(recall)]

    def close(self) -> None:
        """Close the database connection."""
        self._store.close()

    def __getitem__(self, id: int) -> Note:
        return self._store.get_notes([id])[0]

    def __iter__(self) -> Iterator[Note]:
        with self._store.transaction():
            return iter(self._store.get_notes(self._store.list_active_rows()["id"].tolist()))

    def __len__(self) -> int:
        with self._store.transaction():
            self._index.refresh()
            return len(self._index.ids)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Memory of {self.owner}: {len(self)} notes>"

    def _create_note(
        self,
        text: str,
        time: datetime | None = None,
        importance: float | None = None,
        evidence: Sequence[int] = (),
    ) -> Note:
        text, time = _validate_text(text), _validate_time(time)
        if importance is None:
            importance = rate_importance(self.model, text)
        if not (isinstance(importance, int | float) and 0 <= importance <= 1):
            raise InvalidInputError(
                f"importance={importance!r} is not a number from 0 to 1; normalize it first."
            )
        if not all(isinstance(id, int) for id in evidence):
            raise InvalidInputError("`evidence` and `replaces` must contain ids; pass `note.id`.")
        return Note(text, time, float(importance), tuple(dict.fromkeys(evidence)))


def _validate_text(text: object) -> str:
    if not isinstance(text, str) or not text.strip():
        raise InvalidInputError(f"A note or query must be a non-empty string; got {text!r}.")
    return text.strip().encode(errors="replace").decode()


def _validate_time(time: object) -> datetime:
    if not isinstance(time, datetime | None):
        raise InvalidInputError(f"time={time!r} is not valid; pass a datetime, or None for now.")
    return time or datetime.now(UTC)
