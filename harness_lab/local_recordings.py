"""Recordings of a user's own notebook, stored beside it as `NAME.recordings.jsonl`.

They are read only in an IPython kernel. Commands such as `run` and `grade` ignore them, because
a file in someone else's directory must not be able to supply the model's replies.
"""

import json
import logging
import sys
from collections import ChainMap
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

from harness_lab.errors import InvalidInputError
from harness_lab.files import read_utf8

logger = logging.getLogger(__name__)

RECORDING_SUFFIX = ".recordings.jsonl"


def add_local_recordings(shipped: dict[str, str]) -> Mapping[str, str]:
    """Return the JSON line for each request key: from a local file, or else from `shipped`."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if shell is None:
        return shipped
    # Jupyter starts a kernel in its notebook's directory. `os.chdir` does not change this value.
    paths = sorted(Path(shell.starting_dir).glob(f"[!.]*{RECORDING_SUFFIX}"))
    return ChainMap(*(_load_recordings(path, path.stat().st_mtime_ns) for path in paths), shipped)


@lru_cache(maxsize=256)
def _load_recordings(path: Path, modified_time: int) -> dict[str, str]:
    """Index the lines of `path` by key. `modified_time` invalidates the cached result."""
    remedy = "restore the file, or delete it and record the notebook again"
    index = {}
    for line_number, line in enumerate(read_utf8(path, path, remedy).split("\n"), 1):
        if not line.strip():
            continue
        try:
            entry = json.loads(line)
            if not isinstance(entry["answer"], dict):
                raise TypeError("answer is not an object")
            index[entry["key"]] = line
        except (ValueError, KeyError, TypeError) as error:
            raise InvalidInputError(
                f"Line {line_number} of {path} is not a valid recording; {remedy}."
            ) from error
    logger.debug("Loaded %d recordings from %s", len(index), path)
    return index
