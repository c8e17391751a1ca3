"""An assignment is one Python file: exercises, and checks that are worth points."""

import ast
import inspect
import linecache
import math
import re
import sys
import textwrap
import traceback
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, is_dataclass
from enum import Enum
from functools import cache, cached_property
from hashlib import sha256
from pathlib import Path
from random import Random
from types import ModuleType
from typing import Any, TypeVar

from harness_lab.errors import InvalidInputError
from harness_lab.files import read_utf8
from harness_lab.grading.checks import CheckFunction, run_check
from harness_lab.grading.starter_code import Definition, build_starter_cells

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")
SHIPPED_DIRECTORY = Path(__file__).parents[1] / "course" / "homework"
COLUMNS = ("student", "status", "total", "max", "late", "note")
ANSWER_PLACEHOLDER = "*Replace this line with your answer, and keep the line above.*"
CLOSING_HEADING = "## Before you submit"
_ANSWER_MARKER = re.compile(r"(?P<prefix>[^\w\n]*)Answer to `(?P<name>\w+)`[*:]*(?P<rest>.*)")
_SECTION_HEADING = re.compile(rf"[#\"\s]*(## \d+\. `\w+`|{CLOSING_HEADING})")
_EXPORT_CELL_SEPARATOR = re.compile(r"# (In\[.*\]:|%%.*)")


@dataclass(frozen=True)
class Check:
    """One check of an exercise. `function(answer, rng)` is called `rounds` times."""

    exercise: str
    function: CheckFunction
    points: float
    hidden: bool
    rounds: int
    open_ended: bool = False

    @property
    def about(self) -> str:
        """The check's docstring on one line, as stored in `Mark.about`."""
        return " ".join((self.function.__doc__ or "").split())


@dataclass(frozen=True)
class WrittenExercise:
    """A question that staff score by `rubric`. Students never receive the rubric."""

    name: str
    question: str
    rubric: str
    points: float


@dataclass
class Assignment:
    """A set of exercises and their checks.

    Args:
        name: The stem of the handout's file names.
        title: The handout's heading.
        introduction: Markdown below the heading.
    """

    name: str
    title: str
    introduction: str = ""
    exercises: dict[str, Callable[..., Any]] = field(default_factory=dict)
    checks: list[Check] = field(default_factory=list)
    written_exercises: dict[str, WrittenExercise] = field(default_factory=dict)
    # The names of code and written exercises together, in the order of their definition.
    exercise_names: list[str] = field(default_factory=list, init=False)
    # Code that the handout has before an exercise's stub, by exercise name.
    starter_code: dict[str, str] = field(default_factory=dict, init=False)
    # The file's text and its global names, set by `parse_assignment`.
    source: str = field(default="", init=False, repr=False)
    namespace: Mapping[str, Any] = field(default_factory=dict, init=False, repr=False)
    _pending_starter_code: list[str] = field(default_factory=list, init=False, repr=False)

    def exercise(self, function: F) -> F:
        """Register a code exercise. Students receive its signature and docstring, never its body.

        Args:
            function: A function or class. Its docstring is the task, in Markdown.
        """
        name = function.__name__
        if not (function.__doc__ or "").strip():
            raise InvalidInputError(f"The exercise {name} needs a docstring that states the task.")
        self._register_name(name)
        self.exercises[name] = function
        return function

    def written(self, name: str, question: str, rubric: str, points: float) -> None:
        """Register a written-answer exercise, which staff score.

        Args:
            name: An identifier, used as the column in `grades.csv` and in `adjustments.csv`.
            question: The task, in Markdown.
            rubric: How to award the points. Only staff see it.
            points: The maximum score.
        """
        if not (name.isidentifier() and question.strip() and rubric.strip()):
            raise InvalidInputError(
                f"The written exercise {name!r} needs a name that is a Python identifier, "
                "a question and a rubric."
            )
        _validate_points(name, points)
        self._register_name(name)
        self.written_exercises[name] = WrittenExercise(
            name, inspect.cleandoc(question), inspect.cleandoc(rubric), points
        )

    def starter(self, code: T) -> T:
        """Add starter code to the handout, in the cell of the next exercise.

        Args:
            code: Python source, which replaces the generated stub if it defines that exercise.
                Or, as a decorator, a function or class that the checks and solutions use too.
        """
        if isinstance(code, str):
            self._pending_starter_code.append(source := textwrap.dedent(code).strip())
            try:
                ast.parse(source)
            except SyntaxError as error:
                raise InvalidInputError(f"The starter code has a syntax error: {error}") from error
        return code

    def visible(self, points: float, rounds: int = 3) -> Callable[[F], F]:
        """Register a check of the preceding exercise, which students can run and read.

        Args:
            points: The score for passing.
            rounds: How many times the check is called. The lowest result counts.
        """
        return lambda function: self._add_check(function, points, False, rounds, False)

    def hidden(self, points: float, rounds: int = 3, open_ended: bool = False) -> Callable[[F], F]:
        """Register a check of the preceding exercise, of which students see only the docstring.

        Args:
            points: The score for passing.
            rounds: How many times the check is called. The lowest result counts.
            open_ended: Whether no answer is expected to earn all points, as on a leaderboard.
                `release` does not run such a check on the solution.
        """
        return lambda function: self._add_check(function, points, True, rounds, open_ended)

    def check(self, answer: Callable[..., Any]) -> None:
        """Run the visible checks on an answer in this process, and print the results.

        Args:
            answer: A function or class with the name of an exercise.
        """
        if (name := getattr(answer, "__name__", "")) not in self.exercises:
            raise InvalidInputError(f"Pass one of your functions: {', '.join(self.exercises)}.")
        # The notebook defines its own copy of each class in the handout, so the checks use that.
        notebook = sys._getframe(1).f_globals
        classes = {n: notebook[n] for n in self.shared_class_names if n in notebook}
        checks = _execute_assignment(self.source, classes).checks if classes else self.checks
        for check in (c for c in checks if c.exercise == name and not c.hidden):
            verdict = run_check(name, check.function, answer, Random(), check.rounds)
            symbol = {"passed": "✓", "wrong": "✗", "not started": "○"}[verdict.status]
            print(f"{symbol} {check.about}\n{verdict.feedback}".strip())

    def get_starter_cells(self) -> dict[str, str]:
        """Return the handout's code for each exercise that has any, by exercise name."""
        return build_starter_cells(self.source, list(self.exercises), self.starter_code)

    def get_starter_code(self) -> str:
        """Return all code of the handout, as one module."""
        setup = f'import harness_lab as lab\n\nhw = lab.homework("{self.name}")'
        return "\n\n\n".join([setup, *self.get_starter_cells().values()]) + "\n"

    @cached_property
    def starter_definitions(self) -> dict[str, str]:
        """For each exercise, the `ast.dump` of its definition in the starter code, or ""."""
        nodes = (node for code in self.starter_code.values() for node in ast.parse(code).body)
        dumps = {node.name: ast.dump(node) for node in nodes if isinstance(node, Definition)}
        return {name: dumps.get(name, "") for name in self.exercises}

    @cached_property
    def shared_class_names(self) -> list[str]:
        """The file's data classes and those in the handout. Their instances cross as copies."""
        classes = {
            name: value
            for name, value in self.namespace.items()
            if isinstance(value, type) and value.__module__ == self.namespace["__name__"]
        }
        starter_code = self.get_starter_code() if classes else ""
        return [
            name
            for name, value in classes.items()
            if name not in self.exercises
            and (
                is_dataclass(value)
                or issubclass(value, tuple | Enum | Exception)
                or re.search(rf"^class {name}\b", starter_code, re.MULTILINE)
            )
        ]

    def _register_name(self, name: str) -> None:
        if name in (*self.exercise_names, *COLUMNS):
            raise InvalidInputError(
                f"The name {name} belongs to another exercise or to a column of grades.csv."
            )
        self.exercise_names.append(name)
        if self._pending_starter_code:
            self.starter_code[name] = "\n\n\n".join(self._pending_starter_code)
            self._pending_starter_code.clear()

    def _add_check(
        self, function: F, points: float, hidden: bool, rounds: int, open_ended: bool
    ) -> F:
        if not (self.exercises and function.__doc__ and rounds >= 1):
            raise InvalidInputError(
                f"The check {function.__name__} needs an exercise above it, a docstring that says "
                "what it checks, and rounds of at least 1."
            )
        _validate_points(function.__name__, points)
        exercise = list(self.exercises)[-1]
        self.checks.append(Check(exercise, function, points, hidden, rounds, open_ended))
        return function


def _validate_points(name: str, points: float) -> None:
    if not (isinstance(points, int | float) and 0 <= points < math.inf):
        raise InvalidInputError(f"{name} has points={points!r}; give a number of at least 0.")


def format_answer_cell(name: str, answer: str = ANSWER_PLACEHOLDER) -> str:
    """Return the Markdown cell that holds `answer` to the written exercise `name`."""
    return f"**Answer to `{name}`:**\n\n{answer}"


def extract_written_answers(assignment: Assignment, cells: Iterable[str]) -> dict[str, str]:
    """Find the written answers in a submission by their marker lines.

    An answer runs from its marker to the handout's next heading or marker, so it may span several
    cells. If neither follows, it ends with its cell. Different copies of an answer are joined.

    Args:
        assignment: The assignment that defines the written exercises.
        cells: The source of every Markdown and code cell in order, or the text of a .py export.

    Returns:
        The answers by exercise name: "" if unanswered, and no entry if the marker is missing.
    """
    lines = [(index, line) for index, cell in enumerate(cells) for line in cell.splitlines()]
    copies: dict[str, list[str]] = {}
    for start, (cell_index, line) in enumerate(lines):
        marker = _ANSWER_MARKER.fullmatch(line)
        if not marker or marker["name"] not in assignment.written_exercises:
            continue
        body = []
        for index, text in (lines[n] for n in range(start + 1, len(lines))):
            if _SECTION_HEADING.match(text) or _ANSWER_MARKER.fullmatch(text):
                break
            body.append((index, text))
        else:
            body = [(index, text) for index, text in body if index == cell_index]
        texts = [text for _, text in body if not _EXPORT_CELL_SEPARATOR.fullmatch(text)]
        if marker["prefix"].startswith("#"):  # a .py export writes Markdown as comments
            texts = [re.sub(r"^# ?", "", text) for text in texts]
        answer = "\n".join([marker["rest"], *texts]).replace(ANSWER_PLACEHOLDER, "")
        # Colab's .py export writes Markdown as a string literal.
        copies.setdefault(marker["name"], []).append(answer.strip().removesuffix('"""').strip())
    return {name: "\n\n".join(filter(None, dict.fromkeys(found))) for name, found in copies.items()}


def list_shipped_assignments() -> list[str]:
    return sorted(path.stem for path in SHIPPED_DIRECTORY.glob("hw*.py"))


def locate_assignment(source: str | Path) -> Path:
    shipped = list_shipped_assignments()
    path = SHIPPED_DIRECTORY / f"{source}.py" if source in shipped else Path(source).expanduser()
    if not path.is_file():
        raise InvalidInputError(
            f"There is no assignment {source}; give a .py file, or one of {', '.join(shipped)}."
        )
    return path


def read_source(source: str | Path) -> str:
    return read_utf8(locate_assignment(source), source)


def homework(source: str | Path) -> Assignment:
    """Load an assignment. Its file runs unsandboxed, with your permissions.

    Args:
        source: The name of a shipped assignment, such as "hw1", or the path of a .py file.
    """
    return parse_assignment(read_source(source))


@cache
def parse_assignment(code: str) -> Assignment:
    """Run `code` as a module, and return the one `Assignment` that it defines."""
    return _execute_assignment(code, {})


def _execute_assignment(code: str, classes: Mapping[str, type]) -> Assignment:
    """Run `code` with `classes` in place of its own definitions of those names."""
    module = ModuleType(f"assignment_{sha256(code.encode()).hexdigest()[:8]}")
    vars(module).update(classes)
    file_name = f"<{module.__name__}>"
    sys.modules[module.__name__] = module  # dataclasses look up their module
    linecache.cache[file_name] = (len(code), None, code.splitlines(True), file_name)
    try:
        tree = ast.parse(code, file_name)
        tree.body = [node for node in tree.body if getattr(node, "name", "") not in classes]
        exec(compile(tree, file_name, "exec"), vars(module))
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == file_name]
        line = lines[-1] if lines else getattr(error, "lineno", 1)
        raise InvalidInputError(
            f"Line {line} of the assignment raised {type(error).__name__}: {error}"
        ) from error
    found = [value for value in vars(module).values() if isinstance(value, Assignment)]
    if len(found) != 1 or not found[0].exercise_names:
        raise InvalidInputError(
            "The file must define one Assignment with exercises; see docs/assignments.md."
        )
    if found[0]._pending_starter_code:
        raise InvalidInputError("No exercise follows the last starter code; move it above one.")
    found[0].source, found[0].namespace = code, vars(module)
    return found[0]
