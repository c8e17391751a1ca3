"""Run lessons and tests in replay mode with an empty cache, ignoring the user's settings."""

import os
import tempfile


def pytest_configure(config):
    cache = tempfile.TemporaryDirectory()
    config.add_cleanup(cache.cleanup)
    for name in [name for name in os.environ if name.startswith("HARNESS_LAB_")]:
        del os.environ[name]
    os.environ.update(HARNESS_LAB_MODE="replay", HARNESS_LAB_CACHE=cache.name)
