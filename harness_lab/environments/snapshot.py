"""An immutable set of files. Deriving one snapshot from another costs only what changed."""

import copy
import hashlib
import os
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Generic, TypeVar

from harness_lab.errors import InvalidInputError

MAX_FILES = 5_000  # both limits count only the files whose content is in memory
MAX_BYTES = 16_000_000
SHARD_COUNT = 128

T = TypeVar("T")


def normalize_path(name: str) -> str:
    """Return the canonical form of a relative file name, or raise `InvalidInputError`."""
    path = name.replace("\\", "/")
    parts = [part for part in path.split("/") if part not in ("", ".")]
    if path.startswith("/") or ".." in parts or not parts:
        raise InvalidInputError(
            f"{name!r} is not a file in the workspace; use a name like notes/a.txt."
        )
    if not name.isprintable() or len(name.encode()) > 250:
        raise InvalidInputError(
            f"{name[:40]!r} cannot be a file name; use up to 250 printable bytes."
        )
    return "/".join(parts)


def list_parents(name: str) -> list[str]:
    """Return the directories that contain `name`, outermost first: a/b/c gives a and a/b."""
    parts = name.split("/")
    return ["/".join(parts[:depth]) for depth in range(1, len(parts))]


@dataclass(eq=False)
class File:
    """One file's content: `str` if it is UTF-8, `bytes` if not, or a `Path` to read on demand."""

    content: str | bytes | Path
    size: int
    executable: bool = False
    status: os.stat_result | None = None  # of a `Path`, when it was loaded
    _retained: bytes | None = None

    @staticmethod
    def of(content: str | bytes, executable: bool = False) -> "File":
        if isinstance(content, str):
            return File(content, len(content.encode()), executable)
        try:
            return File(content.decode(), len(content), executable)
        except UnicodeDecodeError:
            return File(content, len(content), executable)

    def get_source_path(self) -> Path | None:
        return self.content if isinstance(self.content, Path) and self._retained is None else None

    def read_bytes(self) -> bytes:
        if isinstance(self.content, Path):
            return self.content.read_bytes() if self._retained is None else self._retained
        return self.content.encode() if isinstance(self.content, str) else self.content

    def retain_content(self) -> None:
        """Keep the content in memory, because the file on disk is about to be replaced."""
        self._retained = self.read_bytes()

    def read_text(self) -> str:
        if isinstance(self.content, str):
            return self.content
        return self.read_bytes().decode(errors="replace")

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.read_bytes()).hexdigest()

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, File):
            return False
        if (self.size, self.executable) != (other.size, other.executable):
            return False
        if self.status and other.status and self.content == other.content:
            return self.status.st_mtime_ns == other.status.st_mtime_ns
        try:
            return self.content == other.content or self.read_bytes() == other.read_bytes()
        except OSError:  # the file on disk has been deleted
            return False

    def __repr__(self) -> str:
        if self.status:  # task ids hash the repr, so it must change with the file
            return f"<file of {self.size} bytes, modified at {self.status.st_mtime_ns} ns>"
        return repr(self.content)


@dataclass(frozen=True)
class _ShardedMap(Generic[T]):
    """An immutable dict split by key hash, so that an update copies only the shards it changes."""

    shards: tuple[dict[str, T], ...] = field(default=({},) * SHARD_COUNT)

    @staticmethod
    def _get_index(key: str) -> int:
        return zlib.crc32(key.encode(errors="replace")) % SHARD_COUNT  # hash() differs by process

    def get(self, key: str) -> T | None:
        return self.shards[self._get_index(key)].get(key)

    def with_changes(self, changes: Mapping[str, T | None]) -> "_ShardedMap[T]":
        shards = list(self.shards)
        for key, value in changes.items():
            index = self._get_index(key)
            if shards[index] is self.shards[index]:
                shards[index] = dict(shards[index])
            if value is None:
                shards[index].pop(key, None)
            else:
                shards[index][key] = value
        return _ShardedMap(tuple(shards)) if changes else self

    def find_changes(self, other: "_ShardedMap[T]") -> Iterator[str]:
        for new, old in zip(self.shards, other.shards, strict=True):
            if new is not old:
                yield from old.keys() - new.keys()
                for key, value in new.items():
                    if value is not (previous := old.get(key)) and value != previous:
                        yield key


class Snapshot(Mapping[str, str]):
    """A read-only mapping from relative file names to text, in sorted order.

    Create one with `Snapshot.of`. Bytes that are not UTF-8 appear as U+FFFD in the text, and
    `read_bytes` returns them unchanged.
    """

    def __init__(self) -> None:
        self._files: _ShardedMap[File] = _ShardedMap()
        self._directories: _ShardedMap[int] = _ShardedMap()  # the file count below each
        self._memory_file_count = self.memory_bytes = self._disk_file_count = 0
        self.source_directory: Path | None = None  # set by `load_directory`, and inherited
        self.empty_directories: tuple[str, ...] = ()  # made by commands; ignored by `==`

    @staticmethod
    def of(files: Mapping[str, str | bytes | File]) -> "Snapshot":
        """Validate `files` and return them as a snapshot. A snapshot is returned unchanged."""
        return files if isinstance(files, Snapshot) else Snapshot().with_changes(files)

    def with_changes(self, changes: Mapping[str, str | bytes | File | None]) -> "Snapshot":
        """Return a snapshot that shares all unchanged files with this one.

        Args:
            changes: The new content for each name, or None to delete the file. A file that is
                given as `str` or `bytes` keeps its executable bit.
        """
        normalized = {normalize_path(name): content for name, content in changes.items()}
        if len(normalized) < len(changes):
            raise InvalidInputError("Two names in the workspace mean the same file; remove one.")
        updates: dict[str, File | None] = {}
        directory_deltas: Counter[str] = Counter()
        memory_count, memory_bytes = self._memory_file_count, self.memory_bytes
        disk_count = self._disk_file_count
        for name, content in normalized.items():
            old = self._files.get(name)
            if isinstance(content, str | bytes):
                content = File.of(content, executable=bool(old and old.executable))
            elif not isinstance(content, File | None):
                raise InvalidInputError(
                    f"The content of {name!r} is {type(content).__name__}; pass str or bytes."
                )
            if content is old or content == old:
                continue
            updates[name] = content
            for file, sign in ((old, -1), (content, 1)):
                if file and isinstance(file.content, Path):
                    disk_count += sign
                elif file:
                    memory_count += sign
                    memory_bytes += sign * file.size
            for parent in list_parents(name):
                directory_deltas[parent] += bool(content) - bool(old)
        if not updates:
            return self
        if memory_count > MAX_FILES or memory_bytes > MAX_BYTES:
            raise InvalidInputError(
                f"A workspace holds at most {MAX_FILES:,} files and {MAX_BYTES // 10**6} MB; "
                "use fewer or smaller files."
            )
        counts = {
            name: (self._directories.get(name) or 0) + delta or None
            for name, delta in directory_deltas.items()
            if delta
        }
        files, directories = (
            self._files.with_changes(updates),
            self._directories.with_changes(counts),
        )
        if both := [
            name for name in (*updates, *counts) if directories.get(name) and files.get(name)
        ]:
            raise InvalidInputError(
                f"{min(both)!r} is both a file and a folder; rename one of them."
            )
        result = self.with_metadata(self.source_directory, self.empty_directories)
        result._files, result._directories, result._disk_file_count = files, directories, disk_count
        result._memory_file_count, result.memory_bytes = memory_count, memory_bytes
        vars(result).pop("_names", None)
        return result

    def with_metadata(
        self, source_directory: Path | None, empty_directories: Iterable[str] = ()
    ) -> "Snapshot":
        """Return the same files with other values for these two attributes."""
        result = copy.copy(self)
        result.source_directory = source_directory
        result.empty_directories = tuple(empty_directories)
        return result

    def find_changes(self, earlier: Mapping[str, str]) -> list[str]:
        """Return the sorted names of the files added, modified or deleted since `earlier`."""
        return sorted(self._files.find_changes(Snapshot.of(earlier)._files))

    def get_file(self, name: str) -> File:
        if not isinstance(name, str) or (file := self._files.get(name)) is None:
            raise KeyError(name)
        return file

    def read_bytes(self, name: str) -> bytes:
        return self.get_file(name).read_bytes()

    def get_size(self, name: str) -> int:
        """Return the file's size in bytes, without reading it."""
        return self.get_file(name).size

    def get_source_path(self, name: str) -> Path | None:
        """Return the path of a file that `load_directory` found and that is still unchanged."""
        return self.get_file(name).get_source_path()

    def is_directory(self, name: str) -> bool:
        return self._directories.get(name) is not None

    def to_plain_dict(self) -> dict[str, str] | None:
        """Return `dict(self)`, or None if a file is binary, executable or on disk."""
        texts = {
            name: file.content
            for shard in self._files.shards
            for name, file in shard.items()
            if isinstance(file.content, str) and not file.executable
        }
        return {name: texts[name] for name in sorted(texts)} if len(texts) == len(self) else None

    def __deepcopy__(self, memo: object) -> Mapping[str, str]:
        """Return a dict if possible, so that `dataclasses.asdict(trace)` can be saved as JSON."""
        texts = self.to_plain_dict()
        return self if texts is None else texts

    @cached_property
    def _names(self) -> list[str]:
        return sorted(name for shard in self._files.shards for name in shard)

    def __getitem__(self, name: str) -> str:
        return self.get_file(name).read_text()

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and self._files.get(name) is not None

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return self._memory_file_count + self._disk_file_count

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Snapshot):
            return len(self) == len(other) and not any(self._files.find_changes(other._files))
        if not isinstance(other, Mapping):
            return NotImplemented
        return len(self) == len(other) and all(
            name in self and self[name] == text for name, text in other.items()
        )

    def __or__(self, other: Mapping[str, str | bytes]) -> "Snapshot":
        if isinstance(other, Snapshot):
            return self.with_changes({name: other.get_file(name) for name in other})
        return self.with_changes(other)

    def __ror__(self, other: Mapping[str, str | bytes]) -> "Snapshot":
        return Snapshot.of(other) | self

    def __repr__(self) -> str:
        return repr({name: self.get_file(name) for name in self})
