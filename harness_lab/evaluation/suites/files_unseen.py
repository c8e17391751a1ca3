"""The `files-unseen` suite: held-out families, for which no shipped harness has an example."""

from random import Random

from harness_lab.evaluation.suites.specs import TaskSpec, build_file_task, join_lines
from harness_lab.tasks.material import CITIES, GOODS, PEOPLE, PROJECTS


def mail_header(rng: Random) -> TaskSpec:
    sender, recipient, copied = rng.sample(PEOPLE, 3)
    day = rng.choice(["Monday", "Tuesday", "Wednesday", "Thursday", "Friday"])
    file = rng.choice(["message.eml", "mail.txt", "email.txt"])
    lines = (
        f"From: {sender}",
        f"To: {recipient}",
        f"Cc: {copied}",
        f"Date: {day}",
        f"Subject: Your {rng.choice(GOODS)}",
        "",
        f"It turned up in {rng.choice(CITIES)}. I will bring it along next time.",
    )
    question, answer = rng.choice(
        [
            ("who sent the email", sender),
            ("who is the main recipient of the email", recipient),
            ("who was copied on the email", copied),
            ("on which weekday was the email sent", day),
        ]
    )
    templates = (
        f"{question.capitalize()} in {file}?",
        f"Have a look at {file}: {question}?",
        f"I kept an email as {file}. {question.capitalize()}?",
    )
    return build_file_task(rng, templates, {file: join_lines(lines)}, answer)


def chat_speaker(rng: Random) -> TaskSpec:
    size = rng.randint(4, 7)
    people, items = rng.sample(PEOPLE, size), rng.sample(GOODS, size)
    offers = ("I can bring the {}.", "Leave the {} to me.", "I'll bring my {}.")
    body = join_lines(
        f"[18:{10 + 3 * i}] <{person}> {rng.choice(offers).format(item)}"
        for i, (person, item) in enumerate(zip(people, items, strict=True))
    )
    file, index = rng.choice(["chat.txt", "group.log", "messages.txt"]), rng.randrange(size)
    item = items[index]
    templates = (
        f"In the chat saved as {file}, who offered to bring the {item}?",
        f"Who wrote the message about the {item} in {file}?",
        f"Somebody in {file} mentions the {item}. What is their name?",
    )
    return build_file_task(rng, templates, {file: body}, people[index])


def section_heading(rng: Random) -> TaskSpec:
    file, kind, names, entries = rng.choice(
        [
            ("moving.md", "room", ["Attic", "Cellar", "Garage", "Kitchen", "Study"], GOODS),
            ("teams.md", "team", PROJECTS, PEOPLE),
            ("souvenirs.md", "city", CITIES, GOODS),
        ]
    )
    headings, section_size = rng.sample(names, 3), rng.randint(2, 3)
    items = rng.sample(entries, 3 * section_size)
    body = "\n".join(
        join_lines(
            [
                f"## {heading}",
                *(f"- {item}" for item in items[i * section_size : (i + 1) * section_size]),
            ]
        )
        for i, heading in enumerate(headings)
    )
    index = rng.randrange(len(items))
    item = items[index]
    templates = (
        f"Under which {kind} is {item} listed in {file}?",
        f"{file} has a section for each {kind}. Which {kind} has {item}?",
        f"Find {item} in {file} and name the {kind} in the heading above it.",
    )
    return build_file_task(rng, templates, {file: body}, headings[index // section_size])


def missing_entry(rng: Random) -> TaskSpec:
    """Three steps: read one list, read the other, write."""
    full, partial, noun, choices = rng.choice(
        [
            ("invited.txt", "replied.txt", "guest", PEOPLE),
            ("ordered.txt", "delivered.txt", "item", GOODS),
            ("planned.txt", "visited.txt", "city", CITIES),
        ]
    )
    entries = rng.sample(choices, rng.randint(4, 7))
    absent, *present = rng.sample(entries, len(entries))
    templates = (
        f"Which {noun} is in {full} but not in {partial}?",
        f"One {noun} from {full} is missing from {partial}. Which one?",
        f"Check {partial} against {full} and name the {noun} that was left out.",
    )
    return build_file_task(
        rng, templates, {full: join_lines(entries), partial: join_lines(present)}, absent
    )


def vote_winner(rng: Random) -> TaskSpec:
    file, noun, choices = rng.choice(
        [
            ("votes.txt", "candidate", PEOPLE),
            ("poll.txt", "city", CITIES),
            ("ballots.txt", "name", PROJECTS),
        ]
    )
    winner, *others = rng.sample(choices, rng.randint(3, 4))
    winning_count = rng.randint(4, 7)
    votes = [winner] * winning_count
    for other in others:
        votes += [other] * rng.randint(1, winning_count - 1)
    rng.shuffle(votes)
    templates = (
        f"Each line of {file} is one vote. Which {noun} won?",
        f"Which {noun} appears most often in {file}?",
        f"Tally {file} and tell me the most popular {noun}.",
    )
    return build_file_task(rng, templates, {file: join_lines(votes)}, winner)


def distinct_entries(rng: Random) -> TaskSpec:
    file, nouns, choices = rng.choice(
        [
            ("signins.txt", "people", PEOPLE),
            ("trips.txt", "cities", CITIES),
            ("loans.txt", "items", GOODS),
        ]
    )
    distinct_values = rng.sample(choices, rng.randint(3, 9))
    entries = distinct_values + rng.choices(distinct_values, k=rng.randint(3, 7))
    rng.shuffle(entries)
    templates = (
        f"How many different {nouns} appear in {file}?",
        f"{file} has repeats. How many {nouns} are there if each counts only once?",
        f"Count the unique {nouns} in {file}.",
    )
    return build_file_task(rng, templates, {file: join_lines(entries)}, len(distinct_values))


FAMILIES = (
    mail_header,
    chat_speaker,
    section_heading,
    missing_entry,
    vote_winner,
    distinct_entries,
)
