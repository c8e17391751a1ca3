"""The bubblewrap command line: a sandbox's namespaces, and the host paths that it can read."""

import os
import shutil
import site
import sys
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path

from harness_lab import settings
from harness_lab.environments.snapshot import MAX_BYTES, list_parents

SCRATCH_BYTES = 256_000_000
_SYSTEM_PATHS = (
    *("/usr/bin", "/usr/lib", "/usr/lib64", "/usr/libexec"),
    *("/bin", "/lib", "/lib64", "/etc/alternatives"),
)
_LIBRARY_PATHS = ("/usr/share", "/usr/include", "/etc/ld.so.cache")
_PYTHON_LIBRARIES = f"/python/{sys.platlibdir}"
_LAUNCHER = """#!/venv/bin/python -P
import os, sys
from importlib.metadata import entry_points
script, *_ = entry_points(group="console_scripts", name=os.path.basename(sys.argv[0]))
sys.exit(script.load()())
"""


def list_site_directories() -> list[Path]:
    """Return the directories in which this interpreter finds installed libraries."""
    candidates = {*site.getsitepackages(), site.getusersitepackages()}
    return [Path(path) for path in sys.path if path in candidates and Path(path).is_dir()]


def build_variables(with_libraries: bool) -> dict[str, str]:
    """Return all the environment variables of a command in the sandbox."""
    variables = {
        "PATH": "/python/bin:/usr/bin:/bin",
        "HOME": "/workspace",
        "LC_ALL": "C.UTF-8",
        "TZ": "UTC",
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONHASHSEED": "0",
        "LD_LIBRARY_PATH": _PYTHON_LIBRARIES,
    }
    if with_libraries:
        variables |= {
            "PATH": "/venv/bin:/usr/bin:/bin",
            "HOME": "/tmp",  # keeps programs' caches out of the workspace
            "USER": "sandbox",
            "MPLBACKEND": "agg",
            "OMP_NUM_THREADS": "1",  # one thread for each core would exceed the process limit
            "OPENBLAS_NUM_THREADS": "1",
            # nbval is installed for the lessons, and importing it takes most of pytest's start.
            "PYTEST_ADDOPTS": "-o cache_dir=/tmp/.cache -p no:nbval",
        }
    return variables


def build_command(
    with_libraries: bool, disk_bytes: int, mounted: Mapping[str, Path], stack: ExitStack
) -> tuple[list[str], list[int]]:
    """Return the command line that starts the supervisor, and the descriptors that it inherits.

    Args:
        with_libraries: Whether to add the installed libraries, as a virtual environment in /venv.
        disk_bytes: The size of /workspace.
        mounted: Host files to mount read-only in /workspace, by relative name.
        stack: Closes the descriptors.
    """
    # The kernel does not limit root's processes, so under root the supervisor becomes nobody.
    user = (
        "--cap-drop ALL --cap-add CAP_SETUID --cap-add CAP_SETGID"
        if os.geteuid() == 0
        else "--unshare-user --disable-userns"
    )
    arguments = [
        str(shutil.which("bwrap")),
        *user.split(),
        *"--unshare-net --unshare-pid --unshare-ipc --unshare-uts --hostname sandbox".split(),
        *"--die-with-parent --new-session --as-pid-1 --proc /proc --dev /dev".split(),
        *"--perms 0755 --dir /usr --dir /etc --dir /python --dir /python/bin".split(),
        *("--symlink", "python3", "/python/bin/python"),
        *("--setenv", "LD_LIBRARY_PATH", _PYTHON_LIBRARIES),
    ]
    mounts = {path: Path(path) for path in _SYSTEM_PATHS} | {
        "/python/bin/python3": Path(sys.executable),
        _PYTHON_LIBRARIES: Path(sys.base_prefix, sys.platlibdir),
    }
    sizes, descriptors = {"/workspace": disk_bytes, "/tmp": MAX_BYTES}, []
    if with_libraries:
        sites = {f"/venv/packages/{i}": path for i, path in enumerate(list_site_directories())}
        mounts |= {path: Path(path) for path in _LIBRARY_PATHS} | sites
        sizes |= {"/tmp": SCRATCH_BYTES, "/dev/shm": MAX_BYTES}
        arguments += ["--dir", "/venv/packages", "--dir", "/venv/bin"]
        for target, text in _build_venv_files(list(sites)).items():
            file = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            file.write(text.encode())
            file.seek(0)
            descriptors.append(file.fileno())
            arguments += ["--perms", "0755", "--file", str(file.fileno()), target]
        links = dict.fromkeys(_list_console_scripts(), "/venv/launcher")
        for name, target in (
            links | dict.fromkeys(("python", "python3"), "/python/bin/python3")
        ).items():
            arguments += ["--symlink", target, f"/venv/bin/{name}"]
    for target, source in mounts.items():
        arguments += _mount_read_only(source.resolve(), target)
    arguments += ["--ro-bind", str(Path(__file__).with_name("guest")), "/python/guest"]
    for target, size in sizes.items():
        arguments += ["--perms", "0777", "--size", str(size), "--tmpfs", target]
    for name, source in mounted.items():
        for parent in list_parents(name):
            arguments += ["--perms", "0777", "--dir", f"/workspace/{parent}"]
        arguments += ["--ro-bind", str(source), f"/workspace/{name}"]
    program = "import sys; sys.path.append('/python'); from guest.supervisor import main; main()"
    arguments += "--remount-ro /dev --remount-ro / --chdir /workspace".split()
    return [*arguments, "/python/bin/python3", "-I", "-S", "-c", program], descriptors


def _mount_read_only(source: Path, target: str) -> list[str]:
    """Mount `source` if it exists, and hide this package (it holds solutions) and its cache."""
    arguments = ["--ro-bind-try", str(source), target]
    private_paths = [Path(settings.__file__).parent, settings.get_cache_directory()]
    private_paths += [directory / "harness_lab" for directory in list_site_directories()]
    for path in sorted({path.resolve() for path in private_paths if path.is_dir()}):
        if path.is_relative_to(source):
            hidden = f"{target}/{path.relative_to(source)}"
            arguments += ["--tmpfs", hidden, "--remount-ro", hidden]
    return arguments


def _build_venv_files(site_directories: list[str]) -> dict[str, str]:
    # The workspace comes first, as if the project in it were installed in editable mode.
    lines = ["/workspace", "/workspace/src"]
    lines += [f"import site; site.addsitedir({path!r})" for path in site_directories]
    version = f"python{sys.version_info.major}.{sys.version_info.minor}"
    return {
        "/venv/pyvenv.cfg": "home = /python/bin\ninclude-system-site-packages = false\n",
        f"/venv/lib/{version}/site-packages/libraries.pth": "\n".join(lines),
        "/venv/launcher": _LAUNCHER,
    }


@cache
def _list_console_scripts() -> list[str]:
    return sorted(entry_points(group="console_scripts").names)
