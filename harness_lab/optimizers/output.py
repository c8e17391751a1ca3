"""Extracting a run's output from its trace, without access to the task's scorer."""

import re

from harness_lab.agent.task import Task
from harness_lab.agent.trace import Trace
from harness_lab.context.preview import find_mentioned_files
from harness_lab.environments.base import truncate_text

# A dotted name that is not part of a URL, an e-mail address, a call or an abbreviation ("e.g").
_DOTTED_NAME = re.compile(
    r"(?<![\w@./-])(?:\./)?((?:[\w-]+/)*[\w-]+(?:\.[\w-]+)*\.[a-z][a-z\d]+)(?![\w@(/-]|\.\w)",
    re.ASCII | re.IGNORECASE,
)
# Text formats only. Libraries such as Node.js and Chart.js have names like scripts.
_FILE_NAME = re.compile(
    r"(?i:.*\.(?:cfg|conf|cpp|css|csv|dat|env|html?|ini|java|jsonl?|log|md|out|py|rst|sh|sql|svg"
    r"|tex|text|toml|ts|tsv|txt|xml|ya?ml))|[^A-Z].*\.js"
)
_SENTENCE_END = re.compile(r"(?<=[.?!])\s+|\n")
_QUESTION = re.compile(r"\W*(?!(?:can|could|will|would) you\b).*\?\W*", re.IGNORECASE)
# An imperative clause that ends where the file name begins.
_WRITE_INSTRUCTION = re.compile(
    r"""(?: ^ | [,;:] | \b(?:and|then|please|you)\b ) \W* (?: (?:also|just|finally|now)\s )?
    (?: write | save | create | make | generate | produce | output | answer\sin
      | (?: write | save | put | store | record | note | place | leave | output | export | append
          | i\s(?:need|want) | (?:it|the\s(?:answer|result))\s(?:goes|(?:should|must)\sgo) )
        # The object. It is short before "in", which may otherwise name where to look.
        (?: (?: \s\w+ ){0,3} \sin
          | (?: \s (?! (?:not|how\sto|about|(?:that|which)\s\w+s)\b ) [^\s,;]+ )* \s(?:to|into|as) )
    ) :? (?: \s(?:an?|the|new|text|file|called|named) )* \W* $""",
    re.IGNORECASE | re.VERBOSE,
)
_CONTENT_REQUIREMENT = re.compile(
    r"\W*(?:(?:should|must) (?:hold|contain)|for the (?:answer|result|output))\b", re.IGNORECASE
)


def find_unknown_names(task: Task) -> list[str]:
    """Return the dotted names in the prompt that are not among the task's files."""
    names = dict.fromkeys(_DOTTED_NAME.findall(task.prompt))
    return [name for name in names if not find_mentioned_files(name, task.files)]


def find_requested_files(task: Task) -> list[str]:
    """Return the new files that the prompt explicitly tells the solver to write.

    A name that is only mentioned does not count. The rule prefers to miss a request, because
    `extract_output` then falls back on whatever the run wrote and answered.
    """
    file_names = set(filter(_FILE_NAME.fullmatch, find_unknown_names(task)))
    requested = [
        match[1]
        for sentence in _SENTENCE_END.split(task.prompt)
        for match in _DOTTED_NAME.finditer(sentence)
        if match[1] in file_names and _is_write_target(match) and not _QUESTION.fullmatch(sentence)
    ]
    return list(dict.fromkeys(requested))


def _is_write_target(name: re.Match[str]) -> bool:
    before, after = name.string[: name.start()], name.string[name.end() :]
    return bool(_WRITE_INSTRUCTION.search(before[-300:]) or _CONTENT_REQUIREMENT.match(after))


def extract_output(trace: Trace) -> str:
    """Return the requested files' text or, if none is requested, the changed files and the answer.

    Args:
        trace: The run. The result is empty if it produced no output.
    """
    if requested := find_requested_files(trace.task):
        return "\n".join(trace.files.get(name, "") for name in requested).strip()
    changed = [text for name, text in trace.files.items() if trace.task.files.get(name) != text]
    return "\n".join([*changed, trace.answer or ""]).strip()


def extract_evidence(trace: Trace) -> str:
    """Return the excerpt that an editor is shown: the task, one step and the output.

    Args:
        trace: The run. The step is its first error, or else its last step.
    """
    errors = [step for step in trace.steps if step.observation and step.observation.error]
    lines = [f"Task: {trace.task.prompt}"]
    for step in errors[:1] or trace.steps[-1:]:
        observation = step.observation.text if step.observation else ""
        lines.append(f"Agent: {truncate_text(str(step.action or step.reply.text), 160)}")
        lines.append(f"Result: {truncate_text(observation, 120)}")
    lines.append(f"Handed in: {truncate_text(extract_output(trace), 80) or 'nothing'}")
    return "\n".join(lines)
