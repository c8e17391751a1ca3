"""The Ollama back end: requests and replies in the format of `/api/chat`."""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from harness_lab import settings
from harness_lab.models.backend import (
    SAMPLING_OPTIONS,
    Backend,
    apply_model_error,
    compute_seed,
    parse_token,
)
from harness_lab.models.base import Capability, Json, OnText, Reply, Request, assistant, user
from harness_lab.models.server_errors import ServerError, build_incomplete_error

if TYPE_CHECKING:
    from harness_lab.models.ollama_server import OllamaServer

# Before this version, Ollama closes the stream without an error after REPEAT_LIMIT equal tokens.
REPEAT_ERROR_VERSION = (0, 34, 1)
REPEAT_LIMIT = 31


class Ollama(Backend):
    """A model served by Ollama, without a cache.

    Args:
        name: The model's name in Ollama.
        host: The server's address. The default is OLLAMA_HOST.
        context: The context window in tokens. The default is HARNESS_LAB_CONTEXT.
    """

    sets_context = True

    def __init__(self, name: str, host: str | None = None, context: int | None = None) -> None:
        embedder = settings.get_embedding_model_name()
        super().__init__(name, embedder, context or settings.get_context_tokens())
        self._host = host

    @cached_property
    def server(self) -> "OllamaServer":
        """The connection. It is imported on first use, because a replay does not need it."""
        from harness_lab.models.ollama_server import OllamaServer

        return OllamaServer(self._host)

    def identify_model(self, name: str) -> tuple[str, str]:
        return self.server.get_digest(name), f"ollama {self.server.version}"

    def has_capability(self, capability: Capability) -> bool:
        if capability == "logprobs":
            return True  # Every supported version of Ollama reports them.
        if capability == "embeddings":
            return self.server.has_model(self.embedder)
        details = self.server.get_model_details(self.name)
        if capability != "prefill":
            return capability in (details.get("capabilities") or ())
        if "prefill" not in details:  # Ollama does not report it, so the result is added here.
            details["prefill"] = not details.get("template") or self._probe_prefill()
        return bool(details["prefill"])

    def _probe_prefill(self) -> bool:
        """Render a prompt without generating, and return whether it ends with the prefill."""
        body = self._build_body(Request([user("Count."), assistant("One, two")], max_tokens=1))
        chunks = list(self.server.stream("/api/chat", body | {"_debug_render_only": True}))
        prompts = [c["_debug_info"]["rendered_template"] for c in chunks if "_debug_info" in c]
        return all(prompt.endswith("One, two") for prompt in prompts)

    def _embed_batch(self, texts: Sequence[str]) -> Sequence[Sequence[float]]:
        with self.server.translate_errors(self.embedder):
            return self.server.client.embed(self.embedder, texts, truncate=False).embeddings

    def _generate_reply(self, request: Request, on_text: OnText | None) -> Reply:
        version = self.server.get_version_numbers()  # Raises for an unsupported version.
        start_time, chunks = time.perf_counter(), []
        try:
            for chunk in self.server.stream("/api/chat", self._build_body(request)):
                chunks.append(chunk)
                if on_text and (text := chunk.get("message", {}).get("content")):
                    on_text(text)
        except ServerError as error:
            return apply_model_error(_parse_reply(chunks, start_time), error)
        reply = _parse_reply(chunks, start_time)
        if chunks and chunks[-1].get("done"):
            return reply
        if version < REPEAT_ERROR_VERSION and _has_reached_repeat_limit(chunks):
            return replace(reply, stop="repeating")
        raise build_incomplete_error(self.server.label)

    def _build_body(self, request: Request) -> Json:
        options = {
            "num_ctx": self.context,
            "num_predict": request.max_tokens,
            "temperature": request.temperature,
            "seed": compute_seed(request),
            **SAMPLING_OPTIONS,
        }
        return {
            "model": self.name,
            "messages": request.messages,
            "options": options | ({"stop": request.stop} if request.stop else {}),
            "think": request.think,
            "truncate": False,
            "shift": False,
            **({"format": request.schema} if request.schema else {}),
            **({"tools": request.tools} if request.tools else {}),
            **({"logprobs": True, "top_logprobs": request.logprobs} if request.logprobs else {}),
        }


def _parse_reply(chunks: Sequence[Json], start_time: float) -> Reply:
    messages = [chunk.get("message", {}) for chunk in chunks]
    last = chunks[-1] if chunks else {}
    return Reply(
        text="".join(message.get("content", "") for message in messages),
        stop="length" if last.get("done_reason") == "length" else "end",
        prompt_tokens=last.get("prompt_eval_count", 0),
        reply_tokens=last.get("eval_count", 0 if last.get("done") else len(chunks)),
        seconds=round(time.perf_counter() - start_time, 3),
        thinking="".join(message.get("thinking", "") for message in messages),
        tool_calls=tuple(
            {"name": call["function"]["name"], "arguments": call["function"].get("arguments") or {}}
            | ({"id": call["id"]} if call.get("id") else {})
            for message in messages
            for call in message.get("tool_calls") or ()
        ),
        tokens=tuple(parse_token(item) for chunk in chunks for item in chunk.get("logprobs") or ()),
    )


def _has_reached_repeat_limit(chunks: Sequence[Json]) -> bool:
    """Apply Ollama's own rule, which compares tokens without their surrounding whitespace."""
    messages = (chunk.get("message", {}) for chunk in chunks)
    texts = (message.get("thinking", "") + message.get("content", "") for message in messages)
    tokens = ["", *(text.strip() for text in texts if text)]  # Ollama's counter starts at "".
    return len(tokens) >= REPEAT_LIMIT and len(set(tokens[-REPEAT_LIMIT:])) == 1
