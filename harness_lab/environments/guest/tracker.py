"""Keeps the sandbox's working directory equal to a snapshot, at a cost proportional to the changes.

inotify names the paths to examine. Where it may have missed one, all paths are examined.
"""

# Paths are the keys of large dicts here, and str is much faster than Path.
# ruff: noqa: PTH100 PTH101 PTH103 PTH104 PTH105 PTH108 PTH112 PTH114 PTH116 PTH118 PTH120 PTH123
# ruff: noqa: PTH208
import base64
import ctypes
import hashlib
import os
import shutil
import stat
import struct
from contextlib import suppress
from itertools import islice
from typing import Any

FIXED_TIME = 1_735_689_600  # so that `ls -l` prints the same on every day
MAX_SORTED_ENTRIES = 100
IN_DELETE, IN_Q_OVERFLOW = 0x200, 0x4000
EVENT_MASK = 0x3CE  # modify, attributes, close after writing, move, create, delete
EVENT_HEADER = struct.Struct("iIII")

libc = ctypes.CDLL(None)


def remove_path(path: str) -> None:
    if os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path)
    elif os.path.lexists(path):
        os.unlink(path)


def get_version(status: os.stat_result) -> tuple[int, ...]:
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def encode_file(content: bytes, executable: bool) -> object:
    with suppress(UnicodeDecodeError):
        if not executable:
            return content.decode()
    return {"base64": base64.b64encode(content).decode(), "executable": executable}


class FileTracker:
    """Applies the host's changes to the working directory, and finds those that commands make."""

    def __init__(self, config: dict[str, Any]) -> None:
        self.config = config
        self.mounted = set(config["mounted"])  # read-only files, which cannot change
        self.files: dict[str, tuple[bytes, bool]] = {}  # name -> (digest, executable)
        self.versions: dict[str, tuple[int, ...]] = {}  # to skip hashing unchanged files
        self.directories: set[str] = set()
        self.empty_directories: set[str] = set()
        self.touched: set[str] = set()  # the paths that `normalize` has yet to process
        self.inotify = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        self.watches: dict[int, str] = {}
        self.has_all_watches = True
        self._watch_directory(".")
        for name in self.mounted:
            self._make_directory(os.path.dirname(name) or ".")

    def write_file(self, name: str, chunk: bytes, executable: bool, is_first: bool) -> None:
        self._make_directory(os.path.dirname(name) or ".")
        if name in self.directories or os.path.islink(name):
            self.delete_path(name)
        with open(name, "wb" if is_first else "ab") as file:
            file.write(chunk)
        os.chmod(name, 0o755 if executable else 0o644)
        self.touched.add(name)

    def finish_file(self, name: str, executable: bool, mtime: float | None) -> None:
        self.files[name] = (self._compute_digest(name), executable)
        if mtime is not None:
            os.utime(name, (mtime, mtime))

    def delete_path(self, name: str) -> None:
        remove_path(name)
        self.files.pop(name, None)
        self.directories.discard(name)
        self.touched.add(name)

    def set_empty_directories(self, names: list[str]) -> None:
        """Create the directories `names`, and remove the other empty ones."""
        self._update_empty_directories()
        for name in sorted(self.empty_directories.difference(names)):
            while name and self._is_empty_directory(name):
                self.delete_path(name)
                name = os.path.dirname(name)
        for name in names:
            self._make_directory(name)
        self._update_empty_directories()

    def collect_changes(self) -> dict[str, object]:
        """Return the encoded content of each file that changed, and None for each deleted one."""
        reported = self.read_events()
        paths = set(reported)
        found: dict[str, os.stat_result] = {}
        for path in sorted(paths):
            self._scan_path(path, found)
        if any(stat.S_ISREG(status.st_mode) and status.st_nlink > 1 for status in found.values()):
            paths.add(".")  # a write through a hard link is reported under only one of its names
            self._scan_path(".", found)
        if prefixes := tuple(
            "" if path == "." else f"{path}/" for path in paths & self.directories
        ):
            known = (*self.files, *self.directories, *self.mounted)
            paths.update(name for name in known if name.startswith(prefixes))
        if (self.mounted & paths) - found.keys():
            raise OSError("a read-only file was moved")
        changes: dict[str, object] = {}
        total_size = 0
        for name in sorted((paths | found.keys()) - self.mounted):
            is_unreported_file = name in found and name in self.files and name not in reported
            if is_unreported_file and self.versions.get(name) == get_version(found[name]):
                continue
            self.touched.add(name)
            mode = found[name].st_mode if name in found else 0
            (self.directories.add if stat.S_ISDIR(mode) else self.directories.discard)(name)
            if not stat.S_ISREG(mode):
                if self.files.pop(name, None):
                    changes[name] = None
                continue
            size, executable = found[name].st_size, bool(mode & stat.S_IXUSR)
            if size > self.config["disk_bytes"]:  # a sparse file
                raise OSError("the workspace grew too large")
            os.chmod(name, 0o755 if executable else 0o644)
            if (state := (self._compute_digest(name), executable)) != self.files.get(name):
                total_size += size
                if total_size > self.config["max_bytes"]:
                    raise OSError("the workspace grew too large")
                with open(name, "rb") as file:
                    self.files[name], changes[name] = state, encode_file(file.read(), executable)
        if sum(content is not None for content in changes.values()) > self.config["max_files"]:
            raise OSError("the workspace grew too large")
        self._update_empty_directories()
        return changes

    def normalize(self, is_reproducible: bool) -> None:
        """Remove what a snapshot does not hold: links, special files and, optionally, history."""
        parents = {os.path.dirname(name) or "." for name in self.touched}
        for name in sorted(self.touched | parents, reverse=True):
            if name in self.files and (status := os.stat(name)).st_nlink > 1:
                shutil.copy2(name, copy := f"{name}.{status.st_ino}")
                os.replace(copy, name)
            elif name not in self.files and name not in self.directories:
                if name not in self.mounted and (os.path.dirname(name) or ".") in self.directories:
                    remove_path(name)
                continue
            if is_reproducible:
                if name in self.directories:
                    self._sort_entries(name)
                with suppress(PermissionError):  # the working directory may belong to root
                    os.utime(name, (FIXED_TIME, FIXED_TIME))
        for name in self.files.keys() & self.touched:
            self.versions[name] = get_version(os.stat(name))
        self._update_empty_directories()
        self.touched.clear()

    def read_events(self) -> set[str]:
        """Return the paths that changed since the last call. "." stands for all of them."""
        paths = set() if self.has_all_watches else {"."}
        with suppress(OSError):  # the queue is empty, or inotify is unavailable
            while data := os.read(self.inotify, 1 << 16):
                offset = 0
                while offset < len(data):
                    watch, mask, _, length = EVENT_HEADER.unpack_from(data, offset)
                    offset += EVENT_HEADER.size + length
                    name = os.fsdecode(data[offset - length : offset].rstrip(b"\0"))
                    path = os.path.normpath(os.path.join(self.watches.get(watch, "."), name))
                    paths.add(path)
                    is_unknown = path not in self.files and path not in self.directories
                    if mask & IN_Q_OVERFLOW or (mask & IN_DELETE and is_unknown):
                        paths.add(".")  # the deleted path may have been a hard link
        return paths

    def _scan_path(self, path: str, found: dict[str, os.stat_result]) -> None:
        """Add `path` and everything below it to `found`, without following links."""
        if path in found or not self._is_real_directory(os.path.dirname(path) or "."):
            return
        try:
            found[path] = os.lstat(path)
        except FileNotFoundError:
            return
        if stat.S_ISDIR(found[path].st_mode):
            self._watch_directory(path)
            for name in os.listdir(path):
                self._scan_path(os.path.normpath(os.path.join(path, name)), found)

    def _is_real_directory(self, path: str) -> bool:
        absolute = os.path.abspath(path)
        return os.path.realpath(absolute) == absolute and os.path.isdir(absolute)

    def _watch_directory(self, path: str) -> None:
        with suppress(PermissionError):  # a mount point's parents belong to root
            os.chmod(os.path.abspath(path), 0o777 if path == "." else 0o755)
        watch = libc.inotify_add_watch(self.inotify, os.fsencode(path), EVENT_MASK)
        self.has_all_watches &= watch >= 0
        if watch >= 0:
            self.watches[watch] = path
        self.directories.add(path)
        self.touched.add(path)

    def _make_directory(self, path: str) -> None:
        if path not in self.directories:
            self._make_directory(os.path.dirname(path) or ".")
            os.makedirs(path, exist_ok=True)
            self._watch_directory(path)

    def _is_empty_directory(self, path: str) -> bool:
        if path == "." or path not in self.directories:
            return False
        with os.scandir(path) as entries:
            return all(entry.is_symlink() for entry in entries)

    def _update_empty_directories(self) -> None:
        candidates = self.empty_directories | self.touched | set(map(os.path.dirname, self.touched))
        self.empty_directories = set(filter(self._is_empty_directory, candidates))

    def _sort_entries(self, directory: str) -> None:
        """tmpfs lists entries by age, so rename them in the order of a new sandbox's writes."""
        with os.scandir(directory) as iterator:
            entries = list(islice(iterator, MAX_SORTED_ENTRIES + 1))
        if len(entries) <= MAX_SORTED_ENTRIES:
            for entry in sorted(entries, key=lambda entry: entry.name + "/" * entry.is_dir()):
                temporary = f"{directory}/\t"  # no snapshot can hold this name
                os.rename(entry.path, temporary)
                os.rename(temporary, entry.path)

    def _compute_digest(self, name: str) -> bytes:
        with open(name, "rb") as file:
            if len(head := file.read(4096)) < 4096:  # `file_digest` allocates a large buffer
                return hashlib.sha256(head).digest()
            return hashlib.file_digest(file, lambda: hashlib.sha256(head)).digest()
