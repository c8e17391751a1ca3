"""The entry point: registers the commands and maps errors to exit codes."""

import functools
import inspect
import io
import logging
import sys
from collections.abc import Callable
from typing import Annotated, Any

import typer

from harness_lab.cli import (
    eval_command,
    grade_command,
    improve_command,
    lesson_commands,
    release_command,
    run_command,
    setup_commands,
)
from harness_lab.errors import InvalidInputError, LabError

logger = logging.getLogger(__name__)

Verbose = Annotated[
    bool, typer.Option("--verbose", help="Log each step, and the cause of an error, to stderr.")
]

app = typer.Typer(
    help="A hands-on course on agent harnesses.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def add_command(name: str, function: Callable[..., None], **settings: Any) -> None:
    """Register `function` as the command `name`, with the option --verbose added."""

    @functools.wraps(function)
    def run_command(verbose: bool, **arguments: Any) -> None:
        if verbose:
            logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s")
            logging.getLogger("harness_lab").setLevel(logging.DEBUG)
        function(**arguments)

    signature = inspect.signature(function)
    verbose = inspect.Parameter(
        "verbose", inspect.Parameter.KEYWORD_ONLY, default=False, annotation=Verbose
    )
    signature = signature.replace(parameters=[*signature.parameters.values(), verbose])
    vars(run_command)["__signature__"] = signature
    run_command.__annotations__ = {**function.__annotations__, "verbose": Verbose}
    app.command(name, context_settings=settings)(run_command)


add_command("start", setup_commands.start_course, ignore_unknown_options=True)
add_command("setup", setup_commands.set_up_models)
add_command("doctor", setup_commands.run_doctor)
add_command("run", run_command.run_task)
add_command("eval", eval_command.evaluate_harness)
add_command("improve", improve_command.improve_harness)
add_command("grade", grade_command.grade_submissions)
add_command("release", release_command.release_assignment)
add_command("slides", lesson_commands.build_slides)
add_command("record", lesson_commands.record_lessons)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # so that no locale fails on a symbol
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="harness-lab")
    except LabError as error:
        logger.debug("The command failed", exc_info=True)
        print(error, file=sys.stderr)
        sys.exit(2 if isinstance(error, InvalidInputError) else 1)
    except OSError as error:
        logger.debug("The command failed", exc_info=True)
        print(f"{error}; check the path, its permissions and the free space.", file=sys.stderr)
        sys.exit(1)
