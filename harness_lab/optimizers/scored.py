"""Improving with scores: propose on the training set, select on the validation set, test once."""

import logging
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from harness_lab.agent.harness import Harness
from harness_lab.agent.task import Task
from harness_lab.agent.trace import Stop, Trace
from harness_lab.errors import InvalidInputError, SandboxUnavailableError
from harness_lab.evaluation.results import Outcome, Results
from harness_lab.evaluation.runner import EvaluationAbortedError, evaluate
from harness_lab.evaluation.split import Split, split
from harness_lab.models.base import Model
from harness_lab.models.cache import load_model
from harness_lab.optimizers.archive import Candidate, Improvement, OnProgress
from harness_lab.optimizers.budget import Budget
from harness_lab.optimizers.drafts import MAX_DRAFT_TOOLS
from harness_lab.optimizers.edits import find_edit_error, find_leaked_answer
from harness_lab.optimizers.proposals import (
    SAMPLES_PER_TASK,
    Proposal,
    Proposer,
    TrainingRound,
    advise,
    demonstrate,
)

logger = logging.getLogger(__name__)
MAX_BATCH_SIZE = 10  # training tasks in one round


def improve(
    harness: Harness,
    tasks: Iterable[Task] | Split,
    model: Model | None = None,
    *,
    teacher: Model | None = None,
    rounds: int = 4,
    budget: Budget | None = None,
    proposers: Sequence[Proposer] = (demonstrate, advise),
    jobs: int = 1,
    on_progress: OnProgress = lambda line: None,
) -> Improvement:
    """Search for a harness that passes more validation tasks, and test it against the original.

    Args:
        harness: The starting harness.
        tasks: Tasks with scorers, or a `Split` of them.
        model: The student model, which runs the harness. The default is `load_model()`.
        teacher: The model that proposes edits. The default is `model`.
        rounds: The number of training batches. Each proposer is called once a round.
        budget: Limits on calls and tokens, the test included. The default has no limit.
        proposers: Functions from a `TrainingRound` to a `Proposal` or None.
        jobs: The number of tasks to run concurrently. It does not affect the result.
        on_progress: Called with one line for each candidate.
    """
    budget, model = budget or Budget(), model or load_model()
    parts = tasks if isinstance(tasks, Split) else split(tasks)
    parts = limit_split_to_budget(parts, harness, budget)
    student, teacher = budget.meter(model, "student"), budget.meter(teacher or model, "teacher")
    start = Candidate("start", harness, kept=True)
    search = HarnessSearch(parts.validation, student, teacher, on_progress, [start], jobs=jobs)
    test_calls = 2 * harness.max_steps * len(parts.test)
    test_tokens = budget.max_tokens / 3 if math.isfinite(budget.max_tokens) else 0
    with budget.stop_when_exhausted(test_calls, test_tokens):
        search.validate_candidate(start)
        on_progress(repr(start))
        for number, batch in enumerate(build_batches(parts.train, rounds), 1):
            search.run_round(number, batch, proposers)
    best, notes = search.best.harness, []
    test = _run_test({"start": harness, "improved": best}, parts.test, model, budget, jobs)
    if budget.exhausted:
        notes.append("The budget ended the run early.")
    if best == harness:
        notes.append("No edit raised the validation score, so the harness is unchanged.")
    metric = "validation tasks passed"
    return Improvement(
        "scores", best, search.archive, budget, metric, test, search.training_runs, notes
    )


@dataclass
class HarnessSearch:
    """Hill climbing on the validation score.

    Args:
        validation: The validation tasks.
        student: The model that runs each candidate.
        teacher: The model that the proposers use.
        on_progress: Called with one line for each candidate.
        archive: Every candidate so far, beginning with the starting harness.
        training_runs: Every outcome on a training task.
        solved: Every trace that has passed a training task.
        jobs: The number of tasks to run concurrently.
    """

    validation: Sequence[Task]
    student: Model
    teacher: Model
    on_progress: OnProgress
    archive: list[Candidate] = field(default_factory=list)
    training_runs: list[Outcome] = field(default_factory=list)
    solved: list[Trace] = field(default_factory=list)
    jobs: int = 1

    @property
    def best(self) -> Candidate:
        """The most recently accepted candidate."""
        return [candidate for candidate in self.archive if candidate.kept][-1]

    def run_round(self, number: int, batch: Sequence[Task], proposers: Sequence[Proposer]) -> None:
        """Run the best harness on the training tasks in `batch`, then call each proposer."""
        logger.info("Round %d: batch_size=%d, best=%s", number, len(batch), self.best.name)
        runs = self._run_training_tasks(self.best, batch)
        self.solved += [outcome.trace for outcome in runs if outcome.passed]
        is_distinct = self.teacher.name != self.student.name
        for propose in proposers:
            archive = [_remove_runs(candidate) for candidate in self.archive]
            harness = self.best.harness
            training_round = TrainingRound(
                number, harness, self.teacher, runs, self.solved, archive, is_distinct, self.jobs
            )
            proposal = propose(training_round)
            if proposal and all(proposal.harness != other.harness for other in archive):
                self.review_proposal(proposal, number)

    def review_proposal(self, proposal: Proposal, number: int) -> None:
        """Archive `proposal` from round `number`, and check it, the cheapest checks first."""
        best, harness, targets = self.best, proposal.harness, proposal.target_tasks
        new = Candidate(f"c{len(self.archive)}", harness, [best], number, proposal.evidence)
        new.verdict = "not evaluated: the budget was exhausted"
        self.archive.append(new)
        if error := find_edit_error(harness, best.harness):
            new.verdict = f"invalid: {error}"
        elif answer := find_leaked_answer(harness, best.harness, self.solved):
            new.verdict = f"memorised: it contains the answer {answer}"
        elif targets and not any(self._run_training_tasks(new, [t])[0].passed for t in targets):
            new.verdict = "dropped: it fixes no task that it was written for"
        else:
            self.validate_candidate(new)
        self.on_progress(repr(new))

    def validate_candidate(self, new: Candidate) -> None:
        """Score `new` on the validation tasks, and accept it if it beats its parent."""
        new.runs = evaluate_completely(
            new.harness, self.validation, self.student, new.name, self.jobs
        )
        passed = sum(bool(outcome.passed) for outcome in new.runs)
        new.score, new.verdict = passed / len(new.runs), f"passed {passed} of {len(new.runs)}"
        if new.parents:
            new.kept = new.score > (new.parents[0].score or 0)
            new.verdict = f"{'kept' if new.kept else 'dropped'}: {new.verdict}"

    def _run_training_tasks(self, candidate: Candidate, tasks: Sequence[Task]) -> list[Outcome]:
        name = f"{candidate.name}, training"
        runs = evaluate_completely(candidate.harness, tasks, self.student, name, self.jobs)
        self.training_runs += runs
        return runs


def evaluate_completely(
    harness: Harness, tasks: Sequence[Task], model: Model, name: str, jobs: int = 1
) -> list[Outcome]:
    """Call `evaluate`, and raise unless every task was scored: partial scores do not compare."""
    results = evaluate({name: harness}, tasks, model, jobs=jobs)
    if len(results.outcomes) < results.planned:
        raise KeyboardInterrupt
    if unscored := [o.trace for o in results.outcomes if o.trace.stop is Stop.NO_SANDBOX]:
        raise SandboxUnavailableError(unscored[0].detail)
    return list(results.outcomes)


def build_batches(train: Sequence[Task], rounds: int) -> list[list[Task]]:
    """Return one batch for each round, cycling through `train`."""
    size = min(math.ceil(len(train) / max(rounds, 1)), MAX_BATCH_SIZE)
    return [[train[(r * size + i) % len(train)] for i in range(size)] for r in range(rounds)]


def limit_split_to_budget(parts: Split, harness: Harness, budget: Budget) -> Split:
    """Shorten the validation and test sets, so that calls remain for training."""
    calls_per_task = 5 * harness.max_steps
    if budget.max_calls < calls_per_task:
        raise InvalidInputError(
            f"max_calls={budget.max_calls} is too low for a harness with "
            f"max_steps={harness.max_steps}; allow {calls_per_task} or more."
        )
    size = int(min(budget.max_calls / calls_per_task, len(parts.validation) + len(parts.test)))
    return Split(parts.train, parts.validation[:size], parts.test[:size])


def estimate_max_calls(harness: Harness, parts: Split, rounds: int) -> int:
    """Assume that every run takes `max_steps` and every proposal is validated. Omits subagents."""
    training_count = sum(map(len, build_batches(parts.train, rounds)))
    run_count = (
        (2 * rounds + 1) * len(parts.validation)
        + (SAMPLES_PER_TASK + 1) * training_count
        + 2 * (rounds + len(parts.test))
    )
    draft_calls = training_count * (MAX_DRAFT_TOOLS * SAMPLES_PER_TASK + 2)
    return run_count * harness.max_steps + draft_calls + 2 * rounds


def _run_test(
    harnesses: dict[str, Harness], tasks: Sequence[Task], model: Model, budget: Budget, jobs: int
) -> Results:
    """Evaluate on the test set. If the budget runs out, return the runs that finished."""
    outcomes: list[Outcome] = []
    with budget.stop_when_exhausted():
        try:
            for name, harness in harnesses.items() if tasks else ():
                outcomes += evaluate_completely(
                    harness, tasks, budget.meter(model, "test"), name, jobs
                )
        except EvaluationAbortedError as error:
            outcomes += error.results.outcomes
            raise
    return Results(outcomes, len(harnesses) * len(tasks))


def _remove_runs(candidate: Candidate) -> Candidate:
    parents = [replace(parent, runs=(), parents=()) for parent in candidate.parents]
    return replace(candidate, runs=(), parents=parents)
