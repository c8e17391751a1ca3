"""The connection to an OpenAI-compatible server: credentials, rate limits and errors."""

import hashlib
import ipaddress
import json
import logging
import time
from collections.abc import Callable, Iterator
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar
from urllib.parse import urlsplit

import httpx2
import openai

from harness_lab import settings
from harness_lab.errors import InvalidInputError, LabError, PromptTooLong, Unavailable
from harness_lab.models.api_key import ApiKey
from harness_lab.models.base import Json
from harness_lab.models.server_errors import (
    ErrorKind,
    build_incomplete_error,
    build_server_error,
    build_timeout_error,
    classify_error,
)

T = TypeVar("T")
logger = logging.getLogger(__name__)

CONNECT_TIMEOUT_SECONDS = 5
MAX_RETRIES = 6
INITIAL_BACKOFF_SECONDS = 0.25
MODEL_LIST_TTL_SECONDS = 2  # Replacing a model takes a restart of the server.
_IDENTITY_FIELDS = ("id", "root", "parent", "meta", "max_model_len")  # `created` is a clock time.


class OpenAIServer:
    """A thread-safe connection pool to one OpenAI-compatible server.

    Args:
        base_url: The URL that precedes `/chat/completions`.
    """

    def __init__(self, base_url: str) -> None:
        self.url, self.label = base_url, f"The server at {base_url}"
        self.api_key = ApiKey(settings.get_api_key(base_url))
        self._timeout = settings.get_timeout_seconds()
        self._models: list[Json] = []
        self._models_expiry = float("-inf")
        self._properties: dict[str, Json] = {}
        limits = httpx2.Limits(max_connections=None)
        try:  # An explicit transport makes httpx2 ignore the proxy variables.
            is_https = urlsplit(base_url).scheme == "https"  # Loading certificates is slow.
            transport = httpx2.HTTPTransport(verify=is_https, limits=limits)
            http_client = httpx2.Client(
                transport=None if can_use_proxy(base_url) else transport,
                limits=limits,
                follow_redirects=False,
                event_hooks={"request": [self._replace_headers]},
            )
            self._client = openai.OpenAI(
                base_url=base_url,
                api_key="unused",  # `_replace_headers` sets the real key.
                http_client=http_client,
                timeout=httpx2.Timeout(self._timeout, connect=CONNECT_TIMEOUT_SECONDS),
                max_retries=0,  # The SDK would also retry timeouts and the model's format errors.
            )
        except (ValueError, ImportError, httpx2.InvalidURL) as error:
            raise InvalidInputError(
                f"No client for {base_url} can be created ({type(error).__name__}); "
                "correct HARNESS_LAB_BASE_URL or the proxy variables."
            ) from error

    def describe_model(self, model: str) -> list[Json]:
        """Return the entry of `model` in `/models`, or all entries if it is not listed.

        llama-server ignores the requested name, so an unlisted name may be any listed model.
        """
        if time.monotonic() >= self._models_expiry:
            entries = self._get_optional("/models").get("data") or ()
            self._models = [entry for entry in entries if isinstance(entry, dict)]
            self._models_expiry = time.monotonic() + MODEL_LIST_TTL_SECONDS
        return [entry for entry in self._models if entry.get("id") == model] or self._models

    def compute_digest(self, model: str) -> str:
        """Return a hash of what the server reports about `model`."""
        entries = [[e.get(name) for name in _IDENTITY_FIELDS] for e in self.describe_model(model)]
        return hashlib.sha256(json.dumps(sorted(entries, key=str)).encode()).hexdigest()

    def get_properties(self, model: str) -> Json:
        """Return llama-server's `/props`, fetched once for each digest."""
        if (digest := self.compute_digest(model)) not in self._properties:
            url = httpx2.URL(f"{self.url.removesuffix('/v1')}/props", params={"model": model})
            self._properties[digest] = self._get_optional(str(url))
        return self._properties[digest]

    def post(self, path: str, body: Json) -> Json:
        """Post `body` to `path` and return the response."""
        logger.debug("POST %s%s for model %r", self.url, path, body["model"])
        response = self._call(lambda: self._client.post(path, body=body, cast_to=object), body)
        return self._require_object(response)

    def stream(self, path: str, body: Json) -> Iterator[Json]:
        """Post `body` to `path` and yield the server-sent events of the response."""
        logger.debug("POST %s%s for model %r", self.url, path, body["model"])
        with self._call(
            lambda: self._client.post(
                path, body=body, cast_to=object, stream=True, stream_cls=openai.Stream[object]
            ),
            body,
        ) as events:
            event_count = 0
            while (event := self._call(lambda: next(events, None), body)) is not None:
                event_count += 1
                yield self._require_object(event)
            content_type = events.response.headers.get("content-type", "")
            if not event_count and "event-stream" not in content_type:
                raise self._build_protocol_error()

    def _get_optional(self, path: str) -> Json:
        """Get `path`. The result is empty if the server does not offer that endpoint."""

        def send_request() -> object:
            try:
                return self._client.get(path, cast_to=object)
            except openai.APIStatusError as error:
                if error.status_code in (403, 404, 405, 501):
                    return {}
                raise

        return self._require_object(self._call(send_request, {}))

    def _replace_headers(self, request: httpx2.Request) -> None:
        """Drop the headers that the SDK takes from OPENAI_* variables, and add the API key."""
        request.headers = httpx2.Headers(
            {
                "Host": request.url.netloc.decode(),
                "User-Agent": "harness-lab",
                "Accept": "application/json",
                "Content-Type": "application/json",
                "Content-Length": str(len(request.read())),
                **self.api_key.build_headers(),
            }
        )

    def _call(self, operation: Callable[[], T], body: Json) -> T:
        """Run `operation`, retry it after a rate limit, and translate its errors."""
        deadline = time.monotonic() + self._timeout
        for attempt in range(MAX_RETRIES + 1):
            try:
                return operation()
            except (openai.APIError, json.JSONDecodeError, UnicodeDecodeError) as error:
                logger.info("%s: %s", type(error).__name__, self.api_key.redact(str(error)))
                failure = self._translate_error(error, body)
                delay = _get_retry_delay(error, attempt)
            if delay is None or attempt == MAX_RETRIES or time.monotonic() + delay > deadline:
                break
            logger.info("Retrying the request to %s in %.2f s", self.url, delay)
            time.sleep(delay)
        raise failure  # Not chained: the SDK's exception holds the headers and the raw response.

    def _translate_error(self, error: Exception, body: Json) -> LabError:
        model = body.get("model", "")
        if isinstance(error, openai.APIConnectionError):
            if isinstance(error.__cause__, httpx2.ReadTimeout | httpx2.WriteTimeout):
                return build_timeout_error(self.url, model, self._timeout)
            if isinstance(error.__cause__, httpx2.ReadError | httpx2.RemoteProtocolError):
                return build_incomplete_error(self.label)
            return Unavailable(
                f"{self.label} is not reachable ({self.api_key.redact(str(error.__cause__))}); "
                "start it, or correct HARNESS_LAB_BASE_URL."
            )
        if not isinstance(error, openai.APIError):
            return self._build_protocol_error()
        status = error.status_code if isinstance(error, openai.APIStatusError) else None
        details: Any = error.body if isinstance(error.body, dict) else {"message": error.body}
        message = str(details.get("message") or details.get("detail") or error.message)
        kind = classify_error(status, f"{message} {error.code} {error.type}", "tools" in body)
        message = " ".join(self.api_key.redact(message).split())[:200]
        if status and 300 <= status < 400:
            return Unavailable(
                f"{self.label} redirected the request (status {status}), and redirects are not "
                "followed; set HARNESS_LAB_BASE_URL to the final URL."
            )
        if kind is ErrorKind.UNAUTHORIZED:  # The message is omitted: it may quote part of the key.
            return Unavailable(
                f"{self.label} denied access (status {status}); "
                "set HARNESS_LAB_API_KEY to a valid key for HARNESS_LAB_BASE_URL."
            )
        if kind is ErrorKind.CONTEXT_OVERFLOW:
            return PromptTooLong(
                f"The text is longer than the context window of {model} ({message}); "
                "shorten it, or start the server with a larger context window."
            )
        if kind is ErrorKind.NOT_FOUND:
            variable = "HARNESS_LAB_EMBEDDING_MODEL" if "input" in body else "HARNESS_LAB_MODEL"
            feature = "embedding model" if "input" in body else "model"
            return Unavailable(
                f"{self.label} has no {feature} {model!r} ({message}); set {variable} to one "
                "that it serves, and check that HARNESS_LAB_BASE_URL ends with /v1."
            )
        if (delay := _get_retry_delay(error, 0)) and delay > INITIAL_BACKOFF_SECONDS:
            message = f"status {status}, Retry-After {delay:.0f} s: {message}"
        return build_server_error(kind, self.label, model, message)

    def _require_object(self, response: object) -> Json:
        if not isinstance(response, dict):
            raise self._build_protocol_error()
        return response

    def _build_protocol_error(self) -> Unavailable:
        return Unavailable(
            f"{self.label} did not respond in OpenAI's format; "
            "correct HARNESS_LAB_BASE_URL, which usually ends with /v1."
        )


def can_use_proxy(url: str) -> bool:
    """Return whether `url` is HTTPS to a public host, where a proxy sees only a TLS tunnel."""
    parts = urlsplit(url)
    host = (parts.hostname or "").rstrip(".")
    try:
        is_public = ipaddress.ip_address(host).is_global
    except ValueError:
        is_public = "." in host and not host.endswith((".localhost", ".local", ".internal", ".lan"))
    return parts.scheme == "https" and is_public


def _get_retry_delay(error: Exception, attempt: int) -> float | None:
    """Return the seconds to wait after `error`, or None if it is not a rate limit."""
    if not isinstance(error, openai.APIStatusError) or error.status_code not in (429, 503):
        return None
    backoff = INITIAL_BACKOFF_SECONDS * 2.0**attempt
    retry_after = error.response.headers.get("retry-after", "")
    try:
        if retry_after.replace(".", "", 1).isdecimal():
            return max(backoff, float(retry_after))
        return max(backoff, parsedate_to_datetime(retry_after).timestamp() - time.time())
    except ValueError:
        return backoff
