"""Make the students' copy of an assignment, after grading the instructor's solution."""

import ast
import inspect
from collections.abc import Sequence
from pathlib import Path
from random import Random

import nbformat

from harness_lab.errors import InvalidInputError, SandboxUnavailableError
from harness_lab.files import read_utf8, write_atomic
from harness_lab.grading.assignment import (
    CLOSING_HEADING,
    Assignment,
    format_answer_cell,
    parse_assignment,
)
from harness_lab.grading.checks import run_check
from harness_lab.grading.marking import Scheme
from harness_lab.grading.sandbox import MEMORY_BYTES
from harness_lab.grading.starter_code import (
    Definition,
    find_dependencies,
    get_global_reads,
    get_registrations,
    make_stub,
)
from harness_lab.grading.statements import is_stub
from harness_lab.notebooks import KERNEL, read_notebook, serialize_notebook


def read_solution(path: Path) -> list[str]:
    """Return the code cells of a notebook, or the text of a .py file as one cell."""
    if not path.is_file():
        raise InvalidInputError(f"There is no solution {path}; give a .py file or a notebook.")
    if path.suffix.lower() != ".ipynb":
        return [read_utf8(path, path)]
    return [cell.source for cell in read_notebook(path).cells if cell.cell_type == "code"]


def verify_solution(
    code: str, solution: Sequence[str] | None, seed: str, memory_bytes: int = MEMORY_BYTES
) -> list[str]:
    """Grade the instructor's solution as a submission, and return lines that report the result.

    Args:
        code: The assignment's source.
        solution: The cells of a separate solution. With None, the exercises' bodies are graded.
        seed: The seed of the checks' inputs.
        memory_bytes: The memory limit under which students will be graded.

    Raises:
        InvalidInputError: The solution loses a point.
    """
    assignment = parse_assignment(code)
    stubs = [n.name for n in ast.parse(code).body if isinstance(n, Definition) and is_stub(n)]
    unsolved = [name for name in assignment.exercises if solution is None and name in stubs]
    checks = [c for c in assignment.checks if c.exercise not in unsolved and not c.open_ended]
    lines = []
    if unsolved:
        lines.append(
            f"Not verified, for lack of a body: {', '.join(unsolved)}. Pass --solution FILE."
        )
    cells = [*assignment.get_starter_cells().values(), *([code] if solution is None else solution)]
    try:
        marks = Scheme(code, seed, memory_bytes=memory_bytes).run_checks(cells, checks)
        failures = [
            f"{mark.exercise}: {mark.about}\n{mark.detail or mark.remark}"
            for mark in marks.marks
            if mark.earned < round(mark.points, 2)
        ] or list(filter(None, [marks.review]))
    except SandboxUnavailableError as error:
        lines.append(f"{error} The solution was checked without the sandbox instead.")
        failures = _check_in_process(assignment, solution, seed, unsolved)
    if failures:
        raise InvalidInputError(
            "Nothing was released, because the solution loses points. Fix the solution or the "
            "check.\n\n" + "\n\n".join(failures)
        )
    total = sum(check.points for check in checks)
    return [*lines, *([f"The solution earns {total:g} of {total:g} points."] if checks else [])]


def _check_in_process(
    assignment: Assignment, solution: Sequence[str] | None, seed: str, unsolved: list[str]
) -> list[str]:
    """Return the failures of the instructor's own code, which is as trusted as the assignment."""
    answers = {**assignment.namespace, "__name__": "solution"}
    try:
        for cell in solution or ():
            exec(cell, answers)
    except Exception as error:
        return [f"The solution raised {type(error).__name__}: {error}"]
    verdicts = [
        (c, run_check(c.exercise, c.function, answers[c.exercise], Random(seed), c.rounds))
        for c in assignment.checks
        if c.exercise not in unsolved and not c.open_ended
    ]
    return [f"{c.exercise}: {c.about}\n{v.feedback or v.status}" for c, v in verdicts if not v]


def release(code: str, shipped_name: str | None, output_directory: Path) -> list[Path]:
    """Write the handout, and return its files. No existing file is replaced.

    Args:
        code: The assignment's source.
        shipped_name: Its name if students have it installed. Otherwise they get a checks file.
        output_directory: Where the files go.
    """
    assignment = parse_assignment(code)
    if not assignment.name.replace("-", "_").isidentifier():
        raise InvalidInputError(
            f"The name {assignment.name!r} is used in file names; use letters, digits and dashes."
        )
    checks_source = shipped_name or f"{assignment.name}_checks.py"
    texts = {f"{assignment.name}.ipynb": build_handout(assignment, checks_source)}
    if assignment.exercises and not shipped_name:
        texts[checks_source] = extract_public_source(code)
    files = {output_directory / name: text for name, text in texts.items()}
    for path, text in files.items():
        if path.exists() and path.read_bytes() != text.encode():
            raise InvalidInputError(f"{path} exists and may hold work; move it, or change --out.")
    for path, text in files.items():
        write_atomic(path, text)
    return list(files)


def build_handout(assignment: Assignment, checks_source: str) -> str:
    """Return the students' notebook, which passes `checks_source` to `lab.homework`."""
    markdown, code = nbformat.v4.new_markdown_cell, nbformat.v4.new_code_cell
    introduction = inspect.cleandoc(assignment.introduction)
    parts = [(markdown, f"# {assignment.title}\n\n{introduction}".strip())]
    closing = "Save the notebook. Answers are found by their names, so keep those."
    if assignment.exercises:
        parts.append((code, f'import harness_lab as lab\n\nhw = lab.homework("{checks_source}")'))
        closing += (
            " The hidden checks test only what the tasks say. On Linux or WSL2 this runs the "
            "grader itself on the visible ones:\n\n"
            f"    harness-lab grade {checks_source} {assignment.name}.ipynb --visible"
        )
    starter_cells = assignment.get_starter_cells()
    for number, name in enumerate(assignment.exercise_names, 1):
        if written := assignment.written_exercises.get(name):
            task = f"*{written.points:g} points, for a written answer.*\n\n{written.question}"
        else:
            checks = [check for check in assignment.checks if check.exercise == name]
            points = sum(check.points for check in checks)
            visible_points = sum(check.points for check in checks if not check.hidden)
            task = f"*{points:g} points, {visible_points:g} from visible checks.*\n\n"
            task += inspect.getdoc(assignment.exercises[name]) or ""
        # A written exercise's code precedes its answer, which runs to the next heading.
        parts.append((markdown, f"## {number}. `{name}`\n\n{task}"))
        parts += [(code, starter_cells[name])] if name in starter_cells else []
        parts += [(markdown, format_answer_cell(name))] if written else []
    parts.append((markdown, f"{CLOSING_HEADING}\n\n{closing}"))
    cells = [create(text, id=f"cell-{n}") for n, (create, text) in enumerate(parts)]  # type: ignore[no-untyped-call]
    notebook = nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": KERNEL})  # type: ignore[no-untyped-call]
    return serialize_notebook(notebook)


def _is_starter_call(node: ast.stmt) -> bool:
    call = node.value if isinstance(node, ast.Expr) else None
    return isinstance(call, ast.Call) and getattr(call.func, "attr", "") == "starter"


def extract_public_source(code: str) -> str:
    """Return the exercises without their bodies, the visible checks, and what those need."""
    assignment = parse_assignment(code)
    statements = [
        make_stub(node, registered=True) if "exercise" in get_registrations(node) else node
        for node in ast.parse(code).body
    ]
    kept = [node for node in statements if get_registrations(node) & {"exercise", "visible"}]
    last_line = max((node.lineno for node in kept), default=0)
    kept += [node for node in statements if _is_starter_call(node) and node.lineno < last_line]
    kept += find_dependencies(kept, statements)
    private_names = {c.function.__name__ for c in assignment.checks if c.hidden}
    private_names |= set(assignment.exercises)
    if used := private_names & get_global_reads(n for n in kept if not is_stub(n)):
        raise InvalidInputError(
            f"A visible check uses {min(used)}, which students do not get; "
            "write the expected result into that check."
        )
    public = "\n\n\n".join(ast.unparse(node) for node in statements if node in kept) + "\n"
    expected = [(check.exercise, check.about) for check in assignment.checks if not check.hidden]
    if not kept or [(c.exercise, c.about) for c in parse_assignment(public).checks] != expected:
        raise InvalidInputError(
            "The visible checks cannot be separated from the hidden ones; define each exercise "
            "and check at the file's top level, with its decorator."
        )
    return public
