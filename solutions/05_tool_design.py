"""Solutions to lesson 05."""

from collections.abc import Callable

from harness_lab import Action


def replace_once(text: str, old: str, new: str) -> str:
    if text.count(old) == 1:
        return text.replace(old, new)
    if old not in text:
        raise ValueError(f"{old!r} was not found. Read the file again, and quote it exactly.")
    numbers = [n for n, line in enumerate(text.splitlines(), 1) if old in line]
    raise ValueError(f"{old!r} occurs more than once, on lines {numbers}. Quote more of it.")


def tally(files: dict[str, str], word: str, limit: int) -> list[str]:
    counts = {name: sum(word in line for line in files[name].splitlines()) for name in files}
    matches = sorted((name for name in files if counts[name]), key=lambda n: (-counts[n], n))
    lines = [f"{name}: {counts[name]}" for name in matches[:limit]]
    return [*lines, f"and {len(matches) - limit} more"] if len(matches) > limit else lines


def allowance(total: int) -> Callable[[Action], bool]:
    def approve(action: Action) -> bool:
        nonlocal total
        if not 0 < action.arguments["amount"] <= total:
            return False
        total -= action.arguments["amount"]
        return True

    return approve
