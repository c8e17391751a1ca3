"""Start `ollama serve` when Ollama is installed but not running."""

import logging
import os
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager

from harness_lab.errors import Unavailable
from harness_lab.models.ollama_server import OllamaServer

logger = logging.getLogger(__name__)
STARTUP_TIMEOUT_SECONDS = 30


@contextmanager
def ensure_server_running(server: OllamaServer) -> Iterator[bool]:
    """Start Ollama for the duration of the block, if `server` is local and does not respond.

    Yields:
        Whether the process was started here. Only such a process is stopped on exit.
    """
    try:
        server.list_digests()
    except Unavailable:
        program = shutil.which("ollama")
        if not program or server.url.host != "127.0.0.1":
            raise
    else:
        yield False
        return
    logger.info("Starting %s serve at %s", program, server.url)
    process = subprocess.Popen(
        [program, "serve"],
        env={**os.environ, "OLLAMA_HOST": f"127.0.0.1:{server.url.port or 80}"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,  # it must survive a Ctrl-C that the user then cancels in JupyterLab
    )
    try:
        _wait_until_ready(server, process)
        yield True
    finally:
        process.terminate()
        process.wait()


def _wait_until_ready(server: OllamaServer, process: "subprocess.Popen[bytes]") -> None:
    deadline = time.monotonic() + STARTUP_TIMEOUT_SECONDS
    while True:
        try:
            server.list_digests()
            return
        except Unavailable as error:
            if process.poll() is not None:
                raise Unavailable(
                    f"`ollama serve` exited with status {process.returncode} instead of listening "
                    f"at {server.url}; run it in a terminal to see its error."
                ) from error
            if time.monotonic() > deadline:
                raise
            time.sleep(0.2)
