"""Parsing JSON, JSON Lines, YAML, TOML, INI and .env files into dicts and lists.

Error messages reach prompts, so they contain a line number and none of a library's wording.
"""

import configparser
import io
import json
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from pathlib import PurePosixPath
from typing import Any

import yaml
from dotenv import dotenv_values

from harness_lab.tools.readers.notes import parse_notes, parse_scalar, parse_setting

MAX_YAML_CHARS = 1_000_000
MAX_NODE_COUNT = 2_000_000  # YAML aliases can expand a small file exponentially
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_INI_SUFFIXES = (".ini", ".cfg", ".conf")


def parse_document(name: str, text: str) -> object:
    """Parse a file in the format that its name indicates, or else as `key: value` notes."""
    if (data := parse_structured_data(name, text)) is not None:
        return data
    text, path = text.removeprefix("\ufeff"), PurePosixPath(name.lower())
    if path.suffix == ".env" or path.name.startswith(".env"):
        values = dotenv_values(stream=io.StringIO(text), interpolate=False)
        return {key: parse_scalar(value) for key, value in values.items() if value is not None}
    if path.suffix in _INI_SUFFIXES:
        with suppress(configparser.Error):  # other dialects repeat keys, or have lines with no key
            return _parse_ini(text)
    return parse_notes(text)


def parse_structured_data(name: str, text: str) -> object:
    """Parse JSON, JSON Lines, YAML or TOML. Return None for a file in any other format.

    A decimal in JSON or TOML is a `Decimal`, which keeps the digits as typed.
    """
    text, suffix = text.removeprefix("\ufeff"), PurePosixPath(name.lower()).suffix
    try:
        if suffix in (".yaml", ".yml"):
            return _parse_yaml(name, text)
        if suffix == ".toml":
            return tomllib.loads(text, parse_float=Decimal)
        if suffix in _JSON_SUFFIXES or re.match(r'\s*(?:\[\s*)?\{\s*"', text):
            values = list(_iter_json_values(text))
            return values[0] if len(values) == 1 and suffix not in _JSON_SUFFIXES[1:] else values
    except (json.JSONDecodeError, tomllib.TOMLDecodeError, yaml.YAMLError, RecursionError) as error:
        format_name = {".yaml": "YAML", ".yml": "YAML", ".toml": "TOML"}.get(suffix, "JSON")
        location = "".join(f" at {line}" for line in re.findall(r"line \d+", str(error))[-1:])
        raise ValueError(f"{name} is not valid {format_name}{location}.") from error
    return None


def iter_containers(data: object) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Yield each dict and list in `data`, in document order, with the keys that lead to it."""
    stack: list[tuple[tuple[str, ...], object]] = [((), data)]
    for _ in range(MAX_NODE_COUNT):
        if not stack:
            return
        path, node = stack.pop()
        if isinstance(node, dict):
            yield path, node
            stack += [
                ((*path, str(key)), child)
                for key, child in reversed(node.items())
                if isinstance(child, dict | list)
            ]
        elif isinstance(node, list):
            yield path, node
            stack += [(path, child) for child in reversed(node) if isinstance(child, dict | list)]
    raise ValueError(f"The file has more than {MAX_NODE_COUNT} objects and lists.")


def _iter_json_values(text: str) -> Iterator[object]:
    decoder = json.JSONDecoder(parse_float=Decimal, object_pairs_hook=_build_unique_dict)
    non_space, index = re.compile(r"\S"), 0
    while start := non_space.search(text, index):
        value, index = decoder.raw_decode(text, start.start())
        yield value


def _build_unique_dict(pairs: list[tuple[str, object]]) -> dict[str, object]:
    result: dict[str, object] = {}
    for key, value in pairs:
        if result.setdefault(key, value) != value:
            raise ValueError(f"The key {key} is defined twice in one object.")
    return result


def _parse_ini(text: str) -> dict[str, object]:
    parser = configparser.ConfigParser(interpolation=None, default_section="\0")
    parser.optionxform = str  # type: ignore[assignment, method-assign]
    parser.read_file(["[\1]", *text.splitlines()])  # a section for keys above the first header
    sections = {
        name: {key: parse_setting(value) for key, value in parser[name].items()}
        for name in parser.sections()
    }
    top_level, defaults = sections.pop("\1"), sections.get("DEFAULT", {})
    return top_level | {name: defaults | section for name, section in sections.items()}


class _YamlLoader(yaml.SafeLoader):
    """Rejects duplicate keys, and does not read `NO` as false, `010` as 8 or `3.10` as 3.1."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        _build_unique_dict([(str(key.value), id(value)) for key, value in node.value])
        return super().construct_mapping(node, deep)


def _construct_plain_scalar(loader: yaml.SafeLoader, node: yaml.ScalarNode) -> object:
    return {"true": True, "false": False}.get(node.value.lower(), parse_scalar(node.value))


for _tag in ("bool", "int", "float", "timestamp", "value"):
    _YamlLoader.add_constructor(f"tag:yaml.org,2002:{_tag}", _construct_plain_scalar)


def _parse_yaml(name: str, text: str) -> object:
    if len(text) > MAX_YAML_CHARS:
        raise ValueError(f"{name} has more than {MAX_YAML_CHARS} characters of YAML.")
    documents = list(yaml.load_all(text, _YamlLoader))
    return documents[0] if len(documents) == 1 else documents
