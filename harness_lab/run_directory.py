"""The output directory of a resumable command: its lock, and its stored settings."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from harness_lab.errors import InvalidInputError
from harness_lab.files import write_atomic
from harness_lab.models.base import Json

logger = logging.getLogger(__name__)
VERSION = 1


@contextmanager
def lock_run_directory(directory: Path, settings: Json, state: Json) -> Iterator[Json]:
    """Lock a run's output directory, and yield the `state` that was stored when it first started.

    Args:
        directory: A new or empty directory, or that of a run with the same settings.
        settings: The options that determine the result. A resumed run must have the same values.
        state: Values to store if this is the first start.
    """
    path = directory / "run.json"
    if not path.exists() and any(not p.name.startswith(".") for p in directory.glob("*")):
        raise InvalidInputError(
            f"{directory} contains other files; give --out a new or empty directory."
        )
    directory.mkdir(parents=True, exist_ok=True, mode=0o700)
    try:
        lock = FileLock(directory / ".lock").acquire(timeout=0)
    except Timeout as error:
        raise InvalidInputError(
            f"Another run is using {directory}; wait for it, or change --out."
        ) from error
    with lock:
        if path.exists():
            logger.info("Resuming the run in %s", directory)
        else:
            record = {"version": VERSION, "settings": settings, "state": state}
            write_atomic(path, json.dumps(record, indent=1) + "\n")
        stored_settings, state = _read_record(path)
        if different := [name for name in settings if stored_settings.get(name) != settings[name]]:
            raise InvalidInputError(
                f"{directory} contains a run with other settings ({', '.join(different)}); "
                "give --out a new directory. Replies that the runs share come from the cache."
            )
        yield state


def strip_control_characters(line: str) -> str:
    """Replace control characters with spaces, so that untrusted text cannot control a terminal."""
    return "".join(character if character.isprintable() else " " for character in line)


def _read_record(path: Path) -> tuple[Json, Json]:
    try:
        record = json.loads(path.read_bytes())
        version, contents = record["version"], (dict(record["settings"]), dict(record["state"]))
    except (ValueError, KeyError, TypeError) as error:
        raise InvalidInputError(
            f"{path} is not a valid run record; give --out a new directory."
        ) from error
    if version != VERSION:
        raise InvalidInputError(f"{path} has version {version}, not {VERSION}; update Harness Lab.")
    return contents
