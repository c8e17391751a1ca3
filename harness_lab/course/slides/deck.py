"""The `slides` command: code, outputs and lists become slides, and paragraphs speaker notes."""

import base64
import hashlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from importlib.resources import files
from pathlib import Path

from markupsafe import Markup, escape

from harness_lab.course.slides.blocks import Block, parse_blocks
from harness_lab.display.pages import TEMPLATES
from harness_lab.errors import InvalidInputError
from harness_lab.files import write_atomic
from harness_lab.notebooks import read_notebook

MAX_INTRO_CHARS = 330  # A longer introductory paragraph goes only into the notes.
LEARNING_GOAL = re.compile(r"After(wards| this lesson),? you (?s:.*?)\.(?=\s|</p>)")
GENERATOR_TAG = b'<meta name="generator" content="harness-lab slides">'


@dataclass
class Slide:
    title: str
    body: str = ""
    notes: str = ""
    cover: bool = False


def build_slides(blocks: Iterable[Block]) -> list[Slide]:
    return [
        slide
        for heading, body in _split_sections(blocks)
        for slide in _build_section(heading, body)
    ]


def _split_sections(blocks: Iterable[Block]) -> Iterator[tuple[Block, list[Block]]]:
    heading, body = Block("heading", ""), list[Block]()
    for block in blocks:
        if block.kind in ("title", "heading"):
            yield heading, body
            heading, body = block, []
        else:
            body.append(block)
    yield heading, body


def _build_section(heading: Block, body: list[Block]) -> list[Slide]:
    """Attach the paragraph before a content block to its slide, and others to the previous one."""
    title, is_cover = heading.html, heading.kind == "title"
    slides = [Slide(title, cover=True)] if is_cover else []
    pending: list[Block] = []
    for block in body:
        if block.kind != "content":
            pending.append(block)
            if (
                is_cover
                and block.kind == "paragraph"
                and (goal := LEARNING_GOAL.search(block.html))
            ):
                slides[0].body += f"<p>{goal[0]}</p>"
        elif is_cover and block.html.startswith("<blockquote"):
            slides[0].body += block.html
        elif slides and not pending and block.html[:8] == slides[-1].body[:8] == "<details":
            slides[-1].body += block.html
        else:
            is_exercise = "NotImplementedError" in block.html  # Its whole text goes on the slide.
            preceding = pending[:] if is_exercise or not slides else pending[-1:]
            if slides:
                slides[-1].notes += _join_html(pending[: len(pending) - len(preceding)])
            intro = [
                b for b in (preceding if is_exercise else preceding[-1:]) if b.kind == "paragraph"
            ]
            show_intro = (
                is_exercise or len(Markup(_join_html(intro)).striptags()) <= MAX_INTRO_CHARS
            )
            slides.append(
                Slide(
                    title,
                    _join_html(intro if show_intro else []) + block.html,
                    _join_html(preceding),
                )
            )
            pending = []
    if not slides and (title or pending):  # Without content blocks, the paragraphs are the slide.
        prose = _join_html(b for b in pending if b.kind == "paragraph")
        slides.append(Slide(title, prose, cover=not prose))
    if slides:
        slides[-1].notes += _join_html(pending)
    return slides


def _join_html(blocks: Iterable[Block]) -> str:
    return "".join(block.html for block in blocks)


def render_deck(path: Path) -> str:
    """Return a self-contained HTML deck for the notebook `path`. Only `deck.js` may run in it."""
    try:
        slides = build_slides(parse_blocks(read_notebook(path)))
    except (AttributeError, TypeError) as error:
        raise InvalidInputError(
            f"{path} has a damaged cell; save it again from JupyterLab."
        ) from error
    if not slides:
        raise InvalidInputError(
            f"{path} has no content for slides; pass a notebook with some cells."
        )
    script = (files("harness_lab.display") / "templates/deck.js").read_text(encoding="utf-8")
    return TEMPLATES.get_template("deck.html").render(
        title=Markup(slides[0].title or escape(path.stem)).striptags(),
        slides=[asdict(slide) for slide in slides],
        script=Markup(script),
        digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def write_decks(paths: list[Path], output_directory: Path) -> list[Path]:
    """Write a deck for each notebook and return their paths. Only decks are overwritten."""
    targets = {output_directory / f"{path.stem}.html": path for path in paths}
    if len(targets) < len(set(paths)):
        raise InvalidInputError("Two of the notebooks have the same name; rename one.")
    for target in targets:
        if target.exists() and GENERATOR_TAG not in target.read_bytes()[:500]:
            raise InvalidInputError(
                f"{target} is not a deck; move it, or pass another directory to --out."
            )
    for target, page in {target: render_deck(path) for target, path in targets.items()}.items():
        write_atomic(target, page)
    return list(targets)
