"""The reports of a grading run: `grades.csv`, feedback, the class page and Gradescope's JSON."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from statistics import mean, median

from harness_lab.display.pages import TEMPLATES
from harness_lab.grading.assignment import Check
from harness_lab.grading.marking import Marks
from harness_lab.grading.results import ClassResults, Result
from harness_lab.grading.spreadsheets import escape_formula, format_csv


def render_reports(course: ClassResults) -> Iterator[tuple[str, str]]:
    """Yield the relative path and text of each feedback page, `class.html` and `grades.csv`."""
    page_paths = assign_page_paths(course.results)
    for result in course.results:
        yield page_paths[result.name], render_feedback_page(course, result)
    yield "class.html", _render_class_page(course, page_paths)
    yield "grades.csv", format_csv(_list_grade_rows(course))


def assign_page_paths(results: Iterable[Result]) -> dict[str, str]:
    """Return each student's page path, unique even on a case-insensitive file system."""
    paths, used_stems = {}, set[str]()
    for result in results:
        stem = re.sub(r"^\W|[^\w .,()'-]", "_", result.name)[:60]
        if stem != result.name or stem.casefold() in used_stems:
            stem += "-" + hashlib.sha256(result.name.encode()).hexdigest()[:6]
        used_stems.add(stem.casefold())
        paths[result.name] = f"feedback/{stem}.html"
    return paths


def render_feedback_page(course: ClassResults, result: Result) -> str:
    return TEMPLATES.get_template("feedback.html").render(course=course, result=result)


def format_feedback_text(course: ClassResults, result: Result) -> str:
    """Return the feedback as plain text. Unscored written answers are left out of the sum."""
    lines = []
    for name, maximum in course.maxima.items():
        for mark in (mark for mark in result.marks.marks if mark.exercise == name):
            symbol = "✓" if mark.earned == mark.points else "✗"
            lines.append(f"{symbol} {name}: {mark.about}\n{mark.remark}".strip())
        if (points := result.get_adjusted_points(name)) is not None:
            lines.append(f"{name}: staff gave {points:g} of {maximum:g} points.")
    if result.bonus:
        lines.append(f"Bonus: {result.bonus:+g} points.")
    lines += [f"{name}: {row.comment}" for name, row in result.adjustments.items() if row.comment]
    total, maximum = result.total, course.max_total
    if total is None:
        total, maximum = result.marks.total, sum(check.points for check in course.checks)
    return "\n".join([*lines, *result.notes, f"{total:g} of {maximum:g} points."])


def format_gradescope_results(marks: Marks, checks: Sequence[Check]) -> str:
    """Return `results.json`. Work that needs review has no score, which is not a zero."""
    if marks.review:
        return json.dumps({"output": marks.review, "output_format": "text"})
    tests = [
        {
            "name": f"{mark.exercise}: {mark.about}",
            "score": mark.earned,
            "max_score": mark.points,
            "output": mark.remark,
            "output_format": "text",
            "visibility": "after_published" if check.hidden else "visible",
        }
        for mark, check in zip(marks.marks, checks, strict=True)
    ]
    leaderboard = [
        {"name": mark.exercise, "value": mark.earned}
        for mark, check in zip(marks.marks, checks, strict=True)
        if mark.tokens is not None and not check.hidden
    ]
    results = {"score": marks.total, "tests": tests, "leaderboard": leaderboard}
    return json.dumps(results | {"stdout_visibility": "hidden"}, indent=1)


def _list_grade_rows(course: ClassResults) -> Iterator[list[str]]:
    yield ["student", "status", "total", "max", *course.maxima, "late", "note"]
    for result in course.results:
        numbers = (result.total, course.max_total, *result.scores.values())
        yield [
            escape_formula(result.name),
            "review" if result.review else "graded",
            *("" if number is None else f"{number:g}" for number in numbers),
            "late" if result.lateness.late else "",
            escape_formula(" ".join([result.review, *result.notes]).strip()),
        ]


def _render_class_page(course: ClassResults, page_paths: dict[str, str]) -> str:
    totals = [result.total for result in course.results if result.total is not None]
    marks = [(r.name, mark) for r in course.results if not r.marks.review for mark in r.marks.marks]
    failures: dict[tuple[str, str], list[str]] = {}
    for name, mark in marks:
        if mark.earned < mark.points:
            failures.setdefault((mark.exercise, mark.about), []).append(name)
    deciles = Counter(min(int(10 * total / (course.max_total or 1)), 9) for total in totals)
    return TEMPLATES.get_template("class.html").render(
        course=course,
        page_paths=page_paths,
        graded_count=len(totals),
        averages=(mean(totals), median(totals)) if totals else None,
        histogram=[deciles[decile] for decile in range(10)],
        failures=sorted(failures.items(), key=lambda item: -len(item[1]))[:10],
        leaderboard=sorted(
            (-mark.earned, mark.tokens, name, mark.remark)
            for name, mark in marks
            if mark.tokens is not None
        ),
    )
