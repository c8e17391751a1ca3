"""The converted models against their PyTorch checkpoints and Jinja templates: `pytest -m live`."""

import json
import math
import re
import statistics
from functools import cache

import pytest

import harness_lab as lab
from harness_lab.models.install import (
    GRANITE_MODEL,
    REFERENCE_MODELS,
    SMOLLM3_MODEL,
    download_checkpoint,
)
from harness_lab.models.ollama_server import OllamaServer
from tests.models.test_backends_live import API_KEY, run_llama_server

pytestmark = pytest.mark.live


def make_tool(name, description, **parameters):
    """Keys are in the order in which Ollama serializes them."""
    properties = {key: {"type": "string", "description": text} for key, text in parameters.items()}
    schema = {"type": "object", "required": list(parameters), "properties": properties}
    function = {"name": name, "description": description, "parameters": schema}
    return {"type": "function", "function": function}


def make_message(role, content, *cities):
    calls = [{"function": {"name": "get_weather", "arguments": {"city": city}}} for city in cities]
    return {"role": role, "content": content} | ({"tool_calls": calls} if calls else {})


TOOLS = [
    make_tool("get_weather", "Get a city's weather.", city="The name, such as 台北"),
    make_tool("run_sql", "Run a query: a<b, b>c & so on.\nRead-only.", query="SQL"),
]
SYSTEM, USER = make_message("system", "Be brief."), make_message("user", "Weather in Paris?")
CONVERSATIONS = {
    "user": ([USER], []),
    "system": ([SYSTEM, USER], []),
    "history": ([USER, make_message("assistant", "Dry."), make_message("user", "台北呢?")], []),
    "prefill": ([SYSTEM, USER, make_message("assistant", "It is")], []),
    "tools": ([USER], TOOLS),
    "system and tools": ([SYSTEM, USER], TOOLS),
    "one call": ([USER, make_message("assistant", "", "Paris"), make_message("tool", "9")], TOOLS),
    "two calls": (
        [
            USER,
            make_message("assistant", "Both.", 'a<b, "c": \\u003c\\', "台北"),
            make_message("tool", "9"),
            make_message("tool", "25"),
            make_message("assistant", "Cold, then warm."),
            USER,
        ],
        TOOLS,
    ),
}
PROMPTS = [
    "The capital of France is",
    "def add(a, b):\n    return a",
    "Tom had 12 apples and ate 5 of them. He now has",
    "SELECT name, COUNT(*) FROM orders WHERE total > 10",
    "Ann keeps the red key. Bob keeps the blue key. Eve keeps the green key. The blue key is with",
    "Once upon a time, in a village by the sea, there lived a",
]


@pytest.fixture
def server(name):
    server = OllamaServer()
    if REFERENCE_MODELS[name].optional and name not in server.list_digests():
        pytest.skip(f"{name} is not installed")
    return server


@pytest.fixture
def model(server, name):
    return lab.load_model(name)


@cache
def load_tokenizer(name):
    transformers = pytest.importorskip("transformers", reason="needs the weights extra")
    return transformers.AutoTokenizer.from_pretrained(download_checkpoint(REFERENCE_MODELS[name]))


def inline_tool_calls(message):
    """SmolLM3's Jinja template ignores `tool_calls`, and expects them in the content."""
    calls = [json.dumps(c["function"], ensure_ascii=False) for c in message.get("tool_calls", ())]
    parts = [message["content"], *(f"<tool_call>\n{call}\n</tool_call>" for call in calls)]
    return {"role": message["role"], "content": "\n".join(filter(None, parts))}


def render_with_jinja(name, messages, tools=(), think=False):
    is_prefill = messages[-1]["role"] == "assistant"
    prompt = load_tokenizer(name).apply_chat_template(
        [inline_tool_calls(m) for m in messages] if name == SMOLLM3_MODEL else messages,
        tools=list(tools) or None,
        tokenize=False,
        enable_thinking=think,
        add_generation_prompt=not is_prefill,
        continue_final_message=is_prefill,
    )
    prompt += "<think>\n" if think and not is_prefill else ""
    return re.sub("Today Date: .*", "Today Date: 08 July 2025", prompt)


def post_request(server, path, name, **body):
    options = {"num_ctx": 4096, "num_predict": 1, "temperature": 0}
    [response] = server.stream(path, {"model": name, "stream": False, "options": options, **body})
    return response


@pytest.mark.parametrize("conversation", CONVERSATIONS)
@pytest.mark.parametrize(
    ("name", "think"), [(GRANITE_MODEL, False), (SMOLLM3_MODEL, False), (SMOLLM3_MODEL, True)]
)
def test_the_ollama_template_renders_like_the_jinja_template(server, name, think, conversation):
    messages, tools = CONVERSATIONS[conversation]
    body = {"messages": messages, "tools": tools, "think": think, "_debug_render_only": True}
    rendered = post_request(server, "/api/chat", name, **body)["_debug_info"]["rendered_template"]
    assert rendered == render_with_jinja(name, messages, tools, think)


@pytest.mark.parametrize("name", [GRANITE_MODEL, SMOLLM3_MODEL])
def test_the_token_count_equals_the_tokenizers(server, name):
    prompt = render_with_jinja(name, *CONVERSATIONS["two calls"]) + "x == 1234567\n\n    I'LL 🙂"
    response = post_request(server, "/api/generate", name, prompt=prompt, raw=True)
    assert response["prompt_eval_count"] == len(load_tokenizer(name).encode(prompt))


@pytest.mark.parametrize(
    ("name", "tolerance"), [("harness-lab-135m", 0.05), (GRANITE_MODEL, 0.05), (SMOLLM3_MODEL, 0.2)]
)
def test_next_token_probabilities_match_pytorch(server, name, tolerance):
    """The mean total variation distance over Ollama's 20 likeliest tokens is within `tolerance`."""
    tokenizer = load_tokenizer(name)
    import torch
    import transformers

    network = transformers.AutoModelForCausalLM.from_pretrained(
        tokenizer.name_or_path, dtype="float32"
    )
    distances = []
    for text in PROMPTS:
        response = post_request(
            server, "/api/generate", name, prompt=text, raw=True, logprobs=True, top_logprobs=20
        )
        with torch.no_grad():
            logits = network(**tokenizer(text, return_tensors="pt")).logits[0, -1]
        top = logits.softmax(-1).topk(200)
        expected = dict(zip(map(tokenizer.decode, top.indices), top.values.tolist(), strict=True))
        differences = [
            abs(math.exp(entry["logprob"]) - expected.get(entry["token"], 0))
            for entry in response["logprobs"][0]["top_logprobs"]
        ]
        distances.append(sum(differences) / 2)
    assert statistics.mean(distances) < tolerance


@pytest.mark.parametrize("name", [GRANITE_MODEL, SMOLLM3_MODEL])
def test_a_prefill_is_continued(model):
    messages = [lab.user("Count to ten."), lab.assistant("One, two, three, four,")]
    assert model.chat(messages, max_tokens=3).text.startswith(" five")


@pytest.mark.parametrize("name", [GRANITE_MODEL, SMOLLM3_MODEL])
def test_tool_calls_are_parsed(model):
    reply = model.chat("What is the weather in Paris?", tools=TOOLS[:1])
    calls = [(call["name"], call["arguments"]) for call in reply.tool_calls]
    assert calls == [("get_weather", {"city": "Paris"})]


@pytest.mark.parametrize("name", [GRANITE_MODEL, SMOLLM3_MODEL])
def test_an_agent_answers_from_a_native_tool_result(model):
    def get_weather(city: str) -> str:
        """Get the temperature in a city."""
        return "17 degrees"

    agent = lab.Agent(lab.Harness(format="native", tools=[get_weather]), model)
    trace = agent("What is the temperature in Paris?")
    assert "17" in trace.answer


@pytest.mark.parametrize("name", [SMOLLM3_MODEL])
@pytest.mark.parametrize("think", [False, True])
def test_thinking_is_separate_from_the_answer(model, think):
    reply = model.chat([SYSTEM, lab.user("What is 2 + 3?")], think=think)
    assert bool(reply.thinking) == think
    assert "5" in reply.text
    assert "think>" not in reply.text + reply.thinking


@pytest.mark.parametrize("name", [GRANITE_MODEL, SMOLLM3_MODEL])
def test_llama_server_renders_the_same_prompt_and_parses_tool_calls(server, name, monkeypatch):
    messages, _ = CONVERSATIONS["one call"]
    tools = TOOLS[:1]
    expected_count = len(load_tokenizer(name).encode(render_with_jinja(name, messages, tools)))
    with run_llama_server(name, "-c", "1024") as url:
        monkeypatch.setenv("HARNESS_LAB_BASE_URL", url)
        monkeypatch.setenv("HARNESS_LAB_API_KEY", API_KEY)
        model = lab.load_model(name)
        [call] = model.chat([USER], tools=tools).tool_calls
        assert (call["name"], call["arguments"]) == ("get_weather", {"city": "Paris"})
        assert model.chat(messages, tools=tools, max_tokens=1).prompt_tokens == expected_count


@pytest.mark.parametrize("name", ["harness-lab-360m", "harness-lab-1.7b"])
def test_llama_server_runs_smollm2_with_its_default_template(server, name, monkeypatch):
    expected = lab.load_model(name).chat([SYSTEM, USER], max_tokens=1)
    with run_llama_server(name, "-c", "256") as url:
        monkeypatch.setenv("HARNESS_LAB_BASE_URL", url)
        monkeypatch.setenv("HARNESS_LAB_API_KEY", API_KEY)
        reply = lab.load_model(name).chat([SYSTEM, USER], max_tokens=1)
    assert (reply.text, reply.prompt_tokens) == (expected.text, expected.prompt_tokens)
