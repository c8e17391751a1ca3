"""A three-way merge of several edits of one harness."""

import re
from collections.abc import Collection, Iterable, Sequence
from itertools import count
from typing import Any

from harness_lab.agent.harness import Example, FrozenModel, Harness
from harness_lab.context.harness_directory import TEXTS
from harness_lab.optimizers.edits import NAMED_COMPONENTS, list_changed_fields

_TOOL_BY_COMPONENT = {"skills": "load_skill", "subagents": "delegate", "scripts": "run_script"}


def merge_edits(base: Harness, edits: Iterable[Harness]) -> Harness:
    """Apply every edit's changes to `base`.

    Additions are all kept: an added skill, subagent, script or plugin is renamed if an earlier
    edit added a different one under that name. If two edits replace the same thing, or add
    different examples for the same task, the later edit wins.
    """
    merged = base
    for edit in edits:
        for component in NAMED_COMPONENTS:
            edit = _rename_conflicts(base, merged, edit, component)
        changes = {
            field: _merge_field(field, *(getattr(h, field) for h in (base, merged, edit)))
            for field in list_changed_fields(edit, base)
        }
        merged = merged.change(**changes)
    return merged


def choose_unused_name(stem: str, used_names: Collection[str]) -> str:
    """Return `STEM-N`, numbered after `used_names` and different from each of them."""
    used = {name.casefold() for name in used_names}
    names = (f"{stem}-{number}" for number in count(len(used) + 1))
    return next(name for name in names if name.casefold() not in used)


def _merge_field(field: str, base: Any, earlier: Any, later: Any) -> Any:
    if earlier == base:
        return later
    if field in TEXTS:
        return _merge_text(base, earlier, later)
    return _merge_items(base, earlier, later) if isinstance(base, tuple) else later


def _merge_text(base: str, earlier: str, later: str) -> str:
    """Keep the lines that either edit appended. Of two rewrites, keep the later."""
    base_lines, earlier_lines, later_lines = (text.splitlines() for text in (base, earlier, later))
    for kept, other in ((earlier_lines, later_lines), (later_lines, earlier_lines)):
        if other[: len(base_lines)] == base_lines:
            appended = [line for line in other[len(base_lines) :] if not line or line not in kept]
            return "\n".join([*kept, *appended])
    return later


def _merge_items(base: Sequence[Any], earlier: Sequence[Any], later: Sequence[Any]) -> list[Any]:
    """Apply to `earlier` the additions, replacements and deletions from `base` to `later`."""
    added = [item for item in later if item not in base]
    added_keys = [_get_key(item) for item in added]
    kept = [
        item
        for item in earlier
        if (item in later if item in base else _get_key(item) not in added_keys)
    ]
    return [*kept, *added]


def _get_key(item: Any) -> object:
    return (item.task, item.files) if isinstance(item, Example) else item.name.casefold()


def _rename_conflicts(base: Harness, merged: Harness, edit: Harness, component: str) -> Harness:
    """Rename each part that `edit` adds under a name that an earlier edit also added."""
    base_parts, merged_parts = (
        {_get_key(part): part for part in getattr(harness, component)} for harness in (base, merged)
    )
    for part in getattr(edit, component):
        key = _get_key(part)
        if key not in base_parts and merged_parts.get(key, part) != part:
            parts = getattr(edit, component)
            used_names = [other.name for other in (*merged_parts.values(), *parts)]
            name = choose_unused_name(re.sub(r"-\d+$", "", part.name), used_names)
            renamed = [
                other.change(name=name) if other.name == part.name else other for other in parts
            ]
            edit = edit.change(**{component: renamed})
            if tool := _TOOL_BY_COMPONENT.get(component):
                call = re.compile(rf"({tool}\(\s*(?:name=)?[\"']){re.escape(part.name)}(?=[\"'])")
                edit = _replace_in_texts(edit, call, rf"\g<1>{name}")
    return edit


def _replace_in_texts(value: Any, pattern: re.Pattern[str], replacement: str) -> Any:
    """Apply a substitution to every string in a harness, or in one of its parts."""
    if isinstance(value, FrozenModel):
        fields = {name: _replace_in_texts(field, pattern, replacement) for name, field in value}
        return value.change(**fields)
    if isinstance(value, tuple):
        return tuple(_replace_in_texts(item, pattern, replacement) for item in value)
    return pattern.sub(replacement, value) if isinstance(value, str) else value
