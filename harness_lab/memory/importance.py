"""Rate the importance of an event with a few-shot classifier."""

from harness_lab.models.base import Model
from harness_lab.solvers.choice import few_shot, odds

HIGH_IMPORTANCE_LABEL, LOW_IMPORTANCE_LABEL = "Important", "Trivial"
IMPORTANCE_EXAMPLES = {
    "I brushed my teeth.": LOW_IMPORTANCE_LABEL,
    "I got married to Alex.": HIGH_IMPORTANCE_LABEL,
    "I am allergic to penicillin.": HIGH_IMPORTANCE_LABEL,
    "I saw an advert for a bank.": LOW_IMPORTANCE_LABEL,
    "I enrolled at Leeds University.": HIGH_IMPORTANCE_LABEL,
    "I chatted about the weather with Sam.": LOW_IMPORTANCE_LABEL,
    "My son was born.": HIGH_IMPORTANCE_LABEL,
    "I waited for the bus.": LOW_IMPORTANCE_LABEL,
}


def importance(model: Model, text: str) -> float:
    """Return the probability, from 0 to 1, that the model labels an event as important.

    Args:
        model: A model that reports log-probabilities.
        text: The event, as a sentence.
    """
    prompt = few_shot("Is this important or trivial?", IMPORTANCE_EXAMPLES, text)
    labels = [HIGH_IMPORTANCE_LABEL, LOW_IMPORTANCE_LABEL]
    return odds(model, prompt, labels)[HIGH_IMPORTANCE_LABEL]
