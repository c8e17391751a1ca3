"""The experience library of Harness²: redacted lessons that carry over between tasks.

An entry is a directory, `OWNER/NAME/`, with `EXPERIENCE.md` and the selected scripts.
"""

import hashlib
import re
import tempfile
from collections.abc import Collection, Mapping
from pathlib import Path

import yaml
from filelock import FileLock
from pydantic import Field

from harness_lab.agent.harness import FrozenModel, Text
from harness_lab.agent.task import Task
from harness_lab.context.documents import parse_front_matter, prefix_errors, read_text
from harness_lab.context.preview import split_words
from harness_lab.errors import InvalidInputError
from harness_lab.files import write_atomic
from harness_lab.optimizers.redaction import build_cue

VERSION = 1
MIN_CUE_SIMILARITY = 0.5  # Jaccard


class Experience(FrozenModel):
    """One library entry. Its name is a hash of its content."""

    cue: Text = Field(min_length=1)
    lesson: Text = Field(min_length=1)
    evidence: Text = Field(min_length=1)
    confidence: float = Field(ge=0, le=1)
    edits: tuple[str, ...] = ()  # for each candidate: the changed fields and their effect
    scripts: Mapping[str, str] = {}

    @property
    def name(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:10]


class Library:
    """One owner's experience entries.

    Args:
        directory: Where the entries are stored. With None they are kept only in memory.
        owner: The subdirectory to read and write.
        entry_names: If given, only these stored entries are read. A resumed run passes the names
            that existed when it first started.
    """

    def __init__(
        self,
        directory: str | Path | None = None,
        owner: str = "me",
        entry_names: Collection[str] | None = None,
    ) -> None:
        if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,63}", owner):
            raise InvalidInputError(
                f"The owner {owner!r} is invalid; use lowercase letters, digits and hyphens."
            )
        self.directory = Path(directory).expanduser() / owner if directory is not None else None
        stored = _read_entries(self.directory) if self.directory else {}
        self.entries = {
            name: entry
            for name, entry in stored.items()
            if entry_names is None or name in entry_names
        }

    def add_entry(self, entry: Experience) -> None:
        """Add `entry`, and store it if the library has a directory."""
        self.entries[entry.name] = entry
        if self.directory:
            self.directory.mkdir(parents=True, exist_ok=True, mode=0o700)
            with FileLock(self.directory / ".lock"):
                _write_entry(entry, self.directory)
                write_atomic(
                    self.directory / "INDEX.md", _format_index(_read_entries(self.directory))
                )

    def find_entry(self, task: Task) -> Experience | None:
        """Return the entry whose cue is most similar to that of `task`, if any is similar."""
        query_words = split_words(build_cue(task))

        def compute_similarity(entry: Experience) -> float:
            words = split_words(entry.cue)
            return len(query_words & words) / max(len(query_words | words), 1)

        similar = [e for e in self.entries.values() if compute_similarity(e) >= MIN_CUE_SIMILARITY]
        return max(
            similar, key=lambda e: (compute_similarity(e), e.confidence, e.name), default=None
        )

    @property
    def index(self) -> str:
        """A Markdown table of the entries."""
        return _format_index(self.entries)

    def __repr__(self) -> str:
        return self.index


def _format_index(entries: Mapping[str, Experience]) -> str:
    rows = (
        f"| {name} | `{entry.cue}` | {len(entry.scripts)} | {entry.confidence:.2f} |\n"
        for name, entry in entries.items()
    )
    return "| entry | cue | scripts | confidence |\n| --- | --- | --- | --- |\n" + "".join(rows)


def _write_entry(entry: Experience, directory: Path) -> None:
    if (directory / entry.name).exists():
        return
    header = {"version": VERSION, **entry.model_dump(mode="json", exclude={"scripts", "lesson"})}
    files = {f"scripts/{name}.py": source for name, source in entry.scripts.items()}
    files["EXPERIENCE.md"] = f"---\n{yaml.safe_dump(header, sort_keys=False)}---\n{entry.lesson}\n"
    temporary_directory = Path(tempfile.mkdtemp(prefix=".", dir=directory))  # renamed when complete
    for name, text in files.items():
        (temporary_directory / name).parent.mkdir(parents=True, exist_ok=True)
        (temporary_directory / name).write_text(text, encoding="utf-8", newline="\n")
    temporary_directory.rename(directory / entry.name)


def _read_entries(directory: Path) -> dict[str, Experience]:
    entries = {}
    for path in sorted(directory.glob("[!.]*/EXPERIENCE.md")):
        with prefix_errors(str(path)):
            header, lesson = parse_front_matter(read_text(path.parent, path.name))
            if (version := header.pop("version", VERSION)) != VERSION:
                raise InvalidInputError(
                    f"it has version {version}, not {VERSION}; update Harness Lab."
                )
            root = path.parent / "scripts"
            names = sorted(found.relative_to(root).as_posix() for found in root.rglob("*.py"))
            scripts = {name.removesuffix(".py"): read_text(root, name) for name in names}
            header.update(lesson=lesson, scripts=scripts)
            entries[path.parent.name] = Experience(**header)
    return entries
