"""The `record` command: execute a notebook, and save its outputs and the recordings it used."""

import base64
import logging
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError

from harness_lab import settings
from harness_lab.errors import InvalidInputError, LabError
from harness_lab.files import write_atomic
from harness_lab.local_recordings import RECORDING_SUFFIX
from harness_lab.notebooks import METADATA, find_lessons, read_notebook, serialize_notebook

logger = logging.getLogger(__name__)

WIDGET_MIME_TYPE = "application/vnd.jupyter.widget-view+json"


def is_shipped_lesson(path: Path) -> bool:
    """Return whether `path` is a lesson of the package itself. A copy of one is not."""
    return any(lesson.exists() and path.samefile(lesson) for lesson in find_lessons([]))


def get_recording_path(path: Path) -> Path:
    """Return the file that holds the recordings of the notebook at `path`."""
    if is_shipped_lesson(path):
        return settings.RECORDING_DIRECTORY / f"{path.resolve().stem}.jsonl"
    return path.with_suffix(RECORDING_SUFFIX)


def record_lesson(path: Path) -> int:
    """Record the notebook at `path` and return the entry count. A failure changes no file."""
    if not settings.IN_CHECKOUT and path.resolve().is_relative_to(settings.COURSE_DIRECTORY):
        raise InvalidInputError(
            f"{path.name} is part of the installed package; pass the path of your own notebook, "
            "or record a shipped lesson in a clone of the repository."
        )
    if settings.sample_size(sys.maxsize) < sys.maxsize:
        raise InvalidInputError(
            "HARNESS_LAB_SAMPLE would reduce the sample sizes of the recording; unset it."
        )
    recording_path = get_recording_path(path)
    with tempfile.TemporaryDirectory() as temporary_directory:
        (log_path := Path(temporary_directory, "used.jsonl")).touch()
        execute_notebook(path, HARNESS_LAB_MODE="auto", HARNESS_LAB_RECORDING_LOG=str(log_path))
        entries = sorted(set(log_path.read_text(encoding="utf-8").splitlines()))
        previous = recording_path.read_bytes() if recording_path.exists() else None
        write_atomic(recording_path, "".join(f"{entry}\n" for entry in entries))
        try:  # With an empty cache, the saved outputs come from the recordings alone.
            notebook = execute_notebook(
                path, HARNESS_LAB_MODE="replay", HARNESS_LAB_CACHE=temporary_directory
            )
        except BaseException:
            if previous is None:
                recording_path.unlink()
            else:
                write_atomic(recording_path, previous)
            raise
    _remove_widget_views(notebook)
    if is_shipped_lesson(path):
        notebook.metadata = METADATA  # The kernel's metadata differs between machines.
        _export_figures(notebook)
    write_atomic(path.resolve(), serialize_notebook(notebook))
    return len(entries)


def execute_notebook(path: Path, **environment: str) -> Any:
    """Execute `path` in a new kernel with extra `environment` variables; return the notebook."""
    logger.info("Executing %s with %s", path, environment)
    client = NotebookClient(
        read_notebook(path),
        kernel_name="python3",
        record_timing=False,
        store_widget_state=False,
        shutdown_kernel="immediate",  # A graceful shutdown waits seconds for Monty's idle worker.
        extra_arguments=["--log-level=ERROR"],
    )
    cause = None
    try:
        client.execute(cwd=str(path.parent), env={**os.environ, **environment})
    except CellExecutionError as error:
        cause = error
    # An exception in a display method appears only in the cell's outputs.
    outputs = (output for cell in client.nb.cells for output in cell.get("outputs", ()))
    if failure := next((output for output in outputs if output.output_type == "error"), cause):
        raise LabError(
            f"{path.name} stopped with {failure.ename}: {failure.evalue}\n"
            "Fix the error and run the command again; the replies so far are cached."
        ) from cause
    return client.nb


def _remove_widget_views(notebook: Any) -> None:
    """Keep only each widget's static HTML, because a widget view needs a running kernel."""
    notebook.metadata.pop("widgets", None)
    for cell in notebook.cells:
        for output in cell.get("outputs", ()):
            output.get("data", {}).pop(WIDGET_MIME_TYPE, None)


def _export_figures(notebook: Any) -> None:
    """Write the plot of each cell that has `picture` metadata to `docs/`."""
    for cell in notebook.cells:
        if name := cell.metadata.get("picture"):
            image = base64.b64decode(cell.outputs[-1].data["image/png"])
            write_atomic(settings.COURSE_DIRECTORY / "docs" / f"{Path(name).stem}.png", image)
