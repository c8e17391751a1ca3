import os
import subprocess
import sys

import pytest

import harness_lab as lab
from harness_lab import settings
from harness_lab.errors import InvalidInputError, PromptTooLong, Unavailable
from harness_lab.models.backend import FORMAT_ERROR_MESSAGE
from harness_lab.models.ollama_server import OllamaServer
from harness_lab.recordings import count_cached_entries
from tests.fake_ollama import FakeOllama, build_reply_lines

NATIVE_HARNESS = lab.Harness(format="native", tools=["read"])
TASK = lab.Task("Read it.", {"a.txt": "42"})
TOOLS = [{"type": "function", "function": {"name": "read", "parameters": {"type": "object"}}}]
REPEAT_ERROR = "prediction aborted, token repeat limit reached"


def build_partial_stream(*pieces):
    return build_reply_lines(*pieces)[:-1]


def respond_with(ollama, response):
    """Send `response` to every request but the one-token request that counts the prompt."""
    ollama.chat = lambda body: (
        build_reply_lines("a") if body["options"]["num_predict"] == 1 else response
    )


def test_reply_is_streamed_and_counted(ollama):
    chunks = []
    reply = lab.load_model().chat("Hi", chunks.append)
    assert chunks == ["Hello", " there"]
    assert (reply.text, reply.prompt_tokens, reply.reply_tokens) == ("Hello there", 7, 2)
    assert (reply.source, reply.cut_short) == ("live", False)


def test_unicode_line_separators_do_not_split_a_chunk(ollama):
    line = '{"message": {"content": "a\x85b\u2028c"}}\n'.encode()
    ollama.chat = lambda body: [line, *build_reply_lines()]
    assert lab.load_model().chat("Hi").text == "a\x85b\u2028c"


def test_request_disables_truncation_thinking_and_penalties(ollama):
    lab.load_model().chat("Hi")
    [body] = ollama.get_bodies()
    assert (body["truncate"], body["shift"], body["think"]) == (False, False, False)
    assert (body["options"]["num_ctx"], body["options"]["repeat_penalty"]) == (4096, 1.0)


@pytest.mark.parametrize(
    "response",
    [
        (400, "the input length exceeds the context length"),
        (400, "the prompt is longer than the context length currently available to the model"),
        (400, "request (5000 tokens) exceeds the available context size (4096 tokens)"),
        (400, '{"error":{"code":400,"message":"too long","type":"exceed_context_size_error"}}'),
        (400, "input length (5000 tokens) exceeds the model's maximum context length (4096)"),
        [{"error": "the input length exceeds the context length"}],
        [{"done": True, "prompt_eval_count": 4096}],
    ],
)
def test_context_overflow_raises_and_is_cached(ollama, response):
    ollama.chat = lambda body: response
    for _ in range(2):
        with pytest.raises(PromptTooLong, match="HARNESS_LAB_CONTEXT"):
            lab.load_model().chat("long")
    assert len(ollama.get_bodies()) == 1
    assert lab.Agent(lab.Harness())(TASK).stop == "context_full"


def test_token_limit_sets_stop_to_length(ollama):
    ollama.chat = lambda body: build_reply_lines("The answer is", reason="length")
    assert lab.load_model().chat("Hi").stop == "length"


@pytest.mark.parametrize(
    ("version", "response", "token_count"),
    [
        ("0.24.0", build_partial_stream(*"7" * 31), 31),
        ("0.24.0", build_partial_stream("x", *["ha", " ha"] * 15, "ha\n"), 32),
        ("0.24.0", build_partial_stream(*" \n" * 15), 30),
        ("0.24.0", [{"message": {"thinking": "so"}}] * 31, 31),
        ("0.40.26", [*build_partial_stream(*"7" * 101), {"error": REPEAT_ERROR}], 101),
        ("0.40.26", (500, REPEAT_ERROR), 0),
    ],
)
def test_repetition_abort_is_a_cached_reply(ollama, version, response, token_count):
    ollama.version = version
    respond_with(ollama, response)
    for source in ("live", "cached"):
        reply = lab.load_model().chat("Hi")
        assert (reply.stop, reply.source) == ("repeating", source)
        assert (reply.prompt_tokens, reply.reply_tokens) == (7, token_count)


@pytest.mark.parametrize(
    ("version", "pieces"),
    [
        ("0.24.0", []),
        ("0.24.0", ["Half"]),
        ("0.24.0", ["def f():\n", " " * 16]),
        ("0.24.0", ["def f():\n", *" " * 16]),
        ("0.24.0", ["Title\n", "-" * 80]),
        ("0.24.0", ["1", *"0" * 30]),
        ("0.24.0", ["a", "b"] * 40),
        ("0.34.1", "7" * 31),
        ("0.40.26", "7" * 101),
    ],
)
def test_closed_stream_without_the_repeat_limit_is_a_server_fault(ollama, version, pieces):
    ollama.version = version
    respond_with(ollama, build_partial_stream(*pieces))
    with pytest.raises(Unavailable, match="closed the stream"):
        lab.load_model().chat("Hi")
    assert count_cached_entries() == 0


@pytest.mark.parametrize("is_in_stream", [False, True])
@pytest.mark.parametrize(
    "message",
    [
        "failed to parse JSON: unexpected end of JSON input",
        'llama-server returned invalid tool call arguments for "read": unexpected end of JSON',
        "XML syntax error on line 1: element <parameter> closed by </function>",
        "expected element type <function> but have <parameter>",
        "invalid character ']' after object key:value pair",
        "empty function name",
        "error parsing tool call: raw='the input length exceeds the context length', err=x",
        "llama-server chat error: The model produced output that does not match the expected form",
    ],
)
def test_unparsable_tool_call_is_a_cached_format_error(ollama, message, is_in_stream):
    ollama.capabilities = ["completion", "tools"]
    stream = [*build_partial_stream("I will read it."), {"error": message}]
    respond_with(ollama, stream if is_in_stream else (500, message))
    for source in ("live", "cached"):
        reply = lab.load_model().chat("Hi", tools=TOOLS)
        assert (reply.format_error, reply.source) == (FORMAT_ERROR_MESSAGE, source)
        assert (reply.prompt_tokens, reply.tool_calls) == (7, ())


def test_agent_stops_as_malformed_after_repeated_format_errors(ollama):
    ollama.capabilities = ["completion", "tools"]
    ollama.chat = lambda body: (500, "failed to parse JSON: unexpected end of JSON input")
    assert lab.Agent(NATIVE_HARNESS)(TASK).stop == "malformed"


@pytest.mark.parametrize(
    ("response", "expected"),
    [
        ((503, "server busy"), "is busy.*retry later"),
        ((500, "runner\nterminated"), "runner terminated.*restart"),
        ((500, "context deadline exceeded"), "deadline.*restart"),
        ((500, "context size exceeds the free memory: out of memory"), "too little memory"),
        ((500, "error unmarshalling llama-server response: invalid character 'x'"), "restart"),
        ((400, "invalid tool call arguments"), "rejected the request"),
        ((400, "m does not support chat"), "does not support this request"),
        ((404, "not found"), "has no model.* setup`"),
        ([*build_partial_stream("Half"), {"error": "unexpected EOF"}], "unexpected EOF"),
        ([b"<html>"], "not Ollama"),
        ([b"[1]"], "not Ollama"),
    ],
)
def test_server_fault_raises_one_sentence_and_is_not_cached(ollama, response, expected):
    ollama.capabilities = ["completion", "tools"]
    ollama.chat = lambda body: response
    with pytest.raises(Unavailable, match=expected) as raised:
        lab.load_model().chat("Hi", tools=TOOLS)
    assert "\n" not in str(raised.value)
    ollama.chat = lambda body: build_reply_lines("Back")
    assert lab.load_model().chat("Hi", tools=TOOLS).text == "Back"


def test_refused_connection_raises_unavailable():
    with pytest.raises(Unavailable, match="ollama serve") as raised:
        lab.load_model().chat("Hi")
    assert raised.value.__cause__


def test_read_timeout_raises_unavailable(ollama, monkeypatch):
    monkeypatch.setenv("HARNESS_LAB_TIMEOUT", "1")
    ollama.chat = lambda body: ollama.stopped.wait(30) and []
    with pytest.raises(Unavailable, match="timed out after 1 s; increase HARNESS_LAB_TIMEOUT"):
        lab.load_model().chat("Hi")


def test_missing_model_error_names_the_setup_command(ollama, monkeypatch):
    monkeypatch.setenv("HARNESS_LAB_MODEL", "other:1b")
    with pytest.raises(Unavailable) as raised:
        lab.load_model().chat("Hi")
    assert settings.format_command("setup --model other:1b") in str(raised.value)


def test_unsupported_version_is_refused(ollama):
    ollama.version = "0.9.6"
    with pytest.raises(Unavailable, match="too old"):
        lab.load_model().chat("Hi")


@pytest.mark.parametrize("scheme", ["http", "socks4"])
def test_proxy_and_ollama_api_key_are_not_used_for_localhost(ollama, scheme):
    proxy = FakeOllama()
    names = ["http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"]
    variables = dict.fromkeys(names, f"{scheme}://{proxy.host}") | {
        "no_proxy": "",
        "NO_PROXY": "",
        "OLLAMA_API_KEY": "secret",
        "OLLAMA_HOST": f"localhost:{ollama.server_port}",
    }
    code = "import harness_lab as lab; print(lab.load_model().chat('Hi').text)"
    output = subprocess.check_output([sys.executable, "-c", code], env=os.environ | variables)
    proxy.stop()
    assert output.strip() == b"Hello there"
    assert not proxy.requests
    assert not any("authorization" in headers for headers in ollama.headers)


@pytest.mark.parametrize("host", ["0.0.0.0", "localhost", "http://0.0.0.0:11434/"])
def test_wildcard_address_becomes_loopback(host):
    url = OllamaServer(host).url
    assert (url.host, url.port) == ("127.0.0.1", 11434)


def test_malformed_host_raises_invalid_input():
    with pytest.raises(InvalidInputError, match="OLLAMA_HOST"):
        OllamaServer("host:port")


def test_inline_thinking_is_separated_from_the_text(ollama):
    ollama.chat = lambda body: build_reply_lines("<think>\nHmm\n", "</think>\n\n42")
    reply = lab.load_model().chat("Hi")
    assert (reply.text, reply.thinking) == ("42", "Hmm")


def test_unrequested_thinking_is_retried_with_the_reasoning_budget(ollama):
    def chat(body):
        has_budget = body["options"]["num_predict"] > 1000
        return (
            build_reply_lines("42", thinking="Hmm")
            if has_budget
            else build_reply_lines(reason="length", thinking="Hm")
        )

    ollama.chat = chat
    reply = lab.load_model().chat("Hi", max_tokens=5)
    assert (reply.text, reply.cut_short, reply.prompt_tokens) == ("42", False, 14)


def test_ignored_schema_is_retried_with_thinking(ollama):
    ollama.capabilities = ["completion", "thinking"]
    ollama.chat = lambda body: build_reply_lines('{"a": 1}' if body["think"] else "a is 1")
    assert lab.load_model().chat("Hi", schema={"type": "object"}).text == '{"a": 1}'


def test_unsupported_thinking_is_dropped_with_one_warning(ollama, caplog):
    model = lab.load_model()
    for prompt in ("Hi", "Ho"):
        model.chat(prompt, think=True)
    assert [body["think"] for body in ollama.get_bodies()] == [False, False]
    assert caplog.text.count("does not support thinking") == 1


@pytest.mark.parametrize(("suffix", "expected"), [("", True), ("<end><assistant>", False)])
def test_capabilities_come_from_the_server(ollama, suffix, expected):
    ollama.capabilities, ollama.template = ["completion", "tools"], "{{ .Prompt }}"
    ollama.chat = lambda body: [
        {"_debug_info": {"rendered_template": body["messages"][-1]["content"] + suffix}}
    ]
    capabilities = lab.load_model().get_capabilities()
    assert capabilities - {"prefill"} == {"tools", "logprobs", "embeddings"}
    assert ("prefill" in capabilities) is expected


def test_model_details_are_fetched_once_for_each_digest(ollama):
    model = lab.load_model()
    for prompt in "abc":
        model.chat(prompt, tools=TOOLS)
    assert [len(ollama.get_bodies(path)) for path in ("/api/show", "/api/version")] == [1, 1]
    ollama.models[f"{model.name}:latest"], ollama.capabilities = "bbb", ["completion", "tools"]
    assert model.chat("a", tools=TOOLS).source == "live"
    assert ["tools" in body for body in ollama.get_bodies()] == [False, False, False, True]


def test_native_tool_call_round_trip(ollama):
    ollama.capabilities = ["completion", "tools"]
    call = {"function": {"name": "read", "arguments": {"file": "a.txt"}}}
    responses = iter([build_reply_lines(tool_calls=[call]), build_reply_lines("42")])
    ollama.chat = lambda body: next(responses)
    assert lab.Agent(NATIVE_HARNESS)(TASK).answer == "42"
    assert ollama.get_bodies()[0]["tools"][0]["function"]["parameters"]["required"] == ["file"]
    assert ollama.get_bodies()[1]["messages"][-1] == {"role": "tool", "content": "42"}


def test_every_tool_call_is_returned_with_its_id(ollama):
    calls = [{"id": "x", "function": {"name": "a"}}, {"function": {"name": "b"}}]
    ollama.chat = lambda body: build_reply_lines(tool_calls=calls)
    assert list(lab.load_model().chat("Hi").tool_calls) == [
        {"name": "a", "arguments": {}, "id": "x"},
        {"name": "b", "arguments": {}},
    ]


def test_model_without_tool_support_gets_the_tools_in_its_prompt(ollama):
    responses = iter(
        [
            build_reply_lines('{"name": "read", "arguments": {"file": "a.txt"}}'),
            build_reply_lines("42"),
        ]
    )
    ollama.chat = lambda body: next(responses)
    assert lab.Agent(NATIVE_HARNESS)(TASK).answer == "42"
    body = ollama.get_bodies()[-1]
    assert "tools" not in body
    assert [m["role"] for m in body["messages"]] == ["system", "user", "assistant", "user"]
    assert '"name": "read"' in body["messages"][0]["content"]


def test_log_probabilities_are_cached(ollama):
    entry = {"token": "a", "logprob": -0.5, "top_logprobs": [{"token": "b", "logprob": -2}]}
    ollama.chat = lambda body: [{"logprobs": [entry]}, *build_reply_lines("a")]
    live, cached = (lab.load_model().chat("Hi", logprobs=2) for _ in range(2))
    assert live.tokens == cached.tokens
    assert (cached.tokens[0].logprob, cached.tokens[0].alternatives) == (-0.5, {"b": -2})


def test_embeddings_keep_their_order_and_are_requested_once(ollama):
    model = lab.load_model()
    assert model.embed(["abc", "", "abc"])[:, 0].tolist() == [3, 1, 3]
    assert model.embed(["de", "abc"])[:, 0].tolist() == [2, 3]
    assert [body["input"] for body in ollama.get_bodies("/api/embed")] == [["abc", " "], ["de"]]
    assert ollama.get_bodies("/api/embed")[0]["truncate"] is False
    with pytest.raises(PromptTooLong, match="split"):
        model.embed(["x" * 2000])
