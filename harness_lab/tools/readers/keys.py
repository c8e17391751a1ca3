"""Finding a key's values in a parsed document, within one section or record."""

from collections.abc import Iterator
from decimal import Decimal

from harness_lab.tools.readers.columns import IDENTIFIER_NAME
from harness_lab.tools.readers.documents import iter_containers
from harness_lab.tools.readers.notes import Heading
from harness_lab.tools.tool import format_value


def normalize_name(value: object) -> str:
    """Return `value` as case-folded text, with underscores and runs of spaces as one space."""
    return " ".join(format_value(value).replace("_", " ").split()).casefold()


def find_values(document: object, key: str, scope: str = "") -> list[object]:
    """Return the values of `key` at any depth.

    Args:
        document: Nested dicts and lists.
        key: The key, compared by `normalize_name`.
        scope: If given, a section's name (`web`, `tool.poetry`) or a value of one record (`Ann`).
            Only that section or record is searched, and its own keys hide nested ones.
    """
    key, scope = normalize_name(key), normalize_name(scope.strip(" []#:"))
    matches: list[tuple[int, object]] = []  # the depth below the scope, and the value
    for path, node in iter_containers(document):
        if not isinstance(node, dict):
            continue
        if (depth := _get_depth_in_section(path, scope) if scope else 0) is not None:
            matches += _search_record(node, key, "", depth, nested=False)
        else:
            for name, value in node.items():
                if not isinstance(value, dict | list) and normalize_name(value) == scope:
                    matches += _search_record(node, key, name, 0, nested=node is not document)
    least_depth = min((depth for depth, _ in matches), default=0)
    return [convert_leaves(value, key) for depth, value in matches if depth == least_depth]


def _get_depth_in_section(path: tuple[str, ...], section: str) -> int | None:
    for end in range(len(path), 0, -1):
        if any(normalize_name(".".join(path[start:end])) == section for start in range(end)):
            return len(path) - end
    return None


def _search_record(
    record: dict[str, object], key: str, identifying_key: str, depth: int, nested: bool
) -> Iterator[tuple[int, object]]:
    """Search a record and, if `nested`, its dicts. One with `identifying_key` is another record."""
    for name, value in record.items():
        if normalize_name(name) == key and not isinstance(name, Heading):
            yield depth, value
        elif nested and isinstance(value, dict) and identifying_key not in value:
            yield from _search_record(value, key, identifying_key, depth + 1, nested)


def convert_leaves(value: object, key: str = "") -> object:
    """Return `value` with only JSON's types. The decimal 3.10 stays text under a key `version`."""
    if isinstance(value, dict):
        return {str(name): convert_leaves(item, str(name)) for name, item in value.items()}
    if isinstance(value, list):
        return [convert_leaves(item, key) for item in value]
    if isinstance(value, Decimal):
        is_lossy = str(float(value)) != str(value)
        return str(value) if is_lossy and IDENTIFIER_NAME.search(key) else float(value)
    return value if value is None or isinstance(value, str | int | float) else str(value)
