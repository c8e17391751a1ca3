import threading
from datetime import date

import pytest

from harness_lab.environments.base import MAX_BYTES, ResourceLimits
from harness_lab.environments.directory import load_directory
from harness_lab.environments.process import ProcessEnvironment
from tests.environments.conftest import needs_sandbox

pytestmark = needs_sandbox


@pytest.fixture
def environment():
    with ProcessEnvironment({"sales.csv": "amount\n2\n4\n"}) as environment:
        yield environment


def test_pandas_reads_a_file(environment):
    result = environment.run_python("import pandas\npandas.read_csv('sales.csv').amount.sum()")
    assert (result.value, result.error) == (6, "")


def test_pytest_prints_no_duration_and_leaves_no_files(environment):
    environment.write("src/shop.py", "PRICE = 1")
    environment.write("tests/test_shop.py", "import shop\ndef test(tmp_path): assert shop.PRICE")
    before = environment.snapshot()
    result = environment.run_shell("pytest -q")
    assert result.output.endswith("\n1 passed\n")
    assert result.files == before


def test_package_and_its_solutions_are_hidden(environment):
    command = "find /venv/ /python/ -path '*/harness_lab/*'; python -c 'import harness_lab.agent'"
    assert environment.run_shell(command).output.startswith("Traceback")


@pytest.mark.parametrize(
    ("code", "error"),
    [
        ("1 / 0", "ZeroDivisionError: division by zero"),
        ("x = (", "SyntaxError: '(' was never closed (<code>, line 1)"),
        ("raise SystemExit(3)", "exit status 3"),
        ("raise SystemExit", ""),
        ("read('x')", "FileNotFoundError: No file x. The files are: sales.csv"),
        ("try: read('../x')\nexcept ValueError: pass", ""),
        ("import multiprocessing as m\nwith m.Pool(2) as p: assert p.map(abs, [-1]) == [1]", ""),
    ],
)
def test_python_reports_errors(environment, code, error):
    assert environment.run_python(code, {"read": environment.read}).error == error


def test_values_keep_their_types_in_both_directions(environment):
    value = {1: (b"\xff", {2.5}, None), "day": [date(2025, 1, 1), "好" * 300_000, float("inf")]}
    names = {"echo": lambda *, item: item, "value": value}
    assert environment.run_python("echo(item=value)", names).value == value


def test_host_functions_share_files_and_can_run_commands(environment):
    names = {"shell": lambda command: environment.run_shell(command).output}
    code = "open('a', 'w').write('1')\nshell('cat a; echo 2 > a; rm *.csv'), open('a').read()"
    result = environment.run_python(code, names)
    assert (result.value, result.files) == (("1", "2\n"), {"a": "2\n"})


def test_time_in_host_functions_does_not_count(environment):
    names = {"wait": lambda: threading.Event().wait(2.5)}
    assert environment.run_python("wait()", names, ResourceLimits(seconds=2)).ok


def test_interrupt_in_a_host_function_leaves_the_environment_usable(environment):
    def interrupt():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        environment.run_python("interrupt()", {"interrupt": interrupt})
    assert environment.run_python("1 + 1").value == 2


def test_empty_directory_persists_until_restore(environment):
    before = environment.snapshot()
    environment.run_shell("mkdir -p output/plots")
    with ProcessEnvironment(environment.snapshot()) as other:
        assert other.run_shell("touch output/plots/a").ok
    environment.restore(before)
    assert environment.run_shell("ls").output == "sales.csv\n"


def test_close_ends_the_sandbox(environment):
    environment.run_shell("true")
    process = environment._idle_sandboxes[0]._process
    assert process.poll() is None
    environment.close()
    assert process.poll() is not None


def test_users_directory_is_unchanged_and_large_files_are_read_only(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/large").write_bytes(b"x" * (MAX_BYTES + 1))
    (tmp_path / "small").write_bytes(b"1")
    (tmp_path / ".env").write_bytes(b"KEY=1")
    before = load_directory(tmp_path)
    with ProcessEnvironment(before) as environment:
        result = environment.run_shell("ls -A; wc -c < data/large; echo 2 > small; : > data/large")
        assert result.output.startswith(f"data\nsmall\n{MAX_BYTES + 1}\n")
        assert "Read-only" in result.output
        assert result.files.find_changes(before) == ["small"]
        assert "were dropped" in environment.run_shell("mv data moved").error
        environment.write("data/large", "replaced")
        assert environment.run_shell("cat data/large").output == "replaced"
    assert load_directory(tmp_path) == before
    assert (tmp_path / "small").read_bytes() == b"1"
