"""Draw a directed graph, and highlight the path of a run through it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise

import networkx as nx
from matplotlib.figure import Figure

from harness_lab.display.plots import COLORS, figure


def diagram(edges: Iterable[Sequence[str]], path: Sequence[str] = (), title: str = "") -> Figure:
    """Draw a directed graph from left to right.

    Args:
        edges: Each is `(source, target)` or `(source, target, label)`.
        path: The visited nodes, in order. The edges between them are bold and numbered.
        title: The figure's title.
    """
    graph, transitions = nx.DiGraph(), defaultdict(list)
    graph.add_edges_from((start, end, {"label": " ".join(rest)}) for start, end, *rest in edges)
    nx.add_path(graph, path)
    for number, edge in enumerate(pairwise(path), 1):
        transitions[edge].append(str(number))
    positions = _compute_layout(graph)
    max_y = max((abs(y) for _, y in positions.values()), default=0)
    fig, axes = figure(title, height=min(2.2 + 1.3 * max_y, 12))
    max_x = max((x for x, _ in positions.values()), default=0)
    axes.set(xlim=(-0.4, max_x + 0.4), ylim=(-max_y - 0.7, max_y + 0.7))
    axes.set_axis_off()
    fig.set_layout_engine("none")  # Constrained layout would add margins for the edge labels.
    axes.set_position((0.02, 0.02, 0.96, 0.96 - 0.4 * bool(title) / fig.get_figheight()))
    node_labels = {}
    for node, position in positions.items():
        style = {"fc": "#CFE8F7", "ec": COLORS[0], "lw": 2.5} if node in path else {"fc": "white"}
        box_style = {"boxstyle": "round,pad=0.4", **style}
        node_labels[node] = axes.text(
            *position, str(node), ha="center", va="center", size=13, bbox=box_style
        )
    for start, end, label in graph.edges(data="label", default=""):
        step_numbers = transitions.get((start, end), [])
        (x0, y0), (x1, y1) = positions[start], positions[end]
        # A back edge is curved, so that it does not overlap the forward edge.
        curvature = 0.0 if x1 > x0 else -0.45 / max(x0 - x1, 1)
        arrow_style = {
            "arrowstyle": "-|>",
            "connectionstyle": f"arc3,rad={curvature}",
            "patchA": node_labels[start].get_bbox_patch(),
            "patchB": node_labels[end].get_bbox_patch(),
            **({"color": COLORS[0], "lw": 3} if step_numbers else {"color": "grey", "lw": 1.2}),
        }
        arrow = axes.annotate("", (x1, y1), (x0, y0), arrowprops=arrow_style, zorder=4)
        if text := f"{label} ({', '.join(step_numbers)})".strip() if step_numbers else label:
            is_curved = curvature != 0
            axes.annotate(
                text,
                (0.5, 0.0 if is_curved else 0.5),
                (0, 0 if is_curved or y0 != y1 or graph.out_degree(start) > 2 else 12),
                xycoords=arrow.arrow_patch if arrow.arrow_patch else arrow,
                textcoords="offset points",
                ha="center",
                va="center",
                size=11,
                zorder=5,
                bbox={"fc": "white", "ec": "none", "pad": 1},
            )
    return fig


def _compute_layout(graph: "nx.DiGraph[str]") -> dict[str, tuple[float, float]]:
    """Return each node's (x, y): x is its breadth-first depth, and each column is centred."""
    columns: dict[int, list[str]] = defaultdict(list)
    roots = [node for node in graph if not graph.in_degree(node)]
    unvisited = dict.fromkeys(graph)
    while unvisited:
        subgraph = graph.subgraph(unvisited)
        for depth, layer in enumerate(
            list(nx.bfs_layers(subgraph, roots or [next(iter(unvisited))]))
        ):
            columns[depth] += [node for node in graph if node in layer]
            unvisited = {node: None for node in unvisited if node not in layer}
        roots = []
    return {
        node: (x, (len(column) - 1) / 2 - row)
        for x, column in columns.items()
        for row, node in enumerate(column)
    }
