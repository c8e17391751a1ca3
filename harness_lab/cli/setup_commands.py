"""The commands `start`, `setup` and `doctor`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option


def start_course(
    arguments: Annotated[list[str] | None, Argument(metavar="[DIR] [JUPYTER OPTIONS]")] = None,
) -> None:
    """Open the course map in JupyterLab.

    With DIR, or outside a checkout, the lessons are first copied there, never over your work.
    Options such as --no-browser or --port=8899 go to JupyterLab.
    """
    from harness_lab.cli.start import open_course

    options = list(arguments or ())
    directory = Path(options.pop(0)) if options and not options[0].startswith("-") else None
    raise typer.Exit(open_course(directory, options))


def set_up_models(
    model: Annotated[
        str | None,
        Option(help="A reference model such as harness-lab-3b, or one from Ollama's library."),
    ] = None,
) -> None:
    """Install the reference models into Ollama, or another model."""
    from harness_lab.cli.start import install_models

    install_models(model)


def run_doctor() -> None:
    """Check the installation, and print the remedy for each failure."""
    from harness_lab.cli.doctor import run_checks

    raise typer.Exit(0 if run_checks() else 1)
