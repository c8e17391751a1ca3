"""Few-shot prompts, and classification from the log-probabilities of the first token."""

import math
from collections.abc import Mapping, Sequence

from harness_lab.errors import InvalidInputError
from harness_lab.models.base import Message, Model, assistant, system, user


def few_shot(rules: str, examples: Mapping[str, str], text: str) -> list[Message]:
    """Return a conversation with a user and an assistant message for each example.

    Args:
        rules: The system prompt, or "" for none.
        examples: Maps each example input to its reply.
        text: The final user message.
    """
    messages = [system(rules)] if rules else []
    for question, answer in examples.items():
        messages += [user(question), assistant(answer)]
    return [*messages, user(text)]


def odds(
    model: Model, prompt: str | Sequence[Message], choices: Sequence[str], sample: int = 0
) -> dict[str, float]:
    """Return the probability that the reply begins with each choice, normalized to sum to 1.

    One token is generated. If none of the top 20 is a prefix of exactly one choice, the result
    is uniform.

    Args:
        model: The model to ask.
        prompt: The text of one user message, or a list of messages.
        choices: Two or more distinct labels. Case is ignored.
        sample: The sample index.
    """
    weights = dict.fromkeys(choices, 0.0)
    if len({choice.strip().casefold() for choice in choices} - {""}) < max(len(choices), 2):
        raise InvalidInputError(
            f"choices is {choices!r}; pass two or more distinct, non-empty labels."
        )
    reply = model.chat(prompt, max_tokens=1, logprobs=20, sample=sample)
    top_logprobs = reply.tokens[0].alternatives if reply.tokens else {reply.text: 0.0}
    for token, logprob in top_logprobs.items():
        matches = [c for c in choices if c.casefold().startswith(token.strip().casefold())]
        if len(matches) == 1:
            weights[matches[0]] += math.exp(logprob)
    total = math.fsum(weights.values())
    return {c: round(w / total, 6) if total else 1 / len(weights) for c, w in weights.items()}
