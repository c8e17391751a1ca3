"""Loads a user's directory as a snapshot, and writes approved changes back to it."""

import fnmatch
import logging
import os
import re
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from pathspec import GitIgnoreSpec, RegexPattern

from harness_lab.environments.base import MAX_READ_BYTES
from harness_lab.environments.snapshot import File, Snapshot, list_parents, normalize_path
from harness_lab.errors import InvalidInputError
from harness_lab.files import write_atomic

logger = logging.getLogger(__name__)

MAX_DIRECTORY_FILES = 100_000
EXCLUDED_NAMES = (
    *(".git", ".hg", ".svn", "git~1"),  # the last is Windows' short name for .git
    *(".venv", ".tox", "node_modules", "__pycache__", ".*_cache", ".ipynb_checkpoints"),
    *(".env*", "*.env", ".netrc", "_netrc", ".npmrc", ".pypirc", ".pgpass", ".git-credentials"),
    *(".ssh", ".aws", ".azure", ".gnupg", ".kube", ".docker", ".htpasswd", ".*_history"),
    *("id_rsa*", "id_dsa*", "id_ecdsa*", "id_ed25519*", "*.pem", "*.key", "*.p12", "*.pfx"),
    *("credentials", "credentials.json", "client_secret*.json", "service?account*.json"),
    *(".secrets", "secrets.json", "secrets.toml", "secrets.y*ml", "*.tfstate", "*.kdbx"),
)
_EXCLUDED_NAME = re.compile("|".join(map(fnmatch.translate, EXCLUDED_NAMES)), re.IGNORECASE)
_BOM = "\ufeff"
# pathspec lets a pattern that matches a directory decide for its descendants too, which git does
# not. A marker at the end of each path and pattern restricts a match to the entry itself.
_DIRECTORY_MARKER, _FILE_MARKER = "\x01", "\x02"


class _ExclusionRules:
    """Decides which paths below `root` are neither read nor written."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._specs: dict[str, list[tuple[str, re.Pattern[str]]]] = {}
        ancestors = [root, *root.parents]
        repository = next((path for path in ancestors if (path / ".git").exists()), root)
        self._prefix = f"{root.relative_to(repository).as_posix()}/".removeprefix("./")
        self._repository = repository
        if any(map(self._is_ignored_directory, list_parents(self._prefix))):
            # The user chose a directory that the repository ignores, so its rules do not apply.
            self._prefix, self._repository, self._specs = "", root, {}

    def excludes_entry(self, name: str, is_directory: bool) -> bool:
        """Return whether `name` is excluded, given that its parent directory is not."""
        if _EXCLUDED_NAME.match(name.rpartition("/")[2].rstrip(". ")):  # Windows drops these
            return True
        if not is_directory:
            return self._is_ignored(self._prefix + name)
        markers = (self.root / name / marker for marker in ("pyvenv.cfg", "conda-meta"))
        return any(map(os.path.exists, markers)) or self._is_ignored_directory(self._prefix + name)

    def excludes_file(self, name: str) -> bool:
        in_excluded_directory = any(self.excludes_entry(path, True) for path in list_parents(name))
        return in_excluded_directory or self.excludes_entry(name, False)

    def _is_ignored_directory(self, path: str) -> bool:
        return self._is_ignored(path, _DIRECTORY_MARKER)

    def _is_ignored(self, path: str, marker: str = _FILE_MARKER) -> bool:
        for prefix, spec in self._get_specs(path.rpartition("/")[0]):
            if match := spec.match(path[len(prefix) :] + marker):
                return str(match.lastgroup).startswith("ignore")
        return False

    def _get_specs(self, directory: str) -> list[tuple[str, re.Pattern[str]]]:
        """Return the ignore files that apply in `directory`, in order of precedence."""
        if directory not in self._specs:
            prefix = f"{directory}/" if directory else ""
            names = [f"{prefix}.gitignore", f"{prefix}.git/info/exclude"]
            specs = [
                (prefix, spec) for name in names if (spec := _read_spec(self._repository / name))
            ]
            inherited = self._get_specs(directory.rpartition("/")[0]) if directory else []
            self._specs[directory] = specs + inherited
        return self._specs[directory]


def _read_spec(path: Path) -> re.Pattern[str] | None:
    """Compile an ignore file into one regular expression, which is faster than one a line."""
    if not Path(path).is_file():
        return None
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:  # UTF-16, as PowerShell writes it: no pattern would match
        raise InvalidInputError(f"{path} is not UTF-8 text; save it again as UTF-8.")
    alternatives = []
    for index, line in enumerate(reversed(text.splitlines())):  # the last matching line decides
        with suppress(ValueError, re.error):  # git skips an invalid pattern too
            for pattern in GitIgnoreSpec.from_lines([_append_marker(line)]).patterns:
                if isinstance(pattern, RegexPattern) and pattern.regex:
                    regex = re.sub(r"\(\?P<\w+>", "(?:", str(pattern.regex.pattern))
                    group = f"{'ignore' if pattern.include else 'keep'}{index}"
                    alternatives.append(f"{regex}(?P<{group}>)")
    return re.compile("|".join(alternatives)) if alternatives else None


def _append_marker(line: str) -> str:
    pattern = re.sub(r"(?<!\\) +$", "", line)
    markers = _DIRECTORY_MARKER if pattern.endswith("/") else _DIRECTORY_MARKER + _FILE_MARKER
    pattern = re.sub(r"/\*\*$", "/**/*", pattern.removesuffix("/"))
    return f"{pattern}[{markers}]"


def load_directory(path: str | Path) -> Snapshot:
    """Return a snapshot of a directory, whose files are read only on demand.

    It omits what .gitignore files list, `EXCLUDED_NAMES`, virtual environments, links to
    directories, and links to files that are outside `path` or excluded.

    Args:
        path: The directory. It is not modified.
    """
    root = Path(path).expanduser().resolve()
    if not root.is_dir():
        raise InvalidInputError(f"{path} is not a directory; check the path.")
    files: dict[str, File] = {}
    try:
        for name, file in _scan_files(_ExclusionRules(root)):
            files[name] = file
            if len(files) > MAX_DIRECTORY_FILES:
                raise InvalidInputError(
                    f"{path} has more than {MAX_DIRECTORY_FILES:,} files; use a smaller directory "
                    "or list some in .gitignore."
                )
    except OSError as error:
        raise InvalidInputError(
            f"{path} cannot be read ({error}); check its permissions."
        ) from error
    logger.debug("Loaded %d files from %s", len(files), root)
    return Snapshot.of(files).with_metadata(root)


def _scan_files(rules: _ExclusionRules) -> Iterator[tuple[str, File]]:
    pending = [("", rules.root)]
    while pending:
        prefix, directory = pending.pop()
        with os.scandir(directory) as entries:
            for entry in entries:
                name, is_directory = prefix + entry.name, entry.is_dir(follow_symlinks=False)
                if rules.excludes_entry(name, is_directory):
                    logger.debug("Omitted %s: it is excluded", name)
                    continue
                path = directory / entry.name
                is_link = entry.is_symlink() or (is_directory and path.resolve() != path)
                if is_link:  # Windows junctions are links too
                    path = Path(os.path.realpath(path))
                if not _is_valid_name(name) or not os.access(path, os.R_OK):
                    logger.warning("Omitted %r: its name is invalid or it is unreadable", name)
                elif is_link and not _is_included_file(rules, path):
                    logger.debug("Omitted %s: it links to %s", name, path)
                elif is_directory:
                    pending.append((f"{name}/", path))
                elif stat.S_ISREG((status := path.stat()).st_mode):
                    executable = bool(status.st_mode & stat.S_IXUSR)
                    yield name, File(path, status.st_size, executable, status)


def _is_valid_name(name: str) -> bool:
    try:
        return normalize_path(name) == name
    except InvalidInputError:
        return False


def _is_included_file(rules: _ExclusionRules, path: Path) -> bool:
    return (
        path.is_relative_to(rules.root)
        and path.is_file()
        and not rules.excludes_file(path.relative_to(rules.root).as_posix())
    )


def find_excluded(path: str | Path, names: Iterable[str]) -> list[str]:
    """Return those of `names` that `apply_changes` does not write to the directory `path`."""
    rules = _ExclusionRules(Path(path).expanduser().resolve())
    return [name for name in names if rules.excludes_file(name)]


def apply_changes(path: str | Path, before: Snapshot, after: Snapshot) -> list[str]:
    """Write the differences between two snapshots to a directory, and return the names changed.

    Excluded paths are skipped; see `find_excluded`. If any other target has changed on disk since
    `before` was loaded, this raises `InvalidInputError` and writes nothing.

    Args:
        path: The directory.
        before: The result of `load_directory(path)`.
        after: The files that the directory should hold.
    """
    root, after = Path(path).expanduser().resolve(), Snapshot.of(after)
    changed = after.find_changes(before)
    if excluded := set(find_excluded(root, changed)):
        logger.warning("Not written, because they are excluded: %s", ", ".join(sorted(excluded)))
    names = [name for name in changed if name not in excluded]
    deleted = {name for name in names if name not in after}
    for name in names:
        if conflict := _find_conflict(root, name, before, deleted):
            raise InvalidInputError(f"Nothing was written to {path}, because {name} {conflict}.")
    # Read all content first: a renamed file's source is among the files to be deleted.
    contents = {name: _build_content(name, before, after) for name in names if name in after}
    for name in names:
        if name in before and before.get_size(name) <= MAX_READ_BYTES:
            before.get_file(name).retain_content()
    blocking = {name for name in deleted if after.is_directory(name)} | {
        name for name in deleted if any(parent in after for parent in list_parents(name))
    }
    # Delete last where possible, so that a kill in the middle of a rename loses no content.
    for name in (*sorted(blocking), *contents, *sorted(deleted - blocking)):
        try:
            if name in deleted:
                _delete_file(root, name, after)
            else:
                _write_file(root / name, contents[name], after.get_file(name))
        except OSError as error:
            raise InvalidInputError(
                f"{root / name} cannot be changed ({error.strerror}), so only some of the changes "
                "were written; remove the cause and run again."
            ) from error
    return names


def _find_conflict(root: Path, name: str, before: Snapshot, deleted: set[str]) -> str:
    """Return why `name` must not be changed, or "" if it is as `before` recorded it."""
    target = root / name
    if os.name == "nt" and ":" in name:  # a drive or an alternate data stream
        return "is not a valid file name on Windows"
    if os.path.realpath(target) != str(target):
        return "is a link or is below one; edit the link's target instead"
    parent = next(parent for parent in target.parents if parent.exists())
    if not parent.is_dir():
        is_deleted = parent.relative_to(root).as_posix() in deleted
        return "" if is_deleted else f"needs a directory where the file {parent} is"
    if not os.access(parent, os.W_OK) or (target.is_file() and not os.access(target, os.W_OK)):
        return "is read-only; change its permissions and run again"
    if name not in before:
        if before.is_directory(name) and target.is_dir():
            entries = [entry for entry in target.rglob("*") if not entry.is_dir()]
            if all(entry.relative_to(root).as_posix() in deleted for entry in entries):
                return ""
        return "was created in the meantime; run again" if target.exists() else ""
    loaded = before.get_file(name).status
    if not loaded or not target.exists() or _get_version(target.stat()) != _get_version(loaded):
        return "was changed in the meantime; run again"
    return ""


def _get_version(status: os.stat_result) -> tuple[int, ...]:
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_mode


def _build_content(name: str, before: Snapshot, after: Snapshot) -> bytes:
    """Return the new content, with the BOM and the line endings of the text that it replaces."""
    new = after.get_file(name)
    if name not in before or not isinstance(text := new.content, str):
        return new.read_bytes()
    old = before.read_bytes(name) if before.get_size(name) <= MAX_READ_BYTES else b""
    if (
        "\ufffd" in text
        and "\ufffd".encode() not in old
        and isinstance(File.of(old).content, bytes)
    ):
        raise InvalidInputError(
            f"Nothing was written, because {name} is not UTF-8 and the edit would destroy some of "
            "its characters; save it as UTF-8 and run again."
        )
    if old.startswith(_BOM.encode()) and not text.startswith(_BOM):
        text = _BOM + text
    if 0 < old.count(b"\r\n") == old.count(b"\n"):
        text = re.sub(r"\r?\n", "\r\n", text)
    # If nothing else differs, then converting the line endings or the BOM was the task.
    return new.read_bytes() if text.encode() == old else text.encode()


def _write_file(path: Path, content: bytes, file: File) -> None:
    write_atomic(path, content)
    mode = stat.S_IMODE(path.stat().st_mode)
    if file.status:  # a renamed file
        path.chmod(stat.S_IMODE(file.status.st_mode))
    elif file.executable != bool(mode & stat.S_IXUSR):
        path.chmod(mode | (mode & 0o444) >> 2 if file.executable else mode & ~0o111)


def _delete_file(root: Path, name: str, after: Snapshot) -> None:
    (root / name).unlink()
    with suppress(OSError):  # the directory is not empty
        for parent in reversed(list_parents(name)):
            if not after.is_directory(parent) and parent not in after.empty_directories:
                (root / parent).rmdir()
