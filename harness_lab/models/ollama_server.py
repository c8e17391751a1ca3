"""The HTTP connection to Ollama, and the translation of its errors."""

import json
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import httpx

from harness_lab import settings
from harness_lab.errors import InvalidInputError, LabError, Unavailable
from harness_lab.models.base import Json
from harness_lab.models.server_errors import (
    ErrorKind,
    build_incomplete_error,
    build_overflow_error,
    build_server_error,
    build_timeout_error,
    classify_error,
)


@contextmanager
def _override_environment(**variables: str) -> Iterator[None]:
    """Set `variables` temporarily. `mock.patch.dict` would clear all others under other threads."""
    previous = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables.keys() - previous.keys():
            os.environ.pop(name, None)
        os.environ.update(previous)


# Importing ollama builds a client, which raises on a malformed host or an unknown proxy scheme.
with _override_environment(no_proxy="*", NO_PROXY="*", OLLAMA_HOST=""):
    import ollama

logger = logging.getLogger(__name__)

MIN_VERSION = (0, 12, 11)  # Older versions lack log-probabilities, and some truncate prompts.
METADATA_TIMEOUT_SECONDS = 5  # For connecting, and for requests that load no model.


class OllamaServer:
    """A thread-safe connection pool to one Ollama server.

    Args:
        host: The server's address. The default is OLLAMA_HOST.
    """

    def __init__(self, host: str | None = None) -> None:
        host = host or os.environ.get("OLLAMA_HOST", "").strip()
        self._timeout = settings.get_timeout_seconds()
        try:
            self.client = ollama.Client(
                host,
                timeout=httpx.Timeout(self._timeout, connect=METADATA_TIMEOUT_SECONDS),
                limits=httpx.Limits(max_connections=None),
                trust_env=False,  # Ignore proxy variables.
                verify=host.lower().startswith("https"),  # Loading certificates is slow.
            )
        except (ValueError, httpx.InvalidURL) as error:
            raise InvalidInputError(
                f"OLLAMA_HOST is {host!r}; set it to an address like 127.0.0.1:11434."
            ) from error
        # The client's own methods drop `truncate`, `shift` and parts of tool schemas.
        self._http: httpx.Client = self.client._client
        self._http.follow_redirects = False
        if self._http.base_url.host in ("0.0.0.0", "::", "localhost"):
            self._http.base_url = self._http.base_url.copy_with(host="127.0.0.1")
        if (self._http.base_url.scheme, self._http.base_url.host) != ("https", "ollama.com"):
            self._http.headers.pop("authorization", None)  # OLLAMA_API_KEY is for that host only.
        self.url = self._http.base_url
        self.label = f"Ollama at {self.url}"
        self._last_digests: dict[str, str] = {}
        self._model_details: dict[tuple[str, str | None], Json] = {}

    @cached_property
    def version(self) -> str:
        """The server's version. Raises `Unavailable` if it is older than `MIN_VERSION`."""
        version = str(self._get_field("/api/version", "version"))
        numbers = _parse_version(version)
        if any(numbers) and numbers < MIN_VERSION:  # A build from source reports 0.0.0.
            minimum = ".".join(map(str, MIN_VERSION))
            raise Unavailable(f"Ollama {version} is too old; install {minimum} or newer.")
        return version

    def get_version_numbers(self) -> tuple[int, ...]:
        """Return `version` as a tuple that can be compared."""
        return _parse_version(self.version)

    def list_digests(self) -> dict[str, str]:
        """Return the digests of the installed models, by lower-case name without `:latest`."""
        models = self._get_field("/api/tags", "models") or ()
        self._last_digests = {_normalize_name(model["name"]): model["digest"] for model in models}
        return self._last_digests

    def get_digest(self, model: str) -> str:
        """Return the current digest of `model`, or raise `Unavailable` if it is not installed."""
        if digest := self.list_digests().get(_normalize_name(model)):
            return digest
        raise _build_missing_model_error(model)

    def has_model(self, model: str) -> bool:
        """Return whether `model` is installed."""
        return _normalize_name(model) in self.list_digests()

    def get_model_details(self, model: str) -> Json:
        """Return the capabilities and the template of `model`, fetched once for each digest."""
        key = (model, self._last_digests.get(_normalize_name(model)))
        if key not in self._model_details:
            self._model_details[key] = {
                name: details.get(name)
                for details in self.stream("/api/show", {"model": model})
                for name in ("capabilities", "template")
            }
        return self._model_details[key]

    def stream(self, path: str, body: Json) -> Iterator[Json]:
        """Post `body` to `path` and yield the JSON objects of the response."""
        logger.debug("POST %s%s for model %r", self.url, path, body["model"])
        with (
            self.translate_errors(body["model"], has_tools="tools" in body),
            self._http.stream("POST", path, json=body) as response,
        ):
            if not response.is_success:
                raise ollama.ResponseError(response.read().decode(), response.status_code)
            for line in _split_lines(response.iter_bytes()):
                if not isinstance(chunk := json.loads(line), dict):
                    raise self._build_protocol_error()
                if "error" in chunk:
                    raise ollama.ResponseError(str(chunk["error"]))
                yield chunk

    @contextmanager
    def translate_errors(self, model: str = "", has_tools: bool = False) -> Iterator[None]:
        """Translate the client's exceptions into errors that name the cause and the remedy.

        Args:
            model: The name of the requested model.
            has_tools: Whether the request declared tools.
        """
        try:
            yield
        except (ConnectionError, httpx.ConnectError, httpx.ConnectTimeout) as error:
            raise Unavailable(
                f"Ollama is not answering at {self.url}; start it with `ollama serve` "
                "(install it from https://ollama.com/download), or correct OLLAMA_HOST."
            ) from error
        except httpx.TimeoutException as error:
            timeout = error.request.extensions["timeout"]["read"]
            raise build_timeout_error(self.url, model, timeout) from error
        except httpx.TransportError as error:
            raise build_incomplete_error(self.label) from error
        except (json.JSONDecodeError, UnicodeDecodeError) as error:
            raise self._build_protocol_error() from error
        except ollama.ResponseError as error:
            raise self._translate_response_error(error, model, has_tools) from error

    def _get_field(self, path: str, key: str) -> Any:
        with self.translate_errors():
            response = self._http.get(path, timeout=min(METADATA_TIMEOUT_SECONDS, self._timeout))
            if response.is_server_error or response.status_code == 429:
                raise ollama.ResponseError(response.text, response.status_code)
            body = response.json() if response.is_success else None
            if not isinstance(body, dict) or key not in body:
                raise self._build_protocol_error()
            return body[key]

    def _build_protocol_error(self) -> Unavailable:
        return Unavailable(f"The server at {self.url} is not Ollama; correct OLLAMA_HOST.")

    def _translate_response_error(
        self, error: ollama.ResponseError, model: str, has_tools: bool
    ) -> LabError:
        status = error.status_code if error.status_code > 0 else None
        kind = classify_error(status, str(error.error), has_tools)
        if kind is ErrorKind.CONTEXT_OVERFLOW:
            return build_overflow_error(model)
        if kind is ErrorKind.NOT_FOUND:
            return _build_missing_model_error(model)
        return build_server_error(kind, self.label, model, str(error.error))


def _split_lines(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Split on newlines only. `iter_lines` also splits on U+0085, which JSON does not escape."""
    buffer = b""
    for block in blocks:
        *lines, buffer = (buffer + block).split(b"\n")
        yield from filter(bytes.strip, lines)
    if buffer.strip():
        yield buffer


def _build_missing_model_error(model: str) -> Unavailable:
    is_default = model in (settings.DEFAULT_MODEL, settings.EMBEDDING_MODEL)
    command = settings.format_command("setup" if is_default else f"setup --model {model}")
    return Unavailable(f"Ollama has no model {model!r}; install it with {command}.")


def _parse_version(version: str) -> tuple[int, ...]:
    return tuple(int(part) for part in version.split("-")[0].split(".") if part.isdecimal())


def _normalize_name(name: str) -> str:
    return name.lower().removesuffix(":latest")
