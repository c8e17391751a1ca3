"""The context selector of the `general` harness.

With the `blocks` format, each request asks for one small thing and prefills its start. With any
other format the model gets the same excerpts once, and chooses its own tools.
"""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import cycle

from harness_lab.agent.harness import Example, Harness
from harness_lab.agent.prompt import RETRY_TEMPERATURE, Context
from harness_lab.agent.task import Task
from harness_lab.agent.trace import Step, Trace
from harness_lab.context.by_type.localization import Suspect, rank_suspects, summarize_failure
from harness_lab.context.by_type.passages import select_passages
from harness_lab.context.by_type.schemas import format_schemas
from harness_lab.context.by_type.search import Kind, classify_file, rank_files
from harness_lab.context.compaction import compact_history
from harness_lab.context.preview import find_mentioned_files
from harness_lab.context.ranking import rank_texts
from harness_lab.context.selector import format_task
from harness_lab.environments.base import Snapshot
from harness_lab.errors import InvalidInputError
from harness_lab.terms import extract_terms
from harness_lab.tools.citation import NOT_FOUND
from harness_lab.tools.sql.client import SqlError

MAX_FILES = 3
MAX_SUSPECTS = 3
SQL_ATTEMPT_COUNT = 4
_NEW_FILE = re.compile(r"[\w/-]+\.(?:txt|md|csv|tsv|json|out)\b", re.ASCII)


class FileTypeSelector:
    """Implements `ContextSelector`. The task's wording only ranks files; it selects no strategy."""

    compact_history = staticmethod(compact_history)

    def __init__(self, harness: Harness, task: Task, note: str) -> None:
        self.harness, self.task, self.note = harness, task, note
        self.files = Snapshot.of(task.files)
        self._failures: list[Step] = []
        self._contexts = self._plan_repair() if task.test_command else self._plan_answer()

    def select_context(self, trace: Trace) -> Context | None:
        if self.harness.format != "blocks":
            return self._overview
        if not (trace.steps or self.task.test_command) and self._names_new_file():
            return self._ask_for_output_file()
        self._failures = [step for step in trace.steps if step.undone]
        if trace.steps and not trace.steps[-1].undone and trace.steps[-1].has_failed:
            return None  # no retry is left
        context = next(self._contexts, None)
        return context and replace(context, prompt=self._skill + context.prompt)

    def _plan_answer(self) -> Iterator[Context]:
        """Use the kind of the best file. If no query works, try the documents."""
        if not self._ranked_files:
            yield Context(format_task(self.task.prompt, [self.note]))
            return
        if next(iter(self._ranked_files.values())) == "table":
            yield from self._plan_query()
        yield from self._plan_reading()
        if next(iter(self._ranked_files.values())) == "document":
            yield from self._plan_query()

    def _plan_query(self) -> Iterator[Context]:
        if not self._list_files("table"):
            return
        first_failure = len(self._failures)
        for attempt in range(SQL_ATTEMPT_COUNT):
            sections = [self._schemas, self.note, f"Question: {self.task.prompt}"]
            for step in self._failures[first_failure:][-1:]:
                query = step.action.arguments.get("query") if step.action else ""
                sections.append(f"This query failed:\n{query}\n{_get_error(step)}")
            yield Context(
                "\n\n".join(
                    filter(None, [*sections, "Write one DuckDB query that answers the question."])
                ),
                [] if attempt == 2 else self._select_examples("sql"),  # it may be copying them
                prefill="```sql\nSELECT",
                stop=("```", ";"),
                temperature=RETRY_TEMPERATURE if attempt > 2 else 0.0,
            )

    def _plan_reading(self) -> Iterator[Context]:
        if not self._passages:
            return
        instruction = "Answer with a few words from the text, or with: not found."
        for attempt in range(2):
            error = _get_error(self._failures[-1]) if attempt else ""
            if NOT_FOUND in error:
                return
            sections = [
                self._format_passages(),
                self.note,
                f"Question: {self.task.prompt}",
                error,
                instruction,
            ]
            yield Context(
                "\n\n".join(filter(None, sections)),
                self._select_examples("cite"),
                prefill=f"Sources: {' | '.join(self._passages)}\nAnswer:",
                stop=("\n",),
            )

    def _plan_repair(self) -> Iterator[Context]:
        """Alternate between correcting a function and rewriting it from its header."""
        if not (self.note and self._suspects):  # tests that already pass would accept any rewrite
            return
        first, *others = self._suspects
        failure, tried = f"A test fails:\n{summarize_failure(self.note)}", set[Suspect]()
        # The first suspect gets every other turn.
        for suspect in cycle([turn for other in others or [first] for turn in (first, other)]):
            for code, request in (
                (suspect.source, "This function has a bug. Write the corrected function."),
                (suspect.header, "Write the complete function."),
            ):
                code = f"{suspect.imports}\n\n{code}".strip()
                yield Context(
                    "\n\n".join([self.task.prompt, f"```python\n{code}\n```", failure, request]),
                    prefill=f"File: {suspect.file}::{suspect.name}\n```python\n{suspect.header}",
                    stop=("```", "\n#", "\nprint", "\nassert", "\nif ", "\ndef test"),
                    temperature=RETRY_TEMPERATURE if suspect in tried else 0.0,
                )
            tried.add(suspect)

    def _ask_for_output_file(self) -> Context:
        question = (
            "To which file does this task ask to write the result? Reply with its name, or none."
        )
        return Context(
            f"Task: {self.task.prompt}\n\n{question}",
            self._select_examples("set_output_file"),
            prefill="Output file:",
            stop=("\n",),
        )

    def _names_new_file(self) -> bool:
        """Return whether the task has a file name that is not one of the workspace's."""
        prompt = self.task.prompt
        for name in find_mentioned_files(prompt, self.files):
            prompt = re.sub(
                rf"(?<![A-Za-z0-9_-]){re.escape(posixpath.basename(name))}", " ", prompt
            )
        return bool(_NEW_FILE.search(prompt))

    def _select_examples(self, tool: str) -> list[Example]:
        """Return examples of `tool`, ranked by their last line. The best match comes last."""
        examples = [e for e in self.harness.examples if e.turns[0].action.startswith(f"{tool}(")]
        if not (count := self.harness.nearest_examples):
            return examples
        ranked = rank_texts(
            extract_terms(self.task.prompt),
            [extract_terms(e.task.rpartition("\n")[2]) for e in examples],
        )
        return [examples[index] for index in ranked[:count]][::-1]

    def _list_files(self, kind: Kind) -> list[str]:
        return [name for name, other in self._ranked_files.items() if other == kind][:MAX_FILES]

    def _format_passages(self) -> str:
        return "\n\n".join(f"File {name}:\n{text}" for name, text in self._passages.items())

    @cached_property
    def _overview(self) -> Context:
        if self.task.test_command:
            sections = [f"File {s.file}:\n{s.source}" for s in self._suspects]
        else:
            sections = [self._schemas, self._format_passages()]
        return Context(format_task(self.task.prompt, [*sections, self.note]))

    @cached_property
    def _ranked_files(self) -> dict[str, Kind]:
        names = rank_files(self.task.prompt, self.files, 2 * MAX_FILES)
        return {name: kind for name in names if (kind := classify_file(self.files, name))}

    @cached_property
    def _schemas(self) -> str:
        names = self._list_files("table")
        if not self.harness.preview_files:
            return f"Tables: {', '.join(names)}"
        try:
            return format_schemas(self.task.prompt, self.files, names)
        except SqlError as error:
            raise InvalidInputError(str(error)) from error

    @cached_property
    def _passages(self) -> dict[str, str]:
        return select_passages(self.task.prompt, self.files, self._list_files("document"))

    @cached_property
    def _suspects(self) -> list[Suspect]:
        return rank_suspects(self.task.prompt, self.note, self.files)[:MAX_SUSPECTS]

    @cached_property
    def _skill(self) -> str:
        """The body of the skill that shares the most terms, at least two, with the task."""
        terms = extract_terms(self.task.prompt)
        overlaps = {
            s.body: len(terms & extract_terms(f"{s.name} {s.description}"))
            for s in self.harness.skills
        }
        body = max(overlaps, key=overlaps.__getitem__, default="")
        return f"{body}\n\n" if overlaps.get(body, 0) >= 2 else ""


def _get_error(step: Step) -> str:
    return step.observation.text if step.observation else ""
