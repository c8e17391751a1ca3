"""Benchmarks of the optimizers: `python benchmarks/improve.py scores|gepa|harness2|books`.

Replies go to the cache as they arrive, so a stopped run resumes. `gepa` needs
`pip install --group benchmarks`.
"""

import sys
from collections.abc import Callable, Sequence
from dataclasses import replace

import harness_lab as lab
from harness_lab.evaluation.results import Outcome
from harness_lab.evaluation.split import Split
from harness_lab.optimizers.output import extract_output
from harness_lab.optimizers.scored import evaluate_completely

SEEDS = (2, 3, 4)  # nothing was tuned on these


def split_files_suite(seed: int) -> Split:
    return lab.split(lab.load_tasks("files", 60, seed), seed)


def run_scored_optimizer(seed: int, include_gepa: bool = False) -> Sequence[Outcome]:
    starter, parts = lab.load_harness("starter"), split_files_suite(seed)
    improvement = lab.improve(starter, parts, budget=lab.Budget(800))
    calls = improvement.budget.calls - int(improvement.budget.cost["calls"]["test"])
    print(f"Seed {seed}, {calls} calls before the test:\n{improvement}", flush=True)
    runs = list(improvement.test.outcomes if improvement.test else ())
    if include_gepa:
        from with_gepa import optimize_prompt

        best, gepa_calls, prompt_count = optimize_prompt(starter, parts, calls, seed)
        print(f"Seed {seed}, GEPA: {gepa_calls} calls, {prompt_count} prompts")
        print(f"It kept {best.system_prompt!r}")
        runs += evaluate_completely(best, parts.test, lab.load_model(), "gepa")
    return runs


def run_harness2(harness: lab.Harness, tasks: list[lab.Task]) -> Sequence[Outcome]:
    """Compare Harness² with repeated sampling, which gets the same tokens on each task."""
    improvement = lab.harness2(harness, tasks)
    print(improvement, flush=True)
    if not improvement.test:
        return []

    def attempt(task: lab.Task, sample: int) -> lab.Trace:
        run = lab.Agent(harness.change(temperature=0.7) if sample else harness, sample=sample)(task)
        return replace(run, answer=extract_output(run) or None)

    runs = list(improvement.test.outcomes)
    for outcome in improvement.test.of("improved"):
        baseline = {"resampling": lab.resample(attempt, outcome.trace.tokens)}
        runs += lab.evaluate(baseline, [outcome.task]).outcomes
    return runs


EXPERIMENTS: dict[str, Callable[[int], Sequence[Outcome]]] = {
    "scores": run_scored_optimizer,
    "gepa": lambda seed: run_scored_optimizer(seed, include_gepa=True),
    "harness2": lambda seed: run_harness2(
        lab.load_harness("starter"), split_files_suite(seed).test[:10]
    ),
    "books": lambda seed: run_harness2(
        lab.load_harness("clerk"), lab.load_tasks("books", 10, seed)
    ),
}


def main(name: str) -> None:
    runs = [run for seed in SEEDS for run in EXPERIMENTS[name](seed)]
    results = lab.Results(runs, len(runs))
    print(f"\nAll seeds:\n{results}\n{results.by_family()}")
    for solver in results.solvers[1:]:
        print(results.compare(solver, "start"))
    for solver in results.solvers[2:]:
        print(results.compare("improved", solver))


if __name__ == "__main__":
    if len(sys.argv) != 2 or sys.argv[1] not in EXPERIMENTS:
        sys.exit(f"Name one of {', '.join(EXPERIMENTS)}.")
    main(sys.argv[1])
