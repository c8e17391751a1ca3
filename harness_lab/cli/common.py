"""Options and interrupt handling that several commands share."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer
from typer import Option

Jobs = Annotated[int, Option(min=1, help="How many requests to run concurrently.")]
Scheduler = Annotated[str | None, Option(help="The address of a Dask scheduler to run on.")]


@contextmanager
def handle_interrupt() -> Iterator[None]:
    """Exit with status 130 on Ctrl-C, for a command that can resume."""
    try:
        yield
    except KeyboardInterrupt:
        print("Interrupted. Run the same command again to resume.", file=sys.stderr)
        raise typer.Exit(130) from None
