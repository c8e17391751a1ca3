"""Fitting the history into a character budget. The system prompt and the task are not in it."""

from collections.abc import Sequence

from harness_lab.environments.base import truncate_text
from harness_lab.models.base import Message, count_message_chars

Exchange = Sequence[Message]  # one step: the model's message, then its observations
SUMMARY_CHARS = 100


def compact_history(history: Sequence[Exchange], budget: int) -> list[Exchange]:
    """Shorten old observations to their first line, oldest first. Then drop the oldest steps.

    The latest step is never changed, because the model has not read it yet.

    Args:
        history: The steps so far.
        budget: The maximum number of characters.
    """
    kept = list(history)
    for index, (action, *observations) in enumerate(history[:-1]):
        if _count_chars(kept) > budget:
            kept[index] = action, *map(_shorten_message, observations)
    while len(kept) > 1 and _count_chars(kept) > budget:
        del kept[0]
    return kept


def _shorten_message(message: Message) -> Message:
    first_line, newline, _ = message["content"].partition("\n")
    summary = f"{first_line}{newline}[...]"
    if len(first_line) > SUMMARY_CHARS:
        summary = truncate_text(first_line, SUMMARY_CHARS)
    return {**message, "content": min(message["content"], summary, key=len)}


def _count_chars(history: Sequence[Exchange]) -> int:
    return sum(count_message_chars(message) for exchange in history for message in exchange)
