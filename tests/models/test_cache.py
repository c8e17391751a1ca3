import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import harness_lab as lab
from harness_lab import settings
from harness_lab.errors import InvalidInputError, PromptTooLong
from harness_lab.models.base import Model, Reply
from harness_lab.models.cache import CachedModel
from tests.fake_ollama import FakeOllama

# Written by version 0.2.0, which sent OLD_REQUESTS and the two requests of the test to Ollama.
OLD_CACHE = Path(__file__).parents[1] / "data" / "v0_2_0" / "answers-v1.sqlite3"
CALL = {"function": {"name": "read", "arguments": {"file": "a.txt"}}}
OLD_REQUESTS = [
    {"prompt": "Name a river."},
    {"prompt": "台北在哪裡？", "temperature": 1, "sample": 2, "stop": ["\n"]},
    {"prompt": [lab.system("Count."), lab.user("Go."), lab.assistant("One, two,")]},
    {"prompt": "Pick.", "schema": {"enum": ["cat", "dog"]}, "logprobs": 2, "think": True},
    {
        "prompt": [
            lab.user("Read a.txt."),
            {"role": "assistant", "content": "", "tool_calls": [CALL]},
            {"role": "tool", "content": "42"},
        ],
        "tools": [{"type": "function", "function": {"name": "read"}}],
    },
]


class CountingModel(Model):
    name = settings.DEFAULT_MODEL

    def __init__(self):
        self.call_count = 0

    def complete(self, request, on_text=None):
        self.call_count += 1
        return Reply(f"call {self.call_count}")

    def embed(self, texts):
        self.call_count += 1
        return np.ones((len(texts), 1), np.float32)

    def get_capabilities(self):
        return frozenset({"embeddings"})


def test_cache_wraps_any_model():
    model = CachedModel(CountingModel())
    replies = [model.chat("Hi") for _ in range(2)]
    assert [(r.text, r.source) for r in replies] == [("call 1", "live"), ("call 1", "cached")]
    assert model.embed(["a"]).tolist() == model.embed(["a"]).tolist() == [[1]]
    assert model.model.call_count == 2
    assert model.get_capabilities() == {"embeddings"}


def test_custom_model_does_not_share_entries_with_ollama(ollama):
    lab.load_model().embed(["abc"])
    assert CachedModel(CountingModel()).embed(["abc"]).tolist() == [[1]]


def test_scripted_model_cannot_be_cached():
    with pytest.raises(InvalidInputError, match="only real replies"):
        CachedModel(lab.Scripted(["a"]))


def test_unpickled_model_uses_the_local_ollama_host(ollama, monkeypatch):
    model = lab.load_model(context=512)
    model.chat("Hi")
    worker_ollama = FakeOllama()
    monkeypatch.setenv("OLLAMA_HOST", worker_ollama.host)
    pickle.loads(pickle.dumps(model)).chat("Ho")
    worker_ollama.stop()
    assert [body["options"]["num_ctx"] for body in worker_ollama.get_bodies()] == [512]


def test_cache_of_version_0_2_0_answers_every_request():
    shutil.copy(OLD_CACHE, settings.get_cache_directory())
    model = lab.load_model(settings.SMOLLM2_135M_MODEL)
    replies = [model.chat(max_tokens=8, **request) for request in OLD_REQUESTS]
    assert {reply.source for reply in replies} == {"cached"}
    assert all(reply.prompt_tokens for reply in replies)
    assert replies[3].text in ('"cat"', '"dog"')
    assert len(replies[3].tokens[0].alternatives) == 2
    assert np.linalg.norm(model.embed(["an old cache entry"])) == pytest.approx(1, abs=0.01)
    with pytest.raises(PromptTooLong):
        model.chat("word " * 5000)


def test_recorded_request_imports_no_client(ollama, tmp_path, monkeypatch):
    monkeypatch.setenv("HARNESS_LAB_RECORDING_LOG", str(tmp_path / "lesson.jsonl"))
    lab.load_model().chat("Hi")
    code = (
        "import pathlib, sys, harness_lab as lab; from harness_lab import settings;"
        "settings.RECORDING_DIRECTORY = pathlib.Path(sys.argv[1]);"
        "assert lab.load_model().chat('Hi').source == 'recorded';"
        "print(*{'openai', 'ollama', 'httpx', 'httpx2'} & sys.modules.keys())"
    )
    assert not subprocess.check_output(
        [sys.executable, "-c", code, tmp_path], env=os.environ
    ).strip()
