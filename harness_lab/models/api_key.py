"""An API key, and its redaction from replies, errors and logs if a server echoes it."""

import json
import logging
import re
from typing import Any

REDACTED = "[API key]"
MIN_SECRET_LENGTH = 8

# These loggers write response headers and status lines.
_HTTP_LOGGERS = ("openai._base_client", "httpx2", "httpcore2.http11", "httpcore2.connection")
_known_keys: set[str] = set()


class ApiKey:
    """A key that is absent from `repr` and from the HTTP client's logs.

    Args:
        value: The key, or "" if the server needs none.
    """

    def __init__(self, value: str) -> None:
        self._value = value
        # Local servers accept any key. Redacting a placeholder such as "none" or "anything" would
        # corrupt the replies that contain that word.
        is_placeholder = len(value) < MIN_SECRET_LENGTH or (len(value) < 16 and value.isalpha())
        self._secret = "" if is_placeholder else value
        if value:
            _known_keys.add(value)
            for name in _HTTP_LOGGERS:
                logging.getLogger(name).addFilter(_redact_log_record)

    def build_headers(self) -> dict[str, str]:
        """Return the HTTP headers that carry the key."""
        return {"Authorization": f"Bearer {self._value}"} if self._value else {}

    def redact(self, message: str) -> str:
        """Return the error `message` without the key."""
        return _redact_key(message, self._value) if self._value else message

    def redact_output(self, output: Any) -> Any:
        """Return a model's JSON-serializable `output` without the key."""
        if not self._secret:
            return output
        return json.loads(json.dumps(output).replace(json.dumps(self._secret)[1:-1], REDACTED))

    def split_streamed_text(self, text: str) -> tuple[str, str]:
        """Return the redacted part of `text` that can be shown, and the suffix to withhold.

        The suffix is a prefix of the key, which the next chunk may complete.
        """
        text = self.redact_output(text)
        lengths = (n for n in range(1, len(self._secret)) if text.endswith(self._secret[:n]))
        index = len(text) - max(lengths, default=0)
        return text[:index], text[index:]


def _redact_key(text: str, key: str) -> str:
    if len(key) < MIN_SECRET_LENGTH:  # A short key may be a substring of an ordinary word.
        return re.sub(rf"(?<!\w){re.escape(key)}(?!\w)", REDACTED, text)
    return text.replace(key, REDACTED).replace(repr(key)[1:-1], REDACTED)


def _redact_log_record(record: logging.LogRecord) -> bool:
    record.msg, record.args = record.getMessage(), ()
    for key in tuple(_known_keys):
        record.msg = _redact_key(record.msg, key)
    return True
