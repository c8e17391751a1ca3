"""Views of an `Improvement`, for notebooks and for the report page."""

from collections.abc import Sequence
from statistics import fmean

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from harness_lab.display.diagram import diagram
from harness_lab.display.diff import diff
from harness_lab.display.pages import TEMPLATES
from harness_lab.display.plots import COLORS, figure
from harness_lab.display.views import HtmlView
from harness_lab.optimizers.archive import Candidate, Improvement


def plot_rounds(improvement: Improvement) -> Figure:
    """Plot scores by round: each candidate's or, for Harness², the mean over the tasks.

    Args:
        improvement: The result of `improve` or `harness2`.
    """
    chart, axes = figure("Score by round")
    scored = [(c.round, c.score, c) for c in improvement.archive if c.score is not None]
    rounds = sorted({candidate.round for candidate in improvement.archive})
    if improvement.method == "scores":
        best = [max((s for r, s, _ in scored if r <= n), default=0) for n in rounds]
        axes.plot(rounds, best, marker="", drawstyle="steps-post", label="best so far")
        for kept, label, marker in ((True, "kept", "o"), (False, "dropped", "X")):
            points = [(r, s) for r, s, c in scored if c.kept == kept]
            style = {"color": COLORS[not kept], "marker": marker, "ls": "", "label": label}
            if points:
                axes.plot(*zip(*points, strict=True), **style)  # type: ignore[arg-type]
        axes.set(xlabel="Round")
    else:
        rounds = sorted({r for r, _, _ in scored})
        axes.plot(rounds, [fmean(s for r, s, _ in scored if r == n) for n in rounds], label="mean")
        if chosen := [s for _, s, c in scored if c.kept]:
            axes.axhline(fmean(chosen), color=COLORS[1], ls="--", label="chosen")
        axes.set(xlabel="0: the start; odd: probes; even: compositions")
    axes.set(ylim=(-0.04, 1.04), ylabel=improvement.metric.capitalize())
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(axis="y")
    chart.legend(loc="outside right center")
    return chart


def plot_lineage(candidates: Sequence[Candidate]) -> Figure:
    """Draw the candidates' lineage, and highlight the path to the last one that was kept."""
    sources = {c.name: c.parents[1:] or c.parents for c in candidates}
    edges = [(parent.name, name) for name, parents in sources.items() for parent in parents]
    path = [candidate.name for candidate in candidates if candidate.kept][-1:]
    while path and sources[path[0]]:
        path.insert(0, sources[path[0]][0].name)
    return diagram(edges, path, "Family tree")


def show_candidate(candidate: Candidate) -> HtmlView:
    """Show the diff of `candidate` beside the evidence for it."""
    change = diff(
        candidate.parents[0].harness if candidate.parents else candidate.harness, candidate.harness
    )
    page = TEMPLATES.get_template("candidate.html").render(candidate=candidate, change=change)
    return HtmlView(page, repr(candidate))


def group_by_task(improvement: Improvement) -> dict[str, list[Candidate]]:
    """Group the candidates by task id. The method `scores` has one group, with the empty key."""
    groups: dict[str, list[Candidate]] = {}
    for candidate in improvement.archive:
        groups.setdefault(candidate.task, []).append(candidate)
    return groups


def browse(improvement: Improvement) -> object:
    """Return a widget that shows a candidate's lineage, diff, evidence and first run.

    Args:
        improvement: The result of `improve` or `harness2`.
    """
    from harness_lab.display.widgets import explore

    groups = group_by_task(improvement)

    def show(candidate: Candidate) -> tuple[object, ...]:
        run = (HtmlView("<b>One of its runs</b>", ""), candidate.runs[0]) if candidate.runs else ()
        return plot_lineage(groups[candidate.task]), show_candidate(candidate), *run

    # Accepted edits come first, so that the widget opens on one.
    order = sorted(improvement.archive, key=lambda c: not (c.kept and c.parents))
    if not order:
        return "There are no candidates."
    labels = (f"{c.task} {c.name}{' ✓' * c.kept}".strip() for c in order)
    return explore(show, candidate=list(zip(labels, order, strict=True)))
