"""Copy the course to a student's directory, and update that copy without overwriting edits."""

import hashlib
import json
import logging
from pathlib import Path

from harness_lab import settings
from harness_lab.files import write_atomic

logger = logging.getLogger(__name__)

PATTERNS = ("notebooks/*.ipynb", "notebooks/homework/*.ipynb", "solutions/*.py", "docs/*.md")
MANIFEST_NAME = ".harness-lab-copied.json"


def copy_course(directory: Path) -> list[Path]:
    """Copy or update the course in `directory`.

    A file that the student has modified is kept, and its newer version is written to `updates/`.
    Returns the paths written there.
    """
    course_directory = settings.COURSE_DIRECTORY
    if directory.resolve() == course_directory:
        return []
    # By file name: the hash of the latest version seen, and of the version that was copied.
    offered, untouched = _read_manifest(directory / MANIFEST_NAME)
    update_paths = []
    for source in sorted(path for pattern in PATTERNS for path in course_directory.glob(pattern)):
        name, source_hash = source.relative_to(course_directory).as_posix(), _hash_file(source)
        target = directory / name
        target_hash = _hash_file(target) if target.exists() else None
        is_outdated = target_hash != source_hash and target_hash == untouched.get(name)
        if target_hash is None or is_outdated:
            logger.debug("Copying %s to %s", source, target)
            write_atomic(target, source.read_bytes())
            # A file in a clone may contain a student's edits, so its copy counts as modified.
            untouched[name] = "" if settings.IN_CHECKOUT else source_hash
        elif source_hash not in (target_hash, offered.get(name)):
            update_path = directory / "updates" / f"{source.stem}.{source_hash[:6]}{source.suffix}"
            if not update_path.exists():
                write_atomic(update_path, source.read_bytes())
                update_paths.append(update_path)
        offered[name] = source_hash
    manifest = {"version": 1, "offered": offered, "untouched": untouched}
    write_atomic(directory / MANIFEST_NAME, json.dumps(manifest, indent=1))
    return update_paths


def _read_manifest(path: Path) -> tuple[dict[str, str], dict[str, str]]:
    """Return the `offered` and `untouched` hashes; both are empty if `path` is not readable."""
    try:
        manifest = json.loads(path.read_bytes())
        return dict(manifest["offered"]), dict(manifest["untouched"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        logger.debug("Cannot read %s (%s); existing files count as modified", path, error)
        return {}, {}


def _hash_file(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
