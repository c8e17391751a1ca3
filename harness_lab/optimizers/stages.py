"""The teacher's three stages in Harness²: propose, compose and reflect. None receives a scorer."""

import json
from collections.abc import Sequence
from contextlib import suppress

from harness_lab.agent.harness import Harness
from harness_lab.agent.trace import Trace
from harness_lab.environments.base import truncate_text
from harness_lab.models.base import Model
from harness_lab.optimizers.archive import Candidate
from harness_lab.optimizers.drafts import (
    MAX_DRAFT_TOOLS,
    draft_programs,
    dry_run_program,
    list_file_tools,
)
from harness_lab.optimizers.editor import (
    edit_component,
    find_rewritable_script,
    find_used_script,
    list_script_calls,
    set_script,
)
from harness_lab.optimizers.edits import find_edit_error
from harness_lab.optimizers.library import Experience
from harness_lab.optimizers.merge import merge_edits
from harness_lab.optimizers.output import extract_output
from harness_lab.optimizers.redaction import Redactor, build_cue
from harness_lab.optimizers.selection import count_votes, normalize_output
from harness_lab.solvers.choice import few_shot

SCOPE_INSTRUCTIONS = {
    "general": "Take care over each step, and return exactly what is asked.",
    "domain": "Do it as an expert in this field would.",
}
# The n-th editor of a scope writes the n-th component.
COMPONENT_ORDER = {
    "general": ("scripts", "scripts", "tool_guidance", "plugins", "guardrails", "subagents"),
    "domain": ("scripts", "scripts", "skills", "memory", "system_prompt"),
}
# Few-shot examples of the reply formats, on a task from no suite.
_COMPOSE_EXAMPLES = {
    "Task: Book a table.\ngeneral-7: 2 agree; changed scripts; handed in 'booked'\n"
    "domain-8: 1 agree; changed scripts; handed in 'book()'": (
        '{"take": "general-7", "add": "nothing"}'
    )
}
_REFLECT_EXAMPLES = {
    "Task: Book a table.\ngeneral-7: scripts: helped\nChosen:\nbook(time, guests)": (
        "To make a booking, call book with both the time and the guests."
    )
}


def propose_edit(
    model: Model,
    harness: Harness,
    trace: Trace,
    scope: str,
    component: str,
    experience: Experience | None,
    sample: int,
) -> tuple[Harness, str]:
    """Return a valid edit and "", or else the unchanged `harness` and the last validation error."""
    advice = ""
    if experience:
        advice = "\n".join([f"Earlier: {experience.lesson}", *experience.scripts.values()])
    tools = list_file_tools(harness)[:MAX_DRAFT_TOOLS] if trace.task.files else []
    error = "The editor wrote no program."
    can_draft = tools and not find_rewritable_script(harness, trace)
    if (scope, component) == ("general", "scripts") and can_draft:
        # A tool that the library entry used is tried first.
        for tool in sorted(tools, key=lambda tool: f"{tool.name}(" not in advice):
            for program in draft_programs(model, trace.task, tool, sample=sample):
                new = set_script(harness, trace, program)
                error = _find_error(new, harness, trace) or _find_type_error(new, trace, program)
                if not error:
                    return new, ""
        return harness, error
    advice = f"{advice}\n{SCOPE_INSTRUCTIONS[scope]}".strip()
    for _ in range(2):
        new = edit_component(model, harness, trace, component, advice, sample)
        if not (error := _find_error(new, harness, trace)):
            return new, ""
        advice += f"\nThe last try failed: {error}"
    return harness, error


def _find_error(new: Harness, old: Harness, trace: Trace) -> str:
    """Apply the static checks, then run a changed script in the sandbox as the agent calls it."""
    if (error := find_edit_error(new, old)) or new.scripts == old.scripts:
        return error
    was_called = find_used_script(old, trace)
    call = list_script_calls(trace)[0] if was_called else new.examples[-1].turns[0].action
    run = dry_run_program(new, trace.task, call)
    if (observation := run.steps[-1].observation) and observation.error:
        return truncate_text(observation.text, 120)
    return "" if observation or extract_output(run) else "It handed in nothing."


def _find_type_error(harness: Harness, trace: Trace, program: str) -> str:
    """Reject a program whose answer is a list or a dict, which is a tool's unprocessed result."""
    assignment = program.partition("\n")[0]
    run = dry_run_program(
        harness, trace.task, f"{assignment}\nfinish(type(answer) in (list, dict))"
    )
    return "Its answer is a list or a dict." if run.answer == "True" else ""


def compose_edits(
    model: Model, current: Candidate, candidates: Sequence[Candidate], sample: int
) -> tuple[Harness, list[Candidate]]:
    """Have `model` choose up to two edits. `candidates` begins with the starting harness.

    Returns the merged harness and the chosen candidates, or else `current.harness` and [].
    """
    votes, base = count_votes(candidates), candidates[0].harness
    edited = [c for c in candidates if c.harness != base and normalize_output(c) != ""]
    if not (edited := sorted(edited, key=lambda c: -votes[normalize_output(c)])):
        return current.harness, []
    by_name = {candidate.name: candidate for candidate in edited}
    options = (
        f"{c.name}: {votes[normalize_output(c)]} agree; changed {', '.join(c.changed)}; "
        f"handed in {truncate_text(extract_output(c.runs[0].trace), 60)!r}"
        for c in edited
    )
    question = "\n".join([f"Task: {current.runs[0].trace.task.prompt}", *options])
    choice = {"enum": [*by_name, "nothing"]}
    fields = {"take": choice, "add": choice}
    schema = {"type": "object", "properties": fields, "required": list(fields)}
    instructions = "Take the best edit. Add a second only if it helps."
    prompt = few_shot(instructions, _COMPOSE_EXAMPLES, question)
    reply, names = model.chat(prompt, max_tokens=40, schema=schema, sample=sample).text, []
    with suppress(ValueError, TypeError, KeyError):  # a truncated reply chooses nothing
        names = [json.loads(reply)[field] for field in fields]
    chosen = [by_name[name] for name in dict.fromkeys(map(str, names)) if name in by_name]
    new = merge_edits(base, [candidate.harness for candidate in reversed(chosen)])
    return (new, chosen) if chosen and not find_edit_error(new, base) else (current.harness, [])


def write_experience(
    model: Model, winner: Candidate, reason: str, candidates: Sequence[Candidate], sample: int
) -> Experience | None:
    """Reflect on the runs of one task. Returns None if the cue or the lesson is empty."""
    base, trace, votes = candidates[0], winner.runs[0].trace, count_votes(candidates)
    redactor = Redactor(trace.task, "\n".join(map(str, votes)), base.harness)
    new = [script for script in winner.harness.scripts if script not in base.harness.scripts]
    scripts = {script.name: redactor.redact_code(script.source) for script in new}
    edits = [
        f"{c.name}: {', '.join(c.changed)}: {_classify_effect(c, winner)}"
        for c in candidates
        if c.changed
    ]
    question = "\n".join([f"Task: {trace.task.prompt}", *edits[:4], "Chosen:", *scripts.values()])
    prompt = few_shot("Write one general lesson for such tasks.", _REFLECT_EXAMPLES, question)
    reply = model.chat(prompt, max_tokens=30, stop=["\n"], sample=sample)
    lesson, cue = redactor.redact_text(reply.text).strip(), build_cue(trace.task)
    if not lesson or not cue:
        return None
    return Experience(
        cue=cue,
        lesson=lesson,
        evidence=f"{winner.name} was chosen: {reason}.",
        confidence=round(votes[normalize_output(winner)] / (sum(votes.values()) + 1), 2),
        edits=tuple(edits),
        scripts=scripts,
    )


def _classify_effect(candidate: Candidate, winner: Candidate) -> str:
    before, after = normalize_output(candidate.parents[0]), normalize_output(candidate)
    if before == after:
        return "no observed effect"
    if normalize_output(winner) in (before, after):
        return "helped" if after == normalize_output(winner) else "hurt"
    return "confounded"
