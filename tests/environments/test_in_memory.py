import socket
import subprocess
import sys
from pathlib import Path

import pydantic_monty as monty
import pytest

import harness_lab as lab
from harness_lab.environments.base import ResourceLimits, Snapshot
from harness_lab.environments.in_memory import InMemoryEnvironment, _get_pool
from harness_lab.environments.virtual_files import ROOT
from harness_lab.tools.workspace import Workspace


def test_python_works_on_a_copy_of_the_files():
    files = {"lib.py": "def f(): return '好'", "old.txt": "x"}
    code = "import os, lib\nopen('new.txt', 'w').write(lib.f())\nos.remove('old.txt')\nprint(1)\n2"
    run = lab.run_python(code, files)
    assert (run.output, run.value, run.error) == ("1\n", 2, "")
    assert run.files == {"lib.py": files["lib.py"], "new.txt": "好"}
    assert "old.txt" in files


def test_python_cannot_access_host_files_or_variables(secret):
    path_literal = repr(secret.as_posix())
    assert not lab.run_python(f"open({path_literal}).read()").ok
    lab.run_python(f"open({path_literal}, 'w').write('changed')")
    assert secret.read_text(encoding="utf-8") == "swordfish"
    assert lab.run_python("import os\nos.getenv('LAB_TEST_SECRET', 'none')").value == "none"
    assert not lab.run_python("import subprocess").ok


def test_python_has_no_network():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        code = f"import socket\nsocket.create_connection({listener.getsockname()})"
        assert not lab.run_python(code).ok
        with pytest.raises(BlockingIOError):
            listener.accept()


@pytest.mark.parametrize(
    ("code", "error"),
    [
        ("while True: pass", "TimeoutError"),
        ("x = 'a' * 10**9", "MemoryError"),
        ("def f(): f()\nf()", "RecursionError"),
        ("for n in range(99): open(f'{n}.txt', 'w').write('a' * 10**6)", "OSError"),
        ("while True: print('a' * 10000)", "printed too much"),
    ],
)
def test_python_stops_at_resource_limits(code, error):
    run = lab.run_python(code, limits=ResourceLimits(seconds=1))
    assert error in run.error
    assert len(run.output) < 21_000
    assert lab.run_python("1 + 1").value == 2


def test_python_output_is_deterministic():
    code = "import random, datetime\nprint(random.random(), datetime.datetime.now())"
    first, second = lab.run_python(code), lab.run_python(code)
    assert first.ok
    assert first.output == second.output


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_python_workers_exit_with_the_host():
    code = (
        "import harness_lab as lab, pathlib\nlab.run_python('1')\n"
        "print(*(p.read_text() for p in pathlib.Path('/proc/self/task').glob('*/children')))"
    )
    workers = subprocess.check_output([sys.executable, "-c", code]).decode().split()
    if not workers:
        pytest.skip("this kernel does not list children")
    for worker in workers:
        status = Path("/proc", worker, "stat")
        assert not status.exists() or ") Z " in status.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "code",
    [
        "open('missing').read()",
        "open('d')",
        "open('d', 'w')",
        "open('a.txt/x', 'w')",
        "open('missing/x', 'w')",
        "open('a.txt', 'x')",
        "open('a.txt', 'a').write('2'); open('a.txt').read()",
        "open('d/../a.txt').read()",
        "open('/x', 'w').write('1'); open('/x').read(), os.listdir('/')",
        "os.listdir('.'), os.listdir('d')",
        "os.listdir('a.txt')",
        "os.listdir('missing')",
        "sorted(map(str, Path('.').rglob('*.txt')))",
        "os.mkdir('d')",
        "os.mkdir('x/y')",
        "os.makedirs('x/y'); os.listdir('x')",
        "os.makedirs('.', exist_ok=True)",
        "os.rmdir('d')",
        "os.remove('d')",
        "os.remove('d/e/c.txt'); print(os.listdir('d/e')); os.rmdir('d/e'); os.listdir('d')",
        "os.rename('d', 'x'); Path('d').exists(), open('x/e/c.txt').read()",
        "os.rename('a.txt', 'd/b.txt'); Path('a.txt').exists(), open('d/b.txt').read()",
        "os.rename('a.txt', 'd')",
        "os.rename('d', 'a.txt')",
        "os.rename('d', 'd/e/f')",
        "os.rename('missing', 'x')",
        "Path('a.txt').stat().st_size, str(Path('a.txt').resolve())",
    ],
)
def test_file_operations_match_those_of_montys_own_file_system(code):
    files = {"a.txt": "好", "d/b.txt": "b", "d/e/c.txt": "c"}
    code = f"import os\nfrom pathlib import Path\n{code}"
    reference = monty.OSAccess([monty.MemoryFile(ROOT / n, text) for n, text in files.items()])
    with _get_pool().checkout() as session:
        try:
            expected = session.feed_run(code, os=reference, cwd=str(ROOT)), ""
        except monty.MontyRuntimeError as error:
            expected = None, error.display("type-msg")
    result = lab.run_python(code, files)
    assert (result.value, result.error) == expected


def test_invalid_file_name_rolls_back_all_changes():
    result = lab.run_python("open('ok', 'w').write('1')\nopen('a\\nb', 'w')", {"x": ""})
    assert result.error.startswith("The changes to the files were dropped")
    assert result.files == {"x": ""}


def test_binary_file_survives_a_copy():
    code = "open('b', 'wb').write(open('a', 'rb').read())"
    assert lab.run_python(code, {"a": b"\xff\0"}).files.read_bytes("b") == b"\xff\0"


def test_host_functions_and_code_share_files():
    environment = InMemoryEnvironment({"a": "1"})
    names = {"read": environment.read, "write": environment.write, "files": environment.snapshot}
    code = "open('a', 'w').write('2')\nwrite('b', read('a'))\nopen('b').read(), files()"
    assert environment.run_python(code, names).value == ("2", {"a": "2", "b": "2"})


def test_opening_a_file_does_not_list_the_others(monkeypatch):
    files = Snapshot.of({"a": "1", "b": "2"})
    monkeypatch.delattr(Snapshot, "_names")
    assert lab.run_python("open('c', 'w').write(open('a').read())", files).files["c"] == "1"


def test_assigning_a_dict_to_workspace_files_keeps_unchanged_binary_files():
    workspace = Workspace({"image": b"\xff", "old": ""})
    workspace.files = {"image": workspace.files["image"], "new": "1"}
    assert list(workspace.files) == ["image", "new"]
    assert workspace.read_bytes("image") == b"\xff"
