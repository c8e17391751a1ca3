import os
import socket
import subprocess
import sys

import pytest

from tests.fake_ollama import FakeOllama


@pytest.fixture(autouse=True)
def isolated(request, monkeypatch, tmp_path_factory):
    """An empty cache, and an Ollama address that is ours and refuses connections."""
    monkeypatch.setenv("HARNESS_LAB_CACHE", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.setenv("HARNESS_LAB_MODE", "auto")
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        if not request.node.get_closest_marker("live"):
            monkeypatch.setenv("OLLAMA_HOST", f"127.0.0.1:{reserved.getsockname()[1]}")
        yield


@pytest.fixture
def ollama(monkeypatch):
    server = FakeOllama()
    monkeypatch.setenv("OLLAMA_HOST", server.host)
    yield server
    server.stop()


@pytest.fixture
def cli():
    def run(*arguments, **variables):
        return subprocess.run(
            [sys.executable, "-m", "harness_lab", *map(str, arguments)],
            env={**os.environ, "PYTHONIOENCODING": "utf-8", **variables},
            capture_output=True,
            encoding="utf-8",
            timeout=120,
        )

    return run
