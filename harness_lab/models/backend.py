"""The logic that all server back ends share: capability fallbacks and reply normalization."""

import json
import logging
import re
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any
from zlib import crc32

from harness_lab.errors import PromptTooLong, Unavailable
from harness_lab.models.base import (
    ALL_CAPABILITIES,
    Capability,
    Json,
    Message,
    Model,
    OnText,
    Reply,
    Request,
    Token,
    system,
)
from harness_lab.models.server_errors import ErrorKind, ServerError, build_overflow_error

if TYPE_CHECKING:
    from harness_lab.models.base import Vectors

logger = logging.getLogger(__name__)

REASONING_TOKEN_BUDGET = 2048  # Servers count reasoning tokens against the reply's token limit.
EMBEDDING_BATCH_SIZE = 64  # The timeout applies to each batch.
SAMPLING_OPTIONS = {"top_k": 40, "top_p": 0.9, "repeat_penalty": 1.0, "presence_penalty": 0.0}
FORMAT_ERROR_MESSAGE = "Your tool call could not be parsed. Call the tool again with valid syntax."


class Backend(Model):
    """A model on a server. A subclass implements the server's protocol.

    Attributes:
        context: The context window in tokens, or None if only the server limits it.
        namespace: The prefix of the model's name in the store, which separates servers.
        sets_context: Whether the request sets the server's context window. Only then is a context
            overflow determined by the request, so that it can be cached.
    """

    namespace = ""
    sets_context = False

    def __init__(self, name: str, embedder: str, context: int | None) -> None:
        self.name, self.embedder, self.context = name, embedder, context
        self._warnings: set[str] = set()

    def __getstate__(self) -> dict[str, Any]:
        """Omit the connection, so that a Dask worker opens one with its own settings."""
        return {name: value for name, value in vars(self).items() if name != "server"}

    @abstractmethod
    def identify_model(self, name: str) -> tuple[str, str]:
        """Return the digest of the model `name` and the version of the server."""

    @abstractmethod
    def has_capability(self, capability: Capability) -> bool:
        """Return whether the server supports `capability` for this model."""

    @abstractmethod
    def _generate_reply(self, request: Request, on_text: OnText | None) -> Reply:
        """Send one request. A token count that the server did not report is 0."""

    @abstractmethod
    def _embed_batch(self, texts: Sequence[str]) -> Sequence[Sequence[float]]:
        """Return one unit vector for each of the non-empty `texts`."""

    def get_capabilities(self) -> frozenset[Capability]:
        return frozenset(filter(self.has_capability, ALL_CAPABILITIES))

    def complete(self, request: Request, on_text: OnText | None = None) -> Reply:
        request = self._apply_fallbacks(request)
        first = self._request_reply(request, on_text, with_reasoning_budget=request.think)
        if request.think:
            return first
        if first.thinking and first.stop == "length":  # Some models reason despite think=False.
            second = self._request_reply(request, on_text, with_reasoning_budget=True)
        elif _is_schema_ignored(request, first) and self.has_capability("thinking"):
            request = replace(request, think=True)  # Some models apply a schema only then.
            second = self._request_reply(request, on_text, with_reasoning_budget=True)
        else:
            return first
        return replace(
            second,
            prompt_tokens=first.prompt_tokens + second.prompt_tokens,
            reply_tokens=first.reply_tokens + second.reply_tokens,
            seconds=first.seconds + second.seconds,
        )

    def embed(self, texts: Sequence[str]) -> "Vectors":
        import numpy as np

        texts = [text or " " for text in texts]  # Servers return no vector for "".
        vectors: list[Sequence[float]] = []
        try:
            for start in range(0, len(texts), EMBEDDING_BATCH_SIZE):
                vectors += self._embed_batch(texts[start : start + EMBEDDING_BATCH_SIZE])
        except PromptTooLong as error:
            raise PromptTooLong(
                "A text is longer than the embedding model can read; split it into paragraphs."
            ) from error
        if len(vectors) != len(texts):
            raise Unavailable(
                f"Model {self.embedder!r} returned {len(vectors)} vectors for {len(texts)} texts; "
                "set HARNESS_LAB_EMBEDDING_MODEL to an embedding model."
            )
        return np.array(vectors, dtype=np.float32)

    def _apply_fallbacks(self, request: Request) -> Request:
        """Rewrite `request` for the capabilities that the model lacks."""
        if request.tools and not self.has_capability("tools"):
            self._warn_once("has no native tool calling, so the tools go into the system prompt")
            request = _move_tools_to_prompt(request)
        if request.think and not self.has_capability("thinking"):
            self._warn_once("does not support thinking, so think=True is ignored")
            request = replace(request, think=False)
        if has_prefill(request) and not self.has_capability("prefill"):
            self._warn_once("is not known to continue a prefill, so it may start a new reply")
        return request

    def _request_reply(
        self, request: Request, on_text: OnText | None, with_reasoning_budget: bool
    ) -> Reply:
        if with_reasoning_budget:
            request = replace(request, max_tokens=request.max_tokens + REASONING_TOKEN_BUDGET)
        reply = _separate_thinking(self._generate_reply(request, on_text))
        if not reply.prompt_tokens:  # An aborted reply has no usage; a one-token reply has.
            probe = self._generate_reply(replace(request, max_tokens=1), None)
            reply = replace(reply, prompt_tokens=probe.prompt_tokens)
        if self.context and reply.prompt_tokens >= self.context:
            raise build_overflow_error(self.name)
        return reply

    def _warn_once(self, predicate: str) -> None:
        if predicate not in self._warnings:
            self._warnings.add(predicate)
            logger.warning("Model %r %s.", self.name, predicate)


def has_prefill(request: Request) -> bool:
    """Return whether `request` ends with an assistant message for the model to continue."""
    return bool(request.messages) and request.messages[-1]["role"] == "assistant"


def compute_seed(request: Request) -> int:
    """Return the sampling seed. It depends on the prompt, so that samples are not correlated."""
    return crc32(json.dumps([request.messages, request.sample]).encode()) >> 1


def parse_token(entry: Json) -> Token:
    """Convert a log-probability entry, which has one format in both protocols."""
    alternatives = entry.get("top_logprobs") or ()
    logprobs = {item["token"]: round(item["logprob"], 3) for item in alternatives}
    return Token(entry["token"], round(entry["logprob"], 3), logprobs)


def apply_model_error(partial_reply: Reply, error: ServerError) -> Reply:
    """Mark `partial_reply` if the model's output caused `error`. Raise any other error."""
    logger.info("The server ended the reply with an error of kind %s: %s", error.kind.name, error)
    if error.kind is ErrorKind.REPETITION:
        return replace(partial_reply, stop="repeating")
    if error.kind is ErrorKind.TOOL_CALL_FORMAT:
        return replace(partial_reply, tool_calls=(), format_error=FORMAT_ERROR_MESSAGE)
    raise error


def _separate_thinking(reply: Reply) -> Reply:
    """Move a `<think>` block that the server left in the text to `thinking`."""
    if reply.text.lstrip().startswith("<think>") or re.search(r"(?m)^</think>$", reply.text):
        block, _, text = reply.text.partition("</think>")
        thinking = reply.thinking + block.strip().removeprefix("<think>").strip()
        return replace(reply, text=text.lstrip(), thinking=thinking)
    return reply


def _is_schema_ignored(request: Request, reply: Reply) -> bool:
    if not request.schema or reply.cut_short or reply.tool_calls or reply.format_error:
        return False
    try:
        json.loads(reply.text)
    except ValueError:
        return True
    return False


def _move_tools_to_prompt(request: Request) -> Request:
    """Render tools, calls and results as plain messages. The model then writes calls as text."""
    schemas = "\n".join(json.dumps(tool["function"]) for tool in request.tools)
    sections = [message["content"] for message in request.messages if message["role"] == "system"]
    sections.append(f'To call a tool, reply with {{"name": ..., "arguments": {{...}}}}.\n{schemas}')
    messages: list[Message] = [system("\n\n".join(sections))]
    for message in request.messages:
        calls = [json.dumps(call["function"]) for call in message.get("tool_calls", ())]
        if (role := message["role"]) != "system":
            content = "\n".join(filter(None, [message["content"], *calls]))
            messages.append({"role": "user" if role == "tool" else role, "content": content})
    return replace(request, messages=messages, tools=())
