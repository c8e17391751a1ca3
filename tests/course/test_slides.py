import json
import re
from random import Random

import nbformat
import pytest
from markupsafe import Markup
from nbformat import v4

from harness_lab.course.slides.blocks import parse_blocks
from harness_lab.course.slides.deck import build_slides, render_deck, write_decks
from harness_lab.errors import InvalidInputError
from harness_lab.notebooks import find_lessons, read_notebook


def build_from_cells(*cells):
    return build_slides(parse_blocks(v4.new_notebook(cells=list(cells))))


def extract_text(slides):
    return Markup(" ".join(f"{s.title} {s.body} {s.notes}" for s in slides)).striptags()


def test_paragraphs_become_introductions_or_speaker_notes():
    cover, first, second = build_from_cells(
        v4.new_markdown_cell("# Title\n\nWelcome.\n\n## Part\n\nWatch this."),
        v4.new_code_cell("1 + 1", outputs=[v4.new_output("stream", text="<b>2</b>")]),
        v4.new_markdown_cell(f"So it is two.\n\n{'Long. ' * 80}\n\n- a point\n\nThe end."),
    )
    assert (cover.title, cover.body, cover.notes) == ("Title", "", "<p>Welcome.</p>\n")
    assert first.title == second.title == "Part"
    assert first.body.startswith("<p>Watch this.")
    assert "&lt;b&gt;2" in first.body
    assert "So it is two." in first.notes
    assert second.body.startswith("<ul>")
    assert "Long." in second.notes
    assert "The end." in second.notes


@pytest.mark.parametrize(("printed", "count"), [("one line\n", 1), ("two\nlines\n", 2)])
def test_one_line_output_shares_a_slide_with_its_code(printed, count):
    cell = v4.new_code_cell("x = 1\n" * 12, outputs=[v4.new_output("stream", text=printed)])
    assert len(build_from_cells(cell)) == count


def test_formulas_become_mathml_and_prices_stay_text():
    [slide] = build_from_cells(v4.new_markdown_cell("It costs $5 or $6, and $x^$.\n\n$$y_{<t}$$"))
    assert "$5 or $6, and" in slide.body
    assert "<code>x^</code>" in slide.body
    assert "<msub>" in slide.body
    assert "<<" not in slide.body.replace("><", "")


def test_slide_types_skip_and_notes_are_honored():
    def cell(text, slide_type):
        return v4.new_markdown_cell(text, metadata={"slideshow": {"slide_type": slide_type}})

    [slide] = build_from_cells(
        cell("- shown", "slide"), cell("- secret", "skip"), cell("- said", "notes")
    )
    assert ("said" in slide.body, "said" in slide.notes) == (False, True)
    assert "secret" not in extract_text([slide])


@pytest.mark.parametrize("seed", range(40))
def test_random_markdown_loses_no_word(seed):
    rng = Random(seed)
    forms = ["# {}", "## {}", "{}", "- {}", "> {}", "```\n{}\n```", "| {} |\n| - |", "![a](b) {}"]
    forms += ["<details><summary>{}</summary>", "</details>\n\n{}", "[{}](x.md)", "{} " * 150]
    words = [f"word{n}x" for n in range(12)]
    parts = [rng.choice(forms).replace("{}", word) for word in words]
    split_index = rng.randrange(12)
    cells = [
        v4.new_markdown_cell("\n\n".join(cell_parts))
        for cell_parts in (parts[:split_index], parts[split_index:])
    ]
    assert set(re.findall(r"word\d+x", extract_text(build_from_cells(*cells)))) == set(words)


@pytest.mark.parametrize("path", find_lessons([]), ids=lambda path: path.stem)
def test_lesson_deck_contains_its_plots_and_notes(path):
    slides = json.loads(re.search(r'json">(.*?)</script>', render_deck(path))[1])
    outputs = [output for cell in read_notebook(path).cells for output in cell.get("outputs", ())]
    bodies = "".join(slide["body"] for slide in slides)
    assert all(
        o.data["image/png"].strip() in bodies for o in outputs if "image/png" in o.get("data", ())
    )
    assert sum(bool(slide["notes"]) for slide in slides) > len(slides) / 3


def test_slides_command_overwrites_only_decks(cli, tmp_path):
    for _ in range(2):
        assert cli("slides", "2", "--out", tmp_path).stdout.endswith("02_chain_of_thought.html\n")
    (user_file := tmp_path / "02_chain_of_thought.html").write_bytes(b"mine")
    assert "is not a deck" in cli("slides", "2", "--out", tmp_path).stderr
    assert user_file.read_bytes() == b"mine"


@pytest.mark.parametrize(
    "text", ["", "[]", "{}", '{"nbformat": 4}', nbformat.writes(v4.new_notebook())]
)
def test_invalid_notebook_is_rejected_before_any_deck_is_written(tmp_path, text):
    (invalid_path := tmp_path / "bad.ipynb").write_text(text, encoding="utf-8")
    with pytest.raises(InvalidInputError, match="bad.ipynb"):
        write_decks([*find_lessons(["1"]), invalid_path], tmp_path / "out")
    assert not (tmp_path / "out").exists()
