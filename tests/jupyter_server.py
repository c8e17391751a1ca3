"""Run a real JupyterLab through `harness-lab start`, with no reachable Ollama."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import httpx

DIRECTORY_VARIABLES = (
    "JUPYTER_RUNTIME_DIR",
    "JUPYTER_CONFIG_DIR",
    "JUPYTER_DATA_DIR",
    "HARNESS_LAB_CACHE",
)


@contextmanager
def run_jupyter_server(directory, python=sys.executable, **environment):
    """Yield an HTTP client. The command's output goes to `start.log`, beside `directory`."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    options = [
        "--no-browser",
        f"--port={port}",
        "--IdentityProvider.token=t",
        "--LabApp.expose_app_in_browser=True",
        "--LabApp.extension_manager=readonly",
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    private_directories = dict.fromkeys(DIRECTORY_VARIABLES, str(directory.parent / "private"))
    with socket.socket() as closed_port, (directory.parent / "start.log").open("wb") as log:
        closed_port.bind(("127.0.0.1", 0))
        no_ollama = {"OLLAMA_HOST": f"127.0.0.1:{closed_port.getsockname()[1]}", "PATH": ""}
        process = subprocess.Popen(
            [python, "-m", "harness_lab", "start", directory, *options],
            env=os.environ
            | private_directories
            | no_ollama
            | {"HARNESS_LAB_MODE": "auto"}
            | environment,
            cwd=directory.parent,
            stdout=log,
            stderr=subprocess.STDOUT,
        )
        base_url = f"http://127.0.0.1:{port}"
        try:
            with httpx.Client(base_url=base_url, params={"token": "t"}, trust_env=False) as client:
                for _ in range(300):
                    assert process.poll() is None, (directory.parent / "start.log").read_bytes()
                    try:
                        client.get("/api", timeout=60)
                        break
                    except httpx.TransportError:
                        time.sleep(0.2)
                yield client
        finally:
            process.terminate()
            process.wait()
