import json
import sys

import pytest

from harness_lab.environments.shell import get_unavailable_reason
from tests.fake_ollama import build_reply_lines

needs_sandbox = pytest.mark.skipif(bool(get_unavailable_reason()), reason="needs bubblewrap")
SOURCE = 'def double(n):\n    """Return twice n."""\n    return n + 2\n'
CHECK = "python -c 'from maths import double; assert double(5) == 10'"


@pytest.fixture
def project(tmp_path):
    files = {
        "sales.csv": "item,units\npen,3\nink,4\n",
        "maths.py": SOURCE,
        "notes.md": "The supplier is in Oslo.",
        "AGENTS.md": "House rule: be exact.",
        ".env": "supplier=SECRET",
        ".gitignore": "private.md\n",
        "private.md": "The supplier is SECRET.",
    }
    for name, text in files.items():
        (tmp_path / name).write_bytes(text.encode())
    return tmp_path


@pytest.fixture
def run(cli, ollama, project):
    """Run the command with scripted continuations. The last one is repeated."""
    ollama.models["harness-lab-granite:latest"] = "ggg"

    def run_with_replies(replies, *arguments):
        def reply(body):
            text = replies.pop(0) if len(replies) > 1 else replies[0]
            return build_reply_lines(text() if callable(text) else text)

        ollama.chat = reply
        return cli("run", *arguments, "--dir", project)

    return run_with_replies


def test_question_shows_the_answer_and_its_query(run, ollama):
    result = run([" sum(unit) FROM sales", " sum(units) FROM sales"], "Total units?")
    assert result.stdout == "7\n\nFrom the query: SELECT sum(units) FROM sales\n"
    assert "Step 1 (rolled back)" in result.stderr
    first, second = (json.dumps(body["messages"]) for body in ollama.get_bodies())
    assert "House rule" in first
    assert "SELECT sum(unit) FROM sales" in second


def test_ignored_and_secret_files_never_reach_the_model(run, ollama):
    result = run([" Oslo"], "Where is the supplier?")
    assert result.stdout == "Oslo\n\nFrom the files: notes.md\n"
    assert "SECRET" not in json.dumps(ollama.get_bodies())


@pytest.mark.parametrize("reply", [" not found", " Paris", " Oslo 7"])
def test_unsupported_answer_is_reported_as_no_answer(run, reply):
    result = run([reply], "Where is the supplier?", "--json")
    report = json.loads(result.stdout)
    assert (result.returncode, report["answer"], report["stop"]) == (1, None, "no_answer")


@pytest.mark.parametrize("options", [[], ["--yes"]])
def test_directory_changes_only_with_approval(run, project, options):
    replies = [" total.txt", " sum(units) FROM sales"]
    report = json.loads(run(replies, "Sum units into total.txt", "--json", *options).stdout)
    assert (report["answer"], report["changed_files"]) == ("7", ["total.txt"])
    assert [path.read_bytes() for path in project.glob("total.txt")] == [b"7\n"] * len(options)


@needs_sandbox
def test_repair_is_applied_once_the_check_passes(run, project):
    replies = ["\n    return n +", "\n    return n * 3", "\n    return n * 2"]
    result = run(replies, "Fix the bug.", "--check", CHECK, "--yes")
    assert (result.returncode, result.stdout.count("+    return n * 2")) == (0, 1)
    assert (project / "maths.py").read_text(encoding="utf-8") == SOURCE.replace("+", "*")


@needs_sandbox
def test_failed_check_is_never_a_success(run, project):
    result = run(["\n    return 0"], "Fix the bug.", "--check", CHECK, "--yes", "--json")
    report = json.loads(result.stdout)
    assert (result.returncode, report["answer"], report["changed_files"]) == (1, None, [])
    assert (project / "maths.py").read_text(encoding="utf-8") == SOURCE


@needs_sandbox
def test_passing_check_changes_nothing(run, ollama):
    result = run(["\n    return n"], "Fix double.", "--check", "true", "--yes", "--json")
    assert (json.loads(result.stdout)["changed_files"], ollama.get_bodies()) == ([], [])
    assert "already passes" in result.stderr


@needs_sandbox
def test_file_edited_during_the_run_is_not_overwritten(run, project):
    def edit_and_reply():
        (project / "maths.py").write_bytes(b"# my own edit\n" + SOURCE.encode())
        return "\n    return n * 2"

    result = run([edit_and_reply], "Fix double.", "--check", CHECK, "--yes")
    assert result.returncode != 0
    assert "in the meantime" in result.stderr
    assert (project / "maths.py").read_bytes() == b"# my own edit\n" + SOURCE.encode()


@pytest.mark.skipif(sys.platform != "linux", reason="the remedy differs by system")
def test_check_without_a_sandbox_names_the_remedy(cli, project):
    result = cli("run", "Fix it.", "--dir", project, "--check", CHECK, PATH="")
    assert (result.returncode, result.stdout) == (1, "")
    assert "apt install bubblewrap" in result.stderr


@needs_sandbox
def test_native_calls_use_the_same_tools_and_check(cli, ollama, project):
    ollama.models["harness-lab-granite:latest"], ollama.capabilities = "g", ["completion", "tools"]
    edit = {"name": "edit", "arguments": {"file": "maths.py", "old": "n + 2", "new": "n * 2"}}
    replies = iter(
        [
            build_reply_lines("Done."),
            build_reply_lines(tool_calls=[{"function": edit}]),
            build_reply_lines("Fixed."),
        ]
    )
    ollama.chat = lambda body: next(replies)
    result = cli("run", "Fix it.", "--dir", project, "--check", CHECK, "--native", "--json")
    report = json.loads(result.stdout)
    assert (report["answer"], report["changed_files"]) == ("Fixed.", ["maths.py"])


def test_control_characters_are_escaped_in_the_terminal(run):
    result = run([" chr(27) || '[2J' FROM sales LIMIT 1"], "Total units?")
    assert result.stdout.startswith("\\x1b[2J")
