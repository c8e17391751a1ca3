"""Confinement and limits, which are the same for the shells of both environments."""

import os
import random
import socket
import subprocess
import sys
import uuid
from contextlib import suppress
from pathlib import Path

import pytest

from harness_lab.environments import sandbox
from harness_lab.environments.base import ResourceLimits
from harness_lab.environments.in_memory import InMemoryEnvironment
from harness_lab.environments.process import ProcessEnvironment
from tests.environments.conftest import needs_sandbox, wait_until

pytestmark = needs_sandbox
ALLOCATE_100_MB = "python -c 'import time; x = str(1) * 10**8; time.sleep(9)'"


@pytest.fixture(params=[InMemoryEnvironment, ProcessEnvironment])
def environment(request):
    with request.param() as environment:
        yield environment


@pytest.fixture
def run_shell(environment):
    def run(command, files=None, limits=None):
        environment.restore(files or {})
        return environment.run_shell(command, limits)

    return run


def find_processes(marker):
    process_ids = []
    for path in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if marker.encode() in (path / "cmdline").read_bytes():
                process_ids.append(path.name)
    return process_ids


def test_shell_changes_a_copy_of_the_files(run_shell):
    files = {"a.txt": "好\r\n", "sub/b.py": "print(6 * 7)"}
    run = run_shell("python sub/b.py; mv a.txt c.txt; exit 3", files)
    assert (run.output, run.error) == ("42\n", "exit status 3")
    assert run.files == {"c.txt": "好\r\n", "sub/b.py": "print(6 * 7)"}


def test_shell_cannot_access_host_files_or_variables(run_shell, secret):
    run = run_shell(
        f"cat {secret}; echo changed > {secret}; chmod 0 {secret}; ln -s {secret} link; "
        "env; cat /proc/*/environ"
    )
    assert "swordfish" not in run.output
    assert run.files == {}
    assert secret.read_text(encoding="utf-8") == "swordfish"
    assert secret.stat().st_mode & 0o400


@pytest.mark.parametrize("kind", ["tcp", "udp", "unix", "abstract"])
def test_shell_has_no_network(run_shell, kind, tmp_path):
    family, socket_type, address = {
        "tcp": ("AF_INET", "SOCK_STREAM", ("127.0.0.1", 0)),
        "udp": ("AF_INET", "SOCK_DGRAM", ("127.0.0.1", 0)),
        "unix": ("AF_UNIX", "SOCK_DGRAM", str(tmp_path / "s")),
        "abstract": ("AF_UNIX", "SOCK_DGRAM", f"\0{uuid.uuid4()}"),
    }[kind]
    with socket.socket(getattr(socket, family), getattr(socket, socket_type)) as listener:
        listener.bind(address)
        listener.setblocking(False)
        if kind == "tcp":
            listener.listen()
        receive = (
            (lambda: listener.accept()[0].close()) if kind == "tcp" else lambda: listener.recv(9)
        )
        code = (
            f"from socket import *\nprint('trying')\ns = socket({family}, {socket_type})\n"
            f"s.connect({listener.getsockname()!r})\ns.send(b'x')"
        )
        assert "trying" in run_shell("python try.py", {"try.py": code}).output
        with pytest.raises(BlockingIOError):
            receive()
        subprocess.run([sys.executable, "-c", code], check=True)  # the same code, unconfined
        receive()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("sleep 60", "stopped after"),
        ("yes", "too much output"),
        ("python -c 'bytearray(10**9)'", "MemoryError"),
        (f"{ALLOCATE_100_MB} & {ALLOCATE_100_MB} & {ALLOCATE_100_MB}; wait", "too much memory"),
        ("head -c 300M /dev/zero > big", "No space left"),
        ("truncate -s 1T sparse", "too large"),
        ("for n in $(seq 200); do sleep 9 & done", "Resource temporarily unavailable"),
    ],
)
def test_shell_stops_at_resource_limits(run_shell, command, message):
    run = run_shell(
        command,
        limits=ResourceLimits(seconds=1 if "sleep" in command and "python" not in command else 20),
    )
    assert not run.ok
    assert message in run.output + run.error
    assert len(run.output) < 21_000
    assert run.files == {}


@pytest.mark.parametrize("suffix", ["true", "sleep 60", "kill -9 1; kill -INT 1; kill -STOP 1"])
def test_background_processes_end_with_the_command(run_shell, suffix):
    marker = f"61.{os.getpid()}"
    run = run_shell(
        f"setsid nohup sleep {marker} & echo started; {suffix}", limits=ResourceLimits(seconds=0.5)
    )
    assert "started" in run.output
    assert not find_processes(marker)


def test_binary_files_and_executable_bits_survive(environment):
    environment.run_shell("printf '\\xff\\0' > data; echo 'od -An -tx1 data' > show; chmod +x show")
    environment.write("show", environment.read("show") + "echo edited")
    with type(environment)(environment.snapshot()) as other:
        assert other.run_shell("./show").output == " ff 00\nedited\n"


def test_state_outside_the_snapshot_does_not_reach_the_next_command(environment):
    environment.run_shell("echo 1 > /tmp/x; echo 1 > a; ln a b; ln -s a c; mkfifo d; export V=1")
    result = environment.run_shell("echo 2 > a; cat b; ls -A . /tmp; echo $V")
    assert result.output == "1\n.:\na\nb\n\n/tmp:\n\n"


@pytest.mark.parametrize(
    "command", ["touch $'a\\nb' ok", "touch 'a\\b' ok", "touch ok $(seq 5001)"]
)
def test_invalid_changes_are_rolled_back(environment, command):
    assert "were dropped" in environment.run_shell(command).error
    assert environment.run_shell("ls").output == ""


def test_null_character_in_command_is_an_error(environment):
    assert "null character" in environment.run_shell("echo \0").error
    assert environment.run_shell("echo 1").output == "1\n"


@pytest.mark.parametrize("seed", range(2))
def test_reused_sandbox_matches_a_new_one_after_random_commands(environment, seed, monkeypatch):
    monkeypatch.setenv("HARNESS_LAB_MODE", "live")
    rng, history = random.Random(seed), [environment.snapshot()]
    paths = ["a", "b", "d", "d/a", "d/e", "d/e/a", "f/a"]
    templates = [
        *("mkdir -p $(dirname {0}); echo {2} >> {0}", "mkdir -p {0}", "rm -r {0}", "mv {0} {1}"),
        *("cp -r {0} {1}", "ln {0} {1}", "ln -s {0} {1}", "chmod +x {0}", "sed -i s/1/2/ {0}"),
        "ln {0} link && echo {2} >> link; rm link",
        "mv {0} /tmp/moved; mv /tmp/moved {1}",
    ]
    show_files = "find . -type f -printf '%p %m\\n' -exec cat {} ';'"
    for index in range(30):
        if rng.random() < 0.15:
            environment.restore(rng.choice(history))
        commands = [rng.choice(templates).format(*rng.sample(paths, 2), index) for _ in range(4)]
        script = f"({'; '.join(commands)}) 2>/dev/null; find . -type f -exec cat {{}} + | wc -c"
        result = environment.run_shell(script)
        assert int(result.output) == sum(map(result.files.get_size, result.files)), commands
        history.append(result.files)
        if index % 10 == 9:
            with type(environment)(result.files) as new:
                expected = new.run_shell(f"{show_files}; find . | sort").output
            assert environment.run_shell(f"{show_files}; find . | sort").output == expected


def test_changes_are_found_when_the_event_queue_overflows(run_shell):
    command = "for n in $(seq 9000); do echo > x; echo > y; done; echo 2 > a; rm b"
    assert run_shell(command, {"a": "1\n", "b": ""}).files == {"a": "2\n", "x": "\n", "y": "\n"}


def test_processes_end_when_the_host_is_killed():
    marker = f"62.{os.getpid()}"
    code = (
        "from harness_lab.environments.process import ProcessEnvironment\n"
        f"ProcessEnvironment().run_shell('sleep 62.' + '{os.getpid()}')"
    )
    with subprocess.Popen([sys.executable, "-c", code]) as host:
        try:
            wait_until(lambda: find_processes(marker))
        finally:
            host.kill()
    wait_until(lambda: not find_processes(marker))


def test_self_test_fails_if_the_probe_reaches_the_network(monkeypatch):
    monkeypatch.setattr(sandbox.Sandbox, "start_job", lambda *_: {"output": "network\nconfined\n"})
    assert "failed its self-test (network" in sandbox.get_unavailable_reason.__wrapped__()
