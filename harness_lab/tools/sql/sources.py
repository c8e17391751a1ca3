"""Which files of a workspace are tables, and the SQL name of each."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable

FORMATS = {
    **dict.fromkeys([".csv", ".tsv", ".tab", ".psv"], "delimited"),
    **dict.fromkeys([".json", ".jsonl", ".ndjson"], "json"),
    **dict.fromkeys([".log", ".txt"], "lines"),
    ".parquet": "parquet",
    ".xlsx": "workbook",
}
# The keywords that DuckDB does not accept as an unquoted table or column name.
RESERVED_WORDS = frozenset(
    """all analyse analyze and anti any array as asc asof asymmetric at authorization binary both by
    case cast check collate collation column concurrently constraint create cross default deferrable
    desc describe distinct do else end except false fetch for foreign freeze from full glob group
    having ilike in initially inner intersect into is isnull join lambda lateral leading left like
    limit natural not notnull null offset on only or order outer overlaps pivot placing positional
    primary qualify references returning right select semi show similar some summarize symmetric
    table tablesample then to trailing true union unique unpack unpivot using variadic verbose when
    where window with""".split()
)


def get_format(file_name: str) -> str | None:
    """Return the reader for `file_name`, or None if it is not a data file."""
    if posixpath.basename(file_name).startswith(("~$", "._")):  # Excel's locks, macOS's metadata
        return None
    stem, suffix = posixpath.splitext(file_name.lower())
    is_rotated_log = stem.endswith(".log") and suffix[1:].isdecimal()
    return "lines" if is_rotated_log else FORMATS.get(suffix)


def to_identifier(name: str) -> str:
    """Return `name` in snake case, as an identifier that needs no quotes."""
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).replace("%", " percent ")
    identifier = "_".join(re.findall(r"[^\W_]+", name.lower())) or "unnamed"
    if identifier[0].isdigit():
        return f"_{identifier}"
    return f"{identifier}_" if identifier in RESERVED_WORDS else identifier


def make_unique(names: Iterable[str]) -> list[str]:
    """Return `names`, with a numeric suffix on each repeated one."""
    unique: dict[str, None] = {}
    for name in names:
        candidate, number = name, 1
        while candidate in unique:
            number += 1
            candidate = f"{name}_{number}"
        unique[candidate] = None
    return list(unique)


def name_tables(file_names: Iterable[str]) -> dict[str, str]:
    """Return each data file's table name: its stem, or its whole path if two stems are equal."""
    stems = {
        name: to_identifier(posixpath.splitext(posixpath.basename(name))[0])
        for name in file_names
        if get_format(name)
    }
    counts = Counter(stems.values())
    names = (stem if counts[stem] == 1 else to_identifier(name) for name, stem in stems.items())
    return dict(zip(stems, make_unique(names), strict=True))


def quote_identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def quote_string(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"
