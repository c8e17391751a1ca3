"""Parse a notebook into blocks: headings, paragraphs, notes and slide content."""

import base64
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from latex2mathml.converter import convert
from markdown_it import MarkdownIt
from markupsafe import escape
from mdit_py_plugins.dollarmath import dollarmath_plugin
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from harness_lab.display.pages import STATIC_WIDGET_NOTICE

IMAGE_MIME_TYPES = ("image/png", "image/jpeg", "image/gif")
MAX_CODE_LINES = 8  # for code that shares a slide with its output
MAX_CODE_LINES_SHORT_OUTPUT = 16  # if that output is one line of text


@dataclass(frozen=True)
class Block:
    kind: Literal["title", "heading", "paragraph", "note", "content"]
    html: str


def _highlight_code(code: str, language: str = "python", _: str = "") -> str:
    if language != "python":
        return ""
    return highlight(code, PythonLexer(), HtmlFormatter(nowrap=True, noclasses=True))


def _render_formula(latex: str, options: dict[str, Any]) -> str:
    try:
        return convert(latex, display="block" if options["display_mode"] else "inline")
    except Exception:  # latex2mathml's exceptions have no common base class.
        return f"<code>{escape(latex)}</code>"


_CELL_MARKDOWN = MarkdownIt("commonmark", {"highlight": _highlight_code}).enable("table")
_CELL_MARKDOWN.use(
    dollarmath_plugin, allow_space=False, allow_digits=False, renderer=_render_formula
)
_OUTPUT_MARKDOWN = MarkdownIt("commonmark", {"highlight": _highlight_code, "html": False}).enable(
    "table"
)


def parse_blocks(notebook: Any) -> Iterator[Block]:
    """Yield the blocks of `notebook`, honouring the Jupyter slide types `skip` and `notes`."""
    is_first_code_cell = True
    for cell in notebook.cells:
        slide_type, blocks = cell.metadata.get("slideshow", {}).get("slide_type"), []
        if cell.cell_type == "markdown":
            blocks = list(_parse_markdown(_inline_attachments(cell)))
        elif cell.cell_type == "code" and cell.source.strip():
            is_setup, is_first_code_cell = (
                is_first_code_cell and "import harness_lab" in cell.source,
                False,
            )
            has_rich_output = any(
                set(output.get("data", ())) - {"text/plain"} for output in cell.outputs
            )
            blocks = list(_parse_code_cell(cell)) if has_rich_output or not is_setup else []
        if slide_type != "skip":
            yield from (
                Block("note", block.html) if slide_type == "notes" else block for block in blocks
            )


def _inline_attachments(cell: Any) -> str:
    """Return the source of `cell`, with its image attachments as data URLs."""
    text: str = cell.source
    for name, bundle in cell.get("attachments", {}).items():
        for mime_type in bundle.keys() & set(IMAGE_MIME_TYPES):
            text = text.replace(
                f"attachment:{name}", _format_data_url(mime_type, bundle[mime_type])
            )
    return text


def _parse_markdown(text: str) -> Iterator[Block]:
    tokens, start, open_details = _CELL_MARKDOWN.parse(text), 0, ""
    for end, token in enumerate(tokens, 1):
        if token.level or token.nesting == 1:
            continue
        block_tokens, start = tokens[start:end], end
        html = open_details + _CELL_MARKDOWN.renderer.render(
            block_tokens, _CELL_MARKDOWN.options, {}
        )
        html = re.sub(r'<a href="(?!https?:)[^"]*"', "<a", html)  # Drop relative links.
        open_details = html if html.count("<details") > html.count("</details") else ""
        if open_details:  # A <details> element can span several Markdown blocks.
            continue
        if block_tokens[0].type == "heading_open":
            yield Block("title" if block_tokens[0].tag == "h1" else "heading", html.strip()[4:-5])
        else:
            yield Block(
                "paragraph" if html[:3] == "<p>" and "<img" not in html else "content", html
            )
    if open_details:
        yield Block("content", open_details)


def _parse_code_cell(cell: Any) -> Iterator[Block]:
    code = f'<pre class="code">{_highlight_code(cell.source)}</pre>'
    output_html = "".join(
        f'<div class="output">{_render_output(output)}</div>' for output in cell.outputs
    )
    if "raise NotImplementedError" in cell.source:  # Omit the verdict of an exercise stub.
        output_html = ""
    is_short_output = re.fullmatch('<div class="output"><pre>[^<\n]{,160}</pre></div>', output_html)
    max_lines = MAX_CODE_LINES_SHORT_OUTPUT if is_short_output else MAX_CODE_LINES
    fits_one_slide = not output_html or (
        "<img" not in output_html and cell.source.count("\n") < max_lines
    )
    for html in [code + output_html] if fits_one_slide else [code, output_html]:
        yield Block("content", html)


def _render_output(output: Any) -> str:
    data = output.get("data", {})
    if "text/markdown" in data:
        return str(_OUTPUT_MARKDOWN.render(data["text/markdown"]))
    if "text/html" in data:
        return str(data["text/html"]).removeprefix(STATIC_WIDGET_NOTICE)
    if "image/svg+xml" in data:
        encoded = base64.b64encode(data["image/svg+xml"].encode()).decode()
        return f'<img alt="plot" src="{_format_data_url("image/svg+xml", encoded)}">'
    if mime_type := next((mime_type for mime_type in IMAGE_MIME_TYPES if mime_type in data), None):
        return f'<img alt="plot" src="{escape(_format_data_url(mime_type, data[mime_type]))}">'
    text = output.get("text", data.get("text/plain", ""))
    if output.output_type == "error":
        text = f"{output.ename}: {output.evalue}"
    return f"<pre>{escape(text.rstrip())}</pre>"


def _format_data_url(mime_type: str, encoded: str) -> str:
    return f"data:{mime_type};base64,{''.join(encoded.split())}"
