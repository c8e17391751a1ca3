"""The back end for OpenAI's chat completions protocol: vLLM, llama-server, LM Studio."""

import json
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import count
from math import hypot
from typing import TYPE_CHECKING

from harness_lab import settings
from harness_lab.errors import Unavailable
from harness_lab.models.backend import (
    FORMAT_ERROR_MESSAGE,
    SAMPLING_OPTIONS,
    Backend,
    apply_model_error,
    compute_seed,
    has_prefill,
    parse_token,
)
from harness_lab.models.base import (
    Capability,
    Json,
    Message,
    OnText,
    Reply,
    Request,
    count_message_chars,
)
from harness_lab.models.server_errors import ServerError, build_incomplete_error

if TYPE_CHECKING:
    from harness_lab.models.openai_server import OpenAIServer

LLAMA_SERVER, VLLM = "llamacpp", "vllm"  # Values of `owned_by` in `/models`.
CHARS_PER_TOKEN = 4  # For an estimate, if the server reports no usage.
FINISH_REASONS = ("stop", "length", "tool_calls", "function_call", "eos")


class OpenAICompatible(Backend):
    """A model on an OpenAI-compatible server, without a cache.

    HARNESS_LAB_API_KEY is read on first use, and sent only if `base_url` is HARNESS_LAB_BASE_URL.

    Args:
        name: The model's name on the server.
        base_url: The URL that precedes `/chat/completions`.
        context: A limit on the prompt in tokens, in addition to the server's context window.
            The default is HARNESS_LAB_CONTEXT, or no limit if that is unset.
    """

    def __init__(self, name: str, base_url: str, context: int | None = None) -> None:
        embedder = settings.get_embedding_model_name(default=name)
        super().__init__(name, embedder, context or settings.get_context_tokens(default=0) or None)
        self.base_url = base_url.rstrip("/")
        self.namespace = f"{self.base_url} "

    @cached_property
    def server(self) -> "OpenAIServer":
        """The connection. It is imported on first use, because a replay does not need it."""
        from harness_lab.models.openai_server import OpenAIServer

        return OpenAIServer(self.base_url)

    def identify_model(self, name: str) -> tuple[str, str]:
        return self.server.compute_digest(name), "openai-compatible"

    def has_capability(self, capability: Capability) -> bool:
        """The protocol has no capability query, so an unknown server is assumed to have most."""
        engine = self._detect_engine()
        if capability == "prefill":
            return engine in (LLAMA_SERVER, VLLM)
        if capability == "embeddings":
            try:
                return bool(self._embed_batch(["test"]))
            except Unavailable:  # The server is reachable: `_detect_engine` has called it.
                return False
        if engine != LLAMA_SERVER or capability == "logprobs":
            return True
        properties = self.server.get_properties(self.name)
        if capability == "tools":  # llama-server silently drops tools that the template lacks.
            return bool(properties.get("chat_template_caps", {}).get("supports_tools", True))
        template = properties.get("chat_template")
        return not template or "think" in template or "reasoning" in template

    def _detect_engine(self) -> str:
        entries = self.server.describe_model(self.name)
        return str(entries[0].get("owned_by")) if entries else ""

    def _embed_batch(self, texts: Sequence[str]) -> Sequence[Sequence[float]]:
        body = {"model": self.embedder, "input": list(texts), "encoding_format": "float"}
        items = self.server.post("/embeddings", body).get("data") or ()
        vectors = [item["embedding"] for item in sorted(items, key=lambda i: i.get("index", 0))]
        norms = [hypot(*vector) or 1.0 for vector in vectors]
        return [[x / norm for x in vector] for vector, norm in zip(vectors, norms, strict=True)]

    def _generate_reply(self, request: Request, on_text: OnText | None) -> Reply:
        body, start_time = self._build_body(request), time.perf_counter()
        chunks: list[Json] = []
        try:
            self._receive_chunks(body, chunks, on_text)
        except ServerError as error:
            return apply_model_error(self._parse_reply(chunks, start_time), error)
        reply = self._parse_reply(chunks, start_time)
        if (reason := _get_finish_reason(chunks)) is None:
            raise build_incomplete_error(self.server.label)
        if reason not in FINISH_REASONS:
            raise Unavailable(
                f"{self.server.label} aborted the reply with finish_reason="
                f"{self.server.api_key.redact(str(reason))!r}; read its log and retry."
            )
        if request.logprobs and reply.text and not any(map(_get_logprobs, _get_choices(chunks))):
            raise Unavailable(
                f"{self.server.label} does not report log-probabilities for model {self.name!r}; "
                "use a server that does, such as Ollama, llama-server or vLLM."
            )
        if not reply.prompt_tokens:
            self._warn_once("is on a server that reports no usage, so token counts are estimates")
            char_count = sum(map(count_message_chars, request.messages))
            char_count += len(json.dumps(request.tools)) if request.tools else 0
            reply = replace(reply, prompt_tokens=char_count // CHARS_PER_TOKEN + 1)
        return reply

    def _receive_chunks(self, body: Json, chunks: list[Json], on_text: OnText | None) -> None:
        """Send `body` and append the response to `chunks`, which outlive an error in the stream."""
        withheld = ""
        for chunk in self._request_chunks(body):
            chunks.append(chunk)
            if on_text:
                text = _join_field(_get_choices([chunk]), "content")
                text, withheld = self.server.api_key.split_streamed_text(withheld + text)
                if text:
                    on_text(text)
        if on_text and withheld:
            on_text(withheld)

    def _request_chunks(self, body: Json) -> Iterable[Json]:
        if body["stream"]:
            return self.server.stream("/chat/completions", body)
        response, last = self.server.post("/chat/completions", body), body["messages"][-1]
        if last["role"] == "assistant" and self._detect_engine() == LLAMA_SERVER:
            for message in map(_get_delta, _get_choices([response])):  # It repeats the prefill.
                message["content"] = (message.get("content") or "").removeprefix(last["content"])
        return [response]

    def _build_body(self, request: Request) -> Json:
        body: Json = {
            "model": self.name,
            "messages": convert_messages(request.messages),
            "max_tokens": request.max_tokens,
            "temperature": request.temperature,
            "top_p": SAMPLING_OPTIONS["top_p"],
            "seed": compute_seed(request),
            "stream": not (request.tools and request.logprobs),  # llama-server refuses all three.
        }
        if body["stream"]:
            body["stream_options"] = {"include_usage": True}
        if request.stop:
            body["stop"] = list(request.stop)
        if request.tools:
            body |= {"tools": list(request.tools), "parallel_tool_calls": True}
        if request.logprobs:
            body |= {"logprobs": True, "top_logprobs": request.logprobs}
        if request.schema:
            schema = {"name": "reply", "schema": request.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        engine = self._detect_engine()
        if engine in (LLAMA_SERVER, VLLM):  # Other servers may reject these extensions.
            body |= {"top_k": SAMPLING_OPTIONS["top_k"], "min_p": 0.0}
            body["chat_template_kwargs"] = {"enable_thinking": request.think}
        if engine == VLLM and has_prefill(request):
            body |= {"continue_final_message": True, "add_generation_prompt": False}
        return body

    def _parse_reply(self, chunks: Sequence[Json], start_time: float) -> Reply:
        choices, redact = _get_choices(chunks), self.server.api_key.redact_output
        usage: Json = next((chunk["usage"] for chunk in reversed(chunks) if chunk.get("usage")), {})
        thinking = _join_field(choices, "reasoning_content") or _join_field(choices, "reasoning")
        tokens = [parse_token(entry) for choice in choices for entry in _get_logprobs(choice)]
        token_data = ["".join(t.text for t in tokens), [t.alternatives for t in tokens]]
        tool_calls = _parse_tool_calls(choices)
        return Reply(
            text=redact(_join_field(choices, "content")),
            stop="length" if _get_finish_reason(chunks) == "length" else "end",
            prompt_tokens=usage.get("prompt_tokens") or 0,
            reply_tokens=usage.get("completion_tokens", len(choices)) or 0,
            seconds=round(time.perf_counter() - start_time, 3),
            thinking=redact(thinking),
            tool_calls=tuple(redact(tool_calls or [])),
            tokens=tuple(tokens) if redact(token_data) == token_data else (),
            format_error=FORMAT_ERROR_MESSAGE if tool_calls is None else "",
        )


def convert_messages(messages: Sequence[Message]) -> list[Json]:
    """Return `messages` in OpenAI's format, where each tool call has an id and one result.

    A call without an id gets one, and a result without an id is paired by position. A result
    without a call, such as the observation of a format error, becomes a user message.
    """
    converted: list[Json] = []
    new_ids = (f"call{number:05}" for number in count(1))  # Mistral requires 9 alphanumerics.
    pending_ids: list[str] = []
    for message in messages:
        role, content = message["role"], message["content"]
        call_id = message.get("tool_call_id") or next(iter(pending_ids), "")
        if role == "tool" and call_id in pending_ids:
            pending_ids.remove(call_id)
            converted.append({"role": role, "content": content, "tool_call_id": call_id})
            continue
        converted += [{"role": "tool", "content": "", "tool_call_id": id_} for id_ in pending_ids]
        converted.append({"role": "user" if role == "tool" else role, "content": content})
        calls = [_convert_tool_call(call, new_ids) for call in message.get("tool_calls", ())]
        if pending_ids := [call["id"] for call in calls]:
            converted[-1]["tool_calls"] = calls
    return converted


def _convert_tool_call(call: Json, new_ids: Iterator[str]) -> Json:
    arguments = json.dumps(call["function"]["arguments"], ensure_ascii=False)
    function = {"name": call["function"]["name"], "arguments": arguments}
    return {"id": call.get("id") or next(new_ids), "type": "function", "function": function}


def _get_choices(chunks: Sequence[Json]) -> list[Json]:
    return [choice for chunk in chunks for choice in chunk.get("choices") or ()]


def _get_delta(choice: Json) -> Json:
    """Return the increment of a streamed choice, or the message of a complete one."""
    return choice.get("delta") or choice.get("message") or {}


def _get_logprobs(choice: Json) -> list[Json]:
    return (choice.get("logprobs") or {}).get("content") or []


def _get_finish_reason(chunks: Sequence[Json]) -> str | None:
    return next(
        filter(None, (choice.get("finish_reason") for choice in _get_choices(chunks))), None
    )


def _join_field(choices: Sequence[Json], name: str) -> str:
    return "".join(_get_delta(choice).get(name) or "" for choice in choices)


def _parse_tool_calls(choices: Sequence[Json]) -> list[Json] | None:
    """Join the streamed fragments of each tool call. Return None if any call is malformed."""
    calls: dict[int, Json] = {}
    for choice in choices:
        for fragment in _get_delta(choice).get("tool_calls") or ():
            function = fragment.get("function") or {}
            if (index := fragment.get("index")) is None:  # Then a name starts the next call.
                index = len(calls) if function.get("name") else len(calls) - 1
            call = calls.setdefault(index, {"name": "", "arguments": ""})
            call["name"] = function.get("name") or call["name"]
            arguments = function.get("arguments") or ""
            call["arguments"] += arguments if isinstance(arguments, str) else json.dumps(arguments)
            if fragment.get("id"):
                call["id"] = fragment["id"]
    for call in calls.values():
        try:
            call["arguments"] = json.loads(call["arguments"].strip() or "{}")
        except (ValueError, RecursionError):
            return None
        if not call["name"] or not isinstance(call["arguments"], dict):
            return None
    return list(calls.values())
