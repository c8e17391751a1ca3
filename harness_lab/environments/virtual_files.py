"""The file system that code in Monty sees: an environment's files, mounted at /workspace."""

import errno
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any

import pydantic_monty as monty
from pydantic_monty.os_access import path_from_arg

from harness_lab.environments.base import MAX_BYTES, Environment
from harness_lab.environments.snapshot import File, list_parents
from harness_lab.errors import InvalidInputError

ROOT = PurePosixPath("/workspace")
FIXED_TIME = 1_735_689_600  # every file's modification time, so that output is reproducible

PathOrHandle = PurePosixPath | monty.MontyFileHandle


def _get_name(path: PathOrHandle) -> str:
    return "/".join(path_from_arg(path).parts[2:])


def _is_in_workspace(path: PathOrHandle) -> bool:
    return path_from_arg(path).is_relative_to(ROOT)


def _make_error(code: int, *paths: PathOrHandle) -> OSError:
    """Return an error whose text is the same on every operating system."""
    number, reason = {
        errno.ENOENT: (2, "No such file or directory"),
        errno.EEXIST: (17, "File exists"),
        errno.ENOTDIR: (20, "Not a directory"),
        errno.EISDIR: (21, "Is a directory"),
        errno.EINVAL: (22, "Invalid argument"),
        errno.ENOSPC: (28, "No space left on device"),
        errno.ENOTEMPTY: (39, "Directory not empty"),
    }[code]
    names = " -> ".join(repr(str(path_from_arg(path))) for path in paths)
    return type(OSError(code, reason))(f"[Errno {number}] {reason}: {names}")


class VirtualFileSystem(monty.AbstractOS):
    """Applies the file operations of one execution directly to an environment's snapshot."""

    def __init__(self, environment: Environment) -> None:
        self.environment = environment
        self.directories = {""}  # they may be empty, which a snapshot cannot represent
        self.rejection: InvalidInputError | None = None
        self.scratch = monty.OSAccess(max_total_file_bytes=MAX_BYTES)  # the paths outside ROOT
        self.scratch.path_mkdir(ROOT, parents=True, exist_ok=True)

    def __call__(self, **call: Any) -> Any:
        paths = [value for value in call["args"] if isinstance(value, PathOrHandle)]
        if not any(map(_is_in_workspace, paths)):
            return self.scratch(**call)
        if not all(map(_is_in_workspace, paths)):
            raise _make_error(errno.EINVAL, *paths)
        return super().__call__(**call)

    def path_exists(self, path: PurePosixPath) -> bool:
        return self.path_is_file(path) or self.path_is_dir(path)

    def path_is_file(self, path: PurePosixPath) -> bool:
        return _get_name(path) in self.environment.snapshot()

    def path_is_dir(self, path: PurePosixPath) -> bool:
        name = _get_name(path)
        return name in self.directories or self.environment.snapshot().is_directory(name)

    def path_is_symlink(self, path: PurePosixPath) -> bool:
        return False

    def path_absolute(self, path: PurePosixPath) -> str:
        return str(path)

    path_resolve = path_absolute

    def getenv(self, key: str, default: str | None = None) -> str | None:
        return default

    def get_environ(self) -> dict[str, str]:
        return {}

    def path_stat(self, path: PurePosixPath) -> monty.StatResult:
        if self.path_is_dir(path):
            return monty.StatResult.dir_stat(mtime=FIXED_TIME)
        return monty.StatResult.file_stat(self._get_file(path).size, mtime=FIXED_TIME)

    def path_open(self, path: PurePosixPath, mode: str) -> monty.MontyFileHandle:
        handle = monty.MontyFileHandle(str(path), mode)
        if handle.mode[0] == "w" or (handle.mode[0] == "a" and not self.path_exists(path)):
            self.path_write_bytes(path, b"")
        self._get_file(path)
        return handle

    def path_create_exclusive(
        self, path: PurePosixPath, mode: str, *, permissions: int
    ) -> monty.MontyFileHandle:
        if self.path_exists(path):
            raise _make_error(errno.EEXIST, path)
        self.path_write_bytes(path, b"")
        return monty.MontyFileHandle(str(path), mode)

    def path_read_bytes(self, path: PathOrHandle) -> bytes:
        self._get_file(path)
        return self.environment.read_bytes(_get_name(path))

    def path_read_text(self, path: PathOrHandle) -> str:
        return self.path_read_bytes(path).decode()

    def path_write_bytes(self, path: PathOrHandle, data: bytes) -> int:
        path, snapshot = path_from_arg(path), self.environment.snapshot()
        if self.path_is_dir(path):
            raise _make_error(errno.EISDIR, path)
        if not self.path_is_dir(path.parent):
            raise self._make_missing_error(path)
        if snapshot.memory_bytes + len(data) > MAX_BYTES + self._get_memory_size(path):
            raise _make_error(errno.ENOSPC, path)
        self._apply_changes({_get_name(path): data})
        return len(data)

    def path_write_text(self, path: PathOrHandle, data: str) -> int:
        self.path_write_bytes(path, data.encode())
        return len(data)

    def path_append_bytes(self, path: PathOrHandle, data: bytes) -> int:
        existing = self.path_read_bytes(path) if self.path_exists(path_from_arg(path)) else b""
        self.path_write_bytes(path, existing + data)
        return len(data)

    def path_append_text(self, path: PathOrHandle, data: str) -> int:
        self.path_append_bytes(path, data.encode())
        return len(data)

    def path_unlink(self, path: PurePosixPath) -> None:
        self._get_file(path)
        self._apply_changes({_get_name(path): None})

    def path_mkdir(self, path: PurePosixPath, parents: bool, exist_ok: bool) -> None:
        if self.path_is_file(path) or (self.path_is_dir(path) and not exist_ok):
            raise _make_error(errno.EEXIST, path)
        error = self._make_missing_error(path)
        can_create_parents = parents and isinstance(error, FileNotFoundError)
        if path != ROOT and not self.path_is_dir(path.parent) and not can_create_parents:
            raise error
        self.directories.update([_get_name(path), *list_parents(_get_name(path))])

    def path_rmdir(self, path: PurePosixPath) -> None:
        if self.path_iterdir(path):
            raise _make_error(errno.ENOTEMPTY, path)
        self.directories -= {_get_name(path)} - {""}

    def path_iterdir(self, path: PurePosixPath) -> list[PurePosixPath]:
        if self.path_is_file(path):
            raise _make_error(errno.ENOTDIR, path)
        if not self.path_is_dir(path):
            raise self._make_missing_error(path)
        children = (name.partition("/")[0] for name in self._list_descendants(path))
        return [path / child for child in dict.fromkeys(children)]

    def path_rename(self, path: PurePosixPath, target: PurePosixPath) -> None:
        if not self.path_exists(path) or not self.path_is_dir(target.parent):
            raise _make_error(errno.ENOENT, path, target)
        if path == target:
            return
        if self.path_exists(target) and self.path_is_dir(path) != self.path_is_dir(target):
            code = errno.ENOTDIR if self.path_is_dir(path) else errno.EISDIR
            raise _make_error(code, path, target)
        if path in target.parents:
            raise _make_error(errno.EINVAL, path, target)
        if self.path_is_dir(target) and self.path_iterdir(target):
            raise _make_error(errno.ENOTEMPTY, path, target)
        suffixes = ["", *self._list_descendants(path)] if self.path_is_dir(path) else [""]
        changes: dict[str, File | None] = {}
        for suffix in suffixes:
            old, new = _get_name(path / suffix), _get_name(target / suffix)
            if self.path_is_file(path / suffix):
                changes |= {old: None, new: self._get_file(path / suffix)}
            else:
                self.directories.add(new)
        self._apply_changes(changes)
        self.directories = {
            name for name in self.directories if not (ROOT / name).is_relative_to(path)
        }
        self.directories.update(list_parents(_get_name(path)))

    def _list_descendants(self, path: PurePosixPath) -> list[str]:
        prefix = f"{_get_name(path)}/".lstrip("/")
        names = [*self.environment.snapshot(), *sorted(self.directories - {""})]
        return [name.removeprefix(prefix) for name in names if name.startswith(prefix)]

    def _get_file(self, path: PathOrHandle) -> File:
        path = path_from_arg(path)
        if self.path_is_dir(path):
            raise _make_error(errno.EISDIR, path)
        if not self.path_is_file(path):
            raise self._make_missing_error(path)
        return self.environment.snapshot().get_file(_get_name(path))

    def _get_memory_size(self, path: PurePosixPath) -> int:
        snapshot, name = self.environment.snapshot(), _get_name(path)
        in_memory = name in snapshot and not snapshot.get_source_path(name)
        return snapshot.get_size(name) if in_memory else 0

    def _make_missing_error(self, path: PurePosixPath) -> OSError:
        below_file = any(map(self.path_is_file, path.parents))
        return _make_error(errno.ENOTDIR if below_file else errno.ENOENT, path)

    def _apply_changes(self, changes: Mapping[str, bytes | File | None]) -> None:
        try:
            self.environment.restore(self.environment.snapshot().with_changes(changes))
        except InvalidInputError as error:
            self.rejection = error
            raise
        for name in changes:  # a directory outlives its last file
            self.directories.update(list_parents(name))
