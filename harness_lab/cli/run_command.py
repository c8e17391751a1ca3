"""The command `run`."""

import json
import sys
import time
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from harness_lab.errors import InvalidInputError, SandboxUnavailableError

if TYPE_CHECKING:
    from harness_lab.agent.trace import Trace
    from harness_lab.environments.base import Snapshot


def run_task(
    task: Annotated[str, Argument(help="A question about the files, or a change to make.")],
    directory: Annotated[Path, Option("--dir", help="The agent works on a copy of it.")] = Path(),
    harness: Annotated[str, Option(help="A harness directory, or a shipped name.")] = "general",
    check: Annotated[str, Option(help="A command that must succeed, such as the tests.")] = "",
    yes: Annotated[bool, Option("--yes", help="Apply the changes without asking.")] = False,
    native: Annotated[
        bool, Option("--native", help="Let a larger model choose its own tool calls.")
    ] = False,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Run an agent on a sandboxed copy of a directory, and show its answer and its changes."""
    from harness_lab.cli import run_output
    from harness_lab.environments.base import Snapshot
    from harness_lab.environments.directory import apply_changes, find_excluded, load_directory

    if not task.strip():
        raise InvalidInputError('TASK is empty; write it in quotes, as in run "How many rows?".')
    start_time, files = time.perf_counter(), load_directory(directory)
    trace = _run_agent(task, directory, files, harness, check, native)
    seconds = round(time.perf_counter() - start_time, 2)
    final_files = Snapshot.of(trace.files)
    # The changes of a run that did not finish, or did not pass its check, are never offered.
    changed_files = final_files.find_changes(files) if trace.answer is not None else []
    if excluded := find_excluded(directory, changed_files):
        run_output.print_text(f"Ignored files are not written: {', '.join(excluded)}", sys.stderr)
        changed_files = [name for name in changed_files if name not in excluded]
    diff = run_output.format_diff(files, final_files, changed_files)
    stream = sys.stderr if as_json else sys.stdout
    run_output.print_text(run_output.format_outcome(trace), stream)
    applied_files: list[str] = []
    try:
        if changed_files:
            run_output.print_text(diff, stream)
            if yes or run_output.ask_for_approval(directory):
                applied_files = apply_changes(directory, files, final_files)
            print(f"Files written: {len(applied_files)} of {len(changed_files)}.", file=sys.stderr)
    finally:
        if as_json:
            report = {
                "answer": trace.answer,
                "changed_files": changed_files,
                "applied_files": applied_files,
                "diff": diff,
                "actions": [str(step.action) for step in trace.steps if not step.undone],
                "stop": trace.stop,
                "tokens": trace.tokens,
                "seconds": seconds,
            }
            print(json.dumps(report))
    if trace.answer is None:
        raise typer.Exit(1)


def _run_agent(
    prompt: str, directory: Path, files: "Snapshot", harness_name: str, check: str, native: bool
) -> "Trace":
    from harness_lab import Agent, Stop, Task, load_harness, load_instructions, load_model, settings
    from harness_lab.cli.run_output import print_step, print_text

    harness = load_harness(harness_name)
    if native:
        harness = harness.change(format="native", retries=0, reply_tokens=1024, history_chars=6000)
    instructions = load_instructions(files)
    if harness.format == "plain":  # it has no way to load a skill
        instructions = replace(instructions, skills=())
    model = load_model(settings.get_model_name(default=settings.GRANITE_MODEL))
    print_text(f"{model.name} on {len(files):,} files in {directory}", sys.stderr)
    agent, task = (
        Agent(instructions.added_to(harness), model),
        Task(prompt, files, test_command=check),
    )
    for trace in agent.stream(task):
        if trace.stop is Stop.RUNNING:
            print_step(len(trace.steps), trace.steps[-1])
    if trace.stop is Stop.NO_SANDBOX:
        raise SandboxUnavailableError(trace.detail)
    return trace
