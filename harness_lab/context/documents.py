"""Reading YAML files, and Markdown files with YAML front matter."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from harness_lab.environments.base import MAX_BYTES
from harness_lab.errors import InvalidInputError
from harness_lab.files import read_utf8
from harness_lab.models.base import Json

# A value that is prose, with its continuation lines: not quoted, and not a block or a list.
_PROSE = re.compile(r"^(description|argument-hint):[ \t]+([^\s\"'|>].*(?:\n[ \t]+\S.*)*)", re.M)


def require_inside(directory: Path, name: str) -> None:
    if not (directory / name).resolve().is_relative_to(directory.resolve()):
        raise InvalidInputError(
            f"{name} links to something outside the directory; copy it in instead."
        )


def read_text(directory: Path, name: str) -> str:
    require_inside(directory, name)
    if not (directory / name).is_file():
        raise InvalidInputError(f"{name} is not a file, or links to none; replace or remove it.")
    if (directory / name).stat().st_size > MAX_BYTES:
        raise InvalidInputError(f"{name} is over {MAX_BYTES // 10**6} MB; shorten it.")
    return read_utf8(directory / name, name)


def parse_front_matter(text: str) -> tuple[Json, str]:
    """Return the header and the body. An unquoted description may contain `: ` and ` #`."""
    match = re.fullmatch(r"\s*---[ \t]*\n(.*?\n)---[ \t]*(?:\n(.*))?", text, re.DOTALL)
    if not match:
        raise InvalidInputError(
            "it has no header; begin it with `description: ...` between `---` lines."
        )

    def quote_value(field: re.Match[str]) -> str:
        prose = " ".join(line.strip(" \t") for line in field[2].split("\n"))
        return f"{field[1]}: {json.dumps(prose, ensure_ascii=False)}" + "\n" * field[2].count("\n")

    padding = "\n" * text[: match.start(1)].count("\n")  # so that errors name the file's own lines
    header = _PROSE.sub(quote_value, match[1].replace("\xa0", " "))
    return require_mapping(parse_yaml(padding + header, dict)), match[2] or ""


def require_mapping(value: object) -> Json:
    if not isinstance(value, dict):
        raise InvalidInputError("expected `name: value` lines; see docs/harness.md.")
    return {str(name): item for name, item in value.items()}


def parse_yaml(text: str, kind: type) -> Any:
    try:
        value = yaml.safe_load(text)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        location = f" at line {mark.line + 1}" if mark else ""
        remedy = "indent with spaces, and quote text that has a colon"
        if "\xa0" in text:
            remedy = "it has no-break spaces, as text from a web page may; type plain ones"
        raise InvalidInputError(f"this is not valid YAML{location}; {remedy}.") from error
    if not isinstance(value, kind | None):
        expected = "a list of `- task: ...` entries" if kind is list else "`name: value` lines"
        raise InvalidInputError(f"expected {expected}; see docs/harness.md.")
    return value or kind()


@contextmanager
def prefix_errors(prefix: str) -> Iterator[None]:
    """Put `prefix`, such as a file name, before the message of an `InvalidInputError`."""
    try:
        yield
    except InvalidInputError as error:
        raise InvalidInputError(f"{prefix}: {error}") from error
