"""The package after `pip install`, outside the checkout: `pytest -m installed`."""

import csv
import json
import os
import subprocess
import sys

import pytest

from harness_lab import settings
from tests.jupyter_server import run_jupyter_server

pytestmark = pytest.mark.installed
NON_ASCII_NAME = "我的 課程 directory"
UNUSUAL_ENVIRONMENT = {
    "LC_ALL": "zh_CN.GBK",
    "PYTHONUTF8": "0",
    "TZ": "Asia/Kathmandu",
    "PYTHONHASHSEED": "4242",
}


@pytest.fixture(autouse=True)
def unset_pythonpath(monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)


def run_command(*command, cwd=None, **variables):
    result = subprocess.run(
        command, cwd=cwd, env=os.environ | variables, capture_output=True, timeout=1200
    )
    assert result.returncode == 0, (result.stdout + result.stderr)[-6000:].decode(errors="replace")
    return result.stdout


def install_package(base_python, venv_directory, *pip_arguments):
    run_command(base_python, "-m", "venv", venv_directory)
    run_command(venv_directory / "bin/pip", "install", "--no-compile", *pip_arguments)


def check_installation(venv_directory, home, lessons_path, **variables):
    python, course_directory = venv_directory / "bin/python", home / "course"
    with run_jupyter_server(course_directory, python, **variables) as client:
        assert "思維鏈" in str(client.get("/api/contents/course_map.ipynb").json())

    def run_cli(*arguments):
        program = venv_directory / "bin/harness-lab"
        return run_command(program, *arguments, cwd=course_directory, **variables)

    summary = json.loads(run_cli(*"eval reference --tasks files --n 20 --seed 1 --json".split()))
    assert (summary["total"], summary["source"]) == (20, "recorded")
    run_cli("grade", "hw1", "solutions/hw1.py", "--out", home / "grades")
    [row] = csv.DictReader((home / "grades/grades.csv").read_text("utf-8-sig").splitlines())
    assert (row["status"], row["total"]) == ("graded", row["max"])
    run_cli("slides", "01", "--out", home / "slides")
    assert (home / "slides/01_model_plus_harness.html").exists()
    nbval = [python, "-m", "pytest", "-q", "--nbval", "--nbval-current-env", lessons_path]
    output = run_command(*nbval, cwd=course_directory, HARNESS_LAB_MODE="replay", **variables)
    assert b" passed" in output


def test_the_pinned_wheel_runs_every_lesson_in_a_gbk_locale(tmp_path):
    """TEST_PYTHON, if it is set, names the interpreter."""
    source_directory = settings.COURSE_DIRECTORY
    run_command(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", tmp_path, source_directory)
    [wheel] = tmp_path.glob("*.whl")
    run_command("localedef", "-i", "zh_CN", "-f", "GBK", tmp_path / "zh_CN.GBK")
    python = os.environ.get("TEST_PYTHON", sys.executable)
    variables = UNUSUAL_ENVIRONMENT | {"LOCPATH": str(tmp_path)}
    print_encoding = "import sys; print(open(sys.executable).encoding)"
    assert run_command(python, "-c", print_encoding, **variables).strip() == b"GBK"
    # pip cannot install under a path that is not UTF-8, so only the course has one.
    (home := tmp_path / os.fsdecode(NON_ASCII_NAME.encode("gbk"))).mkdir()
    install_package(python, tmp_path / "env", wheel, "-c", source_directory / "constraints.txt")
    check_installation(tmp_path / "env", home, "notebooks", **variables)


def test_an_unpinned_install_from_git_runs_under_a_non_ascii_path(tmp_path):
    (home := tmp_path / NON_ASCII_NAME).mkdir()
    install_package(sys.executable, home / "env", f"git+{settings.COURSE_DIRECTORY.as_uri()}")
    check_installation(home / "env", home, "notebooks/01_model_plus_harness.ipynb")
