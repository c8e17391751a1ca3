"""Run Harness Lab from this directory with nothing installed but Python.

    python course.py          open the course
    python course.py test     run the tests
    python course.py doctor   or any other `harness-lab` command

The first run installs the package into `.venv`, at the versions in `constraints.txt`.
"""

import ast
import hashlib
import os
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV_DIRECTORY = ROOT / ".venv"
PYTHON = VENV_DIRECTORY / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
# uv does not read pip's configuration. Each pip setting maps to uv's environment variable.
UV_VARIABLES = {
    "index-url": "UV_DEFAULT_INDEX",
    "trusted-host": "UV_INSECURE_HOST",
    "cert": "SSL_CERT_FILE",
    "client-cert": "SSL_CLIENT_CERT",
    "proxy": "ALL_PROXY",
}
SANDBOX_LIBRARIES = ("_pytest", "matplotlib", "networkx", "numpy", "pandas", "PIL")


def install_package() -> None:
    """Install into `.venv`, unless that was done at this path with the same dependencies."""
    stamp_path = VENV_DIRECTORY / "harness-lab-installed"
    inputs = [(ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt")]
    digest = hashlib.sha256(b"".join([bytes(ROOT), *inputs])).hexdigest()
    if PYTHON.exists() and stamp_path.exists() and stamp_path.read_text("ascii") == digest:
        return
    print("Installing Harness Lab into .venv. This is done once.", file=sys.stderr)
    stamp_path.unlink(missing_ok=True)
    try:
        venv.create(VENV_DIRECTORY, with_pip=True, symlinks=os.name != "nt")
    except (subprocess.CalledProcessError, OSError) as error:
        sys.exit(
            f"Could not create .venv ({error}). "
            "On Debian or Ubuntu, run `sudo apt install python3-venv`."
        )
    if not install_with_uv():
        print("uv could not install it; using pip, which takes a minute or two.", file=sys.stderr)
        if not run_installer(["pip", "install", "-e", "."]):
            sys.exit("The install failed. Correct the error above, then run this again.")
    stamp_path.write_text(digest, encoding="ascii")


def install_with_uv() -> bool:
    """Install uv with pip, then the package with uv. Return whether both succeeded."""
    if not run_installer(["pip", "install", "--only-binary=:all:", "uv"]):
        return False
    arguments = ["uv", "pip", "install", "--python", str(PYTHON), "-e", "."]
    if not run_installer(arguments, {"UV_SYSTEM_CERTS": "1", **translate_pip_settings()}):
        return False
    compile_sandbox_libraries()
    return True


def compile_sandbox_libraries() -> None:
    """Write bytecode, which uv leaves to the first import and a read-only sandbox cannot save."""
    site_packages = sysconfig.get_path("purelib", "venv", vars={"base": str(VENV_DIRECTORY)})
    command = [str(PYTHON), "-m", "compileall", "-qq", "-j0", "-x", r"[/\\]tests[/\\]"]
    subprocess.run([*command, *SANDBOX_LIBRARIES], cwd=site_packages)


def translate_pip_settings() -> "dict[str, str]":
    """Return the environment variables that make uv use pip's index, certificates and proxy."""
    command = [str(PYTHON), "-X", "utf8", "-m", "pip", "config", "list"]
    output = subprocess.run(command, capture_output=True, encoding="utf-8").stdout
    pip_settings = dict(line.split("=", 1) for line in output.splitlines() if "=" in line)
    return {
        variable: " ".join(ast.literal_eval(pip_settings[f"{section}.{name}"]).split("\n")).strip()
        for section in ("global", "install", ":env:")  # in increasing precedence
        for name, variable in UV_VARIABLES.items()
        if f"{section}.{name}" in pip_settings
    }


def run_installer(arguments: "list[str]", variables: "dict[str, str] | None" = None) -> bool:
    """Run `python -m ARGUMENTS` in `.venv` with the constraints. Return whether it succeeded."""
    command = [str(PYTHON), "-m", *arguments, "-q", "-c", "constraints.txt"]
    environment = {**os.environ, **(variables or {})}
    return subprocess.call(command, stdout=2, cwd=ROOT, env=environment) == 0


def main(arguments: "list[str]") -> None:
    if sys.version_info < (3, 11):  # noqa: UP036  (this file runs before pip can check)
        sys.exit("Harness Lab needs Python 3.11 or newer; get it from https://www.python.org.")
    install_package()
    if arguments[:1] == ["test"]:
        os.chdir(ROOT)
        command = [str(PYTHON), "-m", "pytest", *arguments[1:]]
    else:
        # -P keeps the working directory, whose files `run` must not execute, off sys.path.
        command = [str(PYTHON), "-P", "-m", "harness_lab", *(arguments or ["start"])]
    if os.name == "nt":  # on Windows, exec returns to the prompt before the command ends
        sys.exit(subprocess.call(command))
    os.execv(PYTHON, command)


if __name__ == "__main__":
    main(sys.argv[1:])
