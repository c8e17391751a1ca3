"""The `slides` and `record` commands."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

LessonNames = Annotated[
    list[str] | None, Argument(help="Lesson numbers or notebook paths. Default: all lessons.")
]


def build_slides(
    lessons: LessonNames = None,
    output_directory: Annotated[Path, Option("--out", help="The output directory.")] = Path(
        "slides"
    ),
) -> None:
    """Turn lessons into slide decks with speaker notes: one HTML file each, for use offline."""
    from harness_lab import notebooks
    from harness_lab.course.slides.deck import write_decks

    paths = notebooks.find_lessons(lessons or [])
    print(*write_decks(paths, output_directory.expanduser()), sep="\n")


def record_lessons(lessons: LessonNames = None) -> None:
    """Run lessons, and save their outputs and recordings. Your own notebook's go beside it."""
    from harness_lab import notebooks
    from harness_lab.course import record

    for path in notebooks.find_lessons(lessons or []):
        count = record.record_lesson(path)
        print(f"{path.name}: {count} recordings in {record.get_recording_path(path)}", flush=True)
