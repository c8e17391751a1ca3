"""`course.py` and `constraints.txt`. No test here contacts a package index."""

import importlib.util
import os
import re
import shutil
import sys
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from harness_lab import settings

ROOT = settings.COURSE_DIRECTORY


@pytest.fixture
def course(tmp_path):
    """The module `course.py`, copied to an empty directory."""
    for name in ("course.py", "pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / name, tmp_path)
    spec = importlib.util.spec_from_file_location("course", tmp_path / "course.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def record_installers(course, monkeypatch, failing=()):
    """Replace the installers with a fake in which `failing` fail. Return its list of calls."""
    calls = []

    def create_venv(*_, **__):
        course.PYTHON.parent.mkdir(parents=True, exist_ok=True)
        course.PYTHON.touch()

    def call_installer(command, **_):
        assert command[-2:] == ["-c", "constraints.txt"]
        calls.append(f"{command[2]} {'.' if '-e' in command else 'uv'}")
        return int(calls[-1] in failing)

    monkeypatch.setattr(course.venv, "create", create_venv)
    monkeypatch.setattr(course.subprocess, "call", call_installer)
    monkeypatch.setattr(course, "translate_pip_settings", dict)
    monkeypatch.setattr(course, "compile_sandbox_libraries", lambda: None)
    return calls


@pytest.mark.parametrize(
    ("failing", "expected"),
    [
        ([], ["pip uv", "uv ."]),
        (["uv ."], ["pip uv", "uv .", "pip ."]),
        (["pip uv"], ["pip uv", "pip ."]),
    ],
)
def test_the_install_runs_once_and_falls_back_to_pip(course, monkeypatch, failing, expected):
    calls = record_installers(course, monkeypatch, failing)
    course.install_package()
    course.install_package()
    assert calls == expected


def test_a_failed_install_is_retried(course, monkeypatch):
    calls = record_installers(course, monkeypatch, failing=["uv .", "pip ."])
    for _ in range(2):
        with pytest.raises(SystemExit, match="install failed"):
            course.install_package()
    assert calls.count("pip .") == 2


@pytest.mark.parametrize("name", ["pyproject.toml", "constraints.txt"])
def test_changed_dependencies_are_reinstalled(course, monkeypatch, name):
    calls = record_installers(course, monkeypatch)
    course.install_package()
    (course.ROOT / name).write_bytes(b"changed")
    course.install_package()
    assert calls.count("uv .") == 2


def test_uv_gets_the_index_and_certificates_of_pip(course, monkeypatch, tmp_path):
    config = "[global]\nindex-url = file:///a\ncert = x.pem\n[install]\nindex-url = file:///b?c=d\n"
    (tmp_path / "pip.conf").write_text(config, encoding="utf-8")
    for name in [name for name in os.environ if name.startswith("PIP_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    monkeypatch.setenv("PIP_CERT", "C:\\憑證\\ca.pem")
    monkeypatch.setattr(course, "PYTHON", sys.executable)
    variables = course.translate_pip_settings()
    assert variables["UV_DEFAULT_INDEX"] == "file:///b?c=d"
    assert variables["SSL_CERT_FILE"] == "C:\\憑證\\ca.pem"


def test_the_constraints_are_plain_pins_that_cover_every_dependency():
    """If this fails, run `python .ci/constraints.py`."""
    lines = (ROOT / "constraints.txt").read_text(encoding="utf-8").splitlines()
    matches = [re.fullmatch(r"([\w.-]+)==([\w.]+)( ; [^/]+)?", line) for line in lines]
    assert all(matches)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    for requirement in map(Requirement, project["dependencies"]):
        versions = [m[2] for m in matches if m[1] == canonicalize_name(requirement.name)]
        assert any(version in requirement.specifier for version in versions), requirement
