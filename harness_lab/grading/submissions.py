"""Reading a download: a directory, a zip or a single file. A zip is never unpacked."""

import json
import logging
import re
import time
import unicodedata
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

from harness_lab.errors import InvalidInputError
from harness_lab.grading.identity import CODE_SUFFIXES, Student, identify_students

logger = logging.getLogger(__name__)

MAX_FILE_BYTES = 100_000_000
MAX_CODE_CHARS = 1_000_000
MAX_FILES = 50_000
MAX_FILES_PER_STUDENT = 50
_IGNORED_PATH = re.compile(
    r"(^|/)(\.(?!\.(/|$))|(__MACOSX|__pycache__|venv|site-packages)/|~\$"
    r"|(thumbs\.db|desktop\.ini)$)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Content:
    """The source of a file's cells. A .py file is one cell."""

    code_cells: list[str]
    all_cells: list[str]  # Markdown cells too, for written answers


@dataclass(frozen=True)
class SubmittedFile:
    """One file of a download, opened only by `read`."""

    path: str
    modified_at: float
    open: Callable[[], IO[bytes]]
    student: Student = Student("submission")

    def read(self) -> Content:
        """Return the cells. Raises `InvalidInputError` with a reason that names the file."""
        name = PurePosixPath(self.path).name
        if not name.lower().endswith(CODE_SUFFIXES):
            raise InvalidInputError(f"{name} is not a notebook or .py file.")
        try:
            with self.open() as file:
                data = file.read(MAX_FILE_BYTES + 1)
            if len(data) > MAX_FILE_BYTES:
                raise InvalidInputError(f"it is over {MAX_FILE_BYTES // 10**6} MB.")
            return _parse_cells(name, data.decode("utf-8-sig"))
        except InvalidInputError as error:
            raise InvalidInputError(f"{name} was refused: {error}") from error
        except UnicodeDecodeError as error:
            raise InvalidInputError(f"{name} is not UTF-8 text; it must be saved again.") from error
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            raise InvalidInputError(
                f"{name} is not a valid notebook; it must be saved again."
            ) from error
        except (OSError, RuntimeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            raise InvalidInputError(f"{name} cannot be read ({type(error).__name__}).") from error


@contextmanager
def open_download(
    source: Path, assignment_name: str = "", *, single_student: bool = False
) -> Iterator[list[list[SubmittedFile]]]:
    """Yield the uploads in `source`. An upload is the files of one student in one download.

    Args:
        source: A directory, a zip or a single file.
        assignment_name: A file or directory with this name does not identify a student.
        single_student: Whether all files belong to one student, as on Gradescope.
    """
    with ExitStack() as stack:
        files = {
            unicodedata.normalize("NFC", file.path).encode(errors="replace").decode(): file
            for file in _list_files(source, stack)
            if not _IGNORED_PATH.search(file.path)
        }
        if not 0 < len(files) <= MAX_FILES:
            raise InvalidInputError(f"{source} has {len(files):,} files; give 1 to {MAX_FILES:,}.")
        if single_student:
            students = dict.fromkeys(files, Student("submission"))
        else:
            students = identify_students(files, assignment_name, _get_root_name(source))
        uploads = defaultdict(list)
        for path, file in sorted(files.items()):
            if student := students.get(path) or students.get(str(PurePosixPath(path))):
                logger.debug("%s belongs to %s", path, student)
                uploads[student.name].append(replace(file, path=path, student=student))
        if not uploads:
            raise InvalidInputError(f"{source} has no submissions, only {min(files)}.")
        yield [_limit_upload(uploads[name]) for name in sorted(uploads)]


def _limit_upload(files: list[SubmittedFile]) -> list[SubmittedFile]:
    """Return the code files, or a few other files if there are none."""
    code_files = [file for file in files if file.path.lower().endswith(CODE_SUFFIXES)]
    if len(code_files) > MAX_FILES_PER_STUDENT:
        return [replace(code_files[0], open=_refuse_upload)]
    return code_files or files[:5]


def _refuse_upload() -> IO[bytes]:
    raise InvalidInputError(f"the upload has over {MAX_FILES_PER_STUDENT} code files.")


def _get_root_name(source: Path) -> str:
    if source.is_dir():
        return source.resolve().name
    return source.stem if source.suffix.lower() == ".zip" else source.parent.name


def _list_files(source: Path, stack: ExitStack) -> Iterator[SubmittedFile]:
    if source.is_dir():
        for path in source.rglob("*"):
            if path.is_symlink() or path.is_file():
                name = path.relative_to(source).as_posix()
                yield SubmittedFile(name, path.lstat().st_mtime, partial(_open_file, path, source))
    elif not source.is_file():
        raise InvalidInputError(f"There is no {source}; give a directory, a zip or a notebook.")
    elif source.suffix.lower() != ".zip":
        yield SubmittedFile(source.name, source.stat().st_mtime, lambda: source.open("rb"))
    else:
        archive = stack.enter_context(_open_archive(source))
        for entry in archive.infolist():
            if not (name := entry.filename.replace("\\", "/").removeprefix("./")).endswith("/"):
                modified_at = time.mktime((*entry.date_time, 0, 0, -1))
                yield SubmittedFile(name, modified_at, partial(_open_entry, archive, entry))


def _open_archive(path: Path) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(path, metadata_encoding="utf-8")
    except zipfile.BadZipFile as error:
        raise InvalidInputError(f"{path} is not a complete zip file; download it again.") from error
    except UnicodeDecodeError as error:
        raise InvalidInputError(
            f"The names in {path} are not UTF-8; unpack it, and give the directory."
        ) from error


def _open_file(path: Path, root: Path) -> IO[bytes]:
    if path.is_symlink() and not (path.is_file() and path.resolve().is_relative_to(root.resolve())):
        raise InvalidInputError("it links to something outside the directory.")
    return path.open("rb")


def _open_entry(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> IO[bytes]:
    if re.search(r"^[/\\]|^\w:|(^|[/\\])\.\.[/\\]", entry.filename):
        raise InvalidInputError("its name in the zip points outside the directory.")
    if entry.file_size > MAX_FILE_BYTES or entry.compress_type > zipfile.ZIP_DEFLATED:
        raise InvalidInputError(f"it may unpack to over {MAX_FILE_BYTES // 10**6} MB.")
    return archive.open(entry)


def _parse_cells(name: str, text: str) -> Content:
    cells = [("code", text)]
    if name.lower().endswith(".ipynb") or re.match(r'\s*\{\s*"', text):
        notebook = json.loads(text)
        cells = [(c["cell_type"], "".join(c.get("source", ""))) for c in notebook["cells"]]
    cells = [(cell_type, re.sub(r"\r\n?", "\n", source)) for cell_type, source in cells]
    code_cells = [source for cell_type, source in cells if cell_type == "code"]
    if sum(map(len, code_cells)) > MAX_CODE_CHARS:
        raise InvalidInputError(f"it has over {MAX_CODE_CHARS:,} characters of code.")
    # Editors embed a pasted image in its Markdown cell as a data URL.
    texts = [re.sub(r"(?<=;base64,)[\w+/=]{100,}", "...", source) for _, source in cells]
    return Content(code_cells, [text.encode(errors="replace").decode() for text in texts])
