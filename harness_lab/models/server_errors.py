"""The classification of the errors that model servers report.

One table covers Ollama 0.24 and 0.40 and the OpenAI-compatible servers, because recent Ollama
versions run llama-server and forward its messages.
"""

import re
from enum import Enum, auto

from harness_lab.errors import PromptTooLong, Unavailable


class ErrorKind(Enum):
    """The cause of an error. The first three are outcomes of the model; the others are faults."""

    CONTEXT_OVERFLOW = auto()
    REPETITION = auto()
    TOOL_CALL_FORMAT = auto()
    UNSUPPORTED = auto()
    OUT_OF_MEMORY = auto()
    UNAUTHORIZED = auto()
    NOT_FOUND = auto()
    OVERLOADED = auto()
    BAD_REQUEST = auto()
    SERVER_FAULT = auto()


# Each row is a status code or a pattern for the message. The first row that matches applies.
# A parser's error may quote the model's output, so those rows precede the other patterns.
ERROR_TABLE: tuple[tuple[int | str, ErrorKind], ...] = (
    (401, ErrorKind.UNAUTHORIZED),
    (403, ErrorKind.UNAUTHORIZED),
    (429, ErrorKind.OVERLOADED),
    (503, ErrorKind.OVERLOADED),
    # Ollama's parsers for particular model families, in 0.24 and 0.40.
    (r"^error parsing tool call|tool call parsing failed", ErrorKind.TOOL_CALL_FORMAT),
    (r"^failed to parse (JSON|XML|arguments|value for)", ErrorKind.TOOL_CALL_FORMAT),
    (r"^failed to parse [\w ]*(tool|function) call", ErrorKind.TOOL_CALL_FORMAT),
    (r"^XML syntax error|^expected element type <", ErrorKind.TOOL_CALL_FORMAT),
    (r"^invalid (tool|function) call|^expected '\{' in tool call", ErrorKind.TOOL_CALL_FORMAT),
    (r"^empty [\w ]*(function|tool call) name|^no tool calls found", ErrorKind.TOOL_CALL_FORMAT),
    # llama-server's parser, also behind Ollama 0.40.
    (r"invalid tool call arguments|Failed to parse input at pos", ErrorKind.TOOL_CALL_FORMAT),
    (r"model produced output that does not match the expected", ErrorKind.TOOL_CALL_FORMAT),
    # Ollama 0.34.1 and newer. Older versions close the stream without an error.
    (r"token repeat limit reached", ErrorKind.REPETITION),
    # Ollama 0.24; Ollama 0.40; llama-server; Ollama's MLX runner, vLLM and OpenAI; LM Studio.
    (r"input (length )?exceeds (the )?context length", ErrorKind.CONTEXT_OVERFLOW),
    (r"prompt is longer than the context length", ErrorKind.CONTEXT_OVERFLOW),
    (r"exceeds the available context size|exceed_context_size", ErrorKind.CONTEXT_OVERFLOW),
    (r"larger than the max context size|input .*too large to process", ErrorKind.CONTEXT_OVERFLOW),
    (r"maximum (context|model) length|context_length_exceeded", ErrorKind.CONTEXT_OVERFLOW),
    (r"tokens when context the overflows|greater than the context", ErrorKind.CONTEXT_OVERFLOW),
    (r"out of memory|requires more system memory|unable to allocate", ErrorKind.OUT_OF_MEMORY),
    (404, ErrorKind.NOT_FOUND),
    (r"(does not|doesn't|not) support|tool choice requires|requires --", ErrorKind.UNSUPPORTED),
    (501, ErrorKind.UNSUPPORTED),
    (400, ErrorKind.BAD_REQUEST),
    (422, ErrorKind.BAD_REQUEST),
)

# Some of Ollama's tool-call parsers return the error of Go's JSON decoder without a prefix.
_GO_JSON_ERROR = re.compile(r"invalid character '|unexpected end of JSON|json: cannot unmarshal")


class ServerError(Unavailable):
    """An error that a model server reported. `kind` is its classification."""

    kind = ErrorKind.SERVER_FAULT


def classify_error(status: int | None, message: str, has_tools: bool = False) -> ErrorKind:
    """Return the kind of a server's error. An unknown error is a server fault.

    Args:
        status: The HTTP status code, or None for an error inside a stream.
        message: The server's message.
        has_tools: Whether the request declared tools.
    """
    if has_tools and status in (None, 500) and _GO_JSON_ERROR.match(message):
        return ErrorKind.TOOL_CALL_FORMAT
    for condition, kind in ERROR_TABLE:
        if kind is ErrorKind.TOOL_CALL_FORMAT and status not in (None, 500):
            continue  # With status 400 the malformed call is in the request, not in the reply.
        if (
            re.search(condition, message, re.I)
            if isinstance(condition, str)
            else condition == status
        ):
            return kind
    return ErrorKind.SERVER_FAULT


def build_server_error(kind: ErrorKind, server: str, model: str, message: str) -> ServerError:
    """Return an error of `kind` with one sentence that names the cause and the remedy.

    Args:
        kind: The result of `classify_error`.
        server: The subject of the sentence, such as "Ollama at http://127.0.0.1:11434".
        model: The name of the requested model.
        message: The server's message.
    """
    reason = " ".join(message.split())[:200]
    predicates = {
        ErrorKind.UNSUPPORTED: f"does not support this request for model {model!r} ({reason}); "
        "use a model and server that have the capability.",
        ErrorKind.OUT_OF_MEMORY: f"has too little memory for model {model!r} ({reason}); "
        "close other programs, or use a smaller model or context window.",
        ErrorKind.OVERLOADED: f"is busy ({reason}); retry later, or with fewer concurrent jobs.",
        ErrorKind.BAD_REQUEST: f"rejected the request ({reason}); change it, or use another model.",
    }
    default = f"failed ({reason}); read its log, restart it and retry."
    error = ServerError(f"{server} {predicates.get(kind, default)}")
    error.kind = kind
    return error


def build_overflow_error(model: str) -> PromptTooLong:
    """Return the error for a prompt that exceeds the HARNESS_LAB_CONTEXT tokens of `model`."""
    return PromptTooLong(
        f"The text is longer than the context window of {model}; shorten it, "
        "or raise HARNESS_LAB_CONTEXT if the model was trained on longer texts."
    )


def build_timeout_error(url: object, model: str, timeout: float) -> Unavailable:
    """Return the error for a request to `url` that received no data for `timeout` seconds."""
    target = f"{url} for model {model!r}" if model else url
    return Unavailable(
        f"The request to {target} timed out after {timeout} s; "
        "increase HARNESS_LAB_TIMEOUT if the model is slow, or restart the server."
    )


def build_incomplete_error(server: str) -> Unavailable:
    """Return the error for a response that `server` did not complete."""
    return Unavailable(f"{server} closed the stream before the reply ended; restart it and retry.")
