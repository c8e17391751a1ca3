"""Find the shipped lessons, and read and serialize notebooks."""

from pathlib import Path
from typing import Any

import nbformat
import yaml

from harness_lab import settings
from harness_lab.errors import InvalidInputError

KERNEL = {"display_name": "Python 3", "language": "python", "name": "python3"}
METADATA = {"kernelspec": KERNEL, "language_info": {"name": "python"}}


def load_outline() -> dict[str, dict[str, Any]]:
    """Return `data/outline.yaml`: the course map entry of each shipped notebook, in order."""
    return dict(yaml.safe_load((settings.COURSE_DIRECTORY / "data/outline.yaml").read_bytes()))


def find_lessons(names: list[str]) -> list[Path]:
    """Resolve lesson numbers and notebook paths. Return all shipped lessons if `names` is empty."""
    directory = settings.COURSE_DIRECTORY / "notebooks"
    shipped = [directory / f"{name}.ipynb" for name in load_outline() if name[:2].isdecimal()]
    paths_by_number = {path.name[:2]: path for path in shipped}
    paths = [paths_by_number.get(name.zfill(2), Path(name)) for name in names]
    for path in paths:
        if path.suffix.lower() != ".ipynb" or not path.is_file():
            raise InvalidInputError(
                f"There is no lesson {path}; pass a number such as 01, or the path of a notebook."
            )
    return paths or shipped


def read_notebook(path: Path) -> Any:
    """Read `path` as a version 4 notebook, with each multiline field joined into one string."""
    try:
        notebook = nbformat.reader.reads(path.read_text(encoding="utf-8-sig"))  # type: ignore[no-untyped-call]
        return nbformat.convert(notebook, 4)  # type: ignore[no-untyped-call]
    except (ValueError, TypeError, AttributeError, nbformat.ValidationError) as error:
        raise InvalidInputError(
            f"{path} is not a notebook; save it again from JupyterLab."
        ) from error


def serialize_notebook(notebook: Any) -> str:
    """Return the text of the `.ipynb` file for `notebook`."""
    return f"{nbformat.writes(notebook)}\n"  # type: ignore[no-untyped-call]
