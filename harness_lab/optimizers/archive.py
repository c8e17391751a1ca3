"""The result of an optimizer: the best harness, and every candidate with its verdict."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import pandas as pd

from harness_lab.agent.harness import Harness
from harness_lab.evaluation.results import Outcome, Results
from harness_lab.evaluation.statistics import Comparison
from harness_lab.optimizers.budget import Budget
from harness_lab.optimizers.edits import list_changed_fields

OnProgress = Callable[[str], object]


@dataclass(eq=False, repr=False)
class Candidate:
    """One harness that an optimizer considered.

    Args:
        name: Unique within a run, or for Harness² within a task.
        harness: The harness.
        parents: The candidates that it derives from. Its diff is against the first.
        round: The round that produced it. The starting harness has round 0.
        evidence: The trace excerpts that its editor was shown.
        runs: Its outcomes.
        score: Its pass rate, or None if it was not scored.
        kept: Whether it was accepted or, for Harness², selected.
        verdict: The reason for `kept`.
        task: For Harness², the id of the task that it was adapted to.
    """

    name: str
    harness: Harness
    parents: Sequence["Candidate"] = ()
    round: int = 0
    evidence: str = ""
    runs: Sequence[Outcome] = ()
    score: float | None = None
    kept: bool = False
    verdict: str = ""
    task: str = ""

    @property
    def changed(self) -> list[str]:
        """The harness fields that differ from the first parent's."""
        return list_changed_fields(self.harness, self.parents[0].harness) if self.parents else []

    def __repr__(self) -> str:
        return f"{self.name} ({', '.join(self.changed) or 'no change'}): {self.verdict}"


@dataclass(repr=False)
class Improvement:
    """What `improve` and `harness2` return.

    Args:
        method: `scores` or `harness2`.
        harness: The resulting harness.
        archive: Every candidate, in order of creation.
        budget: The budget that the run was charged to.
        metric: A description of `Candidate.score`.
        test: The results of `start` and `improved`, or None if no task has a scorer.
        training_runs: The runs on training tasks, which do not count towards any score.
        notes: Caveats for the reader.
    """

    method: str
    harness: Harness
    archive: list[Candidate]
    budget: Budget
    metric: str
    test: Results | None = None
    training_runs: list[Outcome] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def table(self) -> pd.DataFrame:
        """The parents, changed fields and verdict of each candidate."""
        rows = {
            f"{candidate.task} {candidate.name}".strip(): (
                " + ".join(parent.name for parent in candidate.parents),
                ", ".join(candidate.changed),
                candidate.verdict,
            )
            for candidate in self.archive
        }
        return pd.DataFrame.from_dict(rows, "index", columns=["from", "changed", "verdict"])

    @property
    def comparison(self) -> Comparison | None:
        """The paired comparison of `improved` with `start`, if both were tested."""
        if self.test and len(self.test.solvers) == 2:
            return self.test.compare("improved", "start")
        return None

    def __repr__(self) -> str:
        lines = [repr(self.test), repr(self.comparison)] if self.comparison else []
        sources = ", ".join(f"{n} {source}" for source, n in sorted(self.budget.sources.items()))
        lines.append(
            f"{len(self.archive)} candidates; {self.budget.calls} model calls "
            f"({sources or 'none'}) and {self.budget.tokens:,} tokens."
        )
        return "\n".join([*lines, *self.notes])
