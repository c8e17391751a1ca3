"""The `arithmetic` suite: word problems of two or three steps."""

from random import Random

from harness_lab.evaluation.suites.specs import TaskSpec
from harness_lab.tasks.material import PEOPLE

ITEM_NAMES = "stamps marbles stickers shells buttons cards beads pencils".split()


def _build_task(rng: Random, answer: int, *templates: str) -> TaskSpec:
    name, friend = rng.sample(PEOPLE, 2)
    prompt = rng.choice(templates).format(name=name, friend=friend, things=rng.choice(ITEM_NAMES))
    return TaskSpec(prompt, {}, str(answer))


def gain_and_lose(rng: Random) -> TaskSpec:
    start, gained, lost = rng.randint(23, 68), rng.randint(11, 29), rng.randint(6, 22)
    return _build_task(
        rng,
        start + gained - lost,
        f"{{name}} has {start} {{things}}, buys {gained} more and then gives away {lost}. "
        "How many {things} does {name} have now?",
        f"A jar holds {start} {{things}}. {{name}} takes out {lost}, and {{friend}} puts in "
        f"{gained}. How many {{things}} are in the jar?",
    )


def boxes_and_loose(rng: Random) -> TaskSpec:
    boxes, box_size, loose = rng.randint(3, 9), rng.randint(4, 12), rng.randint(5, 29)
    return _build_task(
        rng,
        boxes * box_size + loose,
        f"{{name}} has {boxes} boxes with {box_size} {{things}} in each, "
        f"and {loose} loose {{things}}. "
        "How many {things} is that in all?",
        f"{{name}} owns {loose} {{things}} and buys {boxes} packs of {box_size}. "
        "How many {things} does {name} own now?",
    )


def change_due(rng: Random) -> TaskSpec:
    count, price = rng.randint(3, 8), rng.randint(3, 9)
    paid = count * price + rng.randint(4, 27)
    return _build_task(
        rng,
        paid - count * price,
        f"{{name}} has ${paid} and buys {count} tickets at ${price} each. "
        "How many dollars are left?",
        f"A notebook costs ${price}. {{name}} buys {count} of them and pays with ${paid}. "
        "How many dollars of change does {name} get?",
    )


def fair_shares(rng: Random) -> TaskSpec:
    friends, share, kept = rng.randint(3, 8), rng.randint(4, 12), rng.randint(3, 17)
    start = friends * share + kept
    return _build_task(
        rng,
        share,
        f"{{name}} has {start} {{things}}, keeps {kept} and shares the rest equally among "
        f"{friends} friends. How many does each friend get?",
        f"Of {start} {{things}}, {kept} are broken. The others are packed equally into "
        f"{friends} bags. How many go in each bag?",
    )


def two_purchases(rng: Random) -> TaskSpec:
    a, b, price_a, price_b = (rng.randint(2, 9) for _ in range(4))
    return _build_task(
        rng,
        a * price_a + b * price_b,
        f"{{name}} buys {a} pies at ${price_a} each and {b} drinks at ${price_b} each. "
        "How many dollars does {name} spend?",
        f"A hall has {a} rows of {price_a} chairs and {b} rows of {price_b} stools. "
        "How many seats are there?",
    )


FAMILIES = (gain_and_lose, boxes_and_loose, change_due, fair_shares, two_purchases)
