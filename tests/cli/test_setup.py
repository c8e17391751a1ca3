"""The commands `setup` and `doctor`, and the download of models."""

import errno
import os
import socket
import sys

import huggingface_hub
import pytest

from harness_lab import settings
from harness_lab.cli import start
from harness_lab.errors import InvalidInputError, Unavailable
from harness_lab.models import convert, install


@pytest.fixture
def base_url(monkeypatch):
    """Set HARNESS_LAB_BASE_URL to a reserved port that refuses connections."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{reserved.getsockname()[1]}/v1"
        monkeypatch.setenv("HARNESS_LAB_BASE_URL", url)
        yield url


@pytest.fixture
def checkpoint(tmp_path, monkeypatch):
    """A directory of empty files that the hub returns for every download."""
    for name in ("config.json", "tokenizer.json", "model.safetensors"):
        (tmp_path / name).touch()
    monkeypatch.setattr(huggingface_hub, "snapshot_download", lambda *_, **__: str(tmp_path))
    return tmp_path


def test_doctor_without_ollama_reports_recordings_only(cli):
    result = cli("doctor")
    assert result.returncode == 0
    assert "ollama serve" in result.stdout
    assert "on recordings only" in result.stdout


def test_doctor_names_a_missing_model_and_a_command_that_works_in_a_clone(cli, ollama):
    output = cli("doctor").stdout
    assert "no model 'harness-lab-135m'; install it with `python course.py setup" in output
    assert "harness-lab-3b" not in output
    assert "on recordings and live" in output


def test_doctor_checks_the_base_url_and_not_ollama(cli, ollama, base_url):
    output = cli("doctor").stdout
    assert base_url in output
    assert "on recordings only" in output
    assert "Ollama" not in output


def test_setup_with_a_base_url_installs_nothing(ollama, base_url, capsys):
    start.install_models()
    assert "Nothing to install" in capsys.readouterr().out
    with pytest.raises(InvalidInputError, match="Unset it"):
        start.install_models("other:1b")
    assert not ollama.get_bodies("/api/tags")


def test_start_with_a_base_url_does_not_contact_ollama(ollama, base_url, tmp_path, monkeypatch):
    monkeypatch.setattr(start, "_run_jupyterlab", lambda directory, options: 7)
    assert start.open_course(tmp_path / "course", []) == 7
    assert not ollama.get_bodies("/api/tags")


def test_setup_pulls_another_model(ollama, capsys):
    def pull(body):
        ollama.models[body["model"]] = "ddd"
        layer = {"status": "pulling", "digest": "d", "total": 9}
        return [{"status": "manifest"}, layer, {**layer, "completed": 9}, {"status": "success"}]

    ollama.pull = pull
    start.install_models("other:1b")
    assert "HARNESS_LAB_MODEL=other:1b" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("lines", "reason"),
    [([{"error": "file does not exist"}], "does not exist"), ([{"status": "x"}], "stopped early")],
)
def test_a_failed_pull_raises_with_its_reason(ollama, lines, reason):
    ollama.pull = lambda body: lines
    with pytest.raises(Unavailable, match=reason):
        start.install_models("other:1b")


def test_setup_installs_only_the_missing_required_models(ollama, monkeypatch):
    installed = []
    monkeypatch.setattr(start, "install_model", lambda server, name: installed.append(name))
    start.install_models()
    assert installed == [settings.SMOLLM2_135M_MODEL, install.GRANITE_MODEL]


@pytest.mark.parametrize("name", [*install.REFERENCE_MODELS, "Harness-Lab-3B:latest"])
def test_ollama_receives_only_a_gguf_file(ollama, checkpoint, monkeypatch, name):
    """Ollama 0.34.1 and newer rejects safetensors."""
    monkeypatch.setattr(convert, "write_gguf", lambda _, path, __: path.write_bytes(b"GGUF"))
    start.install_models(name)
    [body] = ollama.get_bodies("/api/create")
    assert list(body["files"]) == ["model.gguf"]
    assert ("template" in body) == (name != settings.EMBEDDING_MODEL)


def test_a_full_disk_is_named_and_the_partial_file_is_deleted(ollama, checkpoint, monkeypatch):
    def write_partially(checkpoint, path, quantization):
        path.write_bytes(b"GG")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(convert, "write_gguf", write_partially)
    with pytest.raises(Unavailable, match="No space left on device"):
        start.install_models(install.GRANITE_MODEL)
    assert not list(settings.get_cache_directory().rglob("*.gguf"))


@pytest.mark.parametrize(
    "cause", [OverflowError("timeout is too large"), OSError("certificate verify failed")]
)
def test_a_failed_download_names_the_root_cause(ollama, monkeypatch, cause):
    def fail_download(*_, **__):
        raise LookupError("Please check your connection") from cause

    monkeypatch.setattr(huggingface_hub, "snapshot_download", fail_download)
    with pytest.raises(Unavailable, match=f"{type(cause).__name__}: {cause}") as raised:
        start.install_models(install.GRANITE_MODEL)
    assert "connection" not in str(raised.value)


def test_a_partial_download_names_the_missing_shard(ollama, checkpoint):
    index = b'{"weight_map": {"a": "model.safetensors", "b": "model-2.safetensors"}}'
    (checkpoint / "model.safetensors.index.json").write_bytes(index)
    with pytest.raises(Unavailable, match="model-2.safetensors is not in the cache"):
        start.install_models(install.SMOLLM3_MODEL)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a shell script")
def test_setup_reports_an_ollama_process_that_exits(tmp_path, monkeypatch):
    (program := tmp_path / "ollama").write_bytes(b"#!/bin/sh\nexit 3\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    with pytest.raises(Unavailable, match="exited with status 3"):
        start.install_models()
