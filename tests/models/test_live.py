"""Against a real Ollama with the reference models: `pytest -m live`."""

import json

import pytest

import harness_lab as lab
from harness_lab import settings
from harness_lab.course.record import execute_notebook
from harness_lab.errors import PromptTooLong
from harness_lab.notebooks import find_lessons

pytestmark = pytest.mark.live


@pytest.fixture
def model(monkeypatch):
    monkeypatch.setenv("HARNESS_LAB_MODE", "live")
    return lab.load_model(settings.SMOLLM2_135M_MODEL)


def test_tokenization_matches_training(model):
    """Ollama's own import of this model reads each ` ==` as more than one token."""
    short, long = (model.chat("a" + " ==" * n, max_tokens=1).prompt_tokens for n in (1, 11))
    assert long - short == 10


def test_a_prefill_is_continued(model):
    messages = [lab.user("Count to ten."), lab.assistant("One, two, three, four,")]
    assert model.chat(messages, max_tokens=3).text.startswith(" five")


def test_a_streamed_reply_has_log_probabilities_and_stops_at_max_tokens(model):
    chunks = []
    reply = model.chat("Tell me a long story.", chunks.append, max_tokens=5, logprobs=3)
    assert (reply.stop, reply.reply_tokens) == ("length", 5)
    assert "".join(chunks) == "".join(token.text for token in reply.tokens) == reply.text
    assert len(reply.tokens[0].alternatives) == 3


def test_a_schema_constrains_the_reply(model):
    schema = {"type": "object", "properties": {"pet": {"enum": ["cat"]}}, "required": ["pet"]}
    assert json.loads(model.chat("Hi", schema=schema).text) == {"pet": "cat"}


@pytest.mark.parametrize("turn_count", [1, 30])
def test_neither_a_long_message_nor_a_long_history_is_truncated(model, turn_count):
    history = [lab.user("word " * (6000 // turn_count)), lab.assistant("Yes.")] * turn_count
    with pytest.raises(PromptTooLong):
        model.chat([*history, lab.user("And?")])


def test_embeddings_match_the_recorded_vectors(model, monkeypatch):
    texts = ["I bought a fishing rod.", "I moved house and now live in Oslo."]
    with monkeypatch.context() as patch:
        patch.setenv("HARNESS_LAB_MODE", "replay")
        expected = model.embed(texts)
    assert (model.embed(texts) * expected).sum(axis=1).min() > 0.999


def test_embeddings_rank_by_meaning_and_reject_a_text_that_is_too_long(model):
    cat, kitten, tax = model.embed(["a cat", "a kitten", "income tax"])
    assert cat @ kitten > cat @ tax + 0.3
    with pytest.raises(PromptTooLong):
        model.embed(["word " * 2000])


@pytest.mark.parametrize("path", find_lessons([]), ids=lambda path: path.stem)
def test_no_cell_depends_on_a_particular_reply(path, model):
    if "weights" in path.stem:
        pytest.importorskip("peft", reason="needs the weights extra")
    notebook = execute_notebook(path, HARNESS_LAB_MODEL=model.name, HARNESS_LAB_SAMPLE="2")
    outputs = json.dumps([cell.get("outputs") for cell in notebook.cells])
    assert "Replies: live" in outputs
    assert "Replies: recorded" not in outputs
