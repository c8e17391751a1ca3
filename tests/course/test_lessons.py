"""Checks of the saved lessons. nbval does not compare the output of an unexecuted cell."""

import base64
import re

import nbformat
import pytest

from harness_lab import settings
from harness_lab.notebooks import find_lessons


@pytest.mark.parametrize("path", find_lessons([]), ids=lambda path: path.stem)
def test_lesson_was_saved_after_a_clean_sequential_run(path):
    notebook = nbformat.read(path, 4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    assert "widgets" not in notebook.metadata
    for cell in code:
        assert "nbval" not in f"{cell.source}{cell.metadata}".lower()
        for output in cell.outputs:
            assert output.output_type != "error"
            assert output.get("name") != "stderr"


@pytest.mark.parametrize("path", find_lessons([]), ids=lambda path: path.stem)
def test_lesson_links_resolve(path):
    text = "\n".join(cell.source for cell in nbformat.read(path, 4).cells)
    targets = re.findall(r"\]\((?!http)([^)]+\.(?:ipynb|md))[)#]", text)
    assert targets
    assert all((path.parent / target).exists() for target in targets)


def test_readme_plot_matches_the_first_lesson():
    [cell] = [c for c in nbformat.read(find_lessons(["01"])[0], 4).cells if "picture" in c.metadata]
    image = base64.b64decode(cell.outputs[-1].data["image/png"])
    assert (settings.COURSE_DIRECTORY / "docs/ladder.png").read_bytes() == image


def test_documentation_links_resolve():
    for page in [
        *settings.COURSE_DIRECTORY.glob("*.md"),
        *settings.COURSE_DIRECTORY.glob("docs/*.md"),
    ]:
        text = page.read_text(encoding="utf-8")
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            target = page.parent / name if name else page
            assert target.exists(), (page.name, name)
            if anchor:
                titles = re.findall("(?m)^#+ (.*)", target.read_text(encoding="utf-8").lower())
                assert anchor in [re.sub(r"[^\w -]", "", t).replace(" ", "-") for t in titles]
