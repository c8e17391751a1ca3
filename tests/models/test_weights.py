"""The caching of PyTorch steps, with a fake network. Lesson 15's live test has a real one."""

from importlib import metadata

import pytest

import harness_lab as lab
from harness_lab.errors import InvalidInputError, Unavailable
from harness_lab.models import weights

WORDS = ["a"]


def append_words(text):
    return [text + word for word in WORDS]


@lab.on_weights
def step(network, tokenizer, text):
    return network, [append_words(part) for part in text]


@pytest.fixture(autouse=True)
def fake_network(monkeypatch):
    monkeypatch.setattr(metadata, "version", lambda name: "1")
    monkeypatch.setattr(weights, "_load_network", lambda model: (model.repository[-13:-9], None))


def test_a_step_runs_once_for_its_arguments_and_model(monkeypatch):
    assert step("x") == (["360M", [["xa"]]], "live")
    assert step("x") == (["360M", [["xa"]]], "cached")
    assert step("y")[1] == "live"
    monkeypatch.setenv("HARNESS_LAB_MODEL", "harness-lab-135m")
    assert step("x") == (["135M", [["xa"]]], "live")


def test_an_edit_to_a_helper_or_its_data_is_a_new_request(monkeypatch):
    step("x")
    monkeypatch.setitem(globals(), "text", "a global with the name of a local")
    assert step("x")[1] == "cached"
    monkeypatch.setitem(globals(), "WORDS", ["b"])
    assert step("x") == (["360M", [["xb"]]], "live")

    def to_upper(text):
        return text.upper()

    monkeypatch.setitem(globals(), "append_words", to_upper)
    assert step("x") == (["360M", ["X"]], "live")


def test_closure_variables_are_part_of_the_request():
    def make_step(value):
        @lab.on_weights
        def get_value(network, tokenizer):
            return value

        return get_value

    assert [make_step(1)()[0], make_step(2)()[0]] == [1, 2]


def test_without_the_extra_stored_steps_replay_and_new_ones_name_the_remedy(monkeypatch):
    def raise_not_found(name):
        raise metadata.PackageNotFoundError(name)

    step("x")
    monkeypatch.setattr(metadata, "version", raise_not_found)
    assert step("x")[1] == "cached"
    with pytest.raises(Unavailable, match=r"pip install torch"):
        step("y")


def test_a_non_json_argument_is_rejected():
    with pytest.raises(InvalidInputError, match="An argument cannot be recorded"):
        step({"x"})
