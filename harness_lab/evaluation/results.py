"""The results of an evaluation: one outcome for each solver and task."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd

from harness_lab.agent.task import Task
from harness_lab.agent.trace import Stop, Trace
from harness_lab.errors import InvalidInputError
from harness_lab.evaluation.statistics import Comparison, compute_wilson_interval

COSTS = ("calls", "tokens", "reply_tokens", "seconds")


@dataclass(frozen=True)
class Outcome:
    """One scored run of the solver named `solver`."""

    solver: str
    task: Task = field(repr=False)
    trace: Trace
    passed: bool | None  # None if the run was not scored: no scorer, or no sandbox


@dataclass(frozen=True, repr=False)
class Results:
    """Outcomes, with tables and paired comparisons. `+` combines results of different solvers.

    Args:
        outcomes: The finished runs, by solver and then by task.
        planned: The number of runs requested. It exceeds `len(outcomes)` after an interruption.
    """

    outcomes: Sequence[Outcome]
    planned: int

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each outcome."""
        rows = [
            [o.solver, o.task.id, o.task.family, o.passed, str(o.trace.stop), o.trace.answer]
            + [getattr(o.trace, cost) for cost in COSTS]
            + [" and ".join(sorted(o.trace.sources))]
            for o in self.outcomes
        ]
        columns = ["solver", "task", "family", "passed", "stop", "answer", *COSTS, "source"]
        return pd.DataFrame(rows, columns=columns).astype({"passed": "boolean"})

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row for each solver: its pass rate, 95% confidence interval and mean cost a task."""
        groups = self.table.groupby("solver", sort=False)
        summary = groups.agg(passed=("passed", "sum"), total=("passed", "count")).astype(int)
        summary["rate"] = summary["passed"] / summary["total"]
        intervals = [
            compute_wilson_interval(*pair)
            for pair in zip(summary.passed, summary.total, strict=True)
        ]
        summary["low"], summary["high"] = (
            [low for low, _ in intervals],
            [high for _, high in intervals],
        )
        return summary.join(groups[list(COSTS)].mean())

    @property
    def solvers(self) -> list[str]:
        return list(dict.fromkeys(outcome.solver for outcome in self.outcomes))

    @property
    def source(self) -> str:
        """Whether the replies were recorded, cached, live or scripted."""
        sources = {source for outcome in self.outcomes for source in outcome.trace.sources}
        return " and ".join(sorted(sources)) or "none"

    @property
    def caveats(self) -> list[str]:
        """Warnings about runs that are missing, unscored or aborted."""
        caveats = []
        if len(self.outcomes) < self.planned:
            caveats.append(
                f"Incomplete: stopped after {len(self.outcomes)} of {self.planned} runs."
            )
        for stop, effect in ((Stop.NO_SANDBOX, "not scored"), (Stop.PLUGIN_ERROR, "aborted")):
            if traces := [outcome.trace for outcome in self.outcomes if outcome.trace.stop is stop]:
                caveats.append(f"{len(traces)} of the runs {effect}. {traces[0].detail}")
        return caveats

    def compare(self, new: str, old: str) -> Comparison:
        """Return a paired comparison on the tasks for which both solvers have a score.

        Args:
            new: The name of the solver under test.
            old: The name of the baseline.
        """
        new_scores, old_scores = (
            {o.task.id: o.passed for o in self.of(name)} for name in (new, old)
        )
        pairs = [(new_scores[task], old_scores.get(task)) for task in new_scores]
        pairs = [pair for pair in pairs if None not in pair]
        wins, losses = pairs.count((True, False)), pairs.count((False, True))
        return Comparison(new, old, len(pairs), wins, losses)

    def of(self, solver: str) -> list[Outcome]:
        """Return the outcomes of the solver named `solver`."""
        if outcomes := [outcome for outcome in self.outcomes if outcome.solver == solver]:
            return outcomes
        raise InvalidInputError(f"There are no results for {solver!r}; choose from {self.solvers}.")

    def first(self, solver: str, passed: bool) -> Outcome:
        """Return a solver's first passing or failing outcome, or else its first outcome.

        Args:
            solver: The name of the solver.
            passed: Whether to look for a pass or a failure.
        """
        runs = self.of(solver)
        return next((outcome for outcome in runs if outcome.passed == passed), runs[0])

    def by_family(self) -> pd.DataFrame:
        """Return `passed/total`, with a row for each family and a column for each solver."""
        groups = self.table.groupby(["family", "solver"], sort=False)["passed"]
        fractions = groups.agg("sum").astype(str) + "/" + groups.count().astype(str)
        return fractions.unstack(sort=False)[self.solvers].rename_axis(columns=None)

    def stops(self) -> pd.DataFrame:
        """Return the count of each stop reason, with a row for each solver."""
        counts = pd.crosstab(self.table["solver"], self.table["stop"])
        return counts.loc[self.solvers].rename_axis(columns=None)

    def __add__(self, other: "Results") -> "Results":
        if shared := set(self.solvers) & set(other.solvers):
            raise InvalidInputError(
                f"Both results have a solver named {min(shared)!r}; rename one."
            )
        return Results([*self.outcomes, *other.outcomes], self.planned + other.planned)

    def __iadd__(self, other: "Results") -> "Results":
        """Replace the outcomes of solvers that are in `other`, so that a cell is idempotent."""
        replaced = set(other.solvers)
        kept = [outcome for outcome in self.outcomes if outcome.solver not in replaced]
        # The missing runs of an interrupted evaluation belong to its last solver.
        missing = 0 if replaced & set(self.solvers[-1:]) else self.planned - len(self.outcomes)
        return Results(kept, len(kept) + missing) + other

    def __repr__(self) -> str:
        lines = [
            f"{name}: passed {row['passed']:.0f} of {row['total']:.0f} "
            f"(95% confidence interval {row['low']:.0%} to {row['high']:.0%}); "
            f"{row['tokens']:,.0f} tokens and {row['seconds']:.1f} s a task"
            for name, row in self.summary.iterrows()
        ]
        return "\n".join([*lines, f"Replies: {self.source}.", *self.caveats])
