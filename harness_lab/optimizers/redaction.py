"""Redacting a task's data from text that is reused for other tasks."""

import re
from pathlib import PurePosixPath

from harness_lab.agent.harness import Harness
from harness_lab.agent.task import Task
from harness_lab.context.harness_directory import serialize_harness
from harness_lab.context.preview import STOP_WORDS, select_relevant_files, split_words

# Words that describe the operation and reveal nothing about the data.
OPERATION_WORDS = set(
    "add altogether amount average balance column count date day difference different distinct "
    "entries field find fix highest largest last lines list look lowest many mean median most "
    "name net number often percent row rows set setting smallest sort sum total value when where "
    "which who words".split()
)
FILE_SUFFIXES = set(".conf .csv .ini .json .log .md .py .toml .tsv .txt .yaml .yml".split())
_ALLOWED_WORDS = {
    *OPERATION_WORDS,
    *STOP_WORDS,
    "0",
    "1",
    "2",
    "answer",
    "file",
    "how",
    "task",
    "text",
    "what",
}
_WORD = re.compile(r"[^\W\d_]+|\d+")  # letters or digits, so that "nov28" also redacts "Nov 28"
_LITERAL = re.compile(r"(?s:\"\"\".*?\"\"\"|'''.*?''')|\"[^\"\n]*\"|'[^'\n]*'|#.*|\b\d[\d.]*")


def build_cue(task: Task) -> str:
    """Return the retrieval key of `task`: its `OPERATION_WORDS` and `FILE_SUFFIXES`."""
    suffixes = {
        PurePosixPath(name).suffix for name in select_relevant_files(task.prompt, task.files)
    }
    return " ".join(
        [*sorted(split_words(task.prompt) & OPERATION_WORDS), *sorted(suffixes & FILE_SUFFIXES)]
    )


class Redactor:
    """Replaces with `_` each word of `task`, its files or `output` that is not in `harness`."""

    def __init__(self, task: Task, output: str, harness: Harness) -> None:
        data = " ".join([task.prompt, *task.files, *task.files.values(), output])
        known = " ".join(serialize_harness(harness.change(examples=())).values())
        public_words = {*_WORD.findall(known.lower()), *_ALLOWED_WORDS}
        self._private = {*_WORD.findall(data.lower())} - public_words

    def redact_text(self, text: str) -> str:
        return _WORD.sub(lambda word: "_" if word[0].lower() in self._private else word[0], text)

    def redact_code(self, source: str) -> str:
        """Redact the strings, comments and numbers in `source`, but not its identifiers."""
        return _LITERAL.sub(lambda literal: self.redact_text(literal[0]), source)
