"""Process 1 of the sandbox: runs jobs and enforces their limits.

It exchanges JSON lines with the host on stdin and stdout. Process 1 cannot be signalled from
inside, and when it exits the kernel ends all the others.
"""

import base64
import json
import os
import resource
import select
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from .tracker import FileTracker, libc, remove_path

NOBODY = 65534
PR_SET_PDEATHSIG, PR_SET_DUMPABLE, ADDR_NO_RANDOMIZE = 1, 4, 0x40000
POLL_SECONDS = 0.005
MAX_MESSAGE_BYTES = 32_000_000

Message = dict[str, Any]


def send_message(message: Message) -> None:
    print(json.dumps(message), flush=True)


def receive_message() -> Message:
    if not (line := sys.stdin.buffer.readline()):
        sys.exit()
    return dict(json.loads(line))


def signal_all(signal_number: int) -> None:
    """Send a signal to every other process in the sandbox."""
    with suppress(ProcessLookupError):
        os.kill(-1, signal_number)


def measure_memory() -> int:
    total = 0
    for path in Path("/proc").glob("[0-9]*/statm"):
        with suppress(OSError):  # the process has exited
            total += int(path.read_bytes().split()[1]) * resource.getpagesize()
    return total


class Job:
    """One shell command or one piece of Python code, with all the processes that it starts."""

    def __init__(self, request: Message, config: Message) -> None:
        self.limits, self.config = request["limits"], config
        self.remaining_seconds = self.limits["seconds"]
        self.output, self.received = bytearray(), bytearray()
        self.result = ""  # the runner's last message
        self.status: int | None = None
        self.channel, runner_channel = socket.socketpair()
        self.reader, self.writer = os.pipe()
        if is_python := "code" in request:
            runner = str(Path(__file__).with_name("runner.py"))
            arguments = ["python", "-P", "-u", runner, str(runner_channel.fileno())]
        else:
            arguments = ["bash", "-c", request["command"]]
        with runner_channel:
            self.process = subprocess.Popen(
                arguments,
                stdin=subprocess.DEVNULL,
                stdout=self.writer,
                stderr=self.writer,
                env=config["variables"],
                pass_fds=[runner_channel.fileno()] if is_python else [],
                preexec_fn=self._set_limits,
            )
        self.sources = [self.reader, self.channel.fileno(), sys.stdin.fileno()]
        if is_python:
            self.send_to_runner(request)

    def _set_limits(self) -> None:
        memory, processes = self.limits["memory"], self.limits["processes"]
        resource.setrlimit(getattr(resource, self.config["memory_rlimit"]), (memory, memory))
        resource.setrlimit(resource.RLIMIT_NPROC, (processes, processes))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        libc.personality(ADDR_NO_RANDOMIZE)  # addresses appear in Python's default repr

    def send_to_runner(self, message: Message) -> None:
        self.channel.settimeout(max(self.remaining_seconds, POLL_SECONDS))
        with suppress(OSError):  # `wait` reports the exit or the timeout
            self.channel.sendall(json.dumps(message).encode() + b"\n")

    def wait(self) -> Message:
        """Return when the job calls a host function, exits or exceeds a limit."""
        deadline = time.monotonic() + self.remaining_seconds
        while True:
            self._reap_processes(os.WNOHANG)
            timeout = POLL_SECONDS if self.status is None else 0
            ready = select.select(self.sources, [], [], timeout)[0]
            for source in ready:
                self._read_source(source)
            if b"\n" in self.received:
                line, _, self.received = self.received.partition(b"\n")
                if line.startswith(b'{"call"'):
                    self.remaining_seconds = deadline - time.monotonic()
                    return {"call": line.decode(errors="replace")}
                self.result = line.decode(errors="replace")
            if self.status is not None and not ready:
                return {"error": f"exit status {self.status}" if self.status else ""}
            too_long = len(self.received) > MAX_MESSAGE_BYTES
            if too_long or len(self.output) > 50 * self.limits["output"]:
                return {"error": "stopped: too much output"}
            if time.monotonic() > deadline:
                return {"error": f"stopped after {self.limits['seconds']:g} seconds"}
            if measure_memory() > self.limits["memory"]:
                return {"error": "stopped: too much memory"}

    def _read_source(self, source: int) -> None:
        if source == sys.stdin.fileno():  # the host sends nothing during a job, so it has closed
            sys.exit()
        chunk = b""
        with suppress(ConnectionError):
            chunk = os.read(source, 1 << 20)
        (self.output if source == self.reader else self.received).extend(chunk)
        if not chunk:
            self.sources.remove(source)

    def _reap_processes(self, options: int) -> None:
        with suppress(ChildProcessError):
            while (child := os.waitpid(-1, options))[0]:
                if child[0] == self.process.pid:
                    self.status = self.process.returncode = os.waitstatus_to_exitcode(child[1])

    def close(self) -> Message:
        """End the job's processes, and return its output."""
        signal_all(signal.SIGKILL)
        self._reap_processes(0)
        self.channel.close()
        os.close(self.reader)
        os.close(self.writer)
        output = self.output.decode(errors="replace")[: self.limits["output"] + 1]
        return {"output": output, "result": self.result} if self.result else {"output": output}


def receive_request(tracker: FileTracker) -> Message:
    """Apply the host's changes to the files, and return the request that follows them."""
    while "name" in (message := receive_message()):
        name = message["name"]
        if "chunk" in message:
            chunk = base64.b64decode(message["chunk"])
            tracker.write_file(name, chunk, message["executable"], message["is_first"])
        elif "mtime" in message:
            tracker.finish_file(name, message["executable"], message["mtime"])
        else:
            tracker.delete_path(name)
    tracker.set_empty_directories(message.pop("empty_directories"))
    return message


def run_job(request: Message, config: Message, tracker: FileTracker) -> None:
    tracker.normalize(request["is_reproducible"])
    tracker.read_events()  # discard those of the supervisor's own writes
    try:
        job = Job(request, config)
    except (OSError, ValueError):
        error = "the command is too long, or holds a null character"
        send_message({"output": "", "error": error, "changes": {}, "needs_restart": True})
        return
    while True:
        event = job.wait()
        if "call" in event:
            signal_all(signal.SIGSTOP)
        else:
            event |= job.close()
        try:
            event["changes"] = tracker.collect_changes()
            event["empty_directories"] = sorted(tracker.empty_directories)
            if "call" not in event:
                break
            send_message(event)
            reply = receive_request(tracker)
        except (OSError, RecursionError) as error:
            output = job.close()["output"] if "call" in event else event["output"]
            send_message({"output": output, "error": "", "changes": {}, "rejection": str(error)})
            sys.stdin.buffer.read()  # until the host closes this sandbox
            return
        tracker.read_events()
        signal_all(signal.SIGCONT)
        job.send_to_runner(reply)
    try:
        tracker.normalize(request["is_reproducible"])
        for directory in config["scratch_directories"]:
            for path in Path(directory).iterdir():
                remove_path(str(path))
    except (OSError, RecursionError):
        event["needs_restart"] = True
    send_message(event)


def main() -> None:
    if os.getpid() != 1:  # anywhere else, `signal_all` would end the user's own processes
        sys.exit("The supervisor must run as process 1 of a sandbox.")
    if os.getuid() == 0:
        os.setgroups([])
        os.setgid(NOBODY)
        os.setuid(NOBODY)
    libc.prctl(PR_SET_PDEATHSIG, signal.SIGKILL)  # changing the user cleared it
    libc.prctl(PR_SET_DUMPABLE, 0)  # denies jobs access to this process's memory and pipes
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # only signals with a handler reach process 1
    os.umask(0o022)
    config = receive_message()
    tracker = FileTracker(config)
    while True:
        run_job(receive_request(tracker), config, tracker)
