"""The implementation of `setup` and `start`: install the models, and open the course."""

import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from harness_lab import settings
from harness_lab.course import course_map
from harness_lab.course.copying import copy_course
from harness_lab.errors import InvalidInputError, Unavailable
from harness_lab.models.install import install_model, list_missing_models
from harness_lab.models.ollama_process import ensure_server_running
from harness_lab.models.ollama_server import OllamaServer


def install_models(model_name: str | None = None) -> None:
    """Install `model_name` into Ollama, or by default each required model that is missing."""
    if base_url := settings.get_base_url():
        message = (
            f"HARNESS_LAB_BASE_URL selects the server at {base_url}, which has its own models. "
            "Unset it to install models into Ollama."
        )
        if model_name:
            raise InvalidInputError(message)
        print(f"Nothing to install: {message}")
        return
    with ensure_server_running(server := OllamaServer()) as started_here:
        _install_each(server, [model_name] if model_name else list_missing_models(server))
    if model_name in (None, "", settings.DEFAULT_MODEL, settings.EMBEDDING_MODEL):
        print("The models are ready.")
    else:
        print(f"Use it by setting HARNESS_LAB_MODEL={model_name}")
    if started_here:
        start_command = settings.format_command("start")
        print(f"Ollama is not running now. {start_command} or `ollama serve` starts it.")


def open_course(directory: Path | None, jupyter_options: Sequence[str]) -> int:
    """Run JupyterLab on the course map, and return its exit status.

    Args:
        directory: Where to copy the lessons. In a clone, None opens them without a copy.
        jupyter_options: Command-line options for JupyterLab.
    """
    course_directory = settings.COURSE_DIRECTORY
    if directory or not settings.IN_CHECKOUT:
        course_directory = (directory or Path("harness-lab-course")).expanduser()
        for path in copy_course(course_directory):
            print(f"Your copy differs, so it was kept. The course's version is {path}")
        print(f"The course is in {course_directory}")
    course_map.write_map(course_directory)
    with ExitStack() as stack:
        try:
            if base_url := settings.get_base_url():
                print(f"Using {settings.get_model_name()} at {base_url}", flush=True)
            elif settings.get_mode() != "replay":
                stack.enter_context(ensure_server_running(server := OllamaServer()))
                _install_each(server, list_missing_models(server))
        except Unavailable as error:
            print(f"{error}\nUntil then the lessons run on recordings.", flush=True)
        return _run_jupyterlab(course_directory, jupyter_options)


def _run_jupyterlab(directory: Path, options: Sequence[str]) -> int:
    command = [sys.executable, "-m", "jupyterlab"]
    command.append(f"--LabApp.default_url=/lab/tree/{course_map.COURSE_MAP_FILENAME}")
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        command.append("--allow-root")  # root is the only user in many containers
    process = subprocess.Popen([*command, *options], cwd=directory)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # JupyterLab gets it too, and asks to confirm
    signal.signal(signal.SIGTERM, lambda *_: process.terminate())
    return process.wait()


def _install_each(server: OllamaServer, names: Sequence[str]) -> None:
    server.version  # noqa: B018  (rejects an old server before anything is downloaded)
    for name in names:
        print(f"Installing {name}", flush=True)
        install_model(server, name)
