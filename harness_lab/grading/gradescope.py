"""Build the autograder zip for Gradescope."""

import importlib.metadata
import zipfile
from pathlib import Path

from harness_lab import settings
from harness_lab.errors import InvalidInputError

# For a submission. The grader and the fork server share the rest of the container's 768 MB.
GRADESCOPE_MEMORY_BYTES = 450_000_000
SETUP_SCRIPT = """#!/usr/bin/env bash
set -euo pipefail
cd "$(dirname "$0")"
python3 -m pip install uv
python3 -m uv venv --python 3.12 venv
python3 -m uv pip install --python venv --compile-bytecode -r requirements.txt -c constraints.txt
"""
RUN_SCRIPT = """#!/usr/bin/env bash
set -euo pipefail
root=${AUTOGRADER:-/autograder}
cd "$root/source"

# Write a result without a score, so that a failure is not taken for a zero.
report_failure() {
    python3 -c 'import json, sys; print(json.dumps({"output": sys.argv[1]}))' \\
        "Your work was not graded. Please tell your instructor. $1" >"$root/results/results.json"
}

report_failure "The autograder was stopped before it finished."
if errors=$(venv/bin/python -m harness_lab grade assignment.py "$root/submission" \\
    --out "$root/marks" --seed="$(cat seed.txt)" --gradescope 2>&1 >/dev/null); then
    cp "$root/marks/results.json" "$root/results/results.json"
else
    echo "$errors" >&2
    report_failure "$(tail -n 1 <<<"$errors")"
fi
"""


def write_autograder(code: str, path: Path, seed: str) -> None:
    """Write a zip with the assignment `code`, the `seed`, and this package without its lessons."""
    if path.exists():
        raise InvalidInputError(f"{path} exists; move it, or choose another name.")
    requirements = importlib.metadata.requires("harness-lab") or ()
    texts = {
        "setup.sh": SETUP_SCRIPT,
        "run_autograder": RUN_SCRIPT,
        "assignment.py": code,
        "seed.txt": seed,
        "requirements.txt": "\n".join(r for r in requirements if "extra ==" not in r),
        "constraints.txt": (settings.COURSE_DIRECTORY / "constraints.txt").read_text("utf-8"),
    }
    prefixes = {
        Path(settings.__file__).parent: "harness_lab",
        settings.HARNESS_DIRECTORY: "harness_lab/bundled/data/harnesses",
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "x", zipfile.ZIP_DEFLATED) as archive:
        for name, text in texts.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o100755 if text.startswith("#!") else 0o100600) << 16
            archive.writestr(entry, text)
        for root, prefix in prefixes.items():
            for file in sorted(root.rglob("*")):
                parts = file.relative_to(root).parts
                if file.is_file() and not {"bundled", "__pycache__"} & set(parts):
                    archive.write(file, "/".join([prefix, *parts]))
