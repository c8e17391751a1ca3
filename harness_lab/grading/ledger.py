"""A grading run's SQLite store: every file ever downloaded, its marks, and the run's state.

Files accumulate, and `selection` determines which one counts from all of them. That makes the
result independent of the order in which downloads are graded.
"""

import hashlib
import json
import logging
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from harness_lab.errors import InvalidInputError
from harness_lab.grading.assignment import extract_written_answers, parse_assignment
from harness_lab.grading.identity import Student, get_attachment_id
from harness_lab.grading.marking import Mark, Marks, Scheme
from harness_lab.grading.submissions import SubmittedFile

logger = logging.getLogger(__name__)

LEDGER_NAME = "marks.sqlite3"
SCHEMA_VERSION = 2
_SCHEMA = (
    """CREATE TABLE files (
        name TEXT, id TEXT, late INTEGER, lms TEXT DEFAULT '',
        upload TEXT DEFAULT '', path TEXT DEFAULT '', source TEXT DEFAULT '',
        attachment_id INTEGER DEFAULT 0, first_seen REAL DEFAULT 0, last_seen REAL DEFAULT 0,
        note TEXT, cells TEXT, all_cells TEXT, key TEXT, marks TEXT,
        UNIQUE (name, upload, path)
    )""",
    "CREATE TABLE state (name TEXT PRIMARY KEY, value TEXT)",
    """CREATE VIEW students AS SELECT name, id, late, note, cells, key, marks FROM (
        SELECT *, row_number() OVER (
            PARTITION BY name ORDER BY cells IS NULL, attachment_id DESC, last_seen DESC
        ) AS position FROM files
    ) WHERE position = 1""",
)


@dataclass(frozen=True)
class StoredFile:
    """A file in the ledger, without its cells.

    Attributes:
        row_id: The key for `Ledger.get_cells` and `Ledger.record_marks`.
        upload: A digest of all files that the student had in the same download.
        path: Its path in the download. Empty if it was migrated from schema version 1.
        source: The absolute path of the download.
        attachment_id: The highest Canvas attachment id in the upload, or 0.
        first_seen: The earliest modification time that a download gave the upload.
        last_seen: The latest such time.
        error: Why the file is unreadable, or "".
        digest: A digest of its code and written answers.
        marks: None if it has not been marked with the current assignment and seed.
    """

    row_id: int
    student: Student
    upload: str
    path: str
    source: str
    attachment_id: int
    first_seen: float
    last_seen: float
    error: str
    digest: str
    written_answers: dict[str, str]
    marks: Marks | None

    @property
    def name(self) -> str:
        return PurePosixPath(self.path).name or "the earlier submission"


class Ledger:
    """Reads and writes one run's store. Marks are committed as they arrive."""

    def __init__(self, connection: sqlite3.Connection, scheme: Scheme | None) -> None:
        self._connection = connection
        if scheme:
            self.set_state("scheme", [scheme.code, scheme.seed, scheme.visible_only])
        if not (stored := self.get_state("scheme")):
            raise InvalidInputError("This run has no results yet; run its grade command again.")
        self.scheme = scheme or Scheme(*stored)
        self.assignment = parse_assignment(self.scheme.code)
        self._scheme_key = _hash_json(stored)

    def add_upload(self, files: Sequence[SubmittedFile], source: str) -> None:
        """Store one student's files from the download at `source`. Repeating it has no effect."""
        contents: dict[str, tuple[str, str | None, str | None]] = {}
        for file in files:
            try:
                content = file.read()
                code_cells, all_cells = map(json.dumps, (content.code_cells, content.all_cells))
                contents[file.path] = ("", code_cells, all_cells)
            except InvalidInputError as error:
                contents[file.path] = (str(error), None, None)
        name = files[0].student.name
        upload = _hash_json([[PurePosixPath(path).name, *rest] for path, rest in contents.items()])
        attachment_id = max(get_attachment_id(f.path) * (f.student.lms == "canvas") for f in files)
        modified_at = max(file.modified_at for file in files)
        self._delete_removed_files(name, source, upload, contents)
        for file in files:
            self._connection.execute(
                "INSERT INTO files VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL, NULL) "
                "ON CONFLICT DO UPDATE SET first_seen = min(first_seen, excluded.first_seen), "
                "last_seen = max(last_seen, excluded.last_seen)",
                [*asdict(file.student).values(), upload, file.path, source, attachment_id]
                + [modified_at, modified_at, *contents[file.path]],
            )
        self._connection.execute(
            "UPDATE files SET (key, marks) = (SELECT key, marks FROM files AS other WHERE "
            "other.name = files.name AND other.cells = files.cells AND other.key = :key) "
            "WHERE name = :name AND key IS NOT :key",
            {"name": name, "key": self._scheme_key},
        )

    def delete_files(self) -> None:
        self._connection.execute("DELETE FROM files")

    def load_files(self) -> list[StoredFile]:
        self._connection.commit()
        return [self._load_file(row) for row in self._query("SELECT rowid, * FROM files")]

    def get_cells(self, row_id: int, include_markdown: bool = False) -> list[str]:
        query = "SELECT cells, all_cells FROM files WHERE rowid = ?"
        [(code_cells, all_cells)] = self._query(query, row_id)
        return list(json.loads((include_markdown and all_cells) or code_cells or "[]"))

    def record_marks(self, row_id: int, marks: Marks) -> None:
        key = None if marks.retry else self._scheme_key
        with self._connection:
            query = "UPDATE files SET key = ?, marks = ? WHERE rowid = ?"
            self._query(query, key, json.dumps(asdict(marks)), row_id)

    def get_state(self, name: str, default: Any = None) -> Any:
        row = self._query("SELECT value FROM state WHERE name = ?", name).fetchone()
        return json.loads(row[0]) if row else default

    def set_state(self, name: str, value: object) -> None:
        with self._connection:
            self._query("REPLACE INTO state VALUES (?, ?)", name, json.dumps(value))

    def _query(self, query: str, *parameters: object) -> sqlite3.Cursor:
        return self._connection.execute(query, parameters)

    def _delete_removed_files(
        self, name: str, source: str, upload: str, contents: dict[str, Any]
    ) -> None:
        """Forget an upload from which staff have since removed files, leaving the rest as is."""
        query = "SELECT upload, path, all_cells FROM files WHERE name = ? AND source = ?"
        uploads: dict[str, set[tuple[str, str | None]]] = {}
        for digest, path, all_cells in self._query(query, name, source):
            uploads.setdefault(digest, set()).add((path, all_cells))
        current = {(path, all_cells) for path, (_, _, all_cells) in contents.items()}
        for digest, earlier in uploads.items():
            if digest != upload and current < earlier:
                self._query("DELETE FROM files WHERE name = ? AND upload = ?", name, digest)

    def _load_file(self, row: sqlite3.Row) -> StoredFile:
        marks = _parse_marks(row["marks"]) if row["marks"] else None
        is_current = marks and (marks.retry or row["key"] == self._scheme_key)
        written_answers = {}
        if self.assignment.written_exercises and row["all_cells"]:
            written_answers = extract_written_answers(self.assignment, json.loads(row["all_cells"]))
        return StoredFile(
            row_id=row["rowid"],
            student=Student(row["name"], row["id"], bool(row["late"]), row["lms"]),
            upload=row["upload"],
            path=row["path"],
            source=row["source"],
            attachment_id=row["attachment_id"],
            first_seen=row["first_seen"],
            last_seen=row["last_seen"],
            error=row["note"] if row["cells"] is None else "",
            digest=_hash_json([row["cells"], written_answers]),
            written_answers=written_answers,
            marks=marks if is_current else None,
        )


@contextmanager
def open_ledger(output_directory: Path, scheme: Scheme | None = None) -> Iterator[Ledger]:
    """Open the store in `output_directory`. Without `scheme`, use that of the last run."""
    path = output_directory / LEDGER_NAME
    if not (scheme or path.is_file()):
        raise InvalidInputError(f"There is no {path}; give the --out directory of a grading run.")
    try:
        with closing(sqlite3.connect(path)) as connection:
            connection.row_factory = sqlite3.Row
            connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;")
            _migrate_schema(connection, path)
            yield Ledger(connection, scheme)
    except sqlite3.Error as error:
        raise InvalidInputError(
            f"{path} cannot be used ({error}); check the free space, or move it aside to regrade."
        ) from error


def _migrate_schema(connection: sqlite3.Connection, path: Path) -> None:
    """Create the tables, in one transaction with the rows of version 1's table `students`."""
    [(version,)] = connection.execute("PRAGMA user_version")
    if version > SCHEMA_VERSION:
        raise InvalidInputError(f"{path} has schema version {version}; update Harness Lab.")
    if version == SCHEMA_VERSION:
        return
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        rows = []
        if connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'students'").fetchall():
            rows = connection.execute("SELECT * FROM students").fetchall()
            connection.execute("DROP TABLE students")
            logger.info("Migrating %d students in %s", len(rows), path)
        for statement in _SCHEMA:
            connection.execute(statement)
        fractions = {}
        for name, student_id, late, note, cells, key, stored_marks in rows:
            marks = _parse_marks(stored_marks) if stored_marks else Marks()
            if maximum := sum(mark.points for mark in marks.marks):
                fractions[name] = marks.total / maximum
            # Version 1 scored an untouched handout as zero, so zeros are marked again.
            connection.execute(
                "INSERT INTO files (name, id, late, note, cells, key, marks) "
                "VALUES (?, ?, ?, ?, ?, ?, ?)",
                [name, student_id, late, note, cells, key if marks.total else None, stored_marks],
            )
        state = json.dumps({"migrated_fractions": fractions})
        connection.execute("INSERT INTO state VALUES ('exports', ?)", [state])
        connection.execute(f"PRAGMA user_version = {SCHEMA_VERSION}")


def _parse_marks(text: str) -> Marks:
    fields = json.loads(text)
    return Marks(**{**fields, "marks": [Mark(**mark) for mark in fields["marks"]]})


def _hash_json(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()
