"""SQLite storage of notes, scoped to one owner. `docs/memory.md` specifies the format."""

import json
import logging
import sqlite3
import threading
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from harness_lab.errors import InvalidInputError, Unavailable

if TYPE_CHECKING:
    from harness_lab.models.base import Vectors

logger = logging.getLogger(__name__)

APPLICATION_ID, FORMAT_VERSION = 0x484C4D45, 1  # "HLME"
_SCHEMA = (
    """CREATE TABLE notes (
        id INTEGER PRIMARY KEY AUTOINCREMENT, owner TEXT NOT NULL, text TEXT NOT NULL,
        time REAL NOT NULL, used REAL NOT NULL, importance REAL NOT NULL, evidence TEXT NOT NULL,
        replaced_by INTEGER, embedder TEXT NOT NULL, vector BLOB NOT NULL)""",
    "CREATE INDEX by_owner ON notes (owner, replaced_by, id, used, importance)",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)
# The unary + disables the owner index, so that SQLite looks rows up by primary key.
_ID_FILTER = "+owner = ? AND id IN (SELECT value FROM json_each(?))"
_ACCESS_ERROR_CODES = tuple(
    f"SQLITE_{name}" for name in ("BUSY", "CANTOPEN", "FULL", "IOERR", "PERM", "READONLY")
)


@dataclass(frozen=True)
class Note:
    text: str
    time: datetime
    importance: float
    evidence: tuple[int, ...] = ()  # the ids of the notes that this one was derived from
    id: int = 0
    replaced_by: int | None = None


class NoteStore:
    def __init__(self, path: Path | None, owner: str, embedder: str) -> None:
        self.path, self.owner, self.embedder = path, owner, embedder
        self._lock, self._modification_count = threading.RLock(), 0
        with self._translate_errors():
            if path and not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                path.touch(mode=0o600)
            self._db = sqlite3.connect(
                path or ":memory:", timeout=60, isolation_level=None, check_same_thread=False
            )
            self.close = weakref.finalize(self, self._db.close)
            self._db.execute("PRAGMA secure_delete = ON")  # Overwrite deleted rows with zeros.
        with self.transaction():
            is_new = not self._fetch_value("SELECT count(*) FROM sqlite_master")
        if is_new:
            with self.transaction("IMMEDIATE"):  # Another process may have created the schema.
                for statement in (
                    () if self._fetch_value("SELECT count(*) FROM sqlite_master") else _SCHEMA
                ):
                    self._db.execute(statement)
        with self.transaction():
            self._validate_format()
        logger.debug("Opened the memory %s for owner %r (new: %s)", path, owner, is_new)

    @contextmanager
    def transaction(self, mode: str = "DEFERRED") -> Iterator[None]:
        """Run the block in a transaction of the given `mode`, or in the one already open."""
        with self._lock, self._translate_errors():
            if self._db.in_transaction:
                yield
                return
            with self._db:
                self._db.execute(f"BEGIN {mode}")
                yield

    def get_revision(self) -> tuple[int, int]:
        """Return a value that changes on every write except this connection's own inserts."""
        return self._fetch_value("PRAGMA data_version"), self._modification_count

    def insert(
        self, notes: Sequence[Note], vectors: "Vectors", replaces: Sequence[int] = ()
    ) -> list[int]:
        with self.transaction("IMMEDIATE"):
            self.get_notes([*replaces, *(id for note in notes for id in note.evidence)])
            ids = []
            for note, vector in zip(notes, vectors.astype("<f2"), strict=True):
                time, evidence = note.time.timestamp(), json.dumps(note.evidence)
                row = (self.owner, note.text, time, time, note.importance, evidence)
                query = "INSERT INTO notes VALUES (NULL, ?, ?, ?, ?, ?, ?, NULL, ?, ?)"
                cursor = self._db.execute(query, (*row, self.embedder, vector.tobytes()))
                ids.append(cursor.lastrowid or 0)
            if replaces:
                self._execute_for_ids("UPDATE notes SET replaced_by = ?", replaces, ids[0])
            return ids

    def get_notes(self, ids: Sequence[int]) -> list[Note]:
        with self.transaction():
            found = {}
            query = "SELECT text, time, importance, evidence, id, replaced_by FROM notes"
            for text, time, importance, evidence_json, *rest in self._execute_for_ids(query, ids):
                timestamp, evidence = (
                    datetime.fromtimestamp(time, UTC),
                    tuple(json.loads(evidence_json)),
                )
                found[rest[0]] = Note(text, timestamp, importance, evidence, *rest)
        if missing := [id for id in ids if id not in found]:
            raise InvalidInputError(
                f"{self.owner!r} has no note {missing[0]!r}; use an id that `add` returned."
            )
        return [found[id] for id in ids]

    def list_active_rows(self, after: int = 0) -> "np.ndarray[Any, Any]":
        """Return id, last use and importance of the unreplaced notes with an id above `after`."""
        query = "SELECT id, used, importance FROM notes WHERE owner = ? AND replaced_by IS NULL"
        rows = self._db.execute(f"{query} AND id > ? ORDER BY id", [self.owner, after])
        found = np.fromiter(rows, [("id", "i8"), ("used", "f8"), ("importance", "f8")])
        if not (abs(found["importance"] - 0.5) <= 0.5).all():
            raise ValueError("an importance is outside the range 0 to 1")
        return found

    def get_vectors(self, ids: Sequence[int]) -> "Vectors":
        rows = self._execute_for_ids("SELECT vector FROM notes", ids, order="ORDER BY id")
        blobs = [blob for (blob,) in rows]
        if len(blobs) != len(ids) or len(set(map(len, blobs))) > 1:
            raise ValueError("a vector is missing or truncated")
        vectors = np.frombuffer(b"".join(blobs), "<f2").reshape(len(ids), -1).astype(np.float32)
        if not (abs(np.einsum("ij,ij->i", vectors, vectors) - 1) < 0.01).all():
            raise ValueError("a vector does not have unit length")
        return vectors

    def touch(self, ids: Sequence[int], time: datetime) -> None:
        with self.transaction("IMMEDIATE"):
            self._execute_for_ids("UPDATE notes SET used = max(used, ?)", ids, time.timestamp())

    def delete(self, ids: Sequence[int]) -> None:
        with self.transaction("IMMEDIATE"):
            self.get_notes(ids)
            self._execute_for_ids("DELETE FROM notes", ids)

    def _execute_for_ids(
        self, statement: str, ids: Sequence[int], *values: object, order: str = ""
    ) -> list[Any]:
        self._modification_count += not statement.startswith("SELECT")
        query = f"{statement} WHERE {_ID_FILTER} {order}"
        return self._db.execute(query, [*values, self.owner, json.dumps(list(ids))]).fetchall()

    def _fetch_value(self, query: str, *values: object) -> Any:
        return (self._db.execute(query, values).fetchone() or [None])[0]

    def _validate_format(self) -> None:
        if self._fetch_value("PRAGMA application_id") != APPLICATION_ID:
            raise InvalidInputError(
                f"{self.path} is another program's database; choose another file."
            )
        if (version := self._fetch_value("PRAGMA user_version")) != FORMAT_VERSION:
            raise InvalidInputError(
                f"{self.path} has format version {version}, not {FORMAT_VERSION}; "
                "update Harness Lab."
            )
        stored_embedder = self._fetch_value(
            "SELECT embedder FROM notes WHERE owner = ? LIMIT 1", self.owner
        )
        if stored_embedder not in (None, self.embedder):
            raise InvalidInputError(
                f"The notes in {self.path} were embedded by {stored_embedder}, not by "
                f"{self.embedder}; open them with that model, or choose another file."
            )

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except (InvalidInputError, UnicodeEncodeError):
            raise
        except sqlite3.ProgrammingError as error:
            raise InvalidInputError(
                "This memory is closed; open it again with lab.Memory."
            ) from error
        except (sqlite3.Error, OSError, ValueError, TypeError, OverflowError) as error:
            code = getattr(error, "sqlite_errorname", "")
            if isinstance(error, OSError) or code.startswith(_ACCESS_ERROR_CODES):
                raise Unavailable(
                    f"The memory {self.path} cannot be used ({error}); check that the file is "
                    "writable, that the disk has free space and that no program has locked it."
                ) from error
            raise Unavailable(
                f"{self.path} is damaged or is not a memory file ({error}), and was not modified; "
                "restore a copy, or recover its notes with the .recover command of sqlite3."
            ) from error
