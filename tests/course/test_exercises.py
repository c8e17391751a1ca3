import ast
import runpy

import nbformat
import pytest

import harness_lab as lab
from harness_lab import settings
from harness_lab.course.check import load_exercises

# Plausible student errors for each exercise: (a substring of the solution, its replacement).
MUTATIONS = {
    "head_and_tail": [("omitted_count <= 1", "omitted_count <= 0"), ("- 2 * keep", "- keep")],
    "blind_writes": [("and file in unread", ""), ("if step.action is None", "if False")],
    "protect": [('.removeprefix("./")', ""), ('tool == "write" and ', ""), ("{name!r}", "name")],
    "early_vote": [("> runner_up + remaining", "> most / 2"), ("> runner_up", ">= runner_up")],
    "first_slip": [("truediv", "floordiv"), ("splitlines(), 1", "splitlines()"), ("-?", "")],
    "escalate": [("runs[0].answer is None or ", ""), ("parts=runs", "parts=runs[-1:]")],
    "parse_action": [("^", ""), ("match[1].lower()", "match[1]"), ("re.IGNORECASE | ", "")],
    "in_a_rut": [("(1, 2, 3)", "(1,)"), ("len(actions) >= 2 * n and ", "")],
    "find_page": [("{titles[nearest]}", "{list(titles)}"), ('prefix("the ")', 'prefix("the")')],
    "pack": [("continue", "break"), ("sorted(selected)", "selected"), ("> budget", ">= budget")],
    "tainted": [
        ("while new_ids", "if new_ids"),
        ("return ids", "return ids - {false}"),
    ],
    "current_facts": [("triple[:2]", "triple[1]"), ("triple[:2]", "triple[0]")],
    "replace_once": [("== 1", ">= 1"), ("splitlines(), 1", "splitlines()")],
    "tally": [
        ("word in line for", "line.count(word) for"),
        ("> limit", ">= limit"),
        ("len(matches) - limit", "sum(counts[n] for n in matches[limit:])"),
    ],
    "allowance": [("0 < ", ""), ("<= total", "< total"), ("total -= ", "")],
    "make_map": [
        ("sorted(files)", "files"),
        ("headings[0]", "headings[-1]"),
        ("lstrip('#')", "strip('#')"),
    ],
    "trim": [("break", "continue"), ("budget - len(task)", "budget")],
    "fresh_tokens": [("[*same, False].index(False)", "sum(same)")],
    "pipeline": [
        ("break", "pass"),
        ("joined(task, runs)", "joined(task, runs[-1:])"),
        ("else task", "else lab.Task(task.prompt)"),
    ],
    "pick_desk": [(">= margin", "> margin"), ("first - second", "first"), (", 0.0]", "]")],
    "best_draft": [
        ("min(drafts", "min(drafts[::-1]"),
        ("break", "pass"),
        ("len(faults", "(faults"),
    ],
    "digest": [("line.partition", "line.rpartition"), ("list(dict.fromkeys", "sorted(set")],
    "until_stuck": [("seen.add(error)", "seen = {error}"), ("attempt(error)", 'attempt("")')],
    "lookahead_cost": [("min(horizon, remaining)", "horizon"), ("links**n", "links * n")],
    "careful_look": [("if final", "if not final"), ("else click", "else imagine")],
    "first_click": [("discount * max", "max"), ("* max(map", "* min(map")],
    "debate_tokens": [("(agents - 1)", "agents"), ("(rounds - 1)", "rounds")],
    "swings": [("pairwise(rounds)", "[(rounds[0], rounds[-1])]"), ("old != right and ", "")],
    "weighted_vote": [("weights.get(agent, 0)", "1"), ("answer is not None", "answer")],
    "streak": [("comb(c, k) / comb(n, k)", "(c / n) ** k"), (">= target", "> target")],
    "both_orders": [("+ 1 - judge", "+ judge"), ("2 * probability_a - 1", "probability_a - 0.5")],
    "leaked": [("tuple(re", "frozenset(re"), ("a-z0-9", "a-z"), (".lower()", "")],
    "no_family_falls": [("after - before", "min(after - before, 0)"), ("> sum", ">= sum")],
    "frontier": [("s >= score", "s > score"), ("t <= tokens", "t < tokens"), ("][1]", "][1] * -1")],
    "crib_sheet": [("re.escape(answer)", "answer"), (" and not contains_word(q, answer)", "")],
    "calls_let_through": [("failures >= 3", "failures == 3"), ("0 if works", "failures if works")],
    "hours_to_run": [
        ("max(next_hour, event + 1)", "event + 1"),
        ("range(next_hour,", "range(event,"),
    ],
    "safe_row": [("int | float", "int"), ("value in allowed[field]", "value in str(allowed)")],
    "worst_span": [("len(ratios) + 1", "len(ratios)"), ("ratio >= 0", "ratio > 0")],
    "largest_rank": [("rows + columns for", "rows * columns for"), ("budget //", "budget /")],
    "without": [(" or 1", ""), ("sum(c * c for c in confound)", "1")],
    "largest_k": [(" + (k > 1)", ""), ("(k > 1)", "1"), ("<= cap", "< cap")],
    "blindfold": [("sorted(name", "list(name"), ("Random(seed)", "Random(0)")],
    "overrule": [("if output:", "if True:"), ("len(leaders) == 1", "leaders")],
    "descend": [
        ("> best", ">= best"),
        ("best = score(kept)", "best = 0"),
        ("], new\n", "], new\n        best = new\n"),
    ],
}
SOLUTIONS = {
    name: path
    for path in settings.COURSE_DIRECTORY.glob("solutions/*.py")
    for name in runpy.run_path(str(path)).keys() & load_exercises().keys()
}


def load_function(source, name):
    exec(source, namespace := {"lab": lab})
    return namespace[name]


@pytest.mark.parametrize("name", load_exercises())
def test_solution_passes(name):
    answer = load_function(SOLUTIONS[name].read_text(encoding="utf-8"), name)
    for seed in range(5):
        assert (verdict := lab.check(answer, seed=seed)), verdict


@pytest.mark.parametrize("name", load_exercises())
def test_lesson_stub_is_not_started(name):
    notebook = nbformat.read(
        settings.COURSE_DIRECTORY / "notebooks" / f"{SOLUTIONS[name].stem}.ipynb", 4
    )
    [cell] = [cell.source for cell in notebook.cells if f"lab.check({name})" in cell.source]
    stub = load_function(ast.unparse(ast.parse(cell).body[0]), name)
    assert lab.check(stub).status == "not started"


@pytest.mark.parametrize("name", load_exercises())
def test_mutated_solutions_fail_with_feedback(name):
    source = SOLUTIONS[name].read_text(encoding="utf-8")
    for original, replacement in MUTATIONS[name]:
        assert original in source
        for seed in range(3):
            verdict = lab.check(
                load_function(source.replace(original, replacement), name), seed=seed
            )
            assert verdict.status == "wrong", replacement
            assert len(verdict.feedback) > 30
    assert lab.check(lambda *arguments: None, name).status == "wrong"


@pytest.mark.parametrize("name", load_exercises())
def test_hint_prints_only_up_to_the_requested_stage(name, capsys):
    first, second, _ = load_exercises()[name].hints
    lab.hint(name)
    assert second not in capsys.readouterr().out
    lab.hint(name, 2)
    output = capsys.readouterr().out
    assert first in output
    assert second in output
