"""Determining whose file it is from its path in a download.

Canvas and Moodle put a name and an id into each path. In a plain directory, the student is the
directory or file stem that is not a generic name such as `hw1`, `Untitled` or `late`.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

CODE_SUFFIXES = (".ipynb", ".py")  # in order of precedence
MOODLE_PATTERN = re.compile(r"(?:^|/)(?P<name>[^/]+?)(?:_(?P<id>\d+))?_assignsubmission_")
CANVAS_PATTERN = re.compile(
    r"(?:(?P<name>\w+?)_)??(?P<late>LATE_)?(?:anon_(?P<anonymous_id>[^\W_]+)|(?P<id>[1-9]\d*))"
    r"_(?:(?P<attachment_id>[1-9]\d*)_(?P<original_name>.+)|(?:text|link)\.html)"
)
STAFF_FILE_WORDS = frozenset(
    "readme notes book gradebook grades marks export worksheet roster groups extensions "
    "adjustments choices".split()
)
GENERIC_WORDS = frozenset(
    "hw homework assignment lab quiz exercise exercises task project ps pset problem set untitled "
    "notebook notebooks main my mine work final draft scratch copy of new old fixed v version "
    "solution solutions answer answers checks code src test tests submission submissions "
    "submitted resubmission students late in inbox download downloads upload uploads "
    "batch week section sec class course file files 作業 作业 未命名 副本 遲交".split()
)


@dataclass(frozen=True)
class Student:
    """The student or group that a path names.

    Attributes:
        name: The `student` column of `grades.csv`. For an LMS it is `<name>_<id>`.
        id: Canvas's user id, or Moodle's participant id or group id.
        late: Whether Canvas flagged the file as late.
        lms: "canvas", "moodle", or "" for a plain directory.
    """

    name: str
    id: str = ""
    late: bool = False
    lms: str = ""

    @property
    def name_without_id(self) -> str:
        return self.name.removesuffix(f"_{self.id}") if self.id else self.name


def split_words(name: str) -> list[str]:
    """Return the case-folded runs of letters and digits in `name`."""
    return re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", name).casefold())


def normalize_name(name: str) -> str:
    """Return a key that ignores case, punctuation and the leading zeros that spreadsheets drop."""
    key = re.sub(r"(?<!\d) | (?!\d)", "", " ".join(split_words(name)))  # `2_2` is not `22`
    return key.lstrip("0") or key if key.isdecimal() else key


def is_generic_name(name: str, assignment_name: str) -> bool:
    """Return whether `name` describes the work and not a person. A bare number is an id."""
    words = {*split_words(re.sub(r"\d", " ", name))}
    return bool(words) and words <= GENERIC_WORDS | {
        *split_words(re.sub(r"\d", " ", assignment_name))
    }


def get_attachment_id(path: str) -> int:
    """Return the attachment id in a Canvas file name, or 0. Later uploads have higher ids."""
    match = CANVAS_PATTERN.fullmatch(PurePosixPath(path).name)
    return int(match["attachment_id"] or 0) if match else 0


def identify_students(
    paths: Collection[str], assignment_name: str, parent_name: str = ""
) -> dict[str, Student]:
    """Return the student of each path. Staff's own files, such as a README, are omitted.

    Args:
        paths: The POSIX paths in one download, relative to its root.
        assignment_name: Counts as a generic name.
        parent_name: The name of the root. It is the student if no path names one.
    """
    students = {}
    for path in paths:
        if match := MOODLE_PATTERN.search(path):
            name = "_".join(filter(None, match.group("name", "id")))
            students[path] = Student(name, match["id"] or "", lms="moodle")
    students |= _identify_canvas([p for p in paths if p not in students], assignment_name)
    plain_paths = [PurePosixPath(path) for path in paths if path not in students]
    layout = _PlainLayout(assignment_name)
    return students | {
        str(path): Student(name) for path, name in layout.identify(plain_paths, parent_name)
    }


def _identify_canvas(paths: list[str], assignment_name: str) -> dict[str, Student]:
    """Match Canvas's pattern, unless the numbers are more likely part of a plain file name."""
    matches = {}
    for path in paths:
        match = CANVAS_PATTERN.fullmatch(PurePosixPath(path).name)
        name = (match["name"] or "") if match else ""
        if match and name == name.lower() and (name or match["anonymous_id"]):
            matches[path] = match
    user_ids = {match["id"] for match in matches.values()}
    # An attachment has one file name, and a user has one name.
    values: dict[tuple[str, str], set[str]] = defaultdict(set)
    for match in matches.values():
        values["attachment", f"{match['id']} {match['attachment_id']}"].add(match["original_name"])
        values["user", match["id"]].add(match["name"])
    code_file_count = sum(path.lower().endswith(CODE_SUFFIXES) for path in paths)
    students = {}
    for path, match in matches.items():
        user_id = match["id"] or match["anonymous_id"]
        is_date = re.fullmatch(r"20\d\d_(\d|1[0-2])", f"{user_id}_{match['attachment_id']}")
        is_certain = match["late"] or match["anonymous_id"]
        if is_certain or not (
            2 * len(matches) <= code_file_count
            or (len(user_ids) == 1 and (is_date or len(values["user", user_id]) > 1))
            or len(values["attachment", f"{user_id} {match['attachment_id']}"]) > 1
            or (is_generic_name(match["name"], assignment_name) and user_id.startswith("20"))
            or normalize_name(match["name"]) == normalize_name(assignment_name)
        ):
            name = f"{match['name'] or 'anon'}_{user_id}"
            students[path] = Student(name, user_id, bool(match["late"]), "canvas")
    return students


@dataclass(frozen=True)
class _PlainLayout:
    """Tells a student's own directory from one that holds the files of several students."""

    assignment_name: str

    def identify(
        self, paths: list[PurePosixPath], parent_name: str
    ) -> list[tuple[PurePosixPath, str]]:
        names = list(self._walk(paths, 0))
        is_unnamed = all(self._is_generic(name) for _, name in names)
        if is_unnamed and parent_name and not self._is_generic(parent_name):
            return [(path, parent_name) for path, _ in names]
        # The same name in two directories, such as two sections, belongs to two students.
        locations = {path: _locate_name(path, name) for path, name in names}
        locations_by_name = defaultdict(set)
        for path, name in names:
            locations_by_name[name].add(locations[path])
        return [
            (path, name if len(locations_by_name[name]) == 1 else locations[path])
            for path, name in names
        ]

    def _walk(self, paths: list[PurePosixPath], depth: int) -> Iterator[tuple[PurePosixPath, str]]:
        """Yield each path and its student. `paths` share their first `depth` components."""
        directories = defaultdict(list)
        for path in paths:
            if len(path.parts) > depth + 1:
                directories[path.parts[depth]].append(path)
            elif _is_code(path) or not STAFF_FILE_WORDS & {*split_words(path.stem)}:
                yield path, path.stem
        evidence = {name: self._weigh_evidence(inner, depth) for name, inner in directories.items()}
        has_directory_per_student = 1 < len(directories) < 2 * sum(evidence.values())
        for name, inner in directories.items():
            may_be_student = evidence[name] or has_directory_per_student and _is_flat(inner, depth)
            if self._is_generic(name) or not may_be_student:
                yield from self._walk(inner, depth + 1)
            elif has_directory_per_student or evidence[name] == 2:
                yield from ((path, name) for path in inner)
            else:  # any component of a lone `spring/dan/react.ipynb` could be the student
                parts = self._list_personal_parts(_list_work(inner)[0], depth)
                yield from ((path, "/".join(dict.fromkeys(parts))) for path in inner)

    def _weigh_evidence(self, paths: list[PurePosixPath], depth: int) -> int:
        """Return 2 if a directory is clearly one student's, 1 if it may be, and 0 if it is not."""
        work = _list_work(paths)
        notebooks = [path for path in work if path.suffix.lower() == ".ipynb"]
        if len(notebooks) == 1 and not self._list_personal_parts(notebooks[0], depth + 1):
            return 2  # any scripts beside it are helper modules
        names = [tuple(self._list_personal_parts(path, depth + 1)) for path in work]
        if len({*names} - {()}) > 1:
            return 0
        return 2 if () in names else 1

    def _list_personal_parts(self, path: PurePosixPath, start: int) -> list[str]:
        return [part for part in (*path.parts[start:-1], path.stem) if not self._is_generic(part)]

    def _is_generic(self, name: str) -> bool:
        return is_generic_name(name, self.assignment_name)


def _is_code(path: PurePosixPath) -> bool:
    return path.suffix.lower() in CODE_SUFFIXES


def _is_flat(paths: list[PurePosixPath], depth: int) -> bool:
    """Return whether a directory holds a few files of work, and none in subdirectories."""
    work = _list_work(paths)
    return len(work) <= 5 and all(len(path.parts) == depth + 2 for path in work)


def _list_work(paths: list[PurePosixPath]) -> list[PurePosixPath]:
    """Return the code files, or all files if there are none."""
    return [path for path in paths if _is_code(path)] or paths


def _locate_name(path: PurePosixPath, name: str) -> str:
    """Return `path` up to and including the component `name`."""
    parts = [*path.parts[:-1], path.stem]
    return "/".join(parts[: parts.index(name) + 1]) if name in parts else name
