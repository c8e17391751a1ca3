import pytest

import harness_lab as lab
from harness_lab.environments import process, replay, shell
from harness_lab.environments.base import ResourceLimits, Snapshot
from harness_lab.environments.directory import load_directory
from harness_lab.environments.process import ProcessEnvironment
from harness_lab.errors import SandboxUnavailableError
from tests.environments.conftest import needs_sandbox

PRINT_UUID = "cat /proc/sys/kernel/random/uuid"


def disable_sandbox(monkeypatch):
    for module in (shell, process):
        monkeypatch.setattr(module, "get_unavailable_reason", lambda **_: "install bubblewrap")


def test_shell_request_has_the_key_of_version_0_2_0(monkeypatch):
    keys = []

    def fetch_results(effect, requests):
        keys.extend(map(effect.compute_key, requests))
        return [({"output": "", "error": "", "changes": {"a": None, "c": "3"}}, "cached")]

    monkeypatch.setattr(replay, "fetch_results", fetch_results)
    assert lab.run_shell("ls", {"b": "好", "a": "1"}).files == {"b": "好", "c": "3"}
    assert keys == ["5193c5205ae296ec48a97face731e6e3"]


def test_digest_depends_on_content_and_not_on_history():
    hasher, files = replay.SnapshotHasher(), Snapshot.of({"a": "1", "b": "2"})
    swapped = hasher.compute_digest(Snapshot.of({"a": "2", "b": "1"}))
    assert swapped != hasher.compute_digest(files) == replay.SnapshotHasher().compute_digest(files)


@needs_sandbox
@pytest.mark.parametrize("mode", ["auto", "live", "replay"])
def test_without_a_sandbox_cached_commands_replay_and_new_ones_raise(monkeypatch, mode):
    monkeypatch.setenv("HARNESS_LAB_MODE", mode)
    runners = [lab.run_shell, ProcessEnvironment().run_shell]
    outputs = [run(PRINT_UUID).output for run in runners]
    disable_sandbox(monkeypatch)
    assert [run(PRINT_UUID).output for run in runners] == outputs
    for run in runners:
        with pytest.raises(SandboxUnavailableError, match="install bubblewrap"):
            run("echo new")


@needs_sandbox
def test_replay_calls_host_functions_once_and_follows_their_results(monkeypatch):
    def run(price):
        calls = []
        names = {"get": lambda name: calls.append(name) or {"count": 2, "price": price}[name]}
        code = "open('a', 'w').write('1')\nget('count') * get('price')"
        with ProcessEnvironment() as environment:
            result = environment.run_python(code, names)
        assert (calls, result.files) == (["count", "price"], {"a": "1"})
        return result.value

    assert (run(3), run(5)) == (6, 10)
    disable_sandbox(monkeypatch)
    assert (run(3), run(5)) == (6, 10)


@needs_sandbox
def test_code_that_diverges_from_its_cached_run_fails_without_repeating_calls():
    code, calls = "import os\nsend(os.urandom(8))", []
    with ProcessEnvironment() as environment:
        assert environment.run_python(code, {"send": lambda data: 1}).value == 1
        result = environment.run_python(code, {"send": calls.append})
    assert "differ" in result.error
    assert len(calls) == 1


@needs_sandbox
def test_timeout_is_not_cached():
    command, limits = f"{PRINT_UUID}; sleep 9", ResourceLimits(seconds=0.5)
    assert len({lab.run_shell(command, limits=limits).output for _ in range(2)}) == 2


@needs_sandbox
def test_installing_a_library_invalidates_the_cache(monkeypatch, tmp_path):
    monkeypatch.setattr(process, "list_site_directories", lambda: [tmp_path])
    with ProcessEnvironment() as environment:
        first = environment.run_shell(PRINT_UUID).output
        assert environment.run_shell(PRINT_UUID).output == first
        (tmp_path / "library.py").touch()
        assert environment.run_shell(PRINT_UUID).output != first


@needs_sandbox
def test_commands_on_a_users_directory_are_never_cached(tmp_path):
    with ProcessEnvironment(load_directory(tmp_path)) as environment:
        environment.write("a", "")
        assert environment.run_shell(PRINT_UUID).output != environment.run_shell(PRINT_UUID).output
