"""Proposers: functions from the student model's scored training runs to an edited harness."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from harness_lab.agent.formats import FORMATS
from harness_lab.agent.harness import Harness
from harness_lab.agent.loop import Agent
from harness_lab.agent.task import Task
from harness_lab.agent.trace import Trace
from harness_lab.context.preview import build_preview, split_words
from harness_lab.evaluation.jobs import map_ordered
from harness_lab.evaluation.results import Outcome
from harness_lab.evaluation.runner import get_max_run_calls, score_trace
from harness_lab.models.base import Model
from harness_lab.optimizers.archive import Candidate
from harness_lab.optimizers.drafts import (
    CALLS_PER_DRAFT,
    MAX_DRAFT_TOOLS,
    SAMPLING_TEMPERATURE,
    draft_programs,
    dry_run_program,
    list_file_tools,
)
from harness_lab.optimizers.editor import edit_component, list_editable_components
from harness_lab.optimizers.examples import add_examples, build_example, is_valid_example
from harness_lab.optimizers.output import extract_evidence

SAMPLES_PER_TASK = 3


@dataclass(frozen=True)
class TrainingRound:
    """The input of a proposer. It contains no validation or test task.

    Args:
        number: The round, counted from 1.
        harness: The best harness so far.
        teacher: The model that proposes edits.
        runs: The student model's outcomes on this round's training tasks.
        solved: Every trace that has passed a training task. A proposer may append to it.
        archive: The candidates so far, without their runs.
        has_distinct_teacher: Whether the teacher is a different model from the student.
        jobs: The number of threads that a proposer may use.
    """

    number: int
    harness: Harness
    teacher: Model
    runs: Sequence[Outcome]
    solved: list[Trace]
    archive: Sequence[Candidate]
    has_distinct_teacher: bool = False
    jobs: int = 1

    @property
    def unsolved(self) -> list[Outcome]:
        """The runs on tasks that have no trace in `solved`."""
        return [o for o in self.runs if all(t.task != o.trace.task for t in self.solved)]


@dataclass(frozen=True)
class Proposal:
    """The output of a proposer.

    Args:
        harness: The edited harness.
        evidence: What motivated the edit, for the report.
        target_tasks: If given, the harness must pass one of these before it is validated.
    """

    harness: Harness
    evidence: str
    target_tasks: Sequence[Task] = ()


Proposer = Callable[[TrainingRound], Proposal | None]


def demonstrate(round: TrainingRound) -> Proposal:
    """Propose passing runs as few-shot examples. The teacher attempts the unsolved tasks.

    Args:
        round: The current round. The teacher's passing traces are appended to `round.solved`.
    """

    def find_passing_trace(outcome: Outcome) -> Trace | None:
        attempts = _generate_attempts(round, outcome.trace.task)
        return next((t for t in attempts if score_trace("", outcome.task, t).passed), None)

    calls_per_sample = MAX_DRAFT_TOOLS * CALLS_PER_DRAFT + get_max_run_calls(round.harness)
    searches = map_ordered(
        find_passing_trace, round.unsolved, round.jobs, SAMPLES_PER_TASK * calls_per_sample
    )
    round.solved.extend(trace for _, trace in searches if trace)
    start = round.archive[0].harness
    # The teacher's traces come first, because they show what the student cannot do yet.
    ranked = sorted(round.solved, key=lambda trace: any(trace is o.trace for o in round.runs))
    examples = (build_example(trace, start) for trace in ranked if is_valid_example(trace))
    harness = add_examples(round.harness, examples, start)
    new_prompts = {e.task for e in harness.examples if e not in round.harness.examples}
    evidence = [extract_evidence(o.trace) for o in round.runs if o.task.prompt in new_prompts]
    return Proposal(harness, "\n\n".join(evidence) or "Runs that passed in earlier rounds.")


def advise(round: TrainingRound) -> Proposal | None:
    """Propose a component that the teacher writes from a failed run. Components rotate by round."""
    if not (failed := round.unsolved):
        return None
    components = list_editable_components(round.harness)
    component = components[(round.number - 1) % len(components)]
    rejected = [c for c in round.archive if c.changed == [component] and not c.kept]
    trace = failed[0].trace
    harness = edit_component(round.teacher, round.harness, trace, component, sample=len(rejected))
    return Proposal(harness, extract_evidence(trace), [outcome.task for outcome in failed[:2]])


def _is_grounded(program: str, harness: Harness, task: Task) -> bool:
    """Whether the student can see every string in `program`. If not, it learns to hallucinate."""
    preview = build_preview(task.prompt, task.files) if harness.preview_files else ""
    literals = " ".join(re.findall(r'"([^"]*)"', program))
    return split_words(literals) <= split_words(f"{task.prompt} {preview}")


def _generate_attempts(round: TrainingRound, task: Task) -> Iterator[Trace]:
    harness = round.harness
    can_draft = task.files and FORMATS[harness.format].runs_code
    tools = list_file_tools(harness)[:MAX_DRAFT_TOOLS] if can_draft else []
    for sample in range(SAMPLES_PER_TASK):
        for tool in tools:
            for program in draft_programs(round.teacher, task, tool, sample, rank=sample // 2):
                if _is_grounded(program, harness, task):
                    yield dry_run_program(harness, task, program)
    if round.has_distinct_teacher or not tools:
        sampling_harness = harness.change(temperature=SAMPLING_TEMPERATURE)
        for sample in range(1 if tools else SAMPLES_PER_TASK):
            yield Agent(sampling_harness, round.teacher, sample)(task)
