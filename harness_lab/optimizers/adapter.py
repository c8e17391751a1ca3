"""Harness² on one task: propose, probe, compose, select, reflect. It never receives a scorer."""

import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from harness_lab.agent.harness import Harness
from harness_lab.agent.loop import Agent
from harness_lab.agent.task import Task
from harness_lab.agent.trace import Step, Stop, Trace, joined
from harness_lab.agent.tracer import Tracer
from harness_lab.errors import InvalidInputError, SandboxUnavailableError
from harness_lab.evaluation.jobs import map_ordered
from harness_lab.evaluation.results import Outcome
from harness_lab.evaluation.runner import get_max_run_calls
from harness_lab.models.base import Model
from harness_lab.optimizers.archive import Candidate
from harness_lab.optimizers.drafts import CALLS_PER_DRAFT, MAX_DRAFT_TOOLS, SAMPLING_TEMPERATURE
from harness_lab.optimizers.editor import list_editable_components, validate_component
from harness_lab.optimizers.library import Library
from harness_lab.optimizers.output import extract_evidence
from harness_lab.optimizers.selection import derive_sample, select_candidate
from harness_lab.optimizers.stages import (
    COMPONENT_ORDER,
    compose_edits,
    propose_edit,
    write_experience,
)

logger = logging.getLogger(__name__)
Item = TypeVar("Item")
MODES, MAX_K = ("parallel", "sequential"), 8


@dataclass(frozen=True)
class Adaptation:
    """The result of adapting a harness to one task."""

    candidates: list[Candidate]  # the baseline first
    finals: list[Candidate]
    chosen: Candidate
    teacher_trace: Trace

    @property
    def trace(self) -> Trace:
        """The chosen run's result, with the cost of every distinct run and teacher call."""
        runs: list[Trace] = []
        for outcome in (outcome for c in self.candidates for outcome in c.runs):
            runs += [outcome.trace] if outcome.trace not in runs else []
        calls = {repr(step.request): step for step in self.teacher_trace.steps}
        teacher_trace = replace(self.teacher_trace, steps=tuple(calls.values()), name="teacher")
        return joined(teacher_trace.task, [*runs, teacher_trace], self.chosen.runs[0].trace)


@dataclass
class TaskAdapter:
    """Adapts a harness to one task at a time.

    Args:
        harness: The starting harness.
        model: The student model, which runs each candidate.
        teacher: The model that edits, composes, judges and reflects.
        k: The number of baseline runs, of editors in each scope, and of composers.
        library: Read before each edit, and extended after each task.
        base_competes: Whether the starting harness can be selected.
        components: The components that the editors write in turn, in place of the default order.
        jobs: The number of candidates of one stage to build and run concurrently.
    """

    harness: Harness
    model: Model
    teacher: Model
    k: int = 2
    library: Library = field(default_factory=Library)
    base_competes: bool = True
    components: Sequence[str] = ()
    jobs: int = 1
    executions: int = field(default=0, init=False)  # the number of student runs so far

    def __post_init__(self) -> None:
        if not 1 <= self.k <= MAX_K:
            raise InvalidInputError(f"k is {self.k}; choose a value from 1 to {MAX_K}.")
        for component in self.components:
            validate_component(self.harness, component)

    def run_baseline(self, task: Task) -> Candidate:
        """Run the starting harness k times on `task`: once unchanged, and then with sampling."""
        temperature = max(self.harness.temperature, SAMPLING_TEMPERATURE)
        sampling_harness = self.harness.change(temperature=temperature)

        def run_sample(sample: int) -> Outcome:
            return self._run_harness(sampling_harness if sample else self.harness, task, sample)

        samples = map_ordered(run_sample, range(self.k), self.jobs, get_max_run_calls(self.harness))
        runs = [outcome for _, outcome in samples]
        self.executions += len(runs)
        return Candidate("start", self.harness, runs=runs)

    def adapt_harness(self, base: Candidate, mode: str = "parallel") -> Adaptation:
        """Edit, probe, compose and select.

        Args:
            base: The result of `run_baseline`.
            mode: `parallel` derives every edit from `base`. `sequential` runs k rounds, each of
                which edits the previous round's final candidate.
        """
        if mode not in MODES:
            raise InvalidInputError(f"There is no mode {mode!r}; choose {' or '.join(MODES)}.")
        base, task = replace(base), base.runs[0].trace.task  # a copy, because its verdict is set
        candidates, seed = [base], _build_seed(mode, task)
        finals: list[Candidate] = []
        steps: list[Step] = []  # the teacher's calls
        for indices in [range(self.k)] if mode == "parallel" else [[n] for n in range(self.k)]:
            parent = finals[-1] if finals else base
            candidates += self._run_probes(parent, indices, seed, steps)
            finals += self._run_finals(parent, candidates, indices, seed, steps)
            candidates += finals[-len(indices) :]
        teacher, eligible = Tracer(self.teacher, task), [base] * self.base_competes + finals
        winner, reason = select_candidate(teacher, eligible, candidates, seed)
        sample = derive_sample(seed)
        if winner and (entry := write_experience(teacher, winner, reason, candidates, sample)):
            self.library.add_entry(entry)
        chosen = winner or base
        chosen.kept, chosen.verdict = True, f"chosen: {reason}" if winner else "no run has output"
        trace = teacher.finish(None)
        return Adaptation(candidates, finals, chosen, replace(trace, steps=(*steps, *trace.steps)))

    def _run_probes(
        self, parent: Candidate, indices: Sequence[int], seed: str, steps: list[Step]
    ) -> list[Candidate]:
        """For each index, make a general and a domain edit of `parent`, and run each once."""
        experience = self.library.find_entry(parent.runs[0].trace.task)

        def build_probe(teacher: Model, editor: tuple[int, str]) -> Candidate:
            index, scope = editor
            name, trace = f"{scope}-{index + 1}", parent.runs[index % len(parent.runs)].trace
            component, sample = self._get_component(index, scope), derive_sample(seed + name)
            harness, error = propose_edit(
                teacher, parent.harness, trace, scope, component, experience, sample
            )
            verdict = f"edit refused: {error}" if error else ""
            evidence = extract_evidence(trace)
            return Candidate(name, harness, [parent], parent.round + 1, evidence, verdict=verdict)

        editors = [(index, scope) for index in indices for scope in COMPONENT_ORDER]
        max_calls = MAX_DRAFT_TOOLS * CALLS_PER_DRAFT + get_max_run_calls(parent.harness)
        if any(self._get_component(*editor) == "subagents" for editor in editors):
            max_calls = math.inf
        return self._run_stage(build_probe, editors, parent, max_calls, steps)

    def _run_finals(
        self,
        parent: Candidate,
        candidates: list[Candidate],
        indices: Sequence[int],
        seed: str,
        steps: list[Step],
    ) -> list[Candidate]:
        """For each index, compose a harness from `candidates`, and run it once."""

        def build_final(teacher: Model, index: int) -> Candidate:
            sample = derive_sample(f"{seed} {index}")
            harness, chosen = compose_edits(teacher, parent, candidates, sample)
            evidence = "\n\n".join(f"{c.name}\n{extract_evidence(c.runs[0].trace)}" for c in chosen)
            parents = list(dict.fromkeys([parent, *chosen]))
            return Candidate(f"final-{index + 1}", harness, parents, parent.round + 2, evidence)

        max_calls = 1 + max(get_max_run_calls(candidate.harness) for candidate in candidates)
        return self._run_stage(build_final, indices, parent, max_calls, steps)

    def _run_stage(
        self,
        build_candidate: Callable[[Model, Item], Candidate],
        items: Sequence[Item],
        parent: Candidate,
        max_calls_per_job: float,
        steps: list[Step],
    ) -> list[Candidate]:
        """Build and run a candidate for each item. The teacher's calls are appended to `steps`."""
        task = parent.runs[0].trace.task

        def run_job(item: Item) -> tuple[Candidate, Trace]:
            teacher = Tracer(self.teacher, task)  # one for each job keeps the calls in order
            candidate = build_candidate(teacher, item)
            candidate.runs = [self._run_harness(candidate.harness, task)]
            return candidate, teacher.finish(None)

        candidates = []
        for _, (candidate, trace) in map_ordered(run_job, items, self.jobs, max_calls_per_job):
            logger.info("%s: changed=%s, %r", candidate.name, candidate.changed, candidate.runs[0])
            candidates.append(candidate)
            steps += trace.steps
        self.executions += len(candidates)
        return candidates

    def _get_component(self, index: int, scope: str) -> str:
        editable = list_editable_components(self.harness)
        order = self.components or [name for name in COMPONENT_ORDER[scope] if name in editable]
        return order[index % len(order)]

    def _run_harness(self, harness: Harness, task: Task, sample: int = 0) -> Outcome:
        trace = Agent(harness, self.model, sample)(task)
        if trace.stop is Stop.NO_SANDBOX:
            raise SandboxUnavailableError(trace.detail)
        return Outcome("", trace.task, trace, None)


def _build_seed(mode: str, task: Task) -> str:
    """Return the text that sample indices are derived from. Cache keys depend on its format."""
    return f"{mode} Task(prompt={task.prompt!r}, files={dict(task.files)!r}, id='', family='')"
