"""A bubblewrap sandbox that stays alive between commands, and its self-test.

A command sees its workspace, an empty /tmp and the system's programs (read-only). It has no
network and none of the user's files or environment variables, and its processes end with it. It
shares the kernel with the host, so this is no defence against a vulnerability in the kernel.
"""

import base64
import io
import json
import logging
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

from harness_lab import settings
from harness_lab.environments import bubblewrap
from harness_lab.environments.base import DEFAULT_LIMITS
from harness_lab.environments.snapshot import (
    MAX_BYTES,
    MAX_FILES,
    File,
    Snapshot,
    list_parents,
    normalize_path,
)
from harness_lab.errors import InvalidInputError, SandboxUnavailableError

logger = logging.getLogger(__name__)

Message = dict[str, Any]

MAX_COPIED_BYTES = 2_000_000_000
MAX_MOUNTED_FILES = 200
CHUNK_BYTES = 4_000_000
GRACE_SECONDS = 60  # added to a job's timeout before the supervisor counts as hung


class Sandbox:
    """The host's end of one supervisor process, which starts at the first request.

    Args:
        with_libraries: Whether commands can use the installed Python libraries.
    """

    def __init__(self, with_libraries: bool) -> None:
        self.with_libraries = with_libraries
        self._process: subprocess.Popen[bytes] | None = None
        self._files = Snapshot()  # what the sandbox holds
        self._mounted: dict[str, Path] = {}
        self._timeout = 0.0

    def start_job(self, job: Message, files: Snapshot) -> Message:
        """Run `job` on `files`, until it calls a host function or ends, and return that event."""
        if not self._can_update(files):
            self._start_process(files)
        self._timeout = job["limits"]["seconds"] + GRACE_SECONDS
        return self.send_request(job | {"is_reproducible": not files.source_directory}, files)

    def send_request(self, request: Message, files: Snapshot) -> Message:
        """Update the sandbox's files to `files`, send `request`, and return the next event."""
        process = self._process
        if not (process and process.stdin and process.stdout and process.stderr):
            raise SandboxUnavailableError("The sandbox was closed while its code was running.")
        watchdog = threading.Timer(self._timeout, process.kill)
        watchdog.start()
        try:
            with suppress(BrokenPipeError):  # reported below
                for message in self._list_updates(files, request):
                    process.stdin.write(json.dumps(message).encode() + b"\n")
                process.stdin.flush()
            if not (line := process.stdout.readline()).endswith(b"\n"):
                stderr = process.stderr.read().decode(errors="replace").strip()
                logger.debug("The sandbox exited with this on stderr: %s", stderr)
                reason = stderr.rpartition("\n")[2] or "it was killed or timed out"
                raise SandboxUnavailableError(
                    f"The sandbox failed ({reason}); run `{settings.format_command('doctor')}`."
                )
        except BaseException:
            self.close()
            raise
        finally:
            watchdog.cancel()
        event = dict(json.loads(line))
        try:
            self._files = apply_event(files, event)
        except InvalidInputError as error:
            output = event.get("output", "")
            event = {"output": output, "error": "", "changes": {}, "rejection": str(error)}
        if event.pop("needs_restart", False) or "rejection" in event:
            self.close()
        return event

    def close(self) -> None:
        if self._process:
            self._process = None
            self._finalizer()

    def _can_update(self, files: Snapshot) -> bool:
        if not self._process or self._process.poll() is not None:
            return False
        changed = files.find_changes(self._files)
        size = sum(files.get_size(name) for name in changed if name in files)
        return size <= MAX_BYTES and self._mounted.keys().isdisjoint(changed)

    def _start_process(self, files: Snapshot) -> None:
        self.close()
        on_disk = {name: path for name in files if (path := files.get_source_path(name))}
        self._mounted = {n: path for n, path in on_disk.items() if _should_mount(files.get_file(n))}
        copied_bytes = sum(map(files.get_size, on_disk.keys() - self._mounted.keys()))
        if copied_bytes > MAX_COPIED_BYTES or len(self._mounted) > MAX_MOUNTED_FILES:
            raise SandboxUnavailableError(
                f"The sandbox takes {MAX_COPIED_BYTES // 10**9} GB of small files and "
                f"{MAX_MOUNTED_FILES} files over {MAX_BYTES // 10**6} MB; use a smaller directory "
                "or list some files in .gitignore."
            )
        disk_bytes = bubblewrap.SCRATCH_BYTES if self.with_libraries else 4 * MAX_BYTES
        disk_bytes += copied_bytes + 4096 * len(on_disk)  # tmpfs allocates whole pages
        with ExitStack() as stack:
            arguments, descriptors = bubblewrap.build_command(
                self.with_libraries, disk_bytes, self._mounted, stack
            )
            logger.debug("Starting a sandbox for %d files: %s", len(files), arguments)
            self._process = process = subprocess.Popen(
                arguments,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                pass_fds=descriptors,
                env={},  # the first process's environment can be read from inside
            )
        self._finalizer = weakref.finalize(self, _stop_process, process)
        self._files = Snapshot.of({name: files.get_file(name) for name in self._mounted})
        config = {
            "variables": bubblewrap.build_variables(self.with_libraries),
            # NumPy and Arrow reserve far more address space than they use.
            "memory_rlimit": "RLIMIT_DATA" if self.with_libraries else "RLIMIT_AS",
            "scratch_directories": ["/tmp", "/dev/shm"] if self.with_libraries else ["/tmp"],
            "mounted": list(self._mounted),
            "disk_bytes": disk_bytes,
            "max_bytes": MAX_BYTES,
            "max_files": MAX_FILES,
        }
        assert process.stdin
        with suppress(BrokenPipeError):  # `send_request` reports it
            process.stdin.write(json.dumps(config).encode() + b"\n")

    def _list_updates(self, files: Snapshot, request: Message) -> Iterator[Message]:
        changed = files.find_changes(self._files)
        yield from ({"name": name} for name in changed if name not in files)
        for name in changed:
            if name in files:
                with suppress(FileNotFoundError):  # the user deleted it after it was loaded
                    yield from _encode_file(name, files.get_file(name))
        empty_directories = [
            name
            for name in files.empty_directories
            if not any(path in files for path in (name, *list_parents(name)))
        ]
        yield request | {"empty_directories": empty_directories}


def apply_event(files: Snapshot, event: Message) -> Snapshot:
    """Return `files` with the changes that a live or recorded event reports."""
    changes: dict[str, File | None] = {}
    for name, content in event["changes"].items():
        if normalize_path(name) != name:
            raise InvalidInputError(f"{name!r} cannot be a file name; remove the backslash.")
        if isinstance(content, dict):
            changes[name] = File.of(base64.b64decode(content["base64"]), content["executable"])
        else:
            changes[name] = None if content is None else File.of(content)
    empty_directories = event.get("empty_directories", files.empty_directories)
    return files.with_changes(changes).with_metadata(files.source_directory, empty_directories)


@cache
def get_unavailable_reason(with_libraries: bool = False) -> str:
    """Return why no sandbox can run here, with the remedy, or "" if the self-test passes."""
    if sys.platform != "linux":
        return "the shell's sandbox needs Linux; use WSL2 or a Linux virtual machine"
    if not shutil.which("bwrap"):
        return "bubblewrap is missing; install it (`sudo apt install bubblewrap`)"
    with (
        tempfile.NamedTemporaryFile() as outside,
        socket.create_server(("127.0.0.1", 0)) as server,
        closing(Sandbox(with_libraries)) as sandbox,
    ):
        command = (
            f"test -e '{outside.name}' && echo files; touch /usr/bin 2>/dev/null && echo writes; "
            f"(: </dev/tcp/127.0.0.1/{server.getsockname()[1]}) 2>/dev/null && echo network; "
            + ("python -c 'print(\"confined\")'" if with_libraries else "echo confined")
        )
        job = {"command": command, "limits": asdict(DEFAULT_LIMITS) | {"seconds": GRACE_SECONDS}}
        try:
            output = sandbox.start_job(job, Snapshot())["output"]
        except SandboxUnavailableError as error:
            output = str(error)
    if output.strip() == "confined":
        return ""
    return (
        f"bubblewrap failed its self-test ({' '.join(output.split())[:200]}); it needs version 0.8 "
        "and user namespaces (on Ubuntu, load the AppArmor profile bwrap-userns-restrict)"
    )


def _should_mount(file: File) -> bool:
    """Return whether `file` is too large to copy, and the sandbox's user can read it in place."""
    is_public = file.status and file.status.st_mode & 0o004
    return file.size > MAX_BYTES and bool(is_public or os.geteuid() != 0)


def _encode_file(name: str, file: File) -> Iterator[Message]:
    header = {"name": name, "executable": file.executable}
    path = file.get_source_path()
    with path.open("rb") if path else io.BytesIO(file.read_bytes()) as source:
        is_first = True
        while (chunk := source.read(min(CHUNK_BYTES, file.size + 1))) or is_first:
            yield header | {"chunk": base64.b64encode(chunk).decode(), "is_first": is_first}
            is_first = False
    yield header | {"mtime": file.status.st_mtime if file.status else None}


def _stop_process(process: subprocess.Popen[bytes]) -> None:
    try:
        process.communicate(timeout=2)  # the supervisor exits when its stdin closes
    except (subprocess.TimeoutExpired, ValueError):
        process.kill()
        process.wait()
