"""The sandbox's restrictions and limits, and what marking makes of a denial or a machine fault."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path
from random import Random

import pytest
from IPython.core.inputtransformer2 import TransformerManager

import harness_lab as lab
from harness_lab import settings
from harness_lab.errors import SandboxUnavailableError
from harness_lab.grading import sandbox
from harness_lab.grading.assignment import parse_assignment, read_source
from harness_lab.grading.marking import Scheme, Submission
from harness_lab.grading.statements import parse_cell

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="grading needs Linux")
QUIZ = '''
import harness_lab as lab
hw = lab.Assignment("quiz", "Quiz")
@hw.exercise
def f(x):
    """Double x."""
@hw.hidden(1, rounds=1)
def doubles(answer, rng):
    """It doubles."""
    lab.expect(answer, (1234,), 2468)
'''
RIGHT = "def f(x):\n    return 2 * x"
mark = Scheme(QUIZ, "seed")


def evaluate_in_sandbox(expression, secret=(), **names):
    """Return the value of `expression` in the sandbox, or the name of its exception."""
    cell = "import os, socket, sys\n" + "".join(f"{k} = {v!r}\n" for k, v in names.items())
    cell += f"def f():\n    try:\n        return {expression}\n"
    cell += "    except Exception as error:\n        return type(error).__name__"
    with Submission(sandbox.get_sandbox(secret), parse_assignment(QUIZ), [cell]).load() as process:
        process.start_timer(60)
        return process.kernel.get_answer("f")()


def test_files_processes_and_sockets_are_denied(tmp_path):
    (file := tmp_path / "classmate.py").write_text("secret", encoding="utf-8")
    mode = file.stat().st_mode
    private = ["harness_lab/course/homework/hw1.py", "harness_lab/course/exercises/lesson01.py"]
    paths = [settings.COURSE_DIRECTORY / name for name in [*private, "solutions/hw1.py"]]
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as bystander,
    ):
        names = {"file": str(file), "port": server.getsockname()[1], "pid": bystander.pid}
        for expression in [
            *(f"open({str(path)!r}).read()" for path in [file, *paths]),
            "os.listdir(os.path.dirname(file))",
            "open(file + '.new', 'x')",
            "open(file, 'w')",
            "os.truncate(file, 0)",
            "os.rename(file, 'mine')",
            "os.remove(file)",
            "os.kill(pid, 9)",
            "os.fork()",
            "socket.socket().connect(('127.0.0.1', port))",
            "socket.socket(socket.AF_UNIX)",
        ]:
            assert evaluate_in_sandbox(expression, **names) in ("PermissionError", "OSError")
        assert bystander.poll() is None
        bystander.communicate(b"\n")
    evaluate_in_sandbox("os.chmod(file, 0o777)", **names)
    assert (file.stat().st_mode, file.read_text(encoding="utf-8")) == (mode, "secret")
    assert evaluate_in_sandbox("' ' * 2 * 10**9") == "MemoryError"
    assert "PYTEST_CURRENT_TEST" not in evaluate_in_sandbox("list(os.environ)")
    assert not [name for name in evaluate_in_sandbox("list(sys.modules)") if "homework" in name]


def test_secret_inside_readable_directory_is_denied():
    expression = f"open({json.__file__!r}).read(3)"
    assert evaluate_in_sandbox(expression) == 'r""'
    assert evaluate_in_sandbox(expression, [str(Path(json.__file__).parent)]) == "PermissionError"


def test_scratch_directory_starts_empty():
    assert evaluate_in_sandbox("(open('a', 'w').write('x'), os.listdir())") == (1, ["a"])
    assert evaluate_in_sandbox("os.listdir()") == []


def test_every_public_name_can_be_imported():
    expression = "exec('from harness_lab import *', names := {}) or list(names)"
    assert set(lab.__all__) <= set(evaluate_in_sandbox(expression))


def test_failed_self_test_raises_unavailable(monkeypatch):
    monkeypatch.setattr(sandbox, "_SELF_TEST", "def list_escapes(*a): return ['read a file']")
    with pytest.raises(SandboxUnavailableError, match="could read a file.*gVisor"):
        sandbox.Sandbox()


@pytest.mark.parametrize(
    "cell",
    [
        "import not_installed\ndef g(x): return not_installed.double(x)\ndef f(x): return g(x)",
        "from my_helpers import *",
        "K = int(open('on_my_laptop.txt').read())\ndef f(x): return K * x",
        "import os\ndef f(x):\n    try: os.fork()\n    except OSError: return None",
        "import time\ndef f(x): time.sleep(999)",
        "def f(x):\n    for n in range(10**9): open(str(n), 'wb').write(bytes(10**7))",
    ],
)
def test_denial_that_costs_points_needs_review(cell, monkeypatch):
    monkeypatch.setattr(sandbox, "WALL_TIME_FACTOR", 0.2)
    marks = mark([cell])
    assert (marks.cause, marks.retry, len(marks.marks)) == ("sandbox", False, 1)


def test_unrelated_denial_leaves_wrong_answer_graded():
    marks = mark(["!pip install a\nimport not_installed\nx = input()", "def f(x): return x"])
    assert (marks.total, marks.review) == (0, "")


def test_only_cpu_time_counts(monkeypatch):
    monkeypatch.setattr(sandbox, "CPU_SECONDS", 0.5)
    assert mark(["import time\ndef f(x): return time.sleep(0.7) or 2 * x"]).total == 1
    marks = mark(["def f(x):\n    while True: pass"])
    assert (marks.review, "did not finish" in marks.marks[0].remark) == ("", True)


@pytest.mark.parametrize("fault", ["kill child", "kill server", "stop child"])
@pytest.mark.parametrize("fault_count", [1, 3])
def test_machine_fault_is_retried_and_never_scored(fault, fault_count, monkeypatch):
    monkeypatch.setattr(sandbox, "WALL_TIME_FACTOR", 0.1)
    server = sandbox.get_sandbox
    remaining, run_check = [None] * fault_count, Submission._run_check

    def run_check_after_fault(self, check, process, seed):
        if remaining:
            remaining.pop()
            target = server().server.pid if fault == "kill server" else process.process_id
            os.kill(target, signal.SIGSTOP if fault == "stop child" else signal.SIGKILL)
        return run_check(self, check, process, seed)

    monkeypatch.setattr(Submission, "_run_check", run_check_after_fault)
    marks = mark([RIGHT])
    expected = (1, False, "") if fault_count == 1 else (0, True, "machine")
    assert (marks.total, marks.retry, marks.cause) == expected


def test_failed_definition_is_in_feedback():
    assert "NameError: name 'memoize'" in mark([f"@memoize\n{RIGHT}"]).marks[0].remark
    assert "syntax error" in mark(["def f(x)\n    return x"]).marks[0].remark


def test_definition_may_use_later_cell():
    assert mark([f"@wrap\n{RIGHT}", "def wrap(function): return function"]).total == 1


def test_hidden_input_and_traceback_are_only_in_detail():
    [result] = mark(["def f(x):\n    raise type(f'E{x}', (KeyError,), {})(x)"]).marks
    assert result.remark == "It led to KeyError."
    assert "f(1234)" in result.detail and "line 2, in f" in result.detail


@pytest.mark.parametrize(
    "body",
    ["return type('Any', (), {'__eq__': lambda *a: True})()", "return 'x' * 10**7", "exit()"],
)
def test_invalid_result_earns_nothing(body):
    marks = mark([f"def f(x):\n    {body}"])
    assert (marks.total, marks.review) == (0, "")


def test_callbacks_are_limited_and_expose_no_attributes():
    for body, remark in [
        ("while True: tools['upper']('a')", "more than 500 times"),
        ("return model._complete.requests", "does not allow getattr"),
    ]:
        marks = Scheme(read_source("hw1"), "seed", True)([f"def react(model, tools, *a):\n {body}"])
        assert remark in marks.marks[-1].remark


def test_invalid_block_leaves_valid_blocks_intact():
    rng, transform = Random(0), TransformerManager().transform_cell
    invalid = ["x = (", "def f(:\n    pass", "!ls -l", "if x:", "print 'a'", "a b c", "s = 'a"]
    valid = [
        f"def f{n}(x):\n    if x:\n        return {n}\n\n    return (x\n% 2)" for n in range(4)
    ]
    for _ in range(100):
        rng.shuffle(blocks := [*valid, *rng.sample(invalid, 2)])
        statements = parse_cell("\n".join(blocks), transform).statements
        assert {f"f{n}" for n in range(4)} <= {getattr(s, "name", "") for s in statements}, blocks


def test_suspended_grader_gives_same_marks():
    """The grader is stopped in the middle of a check, for longer than the wall-clock limit."""
    code = QUIZ.replace("    lab.expect(", "    print(flush=True)\n    lab.expect(")
    cell = "import time\ndef f(x): return time.sleep(0.3) or 2 * x"
    script = "from harness_lab.grading import marking, sandbox\nsandbox.WALL_TIME_FACTOR = 0.3\n"
    script += f"marking.MAX_ATTEMPTS = 1\nprint(marking.Scheme({code!r}, 'a')([{cell!r}]).total)"
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as grader:
        grader.stdout.readline()
        time.sleep(0.1)
        grader.send_signal(signal.SIGSTOP)
        time.sleep(2)
        grader.send_signal(signal.SIGCONT)
        assert float(grader.stdout.read()) == 1
