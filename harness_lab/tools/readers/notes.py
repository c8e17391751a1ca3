"""Parsing free text with `key: value` or `key = value` lines, for which no standard exists."""

import re
from typing import NamedTuple

_PAIR = re.compile(r"(?:export +)?([^:=：]+)(?:=+|:(?!//)|：)(.*)")
_QUOTED = re.compile(r"""(?:"((?:[^"\\]|\\.)*)"|'([^']*)')(?:\s*[#;].*|,)?""")
_COMMENT = re.compile(r"\s[#;](?:\s|$).*|(?<=[0-9])\s+[#;].*")
_SECTION_LEVEL, _PLAIN_HEADING_LEVEL = 0, 10  # Markdown headings have the levels 1 to 6


class Heading(str):
    """A dict key that names a section, and is not the key of a value."""


class _Section(NamedTuple):
    level: int
    items: list[object]


def parse_notes(text: str) -> list[object]:
    """Return the records of `text` as dicts. A heading's records are nested in `{heading: [...]}`.

    A heading is a `[section]`, a Markdown heading or a line with no value. A record ends at a
    heading, a blank line, a repeated key or a smaller indentation.
    """
    stack = [_Section(-1, [])]
    record: dict[str, object] = {}
    record_indent = 0
    for line in text.splitlines():
        content = line.lstrip(" \t-*").replace("**", "", 2).strip()
        indent = len(line) - len(line.lstrip(" \t"))
        pair = _PAIR.fullmatch(content)
        if not content:
            record = {}
            if stack[-1].level == _PLAIN_HEADING_LEVEL + record_indent and stack[-1].items:
                stack.pop()
        elif content.startswith((";", "//")) or (content[0] == "#" and "=" in content):
            continue
        elif pair and (pair[2] or content.endswith("=")) and content[0] != "#":
            key = pair[1].strip(" \t[]\"'")
            is_dedented = indent < record_indent
            while stack[-1].level >= _PLAIN_HEADING_LEVEL + indent + (not is_dedented):
                stack.pop()
            if not record or key in record or is_dedented:
                stack[-1].items.append(record := {})
            record[key], record_indent = parse_setting(pair[2]), indent
        else:
            level = _get_heading_level(content, indent)
            while stack[-1].level >= level:
                stack.pop()
            section, record, record_indent = _Section(level, []), {}, indent
            stack[-1].items.append({Heading(content.strip(" #[]:：")): section.items})
            stack.append(section)
    return stack[0].items


def _get_heading_level(content: str, indent: int) -> int:
    if re.fullmatch(r"\[.+\](?:\s*[#;].*)?", content):
        return _SECTION_LEVEL
    return min(len(content) - len(content.lstrip("#")), 6) or _PLAIN_HEADING_LEVEL + indent


def parse_setting(text: str) -> object:
    """Return a value without its quotes or trailing comment. `#fff` and `Issue #12` stay whole."""
    if quoted := _QUOTED.fullmatch(text := text.strip()):
        return parse_scalar(quoted[2] if quoted[1] is None else quoted[1].replace('\\"', '"'))
    comment = _COMMENT.search(text)
    if comment and (comment[0].lstrip()[1:2] in ("", " ") or text[: comment.start()].isdigit()):
        text = text[: comment.start()] + text[comment.end() :]
    return parse_scalar(text.strip())


def parse_scalar(text: str) -> object:
    """Return `text` as a number if that is printed the same, so that `3.10` and `007` stay text."""
    if re.fullmatch(r"0|-?[1-9][0-9]{0,99}", text):
        return int(text)
    is_decimal = re.fullmatch(r"-?[0-9.]*[0-9](?:e[-+][0-9]+)?", text) and text.count(".") < 2
    return float(text) if is_decimal and f"{float(text):.15g}" == text else text
