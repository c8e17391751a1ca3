"""Solutions to lesson 04."""

Triple = tuple[str, str, str]


def pack(notes: list[tuple[str, float, int]], budget: int) -> list[str]:
    selected = []
    for text, _, day in sorted(notes, key=lambda note: note[1], reverse=True):
        if len(text.split()) > budget:
            continue
        budget -= len(text.split())
        selected.append((day, text))
    return [text for _, text in sorted(selected)]


def tainted(evidence: dict[int, list[int]], false: int) -> set[int]:
    ids = {false}
    while new_ids := {id for id, sources in evidence.items() if ids & set(sources)} - ids:
        ids |= new_ids
    return ids


def current_facts(triples: list[Triple], single: set[str]) -> set[Triple]:
    latest = {triple[:2]: triple for triple in triples if triple[1] in single}
    return {*latest.values(), *(triple for triple in triples if triple[1] not in single)}
