"""The course map. Progress is read from the check outputs in the student's saved notebooks."""

import logging
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from nbformat import v4

from harness_lab import settings
from harness_lab.course.check import load_exercises
from harness_lab.display.pages import TEMPLATES
from harness_lab.errors import InvalidInputError
from harness_lab.files import write_atomic
from harness_lab.grading.assignment import homework
from harness_lab.notebooks import METADATA, load_outline, read_notebook, serialize_notebook

logger = logging.getLogger(__name__)

COURSE_MAP_FILENAME = "course_map.ipynb"
CELL_SOURCE = (
    "import harness_lab as lab\n\nlab.course_map()  # save your lesson, then run this to update"
)
CHECK_CALL = re.compile(r"\b(?:lab|hw)\.check\(\s*(\w+)")
STATUSES = NOT_STARTED, ATTEMPTED, SOLVED = "○", "✗", "✓"  # in order of progress


@dataclass(frozen=True, repr=False)
class CourseMap:
    markdown: str

    def _repr_markdown_(self) -> str:
        return self.markdown

    def __repr__(self) -> str:
        return self.markdown


@dataclass(frozen=True)
class NotebookProgress:
    title: str  # the first level-1 heading, or the file name
    statuses: dict[str, str]  # by exercise name, in the order of the cells


def course_map(directory: str | Path = ".") -> CourseMap:
    """List the lessons and homework, with the progress saved in their notebooks.

    Args:
        directory: The course directory. The shipped lessons are in its `notebooks/`, and an
            instructor's own lessons in its `lessons/`.
    """
    directory = Path(directory)
    if not (directory / "notebooks").is_dir():
        raise InvalidInputError(
            f"{directory.resolve()} does not contain notebooks/; pass the course directory."
        )
    # A copy of a shipped notebook counts if its name has the same prefix, such as 03 or hw1.
    paths = [*directory.glob("notebooks/*.ipynb"), *directory.glob("notebooks/[!.]*/hw*.ipynb")]
    prefixes = {path: match[0] for path in paths if (match := re.match(r"\d\d|hw\d", path.name))}
    own_paths = sorted(directory.glob("lessons/[!.]*.ipynb"))
    progress = {path: _read_progress(path) for path in [*sorted(prefixes), *own_paths]}

    rows: list[dict[str, Any]] = []
    for name, entry in load_outline().items():
        prefix = Path(name).name.partition("_")[0]
        copies = [progress[path] for path in prefixes if prefixes[path] == prefix]
        statuses = [_get_best_status(item, copies) for item in _list_exercises(prefix)]
        row = {"link": f"notebooks/{name}.ipynb", "needs": entry["needs"] or "Python"}
        rows.append(entry | row | {"statuses": statuses, "is_lesson": prefix.isdecimal()})
    for path in own_paths:
        lesson = progress[path] or NotebookProgress(path.stem, {})
        title = re.sub(r"[\\|\[\]<]", r"\\\g<0>", lesson.title)  # It is link text in a table cell.
        link, statuses = quote(f"lessons/{path.name}"), list(lesson.statuses.values())
        rows.append({"title": title, "link": link, "statuses": statuses, "is_lesson": True})

    glossary = (settings.COURSE_DIRECTORY / "docs" / "glossary.md").read_text(encoding="utf-8")
    unfinished = (row for row in rows if row["is_lesson"] and set(row["statuses"]) - {SOLVED})
    return CourseMap(
        TEMPLATES.get_template("course_map.md").render(
            rows=rows,
            next_lesson=next(unfinished, None),
            unreadable=[path.name for path in progress if progress[path] is None],
            glossary=glossary.partition("\n")[2],
        )
    )


def _list_exercises(prefix: str) -> list[str]:
    """Return exercise names from the package, because a student may edit the shipped notebook."""
    if not prefix.isdecimal():
        return list(homework(prefix).exercises)
    exercises = load_exercises().values()
    return [item.name for item in exercises if item.check_function.__module__.endswith(prefix)]


def _get_best_status(exercise_name: str, copies: list[NotebookProgress | None]) -> str:
    statuses = (copy.statuses.get(exercise_name, NOT_STARTED) for copy in copies if copy)
    return max(statuses, key=STATUSES.index, default=NOT_STARTED)


def _read_progress(path: Path) -> NotebookProgress | None:
    """Return the progress saved in the notebook at `path`, or None if it is not readable."""
    statuses: dict[str, str] = defaultdict(lambda: NOT_STARTED)
    try:
        cells = read_notebook(path).cells
        for cell in cells:
            if cell.cell_type == "code" and (names := CHECK_CALL.findall(cell.source)):
                name = names[-1]  # Only the last expression of a cell is displayed.
                statuses[name] = max(statuses[name], _parse_status(cell), key=STATUSES.index)
        markdown = "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
    except (InvalidInputError, OSError, AttributeError, TypeError):
        logger.debug("Cannot read the progress in %s", path, exc_info=True)
        return None
    heading = re.search(r"(?m)^# +(\S.*)", markdown)
    return NotebookProgress(heading[1].strip() if heading else path.stem, dict(statuses))


def _parse_status(cell: Any) -> str:
    """Combine the status symbols in a cell's output. A homework check prints several."""
    outputs = cell.get("outputs", ())
    texts = (item.get("text") or item.get("data", {}).get("text/plain", "") for item in outputs)
    symbols = set(re.findall("(?m)^([✓✗○]) ", "\n".join(texts)))
    if symbols <= {NOT_STARTED}:
        return NOT_STARTED
    return SOLVED if symbols == {SOLVED} else ATTEMPTED


def write_map(directory: Path) -> None:
    """Create the map's notebook in `directory`, or update its output and keep any other cells."""
    path, markdown = directory / COURSE_MAP_FILENAME, course_map(directory).markdown
    try:
        notebook = (
            read_notebook(path)
            if path.exists()
            else v4.new_notebook(metadata=METADATA, cells=[v4.new_code_cell(CELL_SOURCE)])  # type: ignore[no-untyped-call]
        )
        for cell in notebook.cells:
            if cell.cell_type == "code" and cell.source == CELL_SOURCE:
                cell.outputs = [v4.new_output("display_data", {"text/markdown": markdown})]  # type: ignore[no-untyped-call]
        write_atomic(path, serialize_notebook(notebook))
    except (InvalidInputError, OSError) as error:
        logger.info("%s was not updated: %s", path, error)
