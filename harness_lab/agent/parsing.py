"""Parsing a tool call from text. Formatting is tolerated; an ambiguous call is an error."""

import ast
import json
import re
import warnings
from collections.abc import Mapping

from harness_lab.agent.fences import find_code_blocks
from harness_lab.agent.trace import Action
from harness_lab.tools.tool import Tool

Tools = Mapping[str, Tool]
MAX_PARSE_ATTEMPTS = 200


class ActionParseError(ValueError):
    """A reply holds no usable action. The model receives the message as its observation."""


def compile_label_pattern(word: str) -> re.Pattern[str]:
    """Match `word:` at the start of a line, also when it is bold, numbered or a heading."""
    return re.compile(rf"^[ \t>#*_-]*{word}[ \t\d*_]*[:：](?:[*_]+(?=\s))?[ \t]*", re.I | re.M)


def parse_python(source: str) -> ast.Module | None:
    """Return the syntax tree of `source`, or None if it is not valid Python."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def parse_literal_call(text: str, tools: Tools) -> Action | None:
    """Return the action if `text` is one tool call whose arguments are all literals."""
    match parse_python(text.strip()):
        case ast.Module([ast.Expr(ast.Call(ast.Name(name), arguments, keywords))]):
            try:
                values = tuple(map(ast.literal_eval, arguments))
                named = {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in keywords}
                _require_json([values, named])
            except (ValueError, TypeError, RecursionError, MemoryError):
                return None
        case _:
            return None
    name = resolve_tool_name(name, tools)
    try:
        return Action(name, tools[name].bind_arguments(values, named))
    except TypeError as error:
        raise ActionParseError(str(error)) from error


def parse_first_call(text: str, tools: Tools) -> Action:
    """Parse the call at the start of `text`: `tool("a")`, or the ReAct paper's `Tool[a]`."""
    block = next(find_code_blocks(text), None) if text.lstrip().startswith("```") else None
    text = block.code if block else text.strip().lstrip("`*")
    for end in [bracket.end() for bracket in re.finditer(r"\)", text)][:MAX_PARSE_ATTEMPTS]:
        if action := parse_literal_call(text[:end], tools):
            return action
    # One unquoted word or phrase is unambiguous; anything with quotes or brackets is not.
    if match := re.match(r"(\w+)(?:\[([^\n\]]*)\]|\(([\w ./-]+)\))", text):
        name = resolve_tool_name(match[1], tools)
        value = (match[2] or match[3] or "").strip("\"' ")
        return Action(name, dict(zip(tools[name].parameters, [value], strict=False)))
    raise ActionParseError('Write the action as one call with quoted arguments, like tool("text").')


def parse_json_call(text: str, tools: Tools) -> tuple[str, Action, int]:
    """Return the thought, action and end index of the first JSON object that names a tool."""
    for start in [brace.start() for brace in re.finditer(r"\{", text)][:MAX_PARSE_ATTEMPTS]:
        try:
            data, end = json.JSONDecoder(strict=False).raw_decode(text, start)
            arguments = data.get("arguments", data.get("parameters")) or {}
            arguments = json.loads(arguments) if isinstance(arguments, str) else arguments
            _require_json([data, arguments])
        except (ValueError, RecursionError):
            continue
        if isinstance(name := data.get("tool", data.get("name")), str):
            if not isinstance(arguments, dict):
                raise ActionParseError('"arguments" must be an object of names and values.')
            action = Action(resolve_tool_name(name, tools), arguments)
            return str(data.get("thought", "")), action, end
    raise ActionParseError('Reply with one JSON object that has "tool" and "arguments".')


def _require_json(value: object) -> None:
    """Raise if `value` cannot be sent back to the model: a set, infinity, a lone surrogate."""
    json.dumps(value, ensure_ascii=False, allow_nan=False).encode()


def resolve_tool_name(name: str, tools: Tools) -> str:
    """Return the key of `tools` that equals `name`, or its lower-case form."""
    for spelling in (name, name.lower()):
        if spelling in tools:
            return spelling
    raise ActionParseError(f"There is no tool {name}. The tools are: {', '.join(tools)}.")


def format_call(action: Action, tools: Tools) -> str:
    """Return `action` as Python source. This is the inverse of `parse_literal_call`."""
    if action.tool == "python":
        return str(action)
    parameter_names, parts = list(tools[action.tool].parameters), []
    for index, (name, value) in enumerate(action.arguments.items()):
        text = json.dumps(value, ensure_ascii=False) if isinstance(value, str) else repr(value)
        is_positional = list(action.arguments)[: index + 1] == parameter_names[: index + 1]
        parts.append(text if is_positional else f"{name}={text}")
    return f"{action.tool}({', '.join(parts)})"
