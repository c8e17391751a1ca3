"""The package's directories and environment variables. Variables are read on each call."""

import os
from pathlib import Path
from urllib.parse import urlsplit

from harness_lab.errors import InvalidInputError

DEFAULT_MODEL = "harness-lab-360m"
SMOLLM2_135M_MODEL = "harness-lab-135m"
SMOLLM2_1_7B_MODEL = "harness-lab-1.7b"
GRANITE_MODEL = "harness-lab-granite"
EMBEDDING_MODEL = "harness-lab-embed"
MODES = ("auto", "live", "replay")

_PACKAGE_DIRECTORY = Path(__file__).resolve().parent
IN_CHECKOUT = not (_PACKAGE_DIRECTORY / "bundled").is_dir()
COURSE_DIRECTORY = _PACKAGE_DIRECTORY.parent if IN_CHECKOUT else _PACKAGE_DIRECTORY / "bundled"
HARNESS_DIRECTORY = COURSE_DIRECTORY / "data" / "harnesses"
RECORDING_DIRECTORY = COURSE_DIRECTORY / "data" / "recordings"


def _read_variable(name: str) -> str:
    return os.environ.get(name, "").strip()


def _read_positive_integer(name: str, default: int) -> int:
    if not (text := _read_variable(name)):
        return default
    if not text.isdecimal() or int(text) < 1:
        raise InvalidInputError(f"{name} is {text!r}; set it to a positive integer, or unset it.")
    return int(text)


def get_mode() -> str:
    """Return HARNESS_LAB_MODE, one of `MODES`."""
    mode = _read_variable("HARNESS_LAB_MODE").lower() or "auto"
    if mode not in MODES:
        raise InvalidInputError(
            f"HARNESS_LAB_MODE is {mode!r}; set it to one of {', '.join(MODES)}."
        )
    return mode


def get_model_name(default: str = DEFAULT_MODEL) -> str:
    """Return HARNESS_LAB_MODEL, or `default` if it is not set."""
    return _read_variable("HARNESS_LAB_MODEL") or default


def get_embedding_model_name(default: str = EMBEDDING_MODEL) -> str:
    """Return HARNESS_LAB_EMBEDDING_MODEL, or `default` if it is unset."""
    return _read_variable("HARNESS_LAB_EMBEDDING_MODEL") or default


def get_base_url() -> str:
    """Return HARNESS_LAB_BASE_URL without a trailing slash, or "" if it is unset."""
    if not (url := _read_variable("HARNESS_LAB_BASE_URL").rstrip("/")):
        return ""
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid or not url.isprintable() or any(character in url for character in "@?# "):
        raise InvalidInputError(  # The value is not quoted, because it may contain a credential.
            "HARNESS_LAB_BASE_URL must be a URL like http://127.0.0.1:8080/v1, without a user "
            "name, password or query; put the API key in HARNESS_LAB_API_KEY."
        )
    return url


def get_api_key(base_url: str) -> str:
    """Return HARNESS_LAB_API_KEY if `base_url` is HARNESS_LAB_BASE_URL, and "" for other URLs."""
    api_key = _read_variable("HARNESS_LAB_API_KEY") if base_url == get_base_url() else ""
    if not all("!" <= character <= "~" for character in api_key):
        raise InvalidInputError(
            "HARNESS_LAB_API_KEY contains whitespace or a non-ASCII character; "
            "set it to the key alone."
        )
    return api_key


def get_context_tokens(default: int = 4096) -> int:
    """Return HARNESS_LAB_CONTEXT, the context window in tokens, or `default` if it is unset."""
    return _read_positive_integer("HARNESS_LAB_CONTEXT", default)


def get_timeout_seconds() -> int:
    """Return HARNESS_LAB_TIMEOUT, the read timeout of a request to a model server."""
    return _read_positive_integer("HARNESS_LAB_TIMEOUT", 180)


def sample_size(full: int) -> int:
    """Return a lesson's sample size, capped at HARNESS_LAB_SAMPLE for a quick run.

    Args:
        full: The sample size of a full run.
    """
    return min(full, _read_positive_integer("HARNESS_LAB_SAMPLE", full))


def get_cache_directory() -> Path:
    """Return HARNESS_LAB_CACHE, or the platform's cache directory for this package."""
    import platformdirs

    return Path(_read_variable("HARNESS_LAB_CACHE") or platformdirs.user_cache_dir("harness-lab"))


def get_recording_log_path() -> Path | None:
    """Return the file in which the `record` command collects the entries that a notebook uses."""
    return Path(name) if (name := _read_variable("HARNESS_LAB_RECORDING_LOG")) else None


def format_command(arguments: str) -> str:
    """Return the command line that runs `harness-lab ARGUMENTS` in this installation, quoted.

    In a clone the `harness-lab` script is inside `.venv`, which is not on the PATH.
    """
    return f"`{'python course.py' if IN_CHECKOUT else 'harness-lab'} {arguments}`"
