"""The people in a course, from gradebooks and a group list, and whose submission is whose."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from harness_lab.errors import InvalidInputError
from harness_lab.grading.identity import Student, is_generic_name, normalize_name, split_words
from harness_lab.grading.spreadsheets import read_records

GROUP_COLUMNS = ("group", "group_name", "group name", "team")
MEMBER_COLUMNS = ("canvas_user_id", "student", "login_id", "email", "email address", "name")


@dataclass(eq=False)
class Person:
    """One row of a gradebook or of a group list.

    Attributes:
        id: Canvas's user id or Moodle's participant id, or "".
        lms: "canvas", "moodle", or "" if the person is only in a group list.
        aliases: The row's other identifiers, such as a login.
        worksheet_groups: The cells of a Moodle worksheet that may hold the group's name.
        submitted_at: Moodle's time of the last upload, in ISO format with no zone, or "".
        extended_to: The same for a due date that Moodle extended, or its unparsed text.
        late: Whether Moodle's status says that the upload was late.
        group: The group from the group list.
    """

    name: str
    id: str = ""
    lms: str = ""
    aliases: list[str] = field(default_factory=list)
    worksheet_groups: list[str] = field(default_factory=list)
    submitted_at: str = ""
    extended_to: str = ""
    late: bool = False
    group: str = ""

    @property
    def label(self) -> str:
        return f"{self.name}_{self.id}" if self.id and self.name != self.id else self.name


def merge_people(stored: Iterable[Person], exported: Sequence[Person]) -> list[Person]:
    """Combine the people of earlier gradebooks with a new one's, keeping each latest upload."""
    people = {person.id: person for person in exported}
    names = {person.name for person in exported}

    def get_recency(person: Person) -> tuple[str, str, bool]:
        return person.submitted_at, person.extended_to, person.late

    for person in stored:
        if current := people.get(person.id):
            people[person.id] = max(current, person, key=get_recency)
        elif person.name not in names and person.lms == exported[0].lms:
            people[person.id] = person
    return list(people.values())


class Roster:
    """Finds people by id, name, login or group."""

    def __init__(self, people: Iterable[Person], assignment_name: str) -> None:
        self.people: list[Person] = []
        self._assignment_name = assignment_name
        self._by_id: dict[str, Person] = {}
        self._by_name: dict[str, list[Person]] = defaultdict(list)
        self._by_group: dict[str, list[Person]] = defaultdict(list)
        self._by_worksheet_group: dict[str, list[Person]] = defaultdict(list)
        for person in people:
            self._add_person(person)

    def read_groups(self, path: Path) -> None:
        """Assign groups from a table with a group column and a column that names each member."""
        has_gradebook = bool(self.people)
        for line, record in read_records(path, GROUP_COLUMNS):
            location = f"{path.name}, line {line}"
            group = next(record[column] for column in GROUP_COLUMNS if column in record)
            names = [record[column] for column in MEMBER_COLUMNS if record.get(column)]
            if not names:
                raise InvalidInputError(f'{location}: no member; fill in the column "student".')
            matches = self.find_people(names[0])
            if len(matches) > 1:
                raise InvalidInputError(
                    f"{location}: {names[0]!r} matches {len(matches)} people; give the id."
                )
            if not matches and has_gradebook:
                raise InvalidInputError(
                    f"{location}: {names[0]!r} is not in the gradebook; correct or delete the line."
                )
            person = matches[0] if matches else self._add_member(names, record.get("name", ""))
            if person.group not in ("", group):
                raise InvalidInputError(
                    f"{location}: {names[0]!r} is already in {person.group!r}; delete one line."
                )
            if group and not person.group:
                person.group = group
                self._by_group[normalize_name(group)].append(person)

    def find_people(self, name: str) -> list[Person]:
        """Return everyone who has `name` as id, login, email address or full name."""
        return self._by_name.get(normalize_name(name), [])

    def find_group(self, name: str) -> list[Person]:
        return self._by_group.get(normalize_name(name), [])

    def find_worksheet_group(self, name: str) -> list[Person]:
        return self._by_worksheet_group.get(normalize_name(name), [])

    def find_owners(self, student: Student) -> tuple[list[Person], str]:
        """Return the people to credit with a submission, and their group's name or ""."""
        name = student.name_without_id
        person = self._by_id.get(student.id)
        if person and student.lms and person.lms not in ("", student.lms):
            person = None
        is_moodle = (student.lms or (person.lms if person else "")) == "moodle"
        may_be_group = is_moodle or (student.id and not student.lms)
        if may_be_group and (members := self.find_group(name) or self.find_worksheet_group(name)):
            return members, name
        if is_moodle and person and not has_same_name(name, person):
            person = None  # group ids and participant ids overlap
        if not person:
            if members := self.find_group(name):
                return members, members[0].group
            matches = self._match_name(name)
            # An id that is not in the gradebook belongs to someone else, even with the same name.
            if len(matches) == 1 and not (student.id and matches[0].id):
                person = matches[0]
        if person and person.group:
            return self.find_group(person.group), person.group
        return [person] if person else [], ""

    def describe_ambiguity(self, student: Student) -> str:
        """Return why a submission without an owner could be several people's, or ""."""
        person = self._by_id.get(student.id)
        if person and person.lms == student.lms:
            return f"Its id is that of {person.name}, but it may be a group's id; add --groups."
        if not student.id and len(matches := self._match_name(student.name)) > 1:
            return f"Its name matches {len(matches)} people; rename the file to a login."
        words = split_words(re.sub(r"\d", " ", student.name))
        if words == ["untitled"] or student.name == self._assignment_name:
            return "Its name does not say whose it is; rename the file."
        return ""

    def _match_name(self, name: str) -> list[Person]:
        """Match all of `name`, or else each path component without words such as `hw1`."""
        if matches := self.find_people(name):
            return matches
        for part in name.split("/"):
            words = [w for w in split_words(part) if not is_generic_name(w, self._assignment_name)]
            matches = [*matches, *self.find_people(" ".join(words))]
        return list(dict.fromkeys(matches))

    def _add_member(self, names: list[str], full_name: str) -> Person:
        match = re.fullmatch(r"(?:(.+)_)?(\d+)", names[0])
        name = full_name or (match and match[1]) or names[0]
        self._add_person(person := Person(name, match[2] if match else "", aliases=names))
        return person

    def _add_person(self, person: Person) -> None:
        self.people.append(person)
        if person.id:
            self._by_id[person.id] = person
        forms = {person.id, person.label}
        for name in (person.name, *person.aliases):
            forms |= {name, name.partition("@")[0], "".join(reversed(name.split(",", 1)))}
        for key in {*map(normalize_name, forms)} - {""}:
            self._by_name[key].append(person)
        for key in {*map(normalize_name, person.worksheet_groups)} - {""}:
            self._by_worksheet_group[key].append(person)


def has_same_name(name: str, person: Person) -> bool:
    """Return whether a name in a download is `person`'s, in any order or with extra words."""
    key, words = normalize_name(name), {*split_words(name)}
    for known_name in (person.name, *person.aliases[:1]):  # the alias is "Participant 12"
        known_key = normalize_name(known_name.removesuffix(person.id))
        known_words = {*split_words(known_name)}
        if sorted(key) == sorted(known_key) or (known_words and known_words <= words):
            return True
        if len(words) > 1 and words <= known_words:
            return True
    return False
