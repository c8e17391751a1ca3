"""Finding fenced code blocks in a reply.

A Markdown parser ends a block at the first fence line. Models also put fences inside string
literals and heredocs, and open or close a block in the middle of a line, so the end of a block is
found by skipping the string syntax of its language.
"""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass

PYTHON_LANGUAGES = ("python", "python3", "py", "")
SHELL_LANGUAGES = ("bash", "sh", "shell")

_OPENING = re.compile(r"(`{3,}|~{3,}(?=\w))[ \t]*(?:(\w[\w+#-]*)(?:[ \t:][^\n`]*)?)?\r?\n")
# A construct that could swallow the closing fence is skipped only if another fence follows it.
_MORE = r"(?=.*?(?:```|~~~))"
_PYTHON_SYNTAX = (
    r'"""(?:\\.|[^\\])*?"""|' r"'''(?:\\.|[^\\])*?'''|"
    r'"(?:\\.|[^\\"\n])*"|' r"'(?:\\.|[^\\'\n])*'|" rf"#[^\n]*+{_MORE}"
)  # fmt: skip
_SHELL_SYNTAX = (
    r"<<<|\(\([^\n]*?\)\)|<<-?[ \t]*[\\'\"]?(?P<delimiter>[A-Za-z_][\w.-]*+)"
    r"(?P<body>.*?\n[ \t]*(?P=delimiter)(?=[ \t]*(?:\r?\n|```|\Z)))?|"
    rf"""\\.|"(?:\\.|[^\\"])*"{_MORE}|'[^']*'{_MORE}|(?<!\S)#[^\n]*+{_MORE}"""
)
_SQL_SYNTAX = rf"'[^'\n]*'|--[^\n]*+{_MORE}"
_SYNTAX = {
    **dict.fromkeys(PYTHON_LANGUAGES, _PYTHON_SYNTAX),
    **dict.fromkeys(SHELL_LANGUAGES, _SHELL_SYNTAX),
    "sql": _SQL_SYNTAX,
}
_NESTED_BLOCK = r"(?<=\n)```\w+[ \t]*\r?\n.*?```"  # for example, code inside a Markdown block


@dataclass(frozen=True)
class CodeBlock:
    start: int  # the index of the opening fence in the reply
    language: str
    code: str
    is_closed: bool
    open_heredoc: str = ""  # the delimiter of a heredoc that never ends


def find_code_blocks(text: str) -> Iterator[CodeBlock]:
    """Yield the fenced blocks of `text` in order. An unclosed block extends to the end."""
    position = 0
    while opening := _OPENING.search(text, position):
        fence, language = opening[1], (opening[2] or "").lower()
        syntax = _SYNTAX.get(language, _NESTED_BLOCK)
        tokens = re.compile(rf"{syntax}|(?P<fence>{fence}+)", re.DOTALL)
        end = position = len(text)
        open_heredoc = ""
        for token in tokens.finditer(text, opening.end()):
            if token["fence"]:
                end, position = token.span()
                break
            if token.lastgroup == "delimiter":  # its body did not match
                open_heredoc = token["delimiter"]
                break
        code = textwrap.dedent(text[opening.end() : end]).strip()
        yield CodeBlock(opening.start(), language, code, end < len(text), open_heredoc)
