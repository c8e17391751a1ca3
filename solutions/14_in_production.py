"""Solutions to lesson 14."""

from collections.abc import Callable


def calls_let_through(times: list[int], works: Callable[[int], bool], pause: int) -> list[int]:
    passed: list[int] = []
    failures = 0
    for time in times:
        if failures >= 3 and time < passed[-1] + pause:
            continue
        passed.append(time)
        failures = 0 if works(time) else failures + 1
    return passed


def hours_to_run(events: list[int]) -> list[list[int]]:
    started, next_hour = [], 0
    for event in events:
        started.append(list(range(next_hour, event + 1)))
        next_hour = max(next_hour, event + 1)
    return started


def safe_row(row: dict[str, object], allowed: dict[str, list[str]]) -> dict[str, object]:
    return {
        field: value if isinstance(value, int | float) or value in allowed[field] else "other"
        for field, value in row.items()
        if field in allowed
    }
