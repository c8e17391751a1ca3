"""The implementation of `doctor`: check each component, and print the remedy for a failure."""

import logging
from collections.abc import Callable
from functools import partial

from harness_lab import settings
from harness_lab.environments import shell
from harness_lab.environments.in_memory import run_python
from harness_lab.errors import LabError, Unavailable
from harness_lab.grading.sandbox import get_sandbox
from harness_lab.models.base import Model
from harness_lab.models.cache import load_model
from harness_lab.models.install import REQUIRED_MODELS
from harness_lab.models.ollama_server import OllamaServer
from harness_lab.recordings import count_cached_entries, load_shipped_recordings

logger = logging.getLogger(__name__)


def run_checks() -> bool:
    """Print one line for each component. Return whether the lessons can run on recordings."""
    required_results = [
        _run_check("Python sandbox", _check_python_sandbox),
        _run_check("Recordings", _check_recordings),
        _run_check("Cache", _check_cache),
    ]
    _run_check("Shell sandbox", _check_shell_sandbox)
    _run_check("Grading sandbox", _check_grading_sandbox)
    model = load_model().model  # without the cache, so that the server has to respond
    is_live = _run_openai_checks(model) if settings.get_base_url() else _run_ollama_checks(model)
    if all(required_results):
        print("\nThe lessons run", "on recordings and live." if is_live else "on recordings only.")
    return all(required_results)


def _run_check(component: str, check: Callable[[], str]) -> bool:
    """Print the result of `check`, and return whether it passed."""
    try:
        passed, detail = True, check()
    except LabError as error:
        logger.debug("The check of %s failed", component, exc_info=True)
        passed, detail = False, str(error)
    print(f"{'ok' if passed else 'NO':3}{component:19} {detail}", flush=True)
    return passed


def _run_ollama_checks(model: Model) -> bool:
    """Check Ollama and the required models. Return whether `model` responds."""
    server = OllamaServer()
    if not _run_check("Ollama", lambda: f"{server.version} at {server.url}"):
        return False
    is_live = _run_check(model.name, partial(_check_chat, model))
    for name in REQUIRED_MODELS:
        if name != model.name:
            _run_check(name, partial(_check_installed, server, name))
    return is_live


def _run_openai_checks(model: Model) -> bool:
    """Check the server at HARNESS_LAB_BASE_URL. Return whether `model` responds."""
    if not _run_check(model.name, lambda: f"{_check_chat(model)} at {settings.get_base_url()}"):
        return False
    _run_check("Embeddings", lambda: f"{len(model.embed(['Hi'])[0])} dimensions")
    return True


def _check_chat(model: Model) -> str:
    return f"answered in {model.chat('Hi', max_tokens=1).seconds} s"


def _check_installed(server: OllamaServer, name: str) -> str:
    return f"installed ({server.get_digest(name)[:12]})"


def _check_python_sandbox() -> str:
    if (result := run_python("6 * 7")).value != 42:
        raise Unavailable(f"Monty does not run ({result.error}); reinstall pydantic-monty.")
    return "Monty runs"


def _check_shell_sandbox() -> str:
    if reason := shell.get_unavailable_reason():
        raise Unavailable(f"Only recorded commands run, because {reason}.")
    return "bubblewrap passed its self-test"


def _check_grading_sandbox() -> str:
    get_sandbox()
    return "Landlock and seccomp passed their self-test"


def _check_recordings() -> str:
    if not (entry_count := len(load_shipped_recordings(settings.RECORDING_DIRECTORY))):
        raise Unavailable(
            f"{settings.RECORDING_DIRECTORY} is empty; restore it from git, or reinstall."
        )
    return f"{entry_count:,} shipped; the mode is {settings.get_mode()}"


def _check_cache() -> str:
    return f"{count_cached_entries():,} entries in {settings.get_cache_directory()}"
