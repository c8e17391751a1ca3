"""The command `grade`."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from typer import Argument, Option

from harness_lab.cli.common import Scheduler, handle_interrupt
from harness_lab.errors import InvalidInputError

Seed = Annotated[
    str | None, Option(help="The private seed; by default a random one, which is kept.")
]


def grade_submissions(
    assignment: Annotated[str, Argument(help="hw1 to hw4, or your own .py file.")],
    submissions: Annotated[Path, Argument(help="A directory, a zip from the LMS, or one file.")],
    out: Annotated[Path | None, Option(help="A new directory, or that of an earlier run.")] = None,
    gradebook: Annotated[Path | None, Option(help="A Canvas or Moodle export to fill in.")] = None,
    column: Annotated[str | None, Option(help="Its column for these grades.")] = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace scores that staff entered in the gradebook.")
    ] = False,
    groups: Annotated[Path | None, Option(help="A table of students and their groups.")] = None,
    due: Annotated[
        str | None, Option(help='The due date, such as "2027-03-01 23:59 Asia/Taipei".')
    ] = None,
    late_penalty: Annotated[
        float | None, Option(help="The percentage of the score lost for each started day.")
    ] = None,
    extensions: Annotated[Path | None, Option(help="A table of students' own due dates.")] = None,
    similarity: Annotated[
        bool, Option("--similarity", help="Also write OUT/similarity.html.")
    ] = False,
    seed: Seed = None,
    visible: Annotated[bool, Option("--visible", help="Run only the visible checks.")] = False,
    jobs: Annotated[
        int | None, Option(min=1, help="The number of worker processes; by default one per core.")
    ] = None,
    scheduler: Scheduler = None,
    gradescope: Annotated[bool, Option("--gradescope", hidden=True)] = False,
) -> None:
    """Grade homework in a sandbox. Writes OUT/grades.csv, OUT/feedback and OUT/class.html."""
    from harness_lab.grading.grade import Options, grade
    from harness_lab.run_directory import strip_control_characters

    if not out and (gradebook or similarity or submissions.suffix.lower() not in (".ipynb", ".py")):
        raise InvalidInputError("The results need a directory; add --out DIR.")
    options = Options(
        seed=seed,
        visible=visible,
        gradebook=gradebook,
        column=column,
        jobs=jobs,
        scheduler=scheduler,
        gradescope=gradescope,
        due=due,
        late_penalty=late_penalty,
        extensions=extensions,
        groups=groups,
        overwrite=overwrite,
        similarity=similarity,
    )
    with TemporaryDirectory() as temporary_directory, handle_interrupt():
        lines = grade(assignment, submissions, out or Path(temporary_directory), options)
    print(*map(strip_control_characters, lines), sep="\n")
    if out:
        print(f"The grades are in {out / ('gradebook.csv' if gradebook else 'grades.csv')}.")
