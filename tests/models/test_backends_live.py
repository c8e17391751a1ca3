"""Both back ends against real servers: `pytest -m live`.

`llama-server` must be on the PATH. It loads the GGUF files of the models installed in Ollama.
"""

import json
import re
import shutil
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

import harness_lab as lab
from harness_lab import settings
from harness_lab.errors import PromptTooLong, Unavailable
from harness_lab.models.ollama_server import OllamaServer

pytestmark = pytest.mark.live

API_KEY = "sk-live-test-0123456789"
TOOL_MODEL = "harness-lab-granite"
PARAMETERS = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
FUNCTION = {"name": "get_temperature", "description": "Of one city.", "parameters": PARAMETERS}
TOOLS = [{"type": "function", "function": FUNCTION}]


def find_gguf(name):
    server = OllamaServer()
    if not server.has_model(name):
        pytest.skip(f"needs the model {name} in Ollama")
    path = Path(re.search(r"(?m)^FROM (.+)$", server.client.show(name).modelfile)[1])
    if not path.exists():
        pytest.skip("needs Ollama's model store on this machine")
    return path


@contextmanager
def run_llama_server(name, *options):
    if not (program := shutil.which("llama-server")):
        pytest.skip("needs llama-server on the PATH")
    with socket.create_server(("127.0.0.1", 0)) as reserved:
        port = reserved.getsockname()[1]
    command = [program, "-m", find_gguf(name), "--host", "127.0.0.1", "--port", str(port)]
    command += ["--api-key", API_KEY, "--threads", "1", *options]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            wait_until_healthy(process, f"http://127.0.0.1:{port}/health")
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            process.kill()


def wait_until_healthy(process, url):
    deadline = time.monotonic() + 120
    while process.poll() is None and time.monotonic() < deadline:
        try:
            return httpx.get(url, trust_env=False, verify=False).raise_for_status()
        except httpx.HTTPError:
            time.sleep(0.2)
    pytest.fail(f"llama-server did not start; its exit status is {process.poll()}")


@pytest.fixture(scope="module")
def small_server_url():
    with run_llama_server(settings.SMOLLM2_135M_MODEL, "-c", "1024", "--parallel", "2") as url:
        yield url


@pytest.fixture
def connect(monkeypatch):
    def load_model(url):
        monkeypatch.setenv("HARNESS_LAB_BASE_URL", url)
        monkeypatch.setenv("HARNESS_LAB_API_KEY", API_KEY)
        return lab.load_model("any-name")

    return load_model


@pytest.fixture
def model(connect, small_server_url):
    return connect(small_server_url)


def test_streaming_usage_and_log_probabilities(model):
    chunks = []
    reply = model.chat("Tell me a long story.", chunks.append, max_tokens=5, logprobs=3)
    assert (reply.stop, reply.reply_tokens, reply.source) == ("length", 5, "live")
    assert "".join(chunks) == "".join(token.text for token in reply.tokens) == reply.text
    assert len(reply.tokens[0].alternatives) == 3
    assert model.chat("Tell me a long story.", max_tokens=5, logprobs=3).source == "cached"


def test_prefill_is_continued_up_to_the_stop_sequence(model):
    messages = [lab.user("Count to ten."), lab.assistant("One, two, three, four,")]
    assert model.chat(messages, max_tokens=5, stop=[","]).text == " five"


def test_concurrent_requests_each_follow_their_own_schema(model):
    def request_constant(value):
        return json.loads(model.chat("Hi", schema={"const": value}, max_tokens=30).text)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(request_constant, "abcd")) == list("abcd")


def test_long_prompt_raises_prompt_too_long(model):
    with pytest.raises(PromptTooLong):
        model.chat("word " * 2000)


def test_tools_reach_the_prompt(model):
    without_tools, with_tools = (model.chat("Hi", max_tokens=1, tools=t) for t in ((), TOOLS))
    assert with_tools.prompt_tokens > without_tools.prompt_tokens + 30


def test_server_without_embeddings_says_so(model):
    assert "embeddings" not in model.get_capabilities()
    with pytest.raises(Unavailable, match="does not support embeddings"):
        model.embed(["a cat"])


def test_wrong_api_key_is_reported(model, monkeypatch):
    monkeypatch.setenv("HARNESS_LAB_API_KEY", "wrong")
    with pytest.raises(Unavailable, match="denied access"):
        model.chat("Hi")


def test_embeddings_agree_with_ollama(connect):
    texts = ["a cat", "income tax"]
    expected = lab.load_model().embed(texts)
    with run_llama_server(settings.EMBEDDING_MODEL, "--embeddings") as url:
        assert (connect(url).embed(texts) * expected).sum(axis=1).min() > 0.99
        with pytest.raises(PromptTooLong):
            connect(url).embed(["word " * 2000])


def test_tool_calls_have_ids_and_their_results_are_read(connect):
    messages = [lab.user("What is the temperature in Paris, and in Rome?")]
    with run_llama_server(TOOL_MODEL, "-c", "1024") as url:
        model = connect(url)
        calls = model.chat(messages, tools=TOOLS).tool_calls
        assert [call["arguments"]["city"] for call in calls] == ["Paris", "Rome"]
        assert len({call["id"] for call in calls}) == 2
        functions = [{"function": call} for call in calls]
        messages.append({"role": "assistant", "content": "", "tool_calls": functions})
        messages += [{"role": "tool", "content": result} for result in ("17 C", "29 C")]
        reply = model.chat(messages, tools=TOOLS, max_tokens=40, logprobs=1)
        assert re.search("Paris.*17.*Rome.*29", reply.text, re.DOTALL)
        assert reply.tokens
        prefilled = [lab.user("Count to ten."), lab.assistant("One, two, three, four,")]
        assert model.chat(prefilled, tools=TOOLS, max_tokens=1, logprobs=1).text == " five"
        truncated = model.chat(messages[:1], tools=TOOLS, max_tokens=14)
        assert truncated.cut_short or truncated.format_error


def test_ollama_reports_the_capabilities_of_a_reference_model():
    capabilities = lab.load_model(settings.SMOLLM2_135M_MODEL).get_capabilities()
    assert capabilities == {"tools", "logprobs", "prefill", "embeddings"}


def test_ollama_repetition_abort_is_a_reply():
    model = lab.load_model(settings.SMOLLM2_135M_MODEL)
    messages = [lab.user("Write 500 zeros."), lab.assistant("0" * 40)]
    reply = model.chat(messages, max_tokens=200)
    assert (reply.stop, set(reply.text)) == ("repeating", {"0"})
    assert reply.prompt_tokens > 40
