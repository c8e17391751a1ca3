"""A fake model with predefined replies, for tests, graders and labelled illustrations."""

import re
import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from harness_lab.errors import LabError
from harness_lab.models.base import Model, OnText, Reply, Request

if TYPE_CHECKING:
    from harness_lab.models.base import Vectors


class ScriptExhaustedError(LabError):
    """The scripted model was called more often than it has replies."""


class Scripted(Model):
    """A fake model. Its replies are never recorded, and it counts words as tokens.

    Args:
        script: The replies in order, or a function from a request to a reply.

    Attributes:
        requests: The requests received so far.
    """

    name = embedder = "scripted"

    def __init__(self, script: Iterable[str | Reply] | Callable[[Request], str | Reply]) -> None:
        self._script = script if callable(script) else iter(script)
        self.requests: list[Request] = []

    def complete(self, request: Request, on_text: OnText | None = None) -> Reply:
        self.requests.append(replace(request, messages=list(request.messages)))
        reply = self._script(request) if callable(self._script) else next(self._script, None)
        if reply is None:
            raise ScriptExhaustedError(f"The script has no reply for call {len(self.requests)}.")
        if isinstance(reply, str):
            word_count = sum(len(message["content"].split()) for message in request.messages)
            reply = Reply(reply, prompt_tokens=word_count, reply_tokens=len(reply.split()))
        if on_text:
            on_text(reply.text)
        return replace(reply, source="scripted")

    def embed(self, texts: Sequence[str]) -> "Vectors":
        """Return hashed bag-of-words vectors, whose similarity measures word overlap."""
        import numpy as np

        vectors = np.zeros((len(texts), 384), dtype=np.float32)
        for vector, text in zip(vectors, texts, strict=True):
            for word in re.findall(r"\w+", text.lower()) or [""]:
                vector[zlib.crc32(word.encode()) % len(vector)] += 1
            vector /= np.linalg.norm(vector)
        return vectors
