"""Solutions to lesson 01."""

import harness_lab as lab


def head_and_tail(text: str, keep: int) -> str:
    lines = text.splitlines()
    omitted_count = len(lines) - 2 * keep
    if omitted_count <= 1:
        return text
    return "\n".join([*lines[:keep], f"[{omitted_count} lines left out]", *lines[-keep:]])


def blind_writes(trace: lab.Trace) -> set[str]:
    unread, blind = set(trace.task.files), set()
    for step in trace.steps:
        if step.action is None:
            continue
        file = step.action.arguments.get("file", "")
        if step.action.tool == "read":
            unread.discard(file)
        elif step.action.tool == "write" and file in unread:
            blind.add(file)
    return blind


def protect(harness: lab.Harness, name: str) -> lab.Harness:
    source = f"""
def before_action(task, tool, arguments):
    if tool == "write" and arguments.get("file", "").removeprefix("./") == {name!r}:
        return "That file is protected. Change the code that it tests instead."
"""
    return harness.change(plugins={"guard": source})
