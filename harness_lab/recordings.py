"""The content-addressed store for every slow or unportable effect, keyed by the whole request.

Shipped recordings are sorted JSON Lines, one file a lesson. The user's cache is a SQLite database,
so that concurrent writers and killed processes do not corrupt it.
"""

import hashlib
import json
import logging
import sqlite3
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from datetime import date
from functools import cache
from pathlib import Path
from typing import Any, Literal
from weakref import WeakValueDictionary

from harness_lab import settings
from harness_lab.errors import InvalidInputError, Unavailable
from harness_lab.local_recordings import add_local_recordings

Json = dict[str, Any]
Source = Literal["live", "recorded", "cached", "scripted"]
_Entries = dict[str, tuple[str, Source]]  # key -> (the entry as a line of JSON, its source)

logger = logging.getLogger(__name__)

_KEY_SLICE = slice(len('{"key": "'), len('{"key": "') + 32)  # Indexing a file parses no JSON.
_SCHEMA = """
CREATE TABLE IF NOT EXISTS entries (key TEXT, digest TEXT, line TEXT, PRIMARY KEY (key, digest));
CREATE TABLE IF NOT EXISTS last_seen (name TEXT PRIMARY KEY, digest TEXT);
"""

_file_lock = threading.Lock()  # Guards the recordings index and the recording log.
_database_lock = threading.Lock()  # SQLite's own busy handler polls, which is slower.
_unwritten_rows: deque[tuple[str, str, str]] = deque()
_key_locks: "WeakValueDictionary[str, threading.RLock]" = WeakValueDictionary()
_key_locks_lock = threading.Lock()


@dataclass(frozen=True)
class Effect:
    """A real executor of requests, such as a model or the shell.

    Args:
        name: The namespace of its entries. It is part of every key.
        identify: Returns its digest and the version of its runtime, or raises `Unavailable`.
        run: Executes a batch of requests and returns one result for each.
        is_model: Whether replay mode forbids calling it.
    """

    name: str
    identify: Callable[[], tuple[str, str]]
    run: Callable[[Sequence[Json]], Sequence[Json]]
    is_model: bool = True

    def compute_key(self, request: Json) -> str:
        """Return the key of `request`. Dictionary order counts: a schema's order sets a reply's."""
        return hashlib.sha256(json.dumps([self.name, request]).encode()).hexdigest()[:32]


def fetch_results(effect: Effect, requests: Sequence[Json]) -> list[tuple[Json, Source]]:
    """Return the result and the source of each request, as HARNESS_LAB_MODE directs.

    Thread-safe: concurrent equal requests make one real call, and the others read the cache.

    Args:
        effect: Executes the requests that are neither recorded nor cached.
        requests: JSON-serializable requests.
    """
    mode, keys = settings.get_mode(), [effect.compute_key(request) for request in requests]
    entries: _Entries = {}
    if mode == "live" and not effect.is_model:
        try:
            effect.identify()
        except Unavailable:  # Without a shell, a live model still gets the recorded commands.
            mode = "auto"
    if mode != "live":
        with _file_lock:
            index = add_local_recordings(load_shipped_recordings(settings.RECORDING_DIRECTORY))
        entries = {key: (index[key], "recorded") for key in keys if key in index}
    if pending := {key: r for key, r in zip(keys, requests, strict=True) if key not in entries}:
        entries |= _fetch_unrecorded(effect, pending, mode)
    if log_path := settings.get_recording_log_path():
        with _file_lock, log_path.open("ab") as log:
            log.write("".join(f"{line}\n" for line, _ in entries.values()).encode())
    for key, (_, source) in entries.items():
        logger.debug("Request %s to %s: %s", key, effect.name, source)
    return [(_parse_result(entries[key][0]), entries[key][1]) for key in keys]


@cache
def load_shipped_recordings(directory: Path) -> dict[str, str]:
    """Return the lines of the `.jsonl` files in `directory`, by key."""
    paths = sorted(directory.glob("*.jsonl"))
    lines = (line for path in paths for line in path.read_text(encoding="utf-8").splitlines())
    return {line[_KEY_SLICE]: line for line in lines}


def count_cached_entries() -> int:
    """Return the number of entries in the user's cache."""
    with _open_cache() as database:
        return int(database.execute("SELECT count(*) FROM entries").fetchone()[0])


def _parse_result(line: str) -> Json:
    try:
        return dict(json.loads(line)["answer"])
    except (ValueError, KeyError, TypeError) as error:
        raise InvalidInputError(
            f"The recording {line[_KEY_SLICE]} is corrupt; restore {settings.RECORDING_DIRECTORY} "
            "from git, or install the package again."
        ) from error


def _fetch_unrecorded(effect: Effect, requests: dict[str, Json], mode: str) -> _Entries:
    """Read `requests` from the cache, and execute and store those that it lacks."""
    try:
        digest, version = _identify_effect(effect, mode)
    except Unavailable:
        entries = {} if mode == "live" else _read_cache(effect.name, None, requests)
        if len(entries) < len(requests):
            raise
        return entries
    with _lock_keys(() if mode == "live" else requests):
        entries = _read_cache(effect.name, digest, () if mode == "live" else requests)
        if missing := [key for key in requests if key not in entries]:
            results = effect.run([requests[key] for key in missing])
            today = str(date.today())
            origin = {"model": effect.name, "digest": digest, "version": version, "date": today}
            for key, result in zip(missing, results, strict=True):
                entries[key] = (json.dumps({"key": key, **origin, "answer": result}), "live")
            _write_cache([(key, digest, entries[key][0]) for key in missing])
    return entries


def _identify_effect(effect: Effect, mode: str) -> tuple[str, str]:
    """Return the digest and version of `effect`, or raise the reason why it cannot be called."""
    if mode == "replay" and effect.is_model:
        raise Unavailable(
            "This request has no recording and HARNESS_LAB_MODE is replay; to call a real model, "
            f"install Ollama, run {settings.format_command('setup')} and unset HARNESS_LAB_MODE."
        )
    try:
        return effect.identify()
    except Unavailable as error:
        if effect.is_model and mode == "auto":
            raise Unavailable(f"This request has no recording. {error}") from error
        raise


@contextmanager
def _lock_keys(keys: Iterable[str]) -> Iterator[None]:
    """Hold one lock for each key. They are acquired in sorted order, to prevent a deadlock."""
    with _key_locks_lock:
        locks = [_key_locks.setdefault(key, threading.RLock()) for key in sorted(keys)]
    with ExitStack() as stack:
        for lock in locks:
            stack.enter_context(lock)
        yield


def _read_cache(name: str, digest: str | None, keys: Iterable[str]) -> _Entries:
    """Return the cached entries of `digest`. None means the digest last seen under `name`."""
    with _open_cache() as database:
        row = database.execute("SELECT digest FROM last_seen WHERE name = ?", [name]).fetchone()
        if digest is None:
            digest = row[0] if row else ""
        elif row != (digest,):
            database.execute("REPLACE INTO last_seen VALUES (?, ?)", [name, digest])
        query = "SELECT line FROM entries WHERE key = ? AND digest = ?"
        rows = {key: database.execute(query, [key, digest]).fetchone() for key in keys}
    return {key: (row[0], "cached") for key, row in rows.items() if row}


def _write_cache(rows: list[tuple[str, str, str]]) -> None:
    """Commit `rows`. Threads that wait for the database share one commit, which syncs the disk."""
    _unwritten_rows.extend(rows)
    with _open_cache() as database:
        batch = [_unwritten_rows.popleft() for _ in range(len(_unwritten_rows))]
        if batch:
            database.executemany("REPLACE INTO entries VALUES (?, ?, ?)", batch)


@contextmanager
def _open_cache() -> Iterator[sqlite3.Connection]:
    """Open the cache for one transaction."""
    path = settings.get_cache_directory() / "answers-v1.sqlite3"
    try:
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        with _database_lock, closing(sqlite3.connect(path, timeout=60)) as database, database:
            database.executescript(_SCHEMA)
            yield database
    except (sqlite3.Error, OSError) as error:
        raise Unavailable(
            f"The cache {path} cannot be used ({error}); "
            "move it aside, or set HARNESS_LAB_CACHE to a writable directory."
        ) from error
