"""Harness² with scripted editors: the control flow only. Lesson 13 measures a real model."""

import gc
import itertools
import json
import re
from types import FunctionType, ModuleType

import pytest

import harness_lab as lab
from harness_lab.errors import InvalidInputError
from harness_lab.optimizers import harness2
from harness_lab.optimizers.adapter import TaskAdapter
from harness_lab.optimizers.library import Experience

CLERK = lab.load_harness("clerk")
LEDGERS = [
    lab.Task("What is the net total in zebra.txt?", {"zebra.txt": amounts}, lab.Expect(total))
    for amounts, total in [("100.25\n-20.10\n5.00\n", "85.15"), ("35.50\n-10.25\n-5.00\n", "20.25")]
]


def make_student():
    return lab.Scripted(lambda request: 'run_script("total", "zebra.txt")')


def make_teacher(body=" return sum(amounts)", lesson="Count refunds too."):
    """Return a scripted teacher. `{n}` in `body` is replaced by a unique number."""
    numbers = itertools.count(1)

    def reply(request):
        last = request.messages[-1]["content"]
        if last.startswith("```python"):
            return body.replace("{n}", str(next(numbers)))
        if request.schema:
            return json.dumps({"take": request.schema["properties"]["take"]["enum"][0], "add": ""})
        if request.logprobs:  # the judge computes the correct total
            total = sum(map(float, re.findall(r"^-?[\d.]+$", last, re.MULTILINE)))
            return (re.findall(rf"^(\w): {total:.2f}$", last, re.MULTILINE) or ["A"])[0]
        return lesson

    return lab.Scripted(reply)


@pytest.mark.parametrize(
    ("k", "competes", "executions", "calls"),
    [(2, True, 28, 32), (2, False, 28, 32), (1, False, 14, 16)],
)
def test_execution_and_call_counts_match_the_published_demo(k, competes, executions, calls):
    model, teacher = make_student(), make_teacher()
    adapter = TaskAdapter(CLERK, model, teacher, k, base_competes=competes)
    for task, before, after in zip(LEDGERS, ["105.25", "35.5"], ["85.15", "20.25"], strict=True):
        base = adapter.run_baseline(task.without_scorer())
        assert {run.trace.answer for run in base.runs} == {before}
        for mode in ("parallel", "sequential"):
            assert adapter.adapt_harness(base, mode).trace.answer == after
    assert (adapter.executions, len(model.requests)) == (executions, executions)
    assert len(teacher.requests) == calls


def test_rewritten_script_is_kept_and_runs_are_scored_afterwards():
    result = lab.harness2(CLERK, LEDGERS, make_student(), teacher=make_teacher())
    assert (result.comparison.wins, result.comparison.total) == (2, 2)
    assert lab.Agent(result.harness, make_student())(LEDGERS[1]).answer == "20.25"
    assert result.budget.calls <= harness2.estimate_max_calls(CLERK, 2, 2)


@pytest.mark.parametrize(
    ("body", "competes", "passed"),
    [
        (" return max(amounts) + {n}", True, 1),
        (" return max(amounts) + {n}", False, 0),
        (" return max(amounts)", True, 0),
    ],
)
def test_baseline_beats_wrong_edits_unless_they_agree(body, competes, passed):
    right = lab.Task(LEDGERS[0].prompt, {"zebra.txt": "1.25\n2.00\n"}, lab.Expect("3.25"))
    result = lab.harness2(
        CLERK, [right], make_student(), teacher=make_teacher(body), base_competes=competes
    )
    assert dict(result.test.summary.passed) == {"start": 1, "improved": passed}


def test_adapter_cannot_reach_a_scorer(monkeypatch):
    """No scorer is reachable or called during adaptation, and no prompt has the answer."""
    checked, adapt = [], TaskAdapter.adapt_harness

    class RecordingScorer(lab.Expect):
        def __call__(self, trace):
            checked.append(trace)
            return False

    def inspect_adapter(adapter, base, mode):
        visited, pending = set(), [adapter, base]
        while pending:
            assert not isinstance(referent := pending.pop(), RecordingScorer)
            if id(referent) not in visited and not isinstance(
                referent, type | ModuleType | FunctionType
            ):
                visited.add(id(referent))
                pending += gc.get_referents(referent)
        result = adapt(adapter, base, mode)
        assert not checked
        return result

    monkeypatch.setattr(TaskAdapter, "adapt_harness", inspect_adapter)
    model, teacher = make_student(), make_teacher()
    tasks = [
        lab.Task(t.prompt, t.files, RecordingScorer("sesame"), "sesame", "sesame") for t in LEDGERS
    ]
    lab.harness2(CLERK, tasks, model, teacher=teacher)
    assert checked
    assert "sesame" not in str(model.requests + teacher.requests)


def test_judge_sees_only_the_task_and_the_outputs():
    lab.harness2(CLERK, LEDGERS[:1], make_student(), teacher=(teacher := make_teacher()))
    [prompt] = [str(request.messages) for request in teacher.requests if request.logprobs]
    assert "85.15" in prompt
    assert not re.search("start|final|general|domain|script|amounts", prompt)


@pytest.mark.parametrize("body", [" return (", " return open('/etc/passwd').read()", " 1 / 0"])
def test_invalid_edit_is_retried_once_and_then_discarded(body):
    result = lab.harness2(
        CLERK, LEDGERS[:1], make_student(), teacher=(teacher := make_teacher(body)), k=1
    )
    tries = [r.messages[0]["content"] for r in teacher.requests if "```" in str(r.messages)]
    assert ["The last try failed" in text for text in tries] == [False, True] * 2
    assert {candidate.harness for candidate in result.archive} == {CLERK}
    assert "edit refused" in result.archive[1].verdict


def test_a_composer_can_merge_two_components():
    def reply(request):
        both = '{"take": "general-1", "add": "domain-2"}'
        return both if request.schema else make_teacher().complete(request).text

    result = lab.harness2(
        CLERK,
        LEDGERS[:1],
        make_student(),
        teacher=lab.Scripted(reply),
        components=["scripts", "memory"],
    )
    assert result.archive[-1].changed == ["memory", "scripts"]


def test_library_entry_is_redacted_and_read_only_by_its_owners_editors(tmp_path):
    body, lesson = (
        " return sum(amounts) + 0 * 100.25  # zebra",
        "In zebra.txt add 100.25 for 85.15.",
    )
    library, teacher = lab.Library(tmp_path, "ann"), make_teacher(body, lesson)
    result = lab.harness2(CLERK, LEDGERS[:1], make_student(), teacher=teacher, library=library)
    stored = " ".join(p.read_text(encoding="utf-8") for p in tmp_path.glob("ann/**/*.*"))
    assert "sum(amounts)" in stored
    assert not re.search(r"zebra|100\.25|85\.15", stored)
    assert result.harness == CLERK
    for owner, reads in [("ann", True), ("bob", False)]:
        model, teacher, library = make_student(), make_teacher(), lab.Library(tmp_path, owner)
        lab.harness2(CLERK, LEDGERS[1:], model, teacher=teacher, library=library)
        assert ("Earlier:" in str(teacher.requests[0].messages)) == reads
        assert "Earlier:" not in str(model.requests)


def test_empty_lesson_creates_no_entry():
    library = lab.Library()
    lab.harness2(CLERK, LEDGERS, make_student(), teacher=make_teacher(lesson=" "), library=library)
    assert not library.entries


def test_library_round_trips_and_reports_invalid_entries(tmp_path):
    entry = Experience(
        cue="sum", lesson="a\n---\nb: é", evidence="x: y", confidence=1, scripts={"a/b": "1"}
    )
    lab.Library(tmp_path).add_entry(entry)
    assert lab.Library(tmp_path).entries == {entry.name: entry}
    assert entry.name in (tmp_path / "me" / "INDEX.md").read_text(encoding="utf-8")
    (tmp_path / "me" / entry.name / "EXPERIENCE.md").write_text("---\ncue: a\n---\nb", "utf-8")
    with pytest.raises(InvalidInputError, match="EXPERIENCE.md: evidence"):
        lab.Library(tmp_path)
    with pytest.raises(InvalidInputError, match="owner"):
        lab.Library(tmp_path, "../bob")


def test_exhausted_budget_keeps_finished_tasks():
    result = lab.harness2(
        CLERK, LEDGERS, make_student(), teacher=make_teacher(), budget=lab.Budget(12)
    )
    assert result.budget.calls == 12
    assert result.notes == ["The budget ended the run after 1 of 2 tasks."]
