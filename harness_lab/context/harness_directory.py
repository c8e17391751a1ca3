"""A harness as a directory of text files. `docs/harness.md` describes the layout."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from harness_lab import settings
from harness_lab.agent.harness import Code, Example, Harness, Skill, Subagent
from harness_lab.context.documents import (
    parse_front_matter,
    parse_yaml,
    prefix_errors,
    read_text,
    require_inside,
    require_mapping,
)
from harness_lab.environments.base import Files
from harness_lab.errors import InvalidInputError
from harness_lab.files import write_atomic
from harness_lab.models.base import Json

VERSION = 1
TEXTS = ("system_prompt", "guardrails", "memory", "tool_guidance")
IN_FILES = (*TEXTS, "skills", "subagents", "scripts", "plugins", "examples")
# Written only if set, so that other harnesses keep the digest that stored `improve` runs hold.
OPTIONAL_KEYS = ("environment", "context")
_LAYOUT = re.compile(
    rf"(?P<text>{'|'.join(TEXTS)})\.md|(?P<yaml>harness|examples)\.yaml"
    r"|skills/(?P<skill>[^/]+)/SKILL\.md|subagents/(?P<subagent>[^/]+)/AGENT\.md"
    r"|scripts/(?P<script>.+)\.py|plugins/(?P<plugin>[^/]+)\.py"
)
_IGNORED_FILES = re.compile(
    r"(^|/)(\.|__|readme|licen[sc]e|thumbs\.db|desktop\.ini)|~$", re.IGNORECASE
)


def list_shipped_harnesses() -> list[str]:
    return sorted(path.parent.name for path in settings.HARNESS_DIRECTORY.glob("*/harness.yaml"))


def load_harness(source: str | Path) -> Harness:
    """Load a harness.

    Args:
        source: The path of a harness directory, or the name of a shipped harness.
    """
    directory = Path(source).expanduser()
    if isinstance(source, str) and source in list_shipped_harnesses():
        if directory.is_dir() and directory.resolve() != settings.HARNESS_DIRECTORY / source:
            raise InvalidInputError(
                f"{source!r} is both a shipped harness and a directory here; "
                f"write ./{source} for the directory, or rename it."
            )
        directory = settings.HARNESS_DIRECTORY / source
    if not directory.is_dir():
        names = ", ".join(list_shipped_harnesses())
        raise InvalidInputError(
            f"There is no harness directory {source}; give a directory, or one of {names}."
        )
    with prefix_errors(str(source)):
        return deserialize_harness(
            {name: read_text(directory, name) for name in _list_files(directory)}
        )


def save_harness(harness: Harness, folder: str | Path, overwrite: bool = False) -> None:
    """Write a harness directory.

    Args:
        harness: A harness whose tools are all built in.
        folder: The output directory.
        overwrite: Whether to replace a harness that is already there.
    """
    directory, files = Path(folder).expanduser(), serialize_harness(harness)
    if user_tools := harness.own_tools:
        raise InvalidInputError(
            f"The tool {user_tools[0]} is a function of your own, which a directory cannot hold; "
            "make it a script, or save without it and add it again after loading."
        )
    with prefix_errors(str(directory)):
        existing_names = list(_list_files(directory))
        if existing_names and not overwrite:
            raise InvalidInputError(
                "it holds a harness; choose another directory, or pass overwrite=True."
            )
    for name, text in files.items():
        write_atomic(directory / name, text)
    for name in set(existing_names) - set(files):
        (directory / name).unlink()


def serialize_harness(harness: Harness) -> dict[str, str]:
    options = {name: value for name, value in harness if name not in IN_FILES}
    for name in OPTIONAL_KEYS:
        if options[name] == Harness.model_fields[name].default:
            del options[name]
    options["tools"] = [tool.name for tool in harness.tools]
    files = {"harness.yaml": _dump_yaml({"version": VERSION, **options})}
    files |= {f"{name}.md": f"{text}\n" for name in TEXTS if (text := getattr(harness, name))}
    for skill in harness.skills:
        header = _dump_yaml({"name": skill.name, "description": skill.description})
        files[f"skills/{skill.name}/SKILL.md"] = f"---\n{header}---\n{skill.body}\n"
    for agent in harness.subagents:
        header = _dump_yaml(
            agent.model_dump(mode="json", exclude={"prompt"}, exclude_defaults=True)
        )
        files[f"subagents/{agent.name}/AGENT.md"] = f"---\n{header}---\n{agent.prompt}\n"
    files |= {f"scripts/{code.name}.py": f"{code.source}\n" for code in harness.scripts}
    files |= {f"plugins/{code.name}.py": f"{code.source}\n" for code in harness.plugins}
    if examples := [e.model_dump(mode="json", exclude_defaults=True) for e in harness.examples]:
        files["examples.yaml"] = _dump_yaml(examples)
    return files


def deserialize_harness(files: Files) -> Harness:
    if not files:
        raise InvalidInputError("it holds no harness; add harness.yaml or system_prompt.md.")
    fields: Json = {}
    parts: dict[str, Any] = defaultdict(list)
    for path, text in files.items():
        kind, name = _classify_path(path)
        with prefix_errors(path):
            if kind == "text":
                fields[name] = text
            elif name == "harness" and kind == "yaml":
                fields |= _validate_options(parse_yaml(text, dict))
            elif kind == "yaml":
                for number, example in enumerate(parse_yaml(text, list), 1):
                    with prefix_errors(f"example {number}"):
                        parts["examples"].append(Example(**require_mapping(example)))
            elif kind == "skill":
                header, body = parse_front_matter(text)
                description = header.get("description") or ""
                parts["skills"].append(Skill(name=name, description=description, body=body))
            elif kind == "subagent":
                header, body = parse_front_matter(text)
                header.update(name=name, prompt=body)
                parts["subagents"].append(Subagent(**header))
            else:
                parts[f"{kind}s"].append(Code(name=name, source=text))
    with prefix_errors("harness.yaml"):
        return Harness(**fields, **parts)


def _validate_options(options: Json) -> Json:
    if (version := options.pop("version", VERSION)) != VERSION:
        raise InvalidInputError(
            f"it has version {version}, and this is {VERSION}; update Harness Lab."
        )
    if misplaced := options.keys() & set(IN_FILES):
        raise InvalidInputError(f"{min(misplaced)} belongs in its own file; see docs/harness.md.")
    return {name: value for name, value in require_mapping(options).items() if value is not None}


def _classify_path(path: str) -> tuple[str, str]:
    if not (match := _LAYOUT.fullmatch(path)) or not match.lastgroup:
        raise InvalidInputError(
            f"{path} is not part of a harness; move it away, or rename it "
            f"(harness.yaml, {', '.join(f'{name}.md' for name in TEXTS)}, examples.yaml, "
            "skills/NAME/SKILL.md, subagents/NAME/AGENT.md, scripts/NAME.py, plugins/NAME.py)."
        )
    return match.lastgroup, match[match.lastgroup]


def _list_files(directory: Path) -> Iterator[str]:
    for path in directory.rglob("*"):
        name = path.relative_to(directory).as_posix()
        hidden = "/." in f"/{name}" or (_IGNORED_FILES.search(name) and not _LAYOUT.fullmatch(name))
        if hidden or (path.is_dir() and not path.is_symlink()):
            continue
        require_inside(directory, name)
        _classify_path(name)
        yield name


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        """Write multi-line text as a literal block."""
        style = '"' if re.search("[\x85\u2028\u2029]", data) else "|" if "\n" in data else None
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


_Dumper.add_representer(str, _Dumper.represent_str)


def _dump_yaml(value: object) -> str:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1000)
