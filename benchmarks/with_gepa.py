"""GEPA as a peer for `benchmarks/improve.py`. It optimizes the system prompt."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

from gepa.api import optimize
from gepa.core.adapter import EvaluationBatch

import harness_lab as lab
from harness_lab.evaluation.results import Outcome
from harness_lab.evaluation.split import Split
from harness_lab.optimizers.output import extract_evidence
from harness_lab.optimizers.scored import evaluate_completely


class Adapter:
    propose_new_texts = None

    def __init__(self, harness: lab.Harness, model: lab.Model) -> None:
        self.harness, self.model = harness, model

    def evaluate(
        self, batch: list[lab.Task], candidate: dict[str, str], capture_traces: bool = False
    ) -> EvaluationBatch[Outcome, str | None]:
        runs = evaluate_completely(self.harness.change(**candidate), batch, self.model, "gepa")
        answers, passed = [o.trace.answer for o in runs], [float(bool(o.passed)) for o in runs]
        return EvaluationBatch(answers, passed, runs if capture_traces else None)

    def make_reflective_dataset(
        self,
        candidate: dict[str, str],
        eval_batch: EvaluationBatch[Outcome, str | None],
        components_to_update: list[str],
    ) -> Mapping[str, Sequence[Mapping[str, Any]]]:
        """GEPA also receives the expected answers, which the teacher of `improve` does not."""
        records = [
            {
                "Inputs": run.task.prompt,
                "Generated Outputs": extract_evidence(run.trace).partition("\n")[2],
                "Feedback": "Right." if run.passed else f"Wrong. Wanted: {run.task.check}.",
            }
            for run in eval_batch.trajectories or ()
        ]
        return dict.fromkeys(components_to_update, records)


class NullLogger:
    def log(self, message: str) -> None:
        pass


def optimize_prompt(
    harness: lab.Harness, parts: Split, calls: int, seed: int
) -> tuple[lab.Harness, int, int]:
    """Return the best harness, the call count and the prompt count. An iteration is never cut."""
    budget, sample_indices = lab.Budget(), itertools.count()
    model = budget.meter(lab.load_model(), "gepa")
    adapter: Any = Adapter(harness, model)

    def generate_reflection(prompt: Any) -> str:
        return model.chat(prompt, max_tokens=300, temperature=0.7, sample=next(sample_indices)).text

    result: Any = optimize(
        seed_candidate={"system_prompt": harness.system_prompt},
        trainset=parts.train,
        valset=parts.validation,
        adapter=adapter,
        reflection_lm=generate_reflection,
        stop_callbacks=lambda gepa_state: budget.calls >= calls,
        logger=NullLogger(),
        seed=seed,
    )
    return harness.change(**result.best_candidate), budget.calls, next(sample_indices)
