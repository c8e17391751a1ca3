"""Selecting among runs without the expected answer: a vote, with an LLM judge for ties."""

import hashlib
import string
from collections import Counter, defaultdict
from collections.abc import Sequence
from decimal import Decimal

from harness_lab.context.preview import build_preview
from harness_lab.environments.base import truncate_text
from harness_lab.evaluation.scorers import normalize_answer
from harness_lab.models.base import Model
from harness_lab.optimizers.archive import Candidate
from harness_lab.optimizers.output import extract_output
from harness_lab.solvers.choice import odds

INCUMBENT_BONUS = 0.8  # at equal votes, the judge must be nine to one against the starting harness


def normalize_output(candidate: Candidate) -> Decimal | str:
    """Return the normalized output of the candidate's first run, or "" if it has none."""
    return normalize_answer(extract_output(candidate.runs[0].trace))


def count_votes(candidates: Sequence[Candidate]) -> dict[Decimal | str, int]:
    """Return the number of programs that produced each normalized output.

    Args:
        candidates: Candidates with runs. A program inherited from a parent is not counted again.
    """
    votes: Counter[Decimal | str] = Counter()
    for candidate in candidates:
        inherited = {program for parent in candidate.parents for program in _map_programs(parent)}
        outputs = _map_programs(candidate)
        votes.update(output for program, output in outputs.items() if program not in inherited)
    return {output: count for output, count in votes.items() if output != ""}


def _map_programs(candidate: Candidate) -> dict[tuple[object, ...], Decimal | str]:
    """Map each run's program, which is its scripts and its actions, to its output."""
    scripts, traces = candidate.harness.scripts, (outcome.trace for outcome in candidate.runs)
    return {
        (*scripts, *(str(s.action) for s in t.steps)): normalize_answer(extract_output(t))
        for t in traces
    }


def select_candidate(
    model: Model, finals: Sequence[Candidate], candidates: Sequence[Candidate], seed: str
) -> tuple[Candidate | None, str]:
    """Return the final candidate whose output has the most votes, and the reason.

    Args:
        model: The judge, which breaks ties.
        finals: The candidates that can be selected. If none has an output, none is selected.
        candidates: The candidates that vote.
        seed: Determines the order in which the judge sees the outputs.
    """
    finals = [candidate for candidate in finals if normalize_output(candidate) != ""]
    if len(finals) < 2:
        return next(iter(finals), None), "no other run handed anything in"
    votes, probabilities = count_votes(candidates), _judge_outputs(model, finals, seed)

    def compute_score(candidate: Candidate) -> tuple[float, bool]:
        output, is_incumbent = normalize_output(candidate), not candidate.parents
        return votes[output] + probabilities[output] + INCUMBENT_BONUS * is_incumbent, is_incumbent

    output = normalize_output(winner := max(finals, key=compute_score))
    # The reason is stored in library entries, whose names are hashes of their content.
    return winner, (
        f"{votes[output]} of {sum(votes.values())} ways agree on its output, "
        f"and the judge gives that {probabilities[output]:.0%}"
    )


def _judge_outputs(
    model: Model, finals: Sequence[Candidate], seed: str
) -> dict[Decimal | str, float]:
    """Return each output's probability. The judge sees only the task and the shuffled outputs."""
    order = sorted(finals, key=lambda c: hashlib.sha256(f"{seed} {c.name}".encode()).digest())
    by_letter = dict(zip(string.ascii_uppercase, order, strict=False))
    task = order[0].runs[0].trace.task
    options = (
        f"{letter}: {truncate_text(extract_output(candidate.runs[0].trace), 300)}"
        for letter, candidate in by_letter.items()
    )
    parts = [*build_preview(task.prompt, task.files), f"Task: {task.prompt}", "\n".join(options)]
    prompt = "\n\n".join([*parts, "Which result is right? Reply with its letter."])
    probabilities: dict[Decimal | str, float] = defaultdict(float)
    for letter, probability in odds(model, prompt, list(by_letter), derive_sample(seed)).items():
        probabilities[normalize_output(by_letter[letter])] += probability
    return probabilities


def derive_sample(label: str) -> int:
    """Return a positive sample index for `label`, so that two stages do not share a reply."""
    return int(hashlib.sha256(label.encode()).hexdigest()[:6], 16) + 1
