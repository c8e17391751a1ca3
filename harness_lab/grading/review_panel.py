"""The review widget: staff read each answer, and save scores and comments to `adjustments.csv`."""

import inspect
from collections.abc import Callable
from html import escape
from pathlib import Path

import ipywidgets as widgets

from harness_lab.display.pages import TEMPLATES
from harness_lab.display.widgets import Panel
from harness_lab.errors import InvalidInputError, LabError
from harness_lab.grading.adjustments import (
    ADJUSTMENTS_NAME,
    TOTAL,
    Adjustment,
    get_point_limits,
    lock_adjustments,
    parse_points,
    read_adjustments,
    save_adjustment,
)
from harness_lab.grading.ledger import StoredFile, open_ledger
from harness_lab.grading.results import ClassResults, Result
from harness_lab.grading.selection import format_file_label
from harness_lab.grading.similarity import extract_answers

SUBSETS: dict[str, Callable[[Result, float | None, float], bool]] = {
    "all students": lambda result, score, maximum: True,
    "not scored": lambda result, score, maximum: score is None,
    "lost points": lambda result, score, maximum: score is not None and score < maximum,
    "needs review": lambda result, score, maximum: bool(result.review),
}


def review(output_directory: str | Path) -> "ReviewPanel":
    """Show a grading run question by question, and save scores to its `adjustments.csv`.

    Run the grade command again afterwards, to update the grades and the exports.

    Args:
        output_directory: The `--out` directory of `harness-lab grade`. The assignment file that is
            stored in it runs unsandboxed; students' code does not run.
    """
    return ReviewPanel(Path(output_directory).expanduser())


class ReviewPanel(Panel):
    """Shows one student's answer to one exercise. Edits are saved when the view changes."""

    def __init__(self, output_directory: Path) -> None:
        self._directory = output_directory
        self._load_results()
        names = [*self._course.maxima, TOTAL]
        first = next(iter(self._course.assignment.written_exercises), names[0])
        self.exercise = widgets.Dropdown(description="Exercise", options=names)
        self.exercise.value = first if first in names else names[0]
        self.subset = widgets.Dropdown(description="Show", options=list(SUBSETS))
        self.student = widgets.Dropdown(description="Student")
        self.points = widgets.Text(description="Points", layout={"width": "20em"})
        self.comment = widgets.Textarea(description="Comment", layout={"width": "min(45em, 98%)"})
        self.previous_button = widgets.Button(description="Previous")
        self.next_button = widgets.Button(description="Save and next", button_style="primary")
        self.status = widgets.HTML()
        rows = [
            [self.exercise, self.subset, self.student],
            [self.points, self.previous_button, self.next_button],
        ]
        boxes = [widgets.HBox(row, layout={"flex_flow": "row wrap"}) for row in rows]
        super().__init__([*boxes, self.comment, self.status])
        self._is_updating = False
        self._displayed = ("", self.exercise.value, self.subset.value)
        self._saved_inputs = ("", "")
        self._navigate(0)
        for control in (self.exercise, self.subset, self.student):
            control.observe(lambda _: self._navigate(0), "value")
        self.previous_button.on_click(lambda _: self._navigate(-1))
        self.next_button.on_click(lambda _: self._navigate(1))

    def _load_results(self) -> None:
        with open_ledger(self._directory) as ledger:
            self._course = ClassResults(ledger, self._directory)
        self._course.compute_scores()
        self._results = {result.name: result for result in self._course.results}

    def _navigate(self, step: int) -> None:
        """Save the inputs, and move `step` students on. After an error, stay and keep them."""
        if self._is_updating:
            return
        self._is_updating = True
        try:
            message = self._save_inputs()
            self._select_student(step)
            self._show_answer(message)
        except (LabError, OSError) as error:
            if not self._displayed[0]:
                raise
            self.student.value, self.exercise.value, self.subset.value = self._displayed
            message = escape(f"Not saved. {error}")
            self.status.value = f'<b role="alert" style="color:#d55e00">{message}</b>'
        finally:
            self._is_updating = False

    def _save_inputs(self) -> str:
        if (self.points.value, self.comment.value) == self._saved_inputs:
            return ""
        name, exercise, _ = self._displayed
        limits = get_point_limits(self._course.maxima)[exercise]
        points = parse_points(self.points.value, limits, exercise)
        path = self._directory / ADJUSTMENTS_NAME
        with lock_adjustments(path):
            self._load_results()
            if self._get_inputs(name, exercise) != self._saved_inputs:
                self._saved_inputs = self._get_inputs(name, exercise)
                raise InvalidInputError(
                    f"{path.name} now has {self._saved_inputs} here; save again to replace that."
                )
            # A group's answer is scored once, for all members.
            result = self._results[name]
            rows = [
                r for r in read_adjustments(path, self._course.maxima) if r.exercise == exercise
            ]
            lines: dict[bool, set[int]] = {False: set(), True: set()}
            for row in rows:
                results, is_group = self._course.find_results(row.student, path.name)
                lines[is_group] |= {row.line} if result in results else set()
            is_group = bool(result.group and exercise != TOTAL and not lines[False])
            student = result.group if is_group else name
            adjustment = Adjustment(student, exercise, points, self.comment.value.strip())
            save_adjustment(path, adjustment, lines[is_group])
        self._load_results()
        return f"Saved {exercise} for {student}. "

    def _select_student(self, step: int) -> None:
        exercise, includes = self.exercise.value, SUBSETS[self.subset.value]
        maximum = self._course.maxima.get(exercise, self._course.max_total)
        current = self.student.value or ""
        names = [
            name
            for name, result in self._results.items()
            if includes(result, result.scores.get(exercise, result.total), maximum)
        ]
        if step > 0:
            selected = next((name for name in names if name > current), current)
        elif step < 0:
            selected = next((name for name in reversed(names) if name < current), current)
        else:
            selected = current if current in names else next(iter(names), current)
        self.student.options = sorted({*names, selected})
        self.student.value = selected

    def _show_answer(self, message: str) -> None:
        name, exercise, course = self.student.value, self.exercise.value, self._course
        result = self._results[name]
        self._displayed = (name, exercise, self.subset.value)
        self.points.value, self.comment.value = self._saved_inputs = self._get_inputs(
            name, exercise
        )
        score = result.scores.get(exercise, result.total)
        maximum = course.maxima.get(exercise, course.max_total)
        self.points.placeholder = f"{'?' if score is None else f'{score:g}'} of {maximum:g}"
        count = sum(r.scores.get(exercise, r.total) is not None for r in course.results)
        message += f"{count} of {len(course.results)} students have a score for {exercise}."
        self.status.value = f'<span class="tex2jax_ignore">{escape(message)}</span>'
        function = course.assignment.exercises.get(exercise)
        files = result.selection.candidates or [file for file in result.files if not file.error]
        self.output.value = TEMPLATES.get_template("review.html").render(
            result=result,
            exercise=exercise,
            written=course.assignment.written_exercises.get(exercise),
            task=inspect.getdoc(function) if function else "",
            answers=[(file, self._get_answer(file, exercise)) for file in files[:5]],
            label=format_file_label,
        )

    def _get_inputs(self, name: str, exercise: str) -> tuple[str, str]:
        row = self._results[name].adjustments.get(exercise) or Adjustment(name, exercise, None)
        return "" if row.points is None else f"{row.points:g}", row.comment

    def _get_answer(self, file: StoredFile, exercise: str) -> str:
        """Return the answer, or the whole file if the answer cannot be located in it."""
        if exercise in file.written_answers:
            return file.written_answers[exercise] or "(not answered)"
        is_written = exercise in self._course.assignment.written_exercises
        with open_ledger(self._directory) as ledger:
            cells = ledger.get_cells(file.row_id, include_markdown=is_written)
        answers = extract_answers(cells, self._course.assignment.exercises)
        return answers.get(exercise) or "\n\n".join([f"(all of {file.name})", *cells])
