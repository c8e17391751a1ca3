"""The command `release`."""

import secrets
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from harness_lab import settings
from harness_lab.cli.grade_command import Seed


def release_assignment(
    assignment: Annotated[str, Argument(help="hw1 to hw4, or your own .py file.")],
    out: Annotated[Path, Option(help="The directory for the students' copy.")] = Path("release"),
    solution: Annotated[
        Path | None,
        Option(help="A .py file or notebook to grade in place of the exercises' bodies."),
    ] = None,
    gradescope: Annotated[Path | None, Option(help="Write this autograder zip instead.")] = None,
    seed: Seed = None,
) -> None:
    """Grade your solution, then make the students' copy, with no solutions or hidden checks."""
    from harness_lab.grading.assignment import list_shipped_assignments, read_source
    from harness_lab.grading.gradescope import GRADESCOPE_MEMORY_BYTES, write_autograder
    from harness_lab.grading.release import read_solution, release, verify_solution
    from harness_lab.grading.sandbox import MEMORY_BYTES

    code, seed = read_source(assignment), seed or secrets.token_hex(16)
    shipped_name = assignment if assignment in list_shipped_assignments() else None
    if shipped_name and not solution:
        solution = settings.COURSE_DIRECTORY / "solutions" / f"{shipped_name}.py"
    cells = read_solution(solution) if solution else None
    memory_bytes = GRADESCOPE_MEMORY_BYTES if gradescope else MEMORY_BYTES
    for line in verify_solution(code, cells, seed, memory_bytes):
        print(line)
    if gradescope:
        write_autograder(code, gradescope, seed)
        print(f"Upload {gradescope} to Gradescope. It holds the hidden checks, so keep it private.")
    else:
        print("Hand out:", *release(code, shipped_name, out))
