from random import Random

import pytest

import harness_lab as lab
from harness_lab.optimizers.editor import set_script
from harness_lab.optimizers.edits import find_edit_error
from harness_lab.optimizers.merge import merge_edits

BASE = lab.Harness(format="code", tools=["read"], memory="Old fact.")


def make_edit(component, reply, harness=BASE):
    trace = lab.Agent(BASE, lab.Scripted(["finish(1)"]))("Say hello.")
    return lab.edit_component(lab.Scripted([reply]), harness, trace, component)


@pytest.mark.parametrize("component", lab.COMPONENTS)
def test_two_additions_to_one_component_are_both_kept(component):
    edits = [make_edit(component, f" return {number}") for number in (101, 202)]
    merged = merge_edits(BASE, edits)
    assert all(str(getattr(merged, component)).count(f"return {n}") for n in (101, 202))
    assert not find_edit_error(merged, BASE)


@pytest.mark.parametrize("component", ["skills", "memory"])
def test_addition_that_both_edits_inherit_is_kept_once(component):
    parent = make_edit(component, "Shared.")
    merged = merge_edits(BASE, [make_edit(component, text, parent) for text in ("One.", "Two.")])
    lines = [skill.body for skill in merged.skills] or merged.memory.splitlines()[1:]
    assert lines == ["Shared.", "One.", "Two."]


def test_examples_call_the_renamed_script():
    traces = [lab.Trace(lab.Task(prompt), {}) for prompt in ("first", "second")]
    merged = merge_edits(BASE, [set_script(BASE, t, f"finish({t.task.prompt!r})") for t in traces])
    runs = [lab.dry_run_program(merged, lab.Task(""), e.turns[0].action) for e in merged.examples]
    assert [run.answer for run in runs] == [e.task for e in merged.examples] == ["first", "second"]


def test_later_edit_wins_when_both_replace_the_same_thing():
    base = BASE.change(scripts={"total": "1"})
    edits = [base.change(scripts={"total": n}, memory=n, max_steps=int(n)) for n in "23"]
    assert merge_edits(base, edits) == edits[1]


@pytest.mark.parametrize("order", [1, -1])
def test_deletion_and_rewrite_survive_another_edits_addition(order):
    base = BASE.change(scripts={"old": "1"})
    deletion = base.change(scripts={}, memory="Corrected.")
    addition = base.change(scripts={"old": "1", "new": "2"}, memory="Old fact.\nNew fact.")
    merged = merge_edits(base, [deletion, addition][::order])
    assert merged == base.change(scripts={"new": "2"}, memory="Corrected.\nNew fact.")


def test_random_additions_are_never_lost():
    rng, names = Random(0), ["a", "A-2", "a-3", "learned-1", "Learned-2", "b-9"]
    for _ in range(200):
        edits = [
            BASE.change(
                skills=[
                    lab.Skill(name=rng.choice([name, name.upper()]), description="d", body=body)
                    for name in rng.sample(names, rng.randint(1, 4))
                    for body in [str(rng.random())]
                ]
            )
            for _ in range(3)
        ]
        bodies = sorted(skill.body for skill in merge_edits(BASE, edits).skills)
        assert bodies == sorted(skill.body for edit in edits for skill in edit.skills)
