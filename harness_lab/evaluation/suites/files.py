"""The `files` suite: look up or compute a value from files, and write it to an output file."""

import json
from random import Random
from typing import NamedTuple

from harness_lab.evaluation.suites.specs import TaskSpec, build_file_task, format_csv, join_lines
from harness_lab.tasks.material import CITIES, GOODS, PEOPLE, PROJECTS

SETTINGS = (
    "port timeout workers retries max_connections cache_size batch_size interval threads backlog"
).split()


class GeneratedTable(NamedTuple):
    """A CSV file with a unique name, a repeating group and two numbers in each row."""

    file: str
    key: str
    group: str
    numbers: tuple[str, str]
    rows: list[tuple[str, str, int, int]]

    @property
    def files(self) -> dict[str, str]:
        return {self.file: format_csv((self.key, self.group, *self.numbers), self.rows)}


def _generate_table(rng: Random) -> GeneratedTable:
    file, key, names, group, groups, numbers = rng.choice(
        [
            ("stock.csv", "item", GOODS, "depot", CITIES, ("quantity", "price")),
            ("staff.csv", "employee", PEOPLE, "office", CITIES, ("hours", "bonus")),
            ("branches.csv", "city", CITIES, "manager", PEOPLE, ("visitors", "revenue")),
            ("orders.csv", "product", GOODS, "buyer", PEOPLE, ("units", "cost")),
            ("players.csv", "player", PEOPLE, "team", PROJECTS, ("points", "minutes")),
        ]
    )
    size, selected_groups = rng.randint(6, 12), rng.sample(groups, 3)
    columns = (
        rng.sample(names, size),
        [rng.choice(selected_groups) for _ in range(size)],
        rng.sample(range(2, 99), size),
        rng.sample(range(100, 900), size),
    )
    return GeneratedTable(file, key, group, numbers, list(zip(*columns, strict=True)))


def _generate_config(rng: Random) -> dict[str, int]:
    return dict(zip(rng.sample(SETTINGS, 5), rng.sample(range(2, 9000), 5), strict=True))


def setting(rng: Random) -> TaskSpec:
    values = _generate_config(rng)
    key = rng.choice(list(values))
    file, separator = rng.choice(
        [("app.conf", " = "), ("server.ini", "="), ("config.yaml", ": "), ("service.toml", " = ")]
    )
    templates = (
        f"What is {key} set to in {file}?",
        f"Look up the {key} setting in {file}.",
        f"{file} configures our service. Which value does it give {key}?",
        f"Find the value of {key} in {file}.",
    )
    body = join_lines(f"{name}{separator}{value}" for name, value in values.items())
    return build_file_task(
        rng, templates, {file: body, "README.md": "Restart after a change.\n"}, values[key]
    )


def json_field(rng: Random) -> TaskSpec:
    record = {
        "name": rng.choice(PROJECTS),
        "version": f"{rng.randint(1, 9)}.{rng.randint(0, 20)}.{rng.randint(0, 9)}",
        "maintainer": rng.choice(PEOPLE),
        "region": rng.choice(CITIES),
        "downloads": rng.randint(100, 9999),
    }
    key, file = rng.choice(list(record)), rng.choice(["package.json", "meta.json", "info.json"])
    templates = (
        f"Which {key} does {file} give?",
        f"Get the {key} field out of {file}.",
        f'Open {file} and tell me its "{key}".',
    )
    return build_file_task(rng, templates, {file: json.dumps(record, indent=2) + "\n"}, record[key])


def note_fact(rng: Random) -> TaskSpec:
    host, cook = rng.sample(PEOPLE, 2)
    city, room, guests = rng.choice(CITIES), rng.randint(101, 599), rng.randint(12, 95)
    event = rng.choice(["workshop", "reunion", "launch", "conference"])
    facts = [
        (f"The {event} takes place in {city}.", f"in which city is the {event}", city),
        (f"{host} will give the opening talk.", "who gives the opening talk", host),
        (f"Lunch is being arranged by {cook}.", "who arranges lunch", cook),
        (f"We have booked room {room}.", "what is the number of the booked room", room),
        (f"So far {guests} guests have signed up.", "how many guests have signed up", guests),
    ]
    rng.shuffle(facts)
    _, question, answer = rng.choice(facts)
    file = rng.choice(["memo.txt", "notes.md", "plan.txt"])
    templates = (
        f"According to {file}, {question}?",
        f"Read {file}: {question}?",
        f"{question.capitalize()}? It is in {file}.",
    )
    return build_file_task(
        rng, templates, {file: " ".join(fact[0] for fact in facts) + "\n"}, answer
    )


def count_lines(rng: Random) -> TaskSpec:
    file, words = rng.choice(
        [
            ("app.log", ["ERROR", "WARN", "INFO"]),
            ("access.log", ["GET", "POST", "DELETE"]),
            ("jobs.txt", ["failed", "passed", "skipped"]),
        ]
    )
    logged_words = rng.choices(words, k=rng.randint(14, 30))
    body = join_lines(
        f"09:{10 + i} {word} {rng.choice(PROJECTS)}" for i, word in enumerate(logged_words)
    )
    word = rng.choice(logged_words)
    templates = (
        f"How many lines of {file} contain {word}?",
        f"Count the {word} entries in {file}.",
        f"How often does {word} turn up in {file}?",
        f'Find the number of lines in {file} that say "{word}".',
    )
    return build_file_task(rng, templates, {file: body}, logged_words.count(word))


def column_total(rng: Random) -> TaskSpec:
    table, column_index = _generate_table(rng), rng.randrange(2)
    column = table.numbers[column_index]
    templates = (
        f"Add up the {column} column of {table.file}.",
        f"What is the total {column} in {table.file}?",
        f"Sum {column} over all rows of {table.file}.",
        f"What do the {column} figures in {table.file} come to altogether?",
    )
    return build_file_task(
        rng, templates, table.files, sum(row[2:][column_index] for row in table.rows)
    )


def row_lookup(rng: Random) -> TaskSpec:
    table, column_index = _generate_table(rng), rng.randrange(3)
    row, column = rng.choice(table.rows), (table.group, *table.numbers)[column_index]
    templates = (
        f"In {table.file}, what is the {column} of {row[0]}?",
        f"Look up {row[0]} in {table.file} and give me the {column}.",
        f"Which {column} does {table.file} list for the {table.key} {row[0]}?",
    )
    return build_file_task(rng, templates, table.files, row[1:][column_index])


def top_row(rng: Random) -> TaskSpec:
    table, column_index = _generate_table(rng), rng.randrange(2)
    column = table.numbers[column_index]
    select, words = rng.choice([(max, ["highest", "largest"]), (min, ["lowest", "smallest"])])
    word = rng.choice(words)
    templates = (
        f"Which {table.key} has the {word} {column} in {table.file}?",
        f"Name the {table.key} in {table.file} with the {word} {column}.",
        f"Go through {table.file} and find the {table.key} whose {column} is {word}.",
    )
    return build_file_task(
        rng, templates, table.files, select(table.rows, key=lambda row: row[2:][column_index])[0]
    )


def group_total(rng: Random) -> TaskSpec:
    table, column_index = _generate_table(rng), rng.randrange(2)
    column, group = table.numbers[column_index], rng.choice(table.rows)[1]
    templates = (
        f"In {table.file}, add up {column} for the rows whose {table.group} is {group}.",
        f"What is the total {column} for {table.group} {group} in {table.file}?",
        f"Using {table.file}, sum the {column} of {group} only.",
    )
    total = sum(row[2:][column_index] for row in table.rows if row[1] == group)
    return build_file_task(rng, templates, table.files, total)


def follow_pointer(rng: Random) -> TaskSpec:
    """Three steps: read the pointer, read the file it names, write."""
    first = _generate_config(rng)
    key = rng.choice(list(first))
    configs = {
        f"{name}.conf": {**first, key: value}
        for name, value in zip(rng.sample(PROJECTS, 3), rng.sample(range(2, 9000), 3), strict=True)
    }
    target, pointer = (
        rng.choice(list(configs)),
        rng.choice(["current.txt", "active.txt", "live.txt"]),
    )
    files = {
        name: join_lines(f"{k} = {v}" for k, v in config.items())
        for name, config in configs.items()
    }
    files[pointer] = rng.choice(["Now in use: {}\n", "We switched to {} today.\n"]).format(target)
    templates = (
        f"{pointer} names the configuration in use. What is {key} in that configuration?",
        f"Find out from {pointer} which file is in use, then get its {key}.",
        f"What is the {key} in the file that {pointer} refers to?",
    )
    return build_file_task(rng, templates, files, configs[target][key])


def find_record(rng: Random) -> TaskSpec:
    """Three steps: find the file that describes a project, read it, write."""
    size, stem = rng.randint(6, 9), rng.choice(["card", "entry", "sheet"])
    records = [
        {"project": project, "owner": owner, "city": city, "budget": rng.randint(100, 999)}
        for project, owner, city in zip(
            *(rng.sample(choices, size) for choices in (PROJECTS, PEOPLE, CITIES)), strict=True
        )
    ]
    files = {
        f"{stem}{number}.txt": join_lines(f"{name}: {value}" for name, value in record.items())
        for number, record in enumerate(records, 1)
    }
    record, key = rng.choice(records), rng.choice(["owner", "city", "budget"])
    project = record["project"]
    templates = (
        f"One of these files describes project {project}. What is its {key}?",
        f"Find the file about {project} and report the {key}.",
        f"I forget where we keep the {project} project. Which {key} does it have?",
    )
    return build_file_task(rng, templates, files, record[key])


FAMILIES = (
    setting,
    json_field,
    note_fact,
    count_lines,
    column_total,
    row_lookup,
    top_row,
    group_total,
    follow_pointer,
    find_record,
)
