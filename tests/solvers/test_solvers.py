import math

import pytest

import harness_lab as lab
from harness_lab.errors import InvalidInputError
from harness_lab.models.base import Token

TASK = lab.Task("Go")


def make_attempt(*answers):
    def attempt(task, sample):
        tracer = lab.Tracer(lab.Scripted([answers[sample]]), task)
        return tracer.finish(tracer.chat("one two three four").text).named(f"try {sample}")

    return attempt


def test_odds_sum_the_tokens_of_each_choice():
    probabilities = {"Yes": 0.3, " y": 0.3, "No": 0.2, "Maybe": 0.1, " ": 0.1}
    token = Token("Yes", 0, {text: math.log(p) for text, p in probabilities.items()})
    model = lab.Scripted([lab.Reply("Yes", tokens=[token]), "Hm"])
    assert lab.odds(model, "?", ["yes", "no"]) == {"yes": 0.75, "no": 0.25}
    assert lab.odds(model, "?", ["yes", "no"]) == {"yes": 0.5, "no": 0.5}
    with pytest.raises(InvalidInputError):
        lab.odds(model, "?", ["yes", "Yes"])


def test_resampling_spends_its_tokens_and_votes():
    trace = lab.resample(make_attempt("1", "2", "2", "3"), tokens=11)(TASK)
    assert (trace.answer, trace.tokens, trace.path) == ("2", 15, ["try 0", "try 1", "try 2"])


def test_resampling_stops_at_the_first_run_that_is_accepted():
    trace = lab.resample(make_attempt("1", "1", "2", "1"), 99, lambda run: run.answer == "2")(TASK)
    assert (trace.answer, trace.calls) == ("2", 3)
