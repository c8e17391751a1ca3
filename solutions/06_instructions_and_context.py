"""Solutions to lesson 06."""


def make_map(files: dict[str, str]) -> str:
    entries = []
    for name in sorted(files):
        headings = [line for line in files[name].splitlines() if line.startswith("#")]
        if headings and name.endswith(".md") and name != "AGENTS.md":
            entries.append(f"{headings[0].lstrip('#').strip()}: {name}")
    return "\n".join(entries)


def trim(task: str, steps: list[tuple[str, str]], budget: int) -> list[str]:
    kept: list[str] = []
    remaining = budget - len(task)
    for action, observation in reversed(steps):
        if len(action) + len(observation) > remaining:
            break
        remaining -= len(action) + len(observation)
        kept = [action, observation, *kept]
    return [task, *kept]


def fresh_tokens(prompts: list[list[str]]) -> int:
    total = 0
    for previous, prompt in zip([[], *prompts], prompts, strict=False):
        same = [old == new for old, new in zip(previous, prompt, strict=False)]
        total += len(prompt) - [*same, False].index(False)
    return total
