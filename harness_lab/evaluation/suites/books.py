"""The `books` suite: everyday bookkeeping, for the shipped harness `clerk`.

`clerk` has a script for each family, and each script has a bug that affects most inputs.
"""

from collections.abc import Iterable, Sequence
from decimal import Decimal
from random import Random

from harness_lab.evaluation.suites.specs import TaskSpec, join_lines
from harness_lab.tasks.material import GOODS, PEOPLE

MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()


def _build_task(
    rng: Random, templates: Sequence[str], rows: Iterable[object], answer: object
) -> TaskSpec:
    file = f"{rng.choice(MONTHS)}{rng.randint(1, 28)}.txt"
    return TaskSpec(
        rng.choice(templates).format(file), {file: join_lines(map(str, rows))}, str(answer)
    )


def ledger(rng: Random) -> TaskSpec:
    signs = rng.choices([1, -1], [2, 1], k=rng.randint(3, 5))
    amounts = [sign * Decimal(rng.randint(100, 9999)).scaleb(-2) for sign in signs]
    templates = ("What is the net total of the amounts in {}?", "Give the net total of {}.")
    return _build_task(rng, templates, amounts, sum(amounts))


def top_bid(rng: Random) -> TaskSpec:
    bids = rng.sample(range(60, 150), rng.randint(3, 5))
    templates = ("What is the highest bid in {}?", "Find the highest of the bids in {}.")
    return _build_task(rng, templates, bids, max(bids))


def customers(rng: Random) -> TaskSpec:
    names = rng.choices(rng.sample(PEOPLE, 6), k=rng.randint(3, 6))
    templates = ("How many different customers are in {}?", "Count the different customers in {}.")
    return _build_task(rng, templates, names, len(set(names)))


def best_seller(rng: Random) -> TaskSpec:
    best_item, *others = rng.sample(GOODS, 4)
    templates = ("Which item is sold most often in {}?", "Name the item sold most often in {}.")
    return _build_task(
        rng, templates, rng.sample([best_item] * 3 + others + others[:1], 7), best_item
    )


def average_order(rng: Random) -> TaskSpec:
    sizes = [rng.randint(2, 40) for _ in range(4)]
    templates = ("What is the average order size in {}?", "Work out the average order in {}.")
    return _build_task(rng, templates, sizes, Decimal(sum(sizes)) / 4)


FAMILIES = (ledger, top_bid, customers, best_seller, average_order)
