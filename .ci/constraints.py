"""Regenerate constraints.txt, and check that it resolves to wheels on every supported platform.

    python .ci/constraints.py                      add and remove pins to match pyproject.toml
    python .ci/constraints.py --upgrade-package X  other options go to `uv pip compile`
    python .ci/constraints.py --check              only check

It needs uv in the Python that runs it, or on the PATH.
"""

import itertools
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PYTHON_VERSIONS = ("3.11", "3.12", "3.13", "3.14", "3.15")
PLATFORMS = (
    "x86_64-manylinux_2_28",
    "aarch64-manylinux_2_28",
    "x86_64-pc-windows-msvc",
    "x86_64-apple-darwin",
    "aarch64-apple-darwin",
)
INTEL_MAC = "sys_platform == 'darwin' and platform_machine == 'x86_64'"
OTHER_PLATFORMS = "sys_platform != 'darwin' or platform_machine != 'x86_64'"
# uv is the installer that course.py uses. Outside the other bounds, a package has no wheel.
# Each bound has its complement, so that it changes no version on the other targets.
EXTRA_REQUIREMENTS = f"""
uv
argon2-cffi-bindings<26; {INTEL_MAC}
argon2-cffi-bindings>=26; {OTHER_PLATFORMS}
cryptography<49; {INTEL_MAC}
cryptography>=49; {OTHER_PLATFORMS}
nbconvert<7.18; {INTEL_MAC}
nbconvert>=7.18; {OTHER_PLATFORMS}
contourpy<1.4; python_version < '3.15'
contourpy>=1.4; python_version >= '3.15'
numpy<2.5; python_version < '3.15'
numpy>=2.5; python_version >= '3.15'
"""


def compile_requirements(*options: str, stdin: str = "") -> "subprocess.CompletedProcess[str]":
    """Run `uv pip compile` on pyproject.toml, with output that names no index and no path."""
    command = ["uv", "pip", "compile", "-q", "--no-header", "--no-annotate", "pyproject.toml"]
    search_path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    return subprocess.run(
        [*command, *options],
        cwd=ROOT,
        env=os.environ | {"PATH": search_path},
        input=stdin,
        capture_output=True,
        encoding="utf-8",
    )


def update_constraints(options: list[str]) -> None:
    """Rewrite constraints.txt. uv keeps each existing pin that pyproject.toml still allows."""
    result = compile_requirements(
        *("-", "--extra=dev", "--universal", f"--python-version={PYTHON_VERSIONS[0]}"),
        *("--output-file=constraints.txt", *options),
        stdin=EXTRA_REQUIREMENTS,
    )
    if result.returncode:
        sys.exit(result.stderr)


def check_target(platform: str, version: str) -> str:
    """Return a message if the target needs a source build or an unpinned package, else ""."""
    options = ["--constraints=constraints.txt", "--only-binary=:all:"]
    options += [f"--python-platform={platform}", f"--python-version={version}"]
    result = compile_requirements(*options, "--offline")  # the index's pages are usually cached
    if result.returncode:
        result = compile_requirements(*options)
    pins = (ROOT / "constraints.txt").read_text(encoding="utf-8").split()
    if result.returncode:
        return f"{platform}, Python {version}: {result.stderr}"
    if unpinned := set(result.stdout.split()).difference(pins):
        return f"{platform}, Python {version}: not pinned: {sorted(unpinned)}\n"
    return ""


if __name__ == "__main__":
    if sys.argv[1:] != ["--check"]:
        update_constraints(sys.argv[1:])
    targets = itertools.product(PLATFORMS, PYTHON_VERSIONS)
    sys.exit("".join(itertools.starmap(check_target, targets)) or 0)
