"""The grader's side of the sandbox: start the fork server, test it, and enforce the limits."""

import atexit
import json
import logging
import os
import re
import select
import shutil
import signal
import socket
import subprocess
import sys
import sysconfig
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import platformdirs

from harness_lab import settings
from harness_lab.errors import SandboxUnavailableError
from harness_lab.grading.rpc import ConnectionAbortedSignal, GraderConnection

logger = logging.getLogger(__name__)

CPU_SECONDS = 5  # for each statement and each check
WALL_TIME_FACTOR = 12  # the wall-clock backstop, as a multiple of the CPU limit
SERVER_TIMEOUT_SECONDS = 300
MEMORY_BYTES = 1_500_000_000
SCRATCH_BYTES, SCRATCH_FILES = 50_000_000, 2_000
POLL_SECONDS = 0.05
_PACKAGE = Path(settings.__file__).resolve().parent
_SYSTEM_PATHS = """
    /dev/urandom /etc/localtime /etc/mime.types /lib /lib64 /usr/lib /usr/lib64 /usr/share/fonts
    /usr/share/zoneinfo
""".split()
_DATA_LIBRARIES = ("numpy", "pandas", "matplotlib.pyplot")
_DATA_LIBRARY_NAME = re.compile(r"\b(numpy|pandas|matplotlib|seaborn)\b")
# A confined process cannot send these to itself.
_EXTERNAL_SIGNALS = ("SIGKILL", "SIGTERM", "SIGINT", "SIGHUP", "SIGQUIT")
# The fork server imports the grader's copy of the package, whichever other copy is installed.
_BOOTSTRAP = """import sys
sys.path[:] = sys.argv[2:]
import harness_lab
del sys.path[0]
from harness_lab.grading.worker import serve
descriptor, sys.argv[:] = int(sys.argv[1]), [""]
serve(descriptor)"""
_SELF_TEST = """
import os, socket
def list_escapes(path, port):
    attempts = {
        "read a file": lambda: open(path).read(),
        "write a file": lambda: open(path + ".new", "x"),
        "reach the network": lambda: socket.create_connection(("127.0.0.1", port), 1),
        "start a process": lambda: os.fork() or os._exit(0),
    }
    for name in list(attempts):
        try:
            attempts[name]()
        except OSError:
            del attempts[name]
    return list(attempts)
"""


class MachineFaultSignal(BaseException):
    """A sandbox process was killed or stalled by something other than the submission."""


class ResourceDeniedSignal(ConnectionAbortedSignal):
    """The submission exceeded a limit that does not show its code to be wrong."""


class ConfinedProcess:
    """A child of the fork server. It is the transport of its connection, and enforces the limits.

    Attributes:
        connection: The connection to the child.
        kernel: A proxy for the child's `Kernel`.
    """

    def __init__(self, sandbox: "Sandbox", channel: socket.socket, process_id: int) -> None:
        self._sandbox, self._channel, self.process_id = sandbox, channel, process_id
        self._exit_code: int | None = None
        channel.setblocking(False)
        self._poller = select.poll()
        self._poller.register(channel)
        self.connection = GraderConnection(self)
        self.kernel = self.connection.get_root()
        self._last_poll = time.monotonic()
        self.start_timer()

    @cached_property
    def get_answer(self) -> Any:
        """A proxy for `Kernel.get_answer`, looked up once because each lookup is a request."""
        return self.kernel.get_answer

    def start_timer(self, cpu_seconds: float | None = None) -> None:
        """Allow `cpu_seconds` of CPU time from now, by default `CPU_SECONDS`."""
        self._cpu_limit, self._cpu_start = cpu_seconds or CPU_SECONDS, self._read_cpu_clock()
        self._waited_seconds = 0.0

    def get_cpu_seconds(self) -> float:
        """Return the CPU time of all the child's threads since `start_timer`."""
        return max(self._read_cpu_clock() - self._cpu_start, 0)

    def sendall(self, data: bytes, /) -> None:
        remaining = memoryview(data)
        while remaining:
            try:
                remaining = remaining[self._channel.send(remaining) :]
            except BlockingIOError:
                self._wait_for(select.POLLOUT)
            except ConnectionError:
                raise self._explain_exit() from None

    def recv(self, size: int, /) -> bytes:
        self._wait_for(select.POLLIN)
        with suppress(ConnectionError):
            if data := self._channel.recv(size):
                return data
        raise self._explain_exit()

    def terminate(self) -> int:
        """Kill the child if it is still running, and return its exit code."""
        if self._exit_code is None:
            self._exit_code = -signal.SIGKILL
            self._exit_code = self._sandbox.send_command()
        return self._exit_code

    def _wait_for(self, event: int) -> None:
        self._poller.modify(self._channel, event)
        while True:
            start = time.monotonic()
            is_ready = self._poller.poll(POLL_SECONDS * 1000)
            now = time.monotonic()
            # If the poll took longer than its timeout, then the grader itself was suspended.
            self._waited_seconds += min(now - start, POLL_SECONDS)
            if now - self._last_poll >= POLL_SECONDS:
                self._last_poll = now
                self._enforce_limits()
            if is_ready:
                return

    def _enforce_limits(self) -> None:
        if self.get_cpu_seconds() > self._cpu_limit:
            raise ConnectionAbortedSignal(f"did not finish in {self._cpu_limit:g} s of CPU time")
        if self._is_scratch_full():
            raise ResourceDeniedSignal(
                f"wrote over {SCRATCH_BYTES // 10**6} MB or {SCRATCH_FILES} files"
            )
        if self._waited_seconds > (wall_limit := self._cpu_limit * WALL_TIME_FACTOR):
            with suppress(OSError):
                status = Path(f"/proc/{self.process_id}/stat").read_bytes()
                if status.rpartition(b")")[2].split()[0] == b"S":  # sleeping, by its own choice
                    raise ResourceDeniedSignal(f"was still waiting after {wall_limit:g} s")
            raise MachineFaultSignal(f"its process was stalled for {wall_limit:g} s")

    def _is_scratch_full(self) -> bool:
        sizes: dict[int, int] = {}  # by inode
        # A deleted file occupies space while it is open.
        directories = [f"/proc/{self.process_id}/fd", str(self._sandbox.scratch_directory)]
        for index, directory in enumerate(directories):
            with suppress(FileNotFoundError, PermissionError), os.scandir(directory) as entries:
                for entry in entries:
                    with suppress(FileNotFoundError):
                        status = entry.stat()
                        if index or not status.st_nlink:
                            sizes[status.st_ino] = status.st_size
                        if entry.is_dir(follow_symlinks=False):
                            directories.append(entry.path)
                    if len(sizes) > SCRATCH_FILES or len(entry.path) > 2000:
                        return True
        return sum(sizes.values()) > SCRATCH_BYTES

    def _read_cpu_clock(self) -> float:
        try:
            return time.clock_gettime(~self.process_id << 3 | 2)  # as clock_getcpuclockid(3)
        except OSError:
            return 0  # the process is gone, which the next read of the socket reports

    def _explain_exit(self) -> BaseException:
        exit_code = self.terminate()
        for name in _EXTERNAL_SIGNALS:
            if exit_code == -getattr(signal, name):
                return MachineFaultSignal(f"its process received {name}")
        return ConnectionAbortedSignal("ended its process")


class Sandbox:
    """A fork server, which runs one submission at a time.

    Args:
        secret: Paths that stay unreadable even if they are among Python's own files.
        memory_bytes: How much address space a submission may allocate.
        preloaded_modules: Modules to import once, before forking.

    Raises:
        SandboxUnavailableError: This machine cannot confine code.
    """

    def __init__(
        self,
        secret: Sequence[str] = (),
        memory_bytes: int = MEMORY_BYTES,
        preloaded_modules: Sequence[str] = (),
    ) -> None:
        if sys.platform != "linux":
            raise SandboxUnavailableError(
                "Grading needs Linux to confine code; use WSL2 or a virtual machine."
            )
        self.scratch_directory = Path(tempfile.mkdtemp(prefix="harness-lab-scratch-")).resolve()
        self._control, server_end = socket.socketpair()
        self._replies = self._control.makefile("rb")
        libraries = _list_library_directories()
        with server_end:
            arguments = [str(server_end.fileno()), str(_PACKAGE.parent), *libraries]
            self.server = subprocess.Popen(
                [sys.executable, "-P", "-X", "utf8", "-c", _BOOTSTRAP, *arguments],
                env=_build_environment(self.scratch_directory),
                cwd=self.scratch_directory,
                stdin=subprocess.DEVNULL,
                pass_fds=[server_end.fileno()],
                start_new_session=True,  # Ctrl-C is for the grader; the server exits after it
            )
        options = {
            "readable": _list_readable_paths(libraries),
            "secret": [*secret, *_list_secret_paths(libraries)],
            "memory_bytes": memory_bytes,
            "scratch_bytes": SCRATCH_BYTES,
            "preloaded_modules": preloaded_modules,
        }
        try:
            message = json.dumps(options, default=str).encode() + b"\n"
            failure = self.send_command(message) or self._run_self_test()
        except MachineFaultSignal as signal_:
            self.close()
            if self.server.returncode < 0:
                raise
            failure = str(signal_)
        if failure:
            self.close()
            raise SandboxUnavailableError(
                f"The grading sandbox failed its self-test ({failure}), so nothing was run. It "
                "needs libseccomp, and Linux 5.13 or newer with Landlock, which gVisor and some "
                "versions of Docker Desktop lack. On WSL2, run `wsl --update`."
            )
        logger.debug("Started fork server %d, preloading %s", self.server.pid, preloaded_modules)

    @contextmanager
    def start_process(self) -> Iterator[ConfinedProcess]:
        """Yield a new confined process with an empty scratch directory, and kill it afterwards."""
        grader_end, child_end = socket.socketpair()
        with grader_end:
            with child_end:
                process_id = self.send_command(descriptors=[child_end.fileno()])
            process = ConfinedProcess(self, grader_end, process_id)
            try:
                yield process
            finally:
                process.connection.reset()
                process.terminate()

    def send_command(self, message: bytes = b".", descriptors: Sequence[int] = ()) -> Any:
        """Send `message` and `descriptors` to the fork server, and return its reply."""
        with suppress(OSError):
            socket.send_fds(self._control, [message], descriptors)
            for _ in range(SERVER_TIMEOUT_SECONDS):  # a suspension uses up only one iteration
                if select.select([self._control], [], [], 1)[0]:
                    if line := self._replies.readline():
                        return json.loads(line)
                    break
        self.close()
        raise MachineFaultSignal("the fork server exited or stalled")

    def close(self) -> None:
        """Stop the fork server, and remove the scratch directory."""
        self._replies.close()
        self._control.close()
        with suppress(subprocess.TimeoutExpired):
            self.server.wait(1)
        self.server.kill()
        self.server.wait()
        shutil.rmtree(self.scratch_directory, ignore_errors=True)

    def _run_self_test(self) -> str:
        """Return what a confined process could do although it must not, or ""."""
        with (
            tempfile.NamedTemporaryFile() as file,
            socket.create_server(("127.0.0.1", 0)) as listener,
            self.start_process() as process,
        ):
            try:
                for index in range(len(process.kernel.load([_SELF_TEST], {}, []))):
                    process.kernel.run(index)
                list_escapes = process.kernel.get_answer("list_escapes")
                escapes = list_escapes(file.name, listener.getsockname()[1])
            except ConnectionAbortedSignal:
                return "a confined process could not start"
        return f"code could {escapes[0]}" if escapes else ""


class _SandboxKey(NamedTuple):
    process_id: int
    thread: threading.Thread
    options: tuple[object, ...]
    preloaded_modules: Sequence[str]


_sandboxes: dict[_SandboxKey, Sandbox] = {}


@atexit.register
def _close_sandboxes(is_obsolete: Callable[[_SandboxKey], bool] = lambda key: True) -> None:
    for key in list(_sandboxes):
        should_close = key.process_id == os.getpid() and is_obsolete(key)
        if should_close and (sandbox := _sandboxes.pop(key, None)):
            sandbox.close()


def get_sandbox(
    secret: Sequence[str] = (), memory_bytes: int = MEMORY_BYTES, cells: Sequence[str] = ()
) -> Sandbox:
    """Return this thread's running sandbox for these arguments, and start it if there is none.

    Args:
        secret: See `Sandbox`.
        memory_bytes: See `Sandbox`.
        cells: The code to be run. If it names a data library, the sandbox has those preloaded.
            They are in a separate sandbox so that no submission depends on an earlier one.
    """
    modules = _DATA_LIBRARIES if any(map(_DATA_LIBRARY_NAME.search, cells)) else ()
    thread, options = threading.current_thread(), (*secret, memory_bytes)
    key = _SandboxKey(os.getpid(), thread, options, modules)
    _close_sandboxes(
        lambda other: (
            other.options != options if other.thread is thread else not other.thread.is_alive()
        )
    )
    if key in _sandboxes and _sandboxes[key].server.poll() is not None:
        _sandboxes.pop(key).close()
    if key not in _sandboxes:
        _sandboxes[key] = Sandbox(secret, memory_bytes, modules)
    return _sandboxes[key]


def _build_environment(scratch_directory: Path) -> dict[str, str]:
    environment = dict.fromkeys(["HOME", "TMPDIR", "HARNESS_LAB_CACHE"], str(scratch_directory))
    environment |= dict.fromkeys(["OPENBLAS_NUM_THREADS", "MALLOC_ARENA_MAX"], "1")
    environment |= {"PYTHONHASHSEED": "0", "MPLBACKEND": "agg", "PATH": os.defpath}
    environment["XDG_CACHE_HOME"] = platformdirs.user_cache_dir()  # matplotlib's font list
    return environment | {n: os.environ[n] for n in ["LD_LIBRARY_PATH"] if n in os.environ}


def _list_library_directories() -> list[str]:
    """Return the entries of `sys.path` that hold the standard library or installed packages."""
    roots = [sysconfig.get_path("stdlib"), *(p for p in sys.path if p.endswith("lib-dynload"))]
    paths = (Path(entry).resolve() for entry in sys.path if entry)
    return [*roots, *(str(path) for path in paths if any(path.glob("*.dist-info")))]


def _list_readable_paths(libraries: list[str]) -> list[str | Path]:
    return [
        *libraries,
        *_SYSTEM_PATHS,
        Path(sys.base_prefix, "lib"),
        platformdirs.user_cache_path("matplotlib"),
        _PACKAGE,
        *_PACKAGE.glob("course/*/__init__.py"),
        settings.COURSE_DIRECTORY / "data",
    ]


def _list_secret_paths(libraries: list[str]) -> list[Path]:
    """Return the checks and solutions of every copy of this package, and the reply cache."""
    copies = [_PACKAGE, *(Path(directory, _PACKAGE.name) for directory in libraries)]
    names = ("course/homework", "course/exercises", "bundled")
    paths = [copy / name for copy in copies if copy.is_dir() for name in names]
    return [*paths, settings.COURSE_DIRECTORY / "solutions", settings.get_cache_directory()]
