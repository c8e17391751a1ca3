"""The replies of one optimizer run, in SQLite, so that the run can resume.

Unlike the cache, the journal is read in every HARNESS_LAB_MODE and moves with its run directory.
"""

import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from harness_lab.errors import InvalidInputError
from harness_lab.models.base import Reply

_REPLY_ADAPTER = TypeAdapter(Reply)
# Without a row id, the rows are stored in key order and not in order of completion.
_SCHEMA = "CREATE TABLE IF NOT EXISTS calls (key TEXT PRIMARY KEY, reply TEXT) WITHOUT ROWID"


def read_reply(path: Path, key: str) -> Reply | None:
    """Return the reply stored under `key`, if any. A live reply is returned as `cached`."""
    if not (row := _execute_statement(path, "SELECT reply FROM calls WHERE key = ?", key)):
        return None
    try:
        reply = _REPLY_ADAPTER.validate_json(row[0])
    except ValidationError as error:
        raise _build_error(path, f"the reply with key {key} is invalid") from error
    return replace(reply, source="cached") if reply.source == "live" else reply


def write_reply(path: Path, key: str, reply: Reply) -> None:
    serialized = _REPLY_ADAPTER.dump_json(reply).decode()
    _execute_statement(path, "INSERT OR IGNORE INTO calls VALUES (?, ?)", key, serialized)


def _execute_statement(path: Path, statement: str, *values: str) -> tuple[str] | None:
    try:
        with closing(sqlite3.connect(path, timeout=60)) as connection, connection:
            connection.execute(_SCHEMA)
            return next(connection.execute(statement, values), None)
    except sqlite3.Error as error:
        raise _build_error(path, str(error)) from error


def _build_error(path: Path, reason: str) -> InvalidInputError:
    return InvalidInputError(
        f"The journal {path} cannot be used ({reason}); check the free disk space, "
        "or move the file away: its replies are also in the cache."
    )
