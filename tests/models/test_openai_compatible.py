import json
import logging
import os
import pickle
import random
import subprocess
import sys
import time
import traceback
from email.utils import formatdate
from types import SimpleNamespace

import pytest

import harness_lab as lab
from harness_lab import recordings, settings
from harness_lab.errors import InvalidInputError, LabError, PromptTooLong, Unavailable
from harness_lab.models import openai_server
from harness_lab.models.api_key import REDACTED
from harness_lab.models.backend import FORMAT_ERROR_MESSAGE
from harness_lab.models.openai_compatible import convert_messages
from tests.fake_openai import FakeOpenAI, Response, build_error, build_stream

API_KEY = "sk-test/0123456789abcdef"
TOOLS = [{"type": "function", "function": {"name": "read", "parameters": {"type": "object"}}}]


@pytest.fixture
def server(monkeypatch):
    fake = FakeOpenAI()
    monkeypatch.setenv("HARNESS_LAB_BASE_URL", fake.url)
    monkeypatch.setenv("HARNESS_LAB_API_KEY", API_KEY)
    monkeypatch.setenv("HARNESS_LAB_MODEL", "small")
    yield fake
    fake.stop()


@pytest.fixture
def other_server():
    fake = FakeOpenAI()
    yield fake
    fake.stop()


@pytest.fixture
def delays(monkeypatch):
    """The durations that the retry loop sleeps. The sleeps are skipped."""
    durations = []
    clock = SimpleNamespace(sleep=durations.append, monotonic=time.monotonic, time=time.time)
    monkeypatch.setattr(openai_server, "time", clock)
    return durations


def build_call_delta(index, arguments, name=None, call_id=None):
    function = {"name": name, "arguments": arguments}
    return {"tool_calls": [{"index": index, "id": call_id, "function": function}]}


def build_call_message(*call_ids):
    calls = [{"function": {"name": "read", "arguments": {}}} for _ in call_ids]
    calls = [call | ({"id": id_} if id_ else {}) for call, id_ in zip(calls, call_ids, strict=True)]
    return {"role": "assistant", "content": "", "tool_calls": calls}


def test_reply_is_streamed_counted_and_cached(server):
    chunks = []
    reply = lab.load_model().chat("Hi", chunks.append, stop=["\n"], max_tokens=9)
    assert (chunks, reply.prompt_tokens, reply.reply_tokens) == (["Hi", " you"], 7, 2)
    [body] = server.get_bodies()
    assert (body["model"], body["stop"], body["max_tokens"]) == ("small", ["\n"], 9)
    assert "top_k" not in body
    server.stop()
    cached = lab.load_model().chat("Hi", stop=["\n"], max_tokens=9)
    assert (reply.source, cached.source, cached.text) == ("live", "cached", "Hi you")


def test_schema_is_sent_as_response_format(server):
    server.chat = lambda body: build_stream("{}")
    lab.load_model().chat("Hi", schema={"type": "object"})
    assert server.get_bodies()[0]["response_format"]["json_schema"]["schema"] == {"type": "object"}


@pytest.mark.parametrize("field", ["reasoning_content", "reasoning"])
def test_reasoning_is_separated_from_the_text(server, field):
    server.chat = lambda body: build_stream({field: "Hm"}, {field: "m"}, "42")
    reply = lab.load_model().chat("Hi", think=True)
    assert (reply.thinking, reply.text) == ("Hmm", "42")


def test_log_probabilities_with_tools_use_an_unstreamed_request(server):
    entry = {"token": "a", "logprob": -0.5, "top_logprobs": [{"token": "b", "logprob": -2}]}
    choice = {"message": {"content": "a"}, "logprobs": {"content": [entry]}}
    server.chat = lambda body: {"choices": [choice | {"finish_reason": "length"}]}
    reply = lab.load_model().chat("Hi", logprobs=2, tools=TOOLS)
    assert (reply.text, reply.stop, reply.tokens[0].alternatives) == ("a", "length", {"b": -2})
    assert server.get_bodies()[0]["stream"] is False


def test_prefill_is_removed_from_an_unstreamed_reply_of_llama_server(server):
    server.models = [{"id": "small", "owned_by": "llamacpp"}]
    logprobs = {"content": [{"token": " two", "logprob": -1}]}
    choice = {"message": {"content": "One, two"}, "logprobs": logprobs, "finish_reason": "stop"}
    server.chat = lambda body: {"choices": [choice]}
    messages = [lab.user("Count."), lab.assistant("One,")]
    assert lab.load_model().chat(messages, logprobs=1, tools=TOOLS).text == " two"


def test_missing_log_probabilities_raise_one_sentence(server):
    with pytest.raises(Unavailable, match="does not report log-probabilities"):
        lab.load_model().chat("Hi", logprobs=2)
    assert recordings.count_cached_entries() == 0


def test_missing_usage_is_estimated_with_a_warning(server, caplog):
    server.chat = lambda body: build_stream("a", "b")[:-1]
    reply = lab.load_model().chat("x" * 400)
    assert 90 < reply.prompt_tokens < 110
    assert reply.reply_tokens > 0
    assert "token counts are estimates" in caplog.text


def test_tool_call_fragments_are_joined_for_any_chunking(server):
    rng, model = random.Random(0), lab.load_model()
    for sample in range(20):
        expected = [
            {"name": f"tool{n}", "arguments": {"text": f'台北 "{rng.random()}"\n'}, "id": f"id{n}"}
            for n in range(rng.randint(1, 3))
        ]
        deltas = []
        for index, call in enumerate(expected):
            deltas.append(build_call_delta(index, "", call["name"], call["id"]))
            text, size = json.dumps(call["arguments"]), rng.randint(1, 9)
            deltas += [
                build_call_delta(index, text[n : n + size]) for n in range(0, len(text), size)
            ]
        server.chat = lambda body, deltas=deltas: build_stream(*deltas, finish_reason="tool_calls")
        assert list(model.chat("Hi", tools=TOOLS, sample=sample).tool_calls) == expected


@pytest.mark.parametrize(
    "response",
    [
        build_stream(build_call_delta(0, '{"file": ', "read")),
        build_stream(build_call_delta(0, "[1]", "read")),
        build_stream(build_call_delta(0, "{}", "read"), build_call_delta(1, "{}")),
        build_error(500, "Failed to parse input at pos 12: <tool_call>"),
        [{"error": {"message": "Failed to parse input at pos 12"}}],
    ],
)
def test_unparsable_tool_call_is_a_format_error(server, response):
    server.chat = lambda body: build_stream("<") if body["max_tokens"] == 1 else response
    reply = lab.load_model().chat("Hi", tools=TOOLS)
    assert (reply.format_error, reply.tool_calls) == (FORMAT_ERROR_MESSAGE, ())
    assert reply.prompt_tokens == 7


def test_agent_sends_the_tool_result_with_the_id_of_its_call(server):
    call = build_call_delta(0, '{"file": "a.txt"}', "read", "x")
    responses = iter([build_stream(call, finish_reason="tool_calls"), build_stream("42")])
    server.chat = lambda body: next(responses)
    agent = lab.Agent(lab.Harness(format="native", tools=["read"]))
    assert agent(lab.Task("Read it.", {"a.txt": "42"})).answer == "42"
    *_, call_message, result = server.get_bodies()[1]["messages"]
    [call] = call_message["tool_calls"]
    assert json.loads(call["function"]["arguments"]) == {"file": "a.txt"}
    assert result == {"role": "tool", "content": "42", "tool_call_id": call["id"]}


def test_tool_results_are_paired_by_id_or_by_position():
    messages = convert_messages(
        [
            build_call_message(None, None),
            {"role": "tool", "content": "first"},
            {"role": "tool", "content": "second"},
            build_call_message("call_1", "call_2"),
            {"role": "tool", "content": "b", "tool_call_id": "call_2", "tool_name": "read"},
            {"role": "tool", "content": "a", "tool_call_id": "call_1", "tool_name": "read"},
            build_call_message(None),
            lab.assistant("no call"),
            {"role": "tool", "content": "format error"},
        ]
    )
    assert [(m["tool_call_id"], m["content"]) for m in messages if m["role"] == "tool"] == [
        ("call00001", "first"),
        ("call00002", "second"),
        ("call_2", "b"),
        ("call_1", "a"),
        ("call00003", ""),
    ]
    assert messages[-1] == lab.user("format error")


def test_llama_server_template_without_tools_gets_them_in_the_prompt(server):
    server.models = [{"id": "small", "owned_by": "llamacpp"}]
    server.properties = {"chat_template": "x", "chat_template_caps": {"supports_tools": False}}
    model = lab.load_model()
    model.chat("Hi", tools=TOOLS)
    [body] = server.get_bodies()
    assert "tools" not in body
    assert '"name": "read"' in body["messages"][0]["content"]
    assert model.get_capabilities() == {"logprobs", "prefill"}


@pytest.mark.parametrize("engine", ["vllm", "other"])
def test_prefill_is_requested_from_vllm_and_warned_about_elsewhere(server, caplog, engine):
    server.models = [{"id": "small", "owned_by": engine}]
    lab.load_model().chat([lab.user("Count."), lab.assistant("One,")])
    assert ("continue_final_message" in server.get_bodies()[0]) is (engine == "vllm")
    assert ("prefill" in caplog.text) is (engine == "other")


def test_embeddings_are_ordered_and_normalized(server, monkeypatch):
    monkeypatch.setenv("HARNESS_LAB_EMBEDDING_MODEL", "embedder")
    items = [{"index": 1, "embedding": [0, 2]}, {"index": 0, "embedding": [5, 0]}]
    server.embed = lambda body: {"data": items}
    assert lab.load_model().embed(["a", "b"]).tolist() == [[1, 0], [0, 1]]
    assert server.get_bodies("/v1/embeddings")[0]["model"] == "embedder"
    with pytest.raises(Unavailable, match="2 vectors for 1 texts"):
        lab.load_model().embed(["c"])


def test_missing_embeddings_raise_one_sentence(server):
    with pytest.raises(Unavailable, match="does not support embeddings"):
        lab.load_model().embed(["a"])


@pytest.mark.parametrize(
    "response",
    [
        build_error(400, "request (610 tokens) exceeds the available context size (512 tokens)"),
        build_error(400, "This model's maximum context length is 8192 tokens."),
        Response({"error": {"message": "Too long.", "code": "context_length_exceeded"}}, 400),
        Response({"error": "Trying to keep the first 9 tokens when context the overflows."}, 400),
    ],
)
def test_context_overflow_raises_until_the_server_has_a_larger_window(server, response):
    server.chat = lambda body: response
    with pytest.raises(PromptTooLong, match="larger context window"):
        lab.load_model().chat("Hi")
    server.chat = lambda body: build_stream("Fits")
    assert lab.load_model().chat("Hi").text == "Fits"


def test_explicit_context_limits_the_prompt(server):
    with pytest.raises(PromptTooLong, match="HARNESS_LAB_CONTEXT"):
        lab.load_model(context=7).chat("Hi")


@pytest.mark.parametrize(
    ("response", "expected"),
    [
        (build_error(500, "engine\ndied"), "engine died.*restart"),
        (build_error(401, "bad key"), "HARNESS_LAB_API_KEY"),
        (build_error(404, "no such model"), "has no model 'small'.*HARNESS_LAB_MODEL"),
        (build_error(400, '"auto" tool choice requires a parser'), "does not support"),
        (build_stream("Half", "way")[:2], "closed the stream"),
        ([*build_stream("Half")[:1], {"error": {"message": "crash"}}], "crash"),
        (build_stream("Half", finish_reason="abort"), "finish_reason='abort'"),
        (Response("<html>"), "not respond in OpenAI's format"),
    ],
)
def test_server_fault_raises_one_sentence_and_is_not_retried_or_cached(server, response, expected):
    server.chat = lambda body: response
    with pytest.raises(Unavailable, match=expected) as raised:
        lab.load_model().chat("Hi")
    assert "\n" not in str(raised.value)
    assert (len(server.get_bodies()), recordings.count_cached_entries()) == (1, 0)


def test_refused_connection_raises_unavailable(server):
    server.stop()
    with pytest.raises(Unavailable, match="not reachable.*HARNESS_LAB_BASE_URL"):
        lab.load_model().chat("Hi")


def test_read_timeout_raises_unavailable(server, monkeypatch):
    monkeypatch.setenv("HARNESS_LAB_TIMEOUT", "1")
    server.chat = lambda body: server.stopped.wait(30) and []
    with pytest.raises(Unavailable, match="timed out after 1 s"):
        lab.load_model().chat("Hi")


def test_rate_limit_is_retried_after_the_requested_delay(server, delays):
    responses = iter(
        [
            build_error(429, "slow down", retry_after="3"),
            build_error(503, "loading", retry_after=formatdate(time.time() + 100, usegmt=True)),
            build_error(429, "slow down", retry_after="soon"),
            build_stream("Done"),
        ]
    )
    server.chat = lambda body: next(responses)
    assert lab.load_model().chat("Hi").text == "Done"
    assert delays == [3, pytest.approx(75, abs=25), 1]


@pytest.mark.parametrize(("retry_after", "retry_count"), [("0", 6), ("3600", 0)])
def test_persistent_rate_limit_raises_unavailable(server, delays, retry_after, retry_count):
    server.chat = lambda body: build_error(429, "slow down", retry_after=retry_after)
    with pytest.raises(Unavailable, match="is busy"):
        lab.load_model().chat("Hi")
    assert len(delays) == retry_count


def test_server_without_a_model_list_is_usable(server):
    server.models = None
    assert [lab.load_model().chat("Hi").source for _ in range(2)] == ["live", "cached"]


def test_another_model_at_the_same_url_does_not_share_cache_entries(server):
    sources = []
    for size, created in [(1, 10), (1, 20), (2, 20)]:
        server.models = [{"id": "file.gguf", "created": created, "meta": {"size": size}}]
        sources.append(lab.load_model().chat("Hi").source)
    assert sources == ["live", "cached", "live"]


def test_equal_model_names_share_no_recordings_or_cache_entries(
    server, other_server, ollama, monkeypatch, tmp_path
):
    monkeypatch.setenv("HARNESS_LAB_MODEL", settings.DEFAULT_MODEL)
    with monkeypatch.context() as patch:
        patch.delenv("HARNESS_LAB_BASE_URL")
        patch.setenv("HARNESS_LAB_RECORDING_LOG", str(tmp_path / "lesson.jsonl"))
        lab.load_model().chat("Hi")
        patch.setattr(settings, "RECORDING_DIRECTORY", tmp_path)
        assert lab.load_model().chat("Hi").source == "recorded"
    monkeypatch.setattr(settings, "RECORDING_DIRECTORY", tmp_path)
    for url in (server.url, other_server.url):
        monkeypatch.setenv("HARNESS_LAB_BASE_URL", url)
        assert lab.load_model(context=4096).chat("Hi").source == "live"


@pytest.mark.parametrize("api_key", [API_KEY, ""])
def test_openai_and_proxy_variables_are_ignored(server, other_server, monkeypatch, api_key):
    monkeypatch.setenv("HARNESS_LAB_API_KEY", api_key)
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "ambient")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Authorization: ambient\nX-Token: ambient")
    for name in ("OPENAI_BASE_URL", "http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"):
        monkeypatch.setenv(name, other_server.url.removesuffix("/v1"))
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.setenv(name, "")
    assert lab.load_model().chat("Hi").text == "Hi you"
    assert not other_server.requests
    for _, headers, _ in server.requests:
        assert headers["authorization"] == (f"Bearer {api_key}" if api_key else None)
        assert "ambient" not in str(headers)


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://llm.example.org/v1", True),
        ("http://llm.example.org/v1", False),
        ("https://localhost/v1", False),
        ("https://gpu.local/v1", False),
        ("https://127.0.0.1/v1", False),
        ("https://[::1]/v1", False),
    ],
)
def test_only_https_to_a_public_host_can_use_a_proxy(url, expected):
    assert openai_server.can_use_proxy(url) is expected


def test_redirect_is_not_followed(server, other_server):
    server.chat = lambda body: Response({}, 307, {"location": f"{other_server.url}/x"})
    with pytest.raises(Unavailable, match="redirects are not followed"):
        lab.load_model().chat("Hi")
    assert not other_server.requests


def test_pickled_model_has_no_key_and_gets_none_for_another_url(server, other_server, monkeypatch):
    model = lab.load_model()
    model.chat("Hi")
    assert API_KEY.encode() not in (data := pickle.dumps(model))
    monkeypatch.setenv("HARNESS_LAB_BASE_URL", other_server.url)
    assert pickle.loads(data).chat("Ho").source == "live"
    assert "authorization" not in server.requests[-1][1]


@pytest.mark.parametrize(
    "response",
    [
        build_error(401, f"Incorrect key {API_KEY}"),
        build_error(500, "x" * 185 + API_KEY),
        build_error(400, f"maximum context length exceeded for {API_KEY}"),
        Response({"detail": [API_KEY]}, 422, {"x_request_id": API_KEY}, reason=API_KEY),
        Response({}, 302, {"location": f"/login?key={API_KEY}"}),
        [{"error": {"message": API_KEY}}],
        build_stream("x", finish_reason=API_KEY),
        build_stream("Key: ", *API_KEY, {"reasoning_content": API_KEY}),
        build_stream(build_call_delta(0, json.dumps({"key": API_KEY}), "read", API_KEY)),
    ],
)
def test_echoed_key_reaches_no_reply_error_log_or_cache(server, caplog, response):
    server.chat, chunks = lambda body: response, []
    with caplog.at_level(logging.DEBUG):
        try:
            outcome = repr(lab.load_model().chat("Hi", chunks.append))
        except LabError as error:
            outcome = "".join(traceback.format_exception(error))
    cache = b"".join(path.read_bytes() for path in settings.get_cache_directory().iterdir())
    assert "receive_response_headers" in caplog.text
    assert API_KEY[:14] not in outcome + "".join(chunks) + caplog.text + cache.decode("latin-1")


@pytest.mark.parametrize(
    ("api_key", "expected"), [(API_KEY, f"{REDACTED} sk-"), ("none", "none sk-")]
)
def test_streamed_text_equals_the_reply_after_redaction(server, monkeypatch, api_key, expected):
    monkeypatch.setenv("HARNESS_LAB_API_KEY", api_key)
    server.chat, chunks = lambda body: build_stream(*api_key, " sk-"), []
    assert lab.load_model().chat("Hi", chunks.append).text == "".join(chunks) == expected


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("HARNESS_LAB_BASE_URL", "127.0.0.1:1/hunter2"),
        ("HARNESS_LAB_BASE_URL", "http://127.0.0.1:hunter2/v1"),
        ("HARNESS_LAB_BASE_URL", "http://ann:hunter2@127.0.0.1:1/v1"),
        ("HARNESS_LAB_BASE_URL", "http://127.0.0.1:1/v1?key=hunter2"),
        ("HARNESS_LAB_API_KEY", "Bearer hunter2"),
        ("HARNESS_LAB_API_KEY", "“hunter2”"),
    ],
)
def test_malformed_setting_is_refused_without_its_value(server, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(InvalidInputError, match=name) as raised:
        lab.load_model().chat("Hi")
    assert "hunter2" not in str(raised.value)


def test_replay_imports_no_client(server):
    lab.load_model().chat("Hi")
    code = (
        "import sys, harness_lab as lab; assert lab.load_model().chat('Hi').source == 'cached';"
        "print(*{'openai', 'ollama', 'httpx', 'httpx2'} & sys.modules.keys())"
    )
    environment = os.environ | {"HARNESS_LAB_MODE": "replay"}
    assert not subprocess.check_output([sys.executable, "-c", code], env=environment).strip()
