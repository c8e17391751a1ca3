"""Reading UTF-8 text, and atomic writes."""

import secrets
import shutil
from contextlib import suppress
from pathlib import Path

from harness_lab.errors import InvalidInputError


def read_utf8(path: Path, name: object, remedy: str = "save it again as UTF-8") -> str:
    """Return the text of `path`. A decoding error is reported with `name` and `remedy`."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InvalidInputError(f"{name} is not UTF-8 text; {remedy}.") from error


def write_atomic(path: Path, content: str | bytes) -> None:
    """Replace `path` with `content`, keeping its permissions.

    A kill leaves the old file or the new one. Of concurrent writers, the last to finish wins.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with temporary_path.open("xb") as file:
            with suppress(FileNotFoundError):
                shutil.copymode(path, temporary_path)
            file.write(content.encode() if isinstance(content, str) else content)
        temporary_path.replace(path)
    except BaseException:
        temporary_path.unlink(missing_ok=True)
        raise
