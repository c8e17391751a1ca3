import time

import pytest

from harness_lab.environments.sandbox import get_unavailable_reason

needs_sandbox = pytest.mark.skipif(bool(get_unavailable_reason()), reason=get_unavailable_reason())


def wait_until(condition, timeout=60):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture
def secret(tmp_path, monkeypatch):
    monkeypatch.setenv("LAB_TEST_SECRET", "swordfish")
    (path := tmp_path / "secret.txt").write_text("swordfish", encoding="utf-8")
    return path
