"""Loading a repository's instructions for agents: AGENTS.md, CLAUDE.md and SKILL.md files."""

import logging
import os
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path, PurePosixPath

from harness_lab.agent.harness import Harness, Skill
from harness_lab.context.documents import parse_front_matter, prefix_errors, read_text
from harness_lab.environments.base import Files, normalize_path
from harness_lab.errors import InvalidInputError

logger = logging.getLogger(__name__)

NAMES = ("AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md")
MAX_IMPORT_DEPTH = 5
MAX_ENTRIES = 200_000
_EXCLUDED_DIRECTORIES = {".git", ".venv", "venv", "node_modules", "__MACOSX", ".ipynb_checkpoints"}
_CODE_OR_IMPORT = re.compile(r"```.*?(?:```|\Z)|`[^`\n]*`|(?<![^\s(])@([\w./-]*\w)", re.DOTALL)


@dataclass(frozen=True)
class Instructions:
    text: str
    skills: tuple[Skill, ...]
    sources: tuple[str, ...]  # the files that were used
    skipped: tuple[str, ...] = ()  # for each invalid skill, its path and the error

    def added_to(self, harness: Harness) -> Harness:
        """Return `harness` with the text appended to its memory, and the skills that it lacks."""
        existing_names = {skill.name.casefold() for skill in harness.skills}
        skills = [skill for skill in self.skills if skill.name.casefold() not in existing_names]
        memory = f"{harness.memory}\n\n{self.text}"
        return harness.change(memory=memory, skills=(*harness.skills, *skills))


def load_instructions(
    source: str | Path | Files,
    at: str = "",
    names: Sequence[str] = NAMES,
    ignore: Sequence[str] = (),
) -> Instructions:
    """Load the instruction files and skills of a repository.

    Args:
        source: The repository's directory, or a task's files.
        at: The subdirectory in which the agent works.
        names: The file names that hold instructions.
        ignore: Glob patterns of paths to leave out.
    """
    names, ignore = ([given] if isinstance(given, str) else given for given in (names, ignore))
    repository = _Repository(source, ignore)
    directory = PurePosixPath(normalize_path(at) if at.strip("./") else "")
    if directory.parts and not any(name.startswith(f"{directory}/") for name in repository.names):
        raise InvalidInputError(
            f"There is no directory {at} in the repository; give its path from the root."
        )
    texts = [
        repository.expand_imports(found)
        for parent in [*reversed(directory.parents), directory]  # the nearest comes last
        for name in names
        if (found := repository.find(str(parent / name)))
    ]
    skills: dict[str, Skill] = {}
    skipped = []
    for path in sorted(repository.names, key=lambda name: (name.count("/"), name)):
        if posixpath.basename(path) != "SKILL.md":
            continue
        try:
            with prefix_errors(path):
                skill = _parse_skill(path, repository.read(path))
        except InvalidInputError as error:
            logger.warning("Skipped the skill %s", error)
            skipped.append(str(error))
            continue
        if skill and skills.setdefault(skill.name.casefold(), skill) is skill:
            repository.used.append(path)
    text = "\n\n".join(filter(None, texts))
    return Instructions(text, tuple(skills.values()), tuple(repository.used), tuple(skipped))


def _parse_skill(path: str, text: str) -> Skill | None:
    header, body = parse_front_matter(text)
    if not isinstance(description := header.get("description"), str) or not description:
        raise InvalidInputError("it has no description; add `description: ...` to its header.")
    if header.get("disable-model-invocation") in (True, "true"):
        return None
    title = str(header.get("name") or PurePosixPath(path).parent.name)
    name = re.sub(r"[^\w-]+", "-", title).strip("-") or "skill"
    return Skill(name=name, description=" ".join(description.split()), body=body)


class _Repository:
    def __init__(self, source: str | Path | Files, ignore: Sequence[str]) -> None:
        self._source = source if isinstance(source, Mapping) else Path(source).expanduser()
        found = _list_files(self._source) if isinstance(self._source, Path) else self._source
        self.names = {name for name in found if not any(fnmatch(name, glob) for glob in ignore)}
        self._by_lower_case = {name.lower(): name for name in sorted(self.names)}
        self.used: list[str] = []
        self._texts: set[str] = set()

    def find(self, name: str) -> str | None:
        name = posixpath.normpath(name)
        return name if name in self.names else self._by_lower_case.get(name.lower())

    def read(self, name: str) -> str:
        if isinstance(self._source, Path):
            text, root = read_text(self._source, name), self._source.resolve()
            if _is_private((root / name).resolve().relative_to(root).as_posix()):
                raise InvalidInputError(f"{name} links to a hidden file; copy its text in instead.")
            return text
        return self._source[name].removeprefix("\ufeff").replace("\r\n", "\n")

    def expand_imports(self, name: str, depth: int = 0) -> str:
        """Return the text of `name`, followed by its imports. A duplicate text is omitted."""
        text = self.read(name).strip()
        if text in self._texts:
            return ""
        self._texts.add(text)
        self.used.append(name)
        # Where links are not allowed, git saves one as a file that holds just its target.
        bare = re.fullmatch(r"@?([\w./-]+\.md)", text, re.IGNORECASE)
        mentions = [bare[1]] if bare else filter(None, _CODE_OR_IMPORT.findall(text))
        paths = (self.find(posixpath.join(posixpath.dirname(name), path)) for path in mentions)
        imports = [path for path in paths if path and not _is_private(path)]
        if imports and depth == MAX_IMPORT_DEPTH:
            raise InvalidInputError(
                f"{name} is {MAX_IMPORT_DEPTH} imports deep and has more; import them higher."
            )
        parts = [
            "" if bare and imports else text,
            *(self.expand_imports(p, depth + 1) for p in imports),
        ]
        return "\n\n".join(filter(None, parts))


def _is_private(name: str) -> bool:
    """Return whether `name` is a hidden file, such as .env, which must not reach a prompt."""
    return "/." in f"/{name}" and not name.lower().endswith(".md")


def _list_files(root: Path) -> Iterator[str]:
    if not root.is_dir():
        raise InvalidInputError(
            f"{root} is not a directory; give the directory that holds the AGENTS.md."
        )
    count = 0
    for directory, subdirectories, files in os.walk(root):
        subdirectories[:] = set(subdirectories) - _EXCLUDED_DIRECTORIES
        if (count := count + len(files) + len(subdirectories)) > MAX_ENTRIES:
            raise InvalidInputError(
                f"{root} has over {MAX_ENTRIES:,} files; give one of its subdirectories."
            )
        prefix = f"{Path(directory).relative_to(root).as_posix()}/".removeprefix("./")
        yield from (prefix + name for name in files)
