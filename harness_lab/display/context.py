"""Plot the composition of the prompt at each step of a run."""

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from harness_lab.agent.trace import Trace
from harness_lab.display.plots import COLORS, figure
from harness_lab.models.base import Request, count_message_chars

CATEGORY_HATCHES = {
    "system": "",
    "examples": "//",
    "task": "",
    "actions": "..",
    "observations": "\\\\",
}
HISTORY_CATEGORIES = ("actions", "observations")


def _count_characters(request: Request, prompt: str) -> dict[str, int]:
    """Return the character count of each category in `request`, whose task is `prompt`."""
    messages, sizes = request.messages, dict.fromkeys(CATEGORY_HATCHES, 0)
    task_indices = [
        index
        for index, message in enumerate(messages)
        if message["role"] == "user" and message["content"].endswith(prompt)
    ]
    task_index = task_indices[-1] if task_indices else len(messages) - 1
    sizes["system"] = len(str(request.tools or ""))
    for index, message in enumerate(messages):
        if index > task_index:
            category = "actions" if message["role"] == "assistant" else "observations"
        elif message["role"] == "system":
            category = "system"
        else:
            category = "examples" if index < task_index else "task"
        sizes[category] += count_message_chars(message)
    return sizes


def _allocate_tokens(tokens: float, sizes: dict[str, int]) -> dict[str, float]:
    """Divide `tokens` among the categories in proportion to `sizes`."""
    return {
        category: tokens * size / max(sum(sizes.values()), 1) for category, size in sizes.items()
    }


def _count_tokens_by_step(trace: Trace) -> dict[int, dict[str, float]]:
    """Return tokens by step and category. A repeated prompt prefix keeps its first estimate."""
    tokens_by_step, prefix_cache = {}, dict[tuple[int, ...], dict[str, float]]()
    for number, step in enumerate(trace.steps, 1):
        if step.request:
            sizes, tokens = (
                _count_characters(step.request, trace.task.prompt),
                step.reply.prompt_tokens,
            )
            tokens_by_step[number] = _allocate_tokens(tokens, sizes)
            history = {category: sizes.pop(category) for category in HISTORY_CATEGORIES}
            prefix = {category: tokens_by_step[number][category] for category in sizes}
            prefix = prefix_cache.setdefault(tuple(sizes.values()), prefix)
            if any(history.values()):
                tokens_by_step[number] = prefix | _allocate_tokens(
                    tokens - sum(prefix.values()), history
                )
    return tokens_by_step


def plot_context(trace: Trace, title: str = "", limit: int | None = None) -> Figure:
    """Plot the prompt tokens of each step as a stacked bar.

    The height is the measured token count. Its division is estimated from character counts.

    Args:
        trace: The run to plot.
        title: The figure's title.
        limit: A token count to mark with a dashed line, such as the context window.
    """
    fig, axes = figure(title, height=3.8)
    calls = _count_tokens_by_step(trace)
    steps, bottoms = list(calls), [0.0] * len(calls)
    for (category, hatch), color in zip(
        CATEGORY_HATCHES.items(), COLORS[:1] + COLORS[2:], strict=True
    ):
        if any(heights := [call[category] for call in calls.values()]):
            axes.bar(
                steps, heights, bottom=bottoms, label=category, color=color, hatch=hatch, ec="white"
            )
            bottoms = [bottom + height for bottom, height in zip(bottoms, heights, strict=True)]
    if limit:
        axes.axhline(limit, color=COLORS[1], ls="--", label="limit")
    axes.set(xlabel=f"Step (stop reason: {trace.stop})", ylabel="Prompt tokens")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    if calls:
        fig.legend(loc="outside right center", reverse=True)
    return fig
