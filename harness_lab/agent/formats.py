"""Action formats: how a harness requests an action, parses it, and writes it into the history."""

import json
import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

from harness_lab.agent.fences import PYTHON_LANGUAGES, SHELL_LANGUAGES, CodeBlock, find_code_blocks
from harness_lab.agent.parsing import (
    ActionParseError,
    Tools,
    compile_label_pattern,
    format_call,
    parse_first_call,
    parse_json_call,
    parse_python,
    resolve_tool_name,
)
from harness_lab.agent.trace import Action, ToolCall
from harness_lab.models.base import Json, Message, Reply, assistant, user


@dataclass(frozen=True)
class ParsedReply:
    thought: str
    action: Action
    further_actions: Sequence[Action] = ()  # only native tool calling has several in one reply


def parse_final_answer(answer: str, thought: str = "") -> ParsedReply:
    if not answer.strip():
        raise ActionParseError("The reply was empty.")
    return ParsedReply(thought.strip(), Action("finish", {"answer": answer.strip()}))


def format_tool_manual(tools: Tools, *hidden_names: str) -> str:
    listed = (tool for name, tool in tools.items() if name not in hidden_names)
    return "\n".join(f"{tool.usage}: {tool.description}".removesuffix(": ") for tool in listed)


class Format:
    """No actions: the answer is the reply, or the rest of its `Answer:` line."""

    runs_code = False
    stops_at_error = False  # whether a failed action cancels the rest of its reply

    def build_instructions(self, tools: Tools) -> str:
        """Return the part of the system prompt that describes this format and `tools`."""
        return ""

    def build_request_options(self, tools: Tools) -> Json:
        """Return the fields of `Request` that this format sets."""
        return {}

    def build_prefill(self, thought: str) -> str:
        """Return the start of a reply with this `thought`, for the model to continue."""
        return f"{thought}\n"

    def parse(self, reply: Reply, tools: Tools) -> ParsedReply:
        if match := re.search(r"\b(?:Final )?[Aa]nswer\**:\**\s*(.+)", reply.text):
            return parse_final_answer(match[1], reply.text[: match.start()].rstrip("*"))
        return parse_final_answer(reply.text)

    def has_complete_action(self, text: str) -> bool:
        """Return whether a truncated reply holds an action that is safe to run."""
        return False

    def format_action(self, parsed: ParsedReply, tools: Tools) -> Message:
        return assistant(f"{parsed.thought}\nAnswer: {_get_answer(parsed)}".strip())

    def format_observation(self, text: str) -> Message:
        return user(text)

    def format_step(self, thought: str, calls: Sequence[ToolCall], tools: Tools) -> list[Message]:
        """Return the messages that stand for an executed step in later prompts."""
        [call] = calls
        action = self.format_action(ParsedReply(thought, call.action), tools)
        return [action, self.format_observation(call.observation.text)]


class FencedFormat(Format):
    """The first Python or shell block is run. A reply without one is the final answer."""

    runs_code = True

    def build_instructions(self, tools: Tools) -> str:
        languages = "```bash or ```python" if "bash" in tools else "```python"
        text = (
            f"To run code, reply with one {languages} block. You will be shown its output. "
            "When the task is done, reply without code."
        )
        functions = format_tool_manual(tools, "python", "bash", "finish")
        return f"{text} Python has these functions:\n{functions}" if functions else text

    def parse(self, reply: Reply, tools: Tools) -> ParsedReply:
        if not (block := _find_block(reply.text, PYTHON_LANGUAGES + SHELL_LANGUAGES)):
            return parse_final_answer(reply.text)
        thought = reply.text[: block.start].strip()
        if block.language in PYTHON_LANGUAGES:
            return ParsedReply(thought, Action("python", {"code": block.code}))
        name = resolve_tool_name("bash", tools)
        if block.open_heredoc:  # bash would accept it, and write an incomplete file
            raise ActionParseError(f"The heredoc needs a last line {block.open_heredoc}.")
        return ParsedReply(thought, Action(name, {"command": block.code}))

    def has_complete_action(self, text: str) -> bool:
        block = _find_block(text, PYTHON_LANGUAGES + SHELL_LANGUAGES)
        return bool(block and block.is_closed)

    def format_action(self, parsed: ParsedReply, tools: Tools) -> Message:
        if parsed.action.tool == "finish" and "file" not in parsed.action.arguments:
            return assistant(_get_answer(parsed))
        if parsed.action.tool == "bash":
            block = f"```bash\n{parsed.action.arguments['command']}\n```"
        else:
            block = f"```python\n{format_call(parsed.action, tools)}\n```"
        return assistant(f"{parsed.thought}\n{block}".strip())


class CodeFormat(Format):
    """The reply is Python, fenced or not, and the tools are functions in it."""

    runs_code = True

    def build_instructions(self, tools: Tools) -> str:
        manual = format_tool_manual(tools, "python")
        return f"Reply with Python code only. You have these functions:\n{manual}"

    def build_prefill(self, thought: str) -> str:
        return "".join(f"# {line}\n" for line in thought.splitlines())

    def parse(self, reply: Reply, tools: Tools) -> ParsedReply:
        block = self._find_code(reply.text)
        if not (code := block.code if block else textwrap.dedent(reply.text).strip()):
            raise ActionParseError("The reply had no code.")
        thought = reply.text[: block.start].strip() if block else ""
        return ParsedReply(thought, Action("python", {"code": code}))

    def has_complete_action(self, text: str) -> bool:
        block = self._find_code(text)
        return bool(block and block.is_closed)

    def format_action(self, parsed: ParsedReply, tools: Tools) -> Message:
        return assistant(self.build_prefill(parsed.thought) + format_call(parsed.action, tools))

    def _find_code(self, text: str) -> CodeBlock | None:
        """Return the first Python block, unless its fence is a string in unfenced code."""
        if not (block := _find_block(text, PYTHON_LANGUAGES)):
            return None
        in_string = any(text.count(quotes, 0, block.start) % 2 for quotes in ('"""', "'''"))
        return None if in_string or parse_python(textwrap.dedent(text)) else block


class TerseFormat(CodeFormat):
    """Python without the tool manual, for a harness whose few-shot examples show the tools."""

    def build_instructions(self, tools: Tools) -> str:
        return ""


@dataclass(frozen=True)
class ReActFormat(Format):
    """`Thought:` and `Action:` lines. Whatever follows the first action is discarded."""

    has_thought: bool = True

    def build_instructions(self, tools: Tools) -> str:
        lines = "a Thought line, then one Action line" if self.has_thought else "one Action line"
        return f"Reply with {lines}. The actions are:\n{format_tool_manual(tools)}"

    def build_request_options(self, tools: Tools) -> Json:
        return {"stop": ["\nObservation"]}  # prevents hallucinated tool output

    def build_prefill(self, thought: str) -> str:
        return f"Thought: {thought}\nAction:" if thought and self.has_thought else "Action:"

    def parse(self, reply: Reply, tools: Tools) -> ParsedReply:
        thought_label = compile_label_pattern("thought")
        text = compile_label_pattern("observation").split(reply.text)[0]
        before, *actions = compile_label_pattern("action").split(text)
        thought = thought_label.sub("", before).strip()
        # A model that does not continue a prefill starts a new thought after the bare `Action:`.
        actions = [action for action in actions if not thought_label.match(action.strip())]
        if not actions:
            before, *answers = compile_label_pattern("(?:final )?answer").split(thought)
            if answers:
                return parse_final_answer(answers[0], before)
            raise ActionParseError(
                'There was no Action line. Write one, like Action: finish("answer").'
            )
        name, *inputs = compile_label_pattern("action input").split(actions[0])
        if not inputs:
            return ParsedReply(thought, parse_first_call(actions[0], tools))
        name, value = name.strip(" \r\n`*"), inputs[0].strip()
        if value.startswith("{"):
            call = f'{{"tool": {json.dumps(name)}, "arguments": {value}}}'
            return ParsedReply(thought, parse_json_call(call, tools)[1])
        return ParsedReply(thought, parse_first_call(f"{name}[{value}]", tools))

    def format_action(self, parsed: ParsedReply, tools: Tools) -> Message:
        return assistant(
            f"{self.build_prefill(parsed.thought)} {format_call(parsed.action, tools)}"
        )

    def format_observation(self, text: str) -> Message:
        return user(f"Observation: {text}")


class JsonFormat(Format):
    """One JSON object, generated under a schema (constrained decoding)."""

    def build_instructions(self, tools: Tools) -> str:
        manual = format_tool_manual(tools)
        return f'Reply in JSON with "thought", "tool" and "arguments". Tools:\n{manual}'

    def build_request_options(self, tools: Tools) -> Json:
        choices = []
        definitions: Json = {}
        for name, tool in tools.items():
            arguments = dict(tool.schema)
            definitions |= arguments.pop("$defs", {})  # references start from the root
            parts = {"thought": {"type": "string"}, "tool": {"const": name}, "arguments": arguments}
            choices.append({"type": "object", "properties": parts, "required": list(parts)})
        return {"schema": {"anyOf": choices, **({"$defs": definitions} if definitions else {})}}

    def build_prefill(self, thought: str) -> str:
        return f'{{"thought": {json.dumps(thought, ensure_ascii=False)}, "tool":'

    def parse(self, reply: Reply, tools: Tools) -> ParsedReply:
        thought, action, _ = parse_json_call(reply.text, tools)
        return ParsedReply(thought, action)

    def format_action(self, parsed: ParsedReply, tools: Tools) -> Message:
        call = {"tool": parsed.action.tool, "arguments": parsed.action.arguments}
        return assistant(json.dumps({"thought": parsed.thought, **call}, ensure_ascii=False))


class NativeFormat(Format):
    """The model's own function calling. A reply without a call is the final answer."""

    def build_request_options(self, tools: Tools) -> Json:
        functions = (
            {"name": name, "description": tool.description, "parameters": tool.schema}
            for name, tool in tools.items()
        )
        return {"tools": [{"type": "function", "function": function} for function in functions]}

    def parse(self, reply: Reply, tools: Tools) -> ParsedReply:
        thought = reply.text
        actions = [
            Action(resolve_tool_name(call["name"], tools), call["arguments"])
            for call in reply.tool_calls
        ]
        if not actions:  # a server without a tool parser leaves the calls in the text
            if not (start := re.search(r'<tool_call>|(```\w*\s*)?\{\s*"(name|tool)"', reply.text)):
                return parse_final_answer(reply.text)
            thought, remainder = reply.text[: start.start()], reply.text
            while not actions or re.match(r'(</?tool_call>|[\s,])*\{\s*"(name|tool)"', remainder):
                _, action, end = parse_json_call(remainder, tools)
                actions.append(action)
                remainder = remainder[end:]
        return ParsedReply(thought.strip(), actions[0], actions[1:])

    def format_action(self, parsed: ParsedReply, tools: Tools) -> Message:
        calls = [_format_function(parsed.action)]
        return {"role": "assistant", "content": parsed.thought, "tool_calls": calls}

    def format_observation(self, text: str) -> Message:
        return {"role": "tool", "content": text}

    def format_step(self, thought: str, calls: Sequence[ToolCall], tools: Tools) -> list[Message]:
        if len(calls) == 1:
            return super().format_step(thought, calls, tools)
        # The server's own ids are random, and would make the next request unrepeatable.
        by_id = {f"call_{number}": call for number, call in enumerate(calls, 1)}
        functions = [{"id": id, **_format_function(call.action)} for id, call in by_id.items()]
        messages: list[Message] = [
            {"role": "assistant", "content": thought, "tool_calls": functions}
        ]
        for id, call in by_id.items():
            result = self.format_observation(call.observation.text)
            messages.append({**result, "tool_call_id": id, "tool_name": call.action.tool})
        return messages


class BlocksFormat(Format):
    """One prefilled block, whose result is the answer. The `by_type` selector writes the prefills.

    A `sql` block calls `sql`. `File: PATH::NAME` and a `python` block call `replace_function`.
    `Sources: A | B` and `Answer:` call `cite`. `Output file: NAME` chooses where the answer is
    saved. Any other reply is the answer itself.
    """

    stops_at_error = True

    def parse(self, reply: Reply, tools: Tools) -> ParsedReply:
        text, block = reply.text, _find_block(reply.text, ("sql", "python"))
        arguments: Json
        if match := re.match(r"Output file:(.*)", text):
            return ParsedReply("", Action("set_output_file", {"file": match[1].strip(" `'\".*")}))
        if match := re.match(r"Sources: (.+)\nAnswer:\s*(.*)", text):
            name, arguments = "cite", {"files": match[1].split(" | "), "answer": match[2].strip()}
            if not match[2].strip():
                raise ActionParseError("The answer was empty.")
        elif block and (match := re.match(r"File: (.+)::(.+)", text)):
            name, arguments = (
                "replace_function",
                {"file": match[1], "name": match[2], "code": block.code},
            )
        elif block and block.language == "sql":
            name, arguments = "sql", {"query": block.code}
        else:
            return super().parse(reply, tools)
        return ParsedReply(
            "", Action(resolve_tool_name(name, tools), arguments), [Action("submit")]
        )

    def format_action(self, parsed: ParsedReply, tools: Tools) -> Message:
        templates = {
            "sql": "```sql\n{query};\n```",
            "cite": "Sources: {files}\nAnswer: {answer}",
            "replace_function": "File: {file}::{name}\n```python\n{code}\n```",
            "set_output_file": "Output file: {file}",
        }
        if parsed.action.tool not in templates:
            return super().format_action(parsed, tools)
        files = {"files": " | ".join(parsed.action.arguments.get("files", ()))}
        return assistant(templates[parsed.action.tool].format_map(parsed.action.arguments | files))

    def format_step(self, thought: str, calls: Sequence[ToolCall], tools: Tools) -> list[Message]:
        return []  # each request is self-contained


def _find_block(text: str, languages: Sequence[str]) -> CodeBlock | None:
    return next((block for block in find_code_blocks(text) if block.language in languages), None)


def _format_function(action: Action) -> Json:
    return {"function": {"name": action.tool, "arguments": action.arguments}}


def _get_answer(parsed: ParsedReply) -> str:
    return str(parsed.action.arguments.get("answer", ""))


FORMATS: dict[str, Format] = {
    "plain": Format(),
    "fenced": FencedFormat(),
    "code": CodeFormat(),
    "terse": TerseFormat(),
    "react": ReActFormat(),
    "act": ReActFormat(has_thought=False),
    "json": JsonFormat(),
    "native": NativeFormat(),
    "blocks": BlocksFormat(),
}
