"""The `Model` interface, and the request and reply types of every back end."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NotRequired, TypedDict, get_args

from harness_lab.recordings import Source as Source
from harness_lab.settings import EMBEDDING_MODEL

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Vectors = NDArray[np.float32]

Json = dict[str, Any]
OnText = Callable[[str], object]
Capability = Literal["tools", "thinking", "logprobs", "prefill", "embeddings"]
ALL_CAPABILITIES: frozenset[Capability] = frozenset(get_args(Capability))


class Message(TypedDict):
    """One chat message.

    Attributes:
        role: `system`, `user`, `assistant` or `tool`.
        content: The text.
        tool_calls: In an assistant message, `{"function": {"name": ..., "arguments": {...}}}`
            for each call, with an optional `"id"`.
        tool_call_id: In a tool message, the id of the call that produced this result. Results
            without an id are paired with the calls by position.
        tool_name: In a tool message, the name of the tool that was called.
    """

    role: str
    content: str
    tool_calls: NotRequired[list[Json]]
    tool_call_id: NotRequired[str]
    tool_name: NotRequired[str]


def system(content: str) -> Message:
    """Return a system message with the text `content`."""
    return {"role": "system", "content": content}


def user(content: str) -> Message:
    """Return a user message with the text `content`."""
    return {"role": "user", "content": content}


def assistant(content: str) -> Message:
    """Return an assistant message with the text `content`. As the last message it is a prefill."""
    return {"role": "assistant", "content": content}


def count_message_chars(message: Message) -> int:
    """Return the number of characters in the content and the tool calls of `message`."""
    return len(message["content"]) + len(str(message.get("tool_calls", "")))


@dataclass(frozen=True)
class Request:
    """Every input that determines a reply.

    Args:
        messages: The conversation. A final assistant message is a prefill, which is continued.
        max_tokens: The maximum length of the reply.
        temperature: The sampling temperature. 0 is greedy decoding.
        sample: The sample index. Each index has its own seed and its own cache entry.
        stop: Stop sequences.
        schema: A JSON Schema for constrained decoding.
        tools: Function schemas for native tool calling.
        logprobs: The number of alternatives to report for each token, at most 20.
        think: Whether a reasoning model may generate reasoning tokens before its reply.
    """

    messages: Sequence[Message]
    max_tokens: int = 256
    temperature: float = 0.0
    sample: int = 0
    stop: Sequence[str] = ()
    schema: Json | None = None
    tools: Sequence[Json] = ()
    logprobs: int = 0
    think: bool = False


@dataclass(frozen=True)
class Token:
    """A generated token, its log-probability, and those of the most probable alternatives."""

    text: str
    logprob: float
    alternatives: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Reply:
    """The response to one `Request`.

    Args:
        text: The generated text, without the prefill and without the reasoning.
        stop: Why generation ended: normally, at the token limit, or in a repetition loop.
        prompt_tokens: The length of the prompt.
        reply_tokens: The number of generated tokens, reasoning included.
        seconds: The latency of the real call, also when the reply is replayed.
        thinking: The reasoning text.
        tool_calls: `{"name": ..., "arguments": {...}}` for each call, with an `"id"` if the
            server assigned one.
        tokens: The generated tokens, if the request set `logprobs`.
        source: Whether the reply is `live`, `recorded`, `cached` or `scripted`.
        format_error: If not empty, the model generated a tool call that could not be parsed,
            and this is the message to show to the model.
    """

    text: str
    stop: Literal["end", "length", "repeating"] = "end"
    prompt_tokens: int = 0
    reply_tokens: int = 0
    seconds: float = 0.0
    thinking: str = ""
    tool_calls: Sequence[Json] = ()
    tokens: Sequence[Token] = ()
    source: Source = "live"
    format_error: str = ""

    @property
    def cut_short(self) -> bool:
        """Whether generation was stopped before the model ended its reply."""
        return self.stop != "end"


class Model(ABC):
    """A language model and its embedding model. A subclass implements `complete` and `embed`.

    Attributes:
        name: The name of the language model.
        embedder: The name of the embedding model. Vectors of different embedders do not compare.
    """

    name: str
    embedder: str = EMBEDDING_MODEL

    @abstractmethod
    def complete(self, request: Request, on_text: OnText | None = None) -> Reply:
        """Generate a reply.

        Args:
            request: The messages and the decoding options.
            on_text: Called with each chunk of text as it is streamed.
        """

    @abstractmethod
    def embed(self, texts: Sequence[str]) -> "Vectors":
        """Return a matrix with one unit vector a row.

        Args:
            texts: The texts to embed, in the order of the rows.
        """

    def get_capabilities(self) -> frozenset[Capability]:
        """Return the optional features that this model supports."""
        return ALL_CAPABILITIES

    def chat(
        self, prompt: str | Sequence[Message], on_text: OnText | None = None, **options: Any
    ) -> Reply:
        """Build a `Request` and call `complete`.

        Args:
            prompt: The text of one user message, or a list of messages.
            on_text: Called with each chunk of text as it is streamed.
            **options: The other fields of `Request`.
        """
        messages = [user(prompt)] if isinstance(prompt, str) else list(prompt)
        return self.complete(Request(messages, **options), on_text)
