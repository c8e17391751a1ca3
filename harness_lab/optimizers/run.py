"""The `improve` command's run: from a harness and tasks to an output directory."""

import hashlib
import json
import math
import sys
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from harness_lab.agent.harness import Harness
from harness_lab.agent.prompt import Context, PromptBuilder
from harness_lab.agent.task import Task
from harness_lab.agent.trace import Trace
from harness_lab.context.harness_directory import load_harness, save_harness, serialize_harness
from harness_lab.errors import InvalidInputError
from harness_lab.evaluation.scorers import Expect
from harness_lab.evaluation.split import split
from harness_lab.evaluation.suites.loader import SUITES, load_tasks
from harness_lab.files import write_atomic
from harness_lab.models.base import count_message_chars
from harness_lab.models.cache import load_model
from harness_lab.optimizers import harness2, scored
from harness_lab.optimizers.archive import Improvement
from harness_lab.optimizers.budget import Budget
from harness_lab.optimizers.library import Library
from harness_lab.run_directory import lock_run_directory, strip_control_characters

DEFAULT_SUITE_SIZES = {"scores": 60, "harness2": 10}
ReportRenderer = Callable[[Improvement], Iterable[tuple[str, str]]]


@dataclass(frozen=True)
class RunOptions:
    """The options that determine the result. They are stored in `run.json` under these names."""

    method: str | None
    teacher: str | None
    n: int | None
    seed: int
    max_calls: int
    max_tokens: int | None
    rounds: int
    k: int
    mode: str
    library: str | None
    owner: str


class OptimizerRun:
    """Loads and validates the inputs, without writing a file or calling a model.

    Args:
        harness: A harness directory, or the name of a shipped harness.
        tasks: A task file, or the name of a suite.
        options: The command's options.
    """

    def __init__(self, harness: str, tasks: str, options: RunOptions) -> None:
        self.source, self.harness, self.options = Path(harness), load_harness(harness), options
        default_count = DEFAULT_SUITE_SIZES[options.method or "scores"] if tasks in SUITES else None
        task_count = options.n or default_count
        self.tasks = load_tasks(tasks, task_count, options.seed, options.method == "scores")
        answer_count = sum(task.check is not None for task in self.tasks)
        if not options.method and 0 < answer_count < len(self.tasks):
            raise InvalidInputError(
                f"{len(self.tasks) - answer_count} of the {len(self.tasks)} tasks have no answer; "
                "fill those in, or add --method harness2, which needs none."
            )
        self.method = options.method or ("scores" if answer_count else "harness2")
        self.budget = Budget(options.max_calls, options.max_tokens or math.inf)
        if self.method == "scores":
            self.parts = scored.limit_split_to_budget(
                split(self.tasks, options.seed), self.harness, self.budget
            )

    def format_estimate(self) -> str:
        if self.method == "scores":
            calls = scored.estimate_max_calls(self.harness, self.parts, self.options.rounds)
            plan = "{} training, {} validation and {} test tasks".format(*map(len, self.parts))
        else:
            calls = harness2.estimate_max_calls(self.harness, len(self.tasks), self.options.k)
            plan = f"{len(self.tasks)} tasks, no answers used"
        calls = min(calls, self.options.max_calls)
        tokens = calls * _estimate_call_tokens(self.harness, self.tasks[0])
        tokens = int(min(tokens, self.budget.max_tokens))
        return (
            f"Method {self.method}: {plan}.\nEstimate: up to {calls:,} model calls "
            f"(the cap is {self.options.max_calls:,}) and about {tokens:,} tokens."
        )

    def run_optimizer(
        self, output_directory: Path, render_report: ReportRenderer, jobs: int = 1
    ) -> Improvement:
        """Start or resume the run, and write its harness and report.

        Args:
            output_directory: A new directory, or that of a run with the same options.
            render_report: Returns the relative path and the text of each report file.
            jobs: The number of threads. It may differ when a run resumes.
        """
        options, model = self.options, load_model()
        library_directory = Path(options.library or output_directory / "library").expanduser()
        for directory in (output_directory, library_directory):
            if self.source.is_dir() and directory.resolve().is_relative_to(self.source.resolve()):
                raise InvalidInputError(
                    f"{directory} is inside the harness to improve; choose another directory."
                )
        settings = asdict(options) | {
            "method": self.method,
            "model": model.name,
            "harness": _compute_digest(serialize_harness(self.harness)),
            "tasks": _compute_digest([_serialize_task(task) for task in self.tasks]),
        }
        entry_names = list(Library(library_directory, options.owner).entries)
        with lock_run_directory(output_directory, settings, {"library": entry_names}) as state:
            self.budget.journal = output_directory / "calls.sqlite3"
            arguments: dict[str, Any] = {
                "teacher": load_model(options.teacher) if options.teacher else None,
                "budget": self.budget,
                "jobs": jobs,
                "on_progress": _print_progress,
            }
            if self.method == "scores":
                arguments["rounds"] = options.rounds
                improvement = scored.improve(self.harness, self.parts, model, **arguments)
            else:
                library = Library(library_directory, options.owner, state["library"])
                arguments |= {"k": options.k, "mode": options.mode, "library": library}
                improvement = harness2.harness2(self.harness, self.tasks, model, **arguments)
            if not (output_directory / "harness").exists():  # the user may have edited it
                save_harness(improvement.harness, output_directory / ".harness", overwrite=True)
                (output_directory / ".harness").rename(output_directory / "harness")
            for name, text in render_report(improvement):
                write_atomic(output_directory / name, text)
        return improvement


def _serialize_task(task: Task) -> tuple[str, dict[str, str], str]:
    """Return the input of the `tasks` digest in `run.json`, which is a stored format."""
    scorer = "None"
    if isinstance(task.check, Expect):
        scorer = f"Expect(answer={task.check.answer!r}, output={task.check.output!r})"
    return task.prompt, dict(task.files), scorer


def _estimate_call_tokens(harness: Harness, task: Task) -> int:
    """Count the first prompt at three characters a token, one reply of history and one reply."""
    builder, trace = PromptBuilder(harness, task), Trace(task, task.files)
    request = builder.build_request(trace, builder.selector.select_context(trace) or Context(""))
    return sum(map(count_message_chars, request.messages)) // 3 + 2 * harness.reply_tokens


def _compute_digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]


def _print_progress(line: str) -> None:
    print(strip_control_characters(line), file=sys.stderr)
