"""Solutions to lesson 09."""

from collections.abc import Callable
from typing import Any


def lookahead_cost(links: int, depth: int, horizon: int) -> int:
    lengths = (
        n for remaining in range(1, depth + 1) for n in range(1, min(horizon, remaining) + 1)
    )
    return sum(links**n for n in lengths)


def careful_look(
    links: list[str],
    final: Callable[[str], bool],
    click: Callable[[str], str],
    imagine: Callable[[str], str],
) -> dict[str, str]:
    return {link: imagine(link) if final(link) else click(link) for link in links}


def first_click(tree: dict[str, Any], discount: float) -> str:
    def get_value(node: Any) -> Any:
        return discount * max(map(get_value, node.values())) if isinstance(node, dict) else node

    return max(tree, key=lambda link: get_value(tree[link]))
