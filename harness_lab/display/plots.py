"""Plots of results. Fonts suit a projector, and colour is never the only visual encoding."""

import io
from typing import Any

import matplotlib as mpl
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from matplotlib.transforms import ScaledTranslation

from harness_lab.evaluation.results import Results

COLORS = ["#0072B2", "#D55E00", "#009E73", "#000000", "#CC79A7", "#E69F00"]  # Okabe-Ito palette
MARKERS = "osD^vP"
STYLE = {
    "figure.constrained_layout.h_pad": 0.1,
    "figure.constrained_layout.w_pad": 0.12,
    "font.size": 14,
    "axes.titlesize": 15,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.prop_cycle": cycler(color=COLORS, marker=MARKERS, linestyle=["-", "--", "-."] * 2),
    "grid.color": "#DDDDDD",
    "legend.frameon": False,
    "lines.linewidth": 2.5,
    "lines.markersize": 9,
    "text.parse_math": False,  # Dollar signs in labels do not start math mode.
}


class PngFigure(Figure):
    """A figure that renders itself as PNG, so that displaying it does not require pyplot."""

    def _repr_png_(self) -> bytes:
        self.savefig(buffer := io.BytesIO(), format="png", facecolor="white")
        return buffer.getvalue()


def figure(title: str = "", height: float = 4.5) -> tuple[Figure, Axes]:
    """Return an empty Matplotlib figure in the course's style, and its axes.

    Args:
        title: The figure's title.
        height: The figure's height in inches.
    """
    mpl.rcParams.update(STYLE)  # type: ignore[arg-type]
    fig = PngFigure(figsize=(9.5, height), dpi=90, layout="constrained")
    fig.suptitle(title, x=0.01, ha="left", fontweight="bold")
    return fig, fig.subplots()


def plot(results: Results, title: str = "") -> Figure:
    """Plot each solver's pass rate with its 95% confidence interval, counts and mean tokens.

    Args:
        results: The results of `evaluate`.
        title: The figure's title.
    """
    summary = results.summary
    fig, axes = figure(title, height=1.5 + 0.5 * len(summary))
    positions = range(len(summary))
    axes.barh(positions, summary["rate"], height=0.62, color="#56B4E9")
    axes.hlines(positions, summary["low"], summary["high"], color="black", linewidth=2)
    axes.plot(summary["rate"], positions, color="black", markersize=7, ls="", clip_on=False)
    axes.set_yticks(positions, map(str, summary.index))
    axes.invert_yaxis()
    costs = [f"{r.passed}/{r.total} · {r.tokens:,.0f} tokens" for r in summary.itertuples()]
    cost_axis = axes.secondary_yaxis("right")
    cost_axis.set_yticks(positions, costs)
    cost_axis.tick_params(length=0, pad=10)
    cost_axis.spines["right"].set_visible(False)
    axes.set(xlim=(0, 1.01), xlabel=f"Pass rate, 95% confidence interval ({results.source})")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(axis="x")
    return fig


def plot_cost(results: Results, title: str = "", cost: str = "tokens") -> Figure:
    """Plot each solver's pass rate against its mean cost per task.

    Args:
        results: The results of `evaluate`.
        title: The figure's title.
        cost: The x axis: `tokens`, `reply_tokens`, `calls` or `seconds`.
    """
    fig, axes = figure(title)
    costs, colors = results.summary[cost], [*COLORS, "#56B4E9", "#888888"]
    for index, (name, row) in enumerate(results.summary.iterrows()):
        # Points of nearly equal cost are offset horizontally, so that they do not overlap.
        neighbors = list(costs.index[(costs - row[cost]).abs() <= costs.max() / 60])
        offset = (neighbors.index(name) - (len(neighbors) - 1) / 2) * 10 / 72
        transform = axes.transData + ScaledTranslation(offset, 0, fig.dpi_scale_trans)
        color, marker = colors[index % len(colors)], MARKERS[index % 5]
        axes.vlines(row[cost], row["low"], row["high"], color=color, lw=2, transform=transform)
        style: dict[str, Any] = {"color": color, "marker": marker, "ls": "", "transform": transform}
        axes.plot(row[cost], row["rate"], label=str(name), **style)
    axes.set(xlabel=f"{cost.replace('_', ' ').capitalize()} per task ({results.source})")
    axes.set(ylim=(-0.04, 1.04), ylabel="Pass rate, 95% confidence interval")
    axes.set_xlim(0, 1.06 * max(costs, default=0) or 1)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(axis="y")
    fig.legend(loc="outside right center")
    return fig
