"""Synthesizing a one-line program with a small model, in several narrow requests.

Asked for a whole program, the model copies the tool documentation. So it is asked separately for
the aggregate function, the tool's arguments and the output file. Its most frequent errors are an
extra argument and swapped arguments, so variants of its line are generated too.
"""

import ast
from collections.abc import Iterator
from itertools import permutations

from harness_lab.agent.executor import collect_tools
from harness_lab.agent.harness import Harness
from harness_lab.agent.loop import Agent
from harness_lab.agent.task import Task
from harness_lab.agent.trace import Trace
from harness_lab.context.preview import extract_question, select_relevant_files
from harness_lab.models.base import Model, assistant
from harness_lab.models.scripted import Scripted
from harness_lab.optimizers.edits import parse_python
from harness_lab.optimizers.output import find_requested_files, find_unknown_names
from harness_lab.solvers.choice import few_shot, odds
from harness_lab.tables import detect_delimiter
from harness_lab.tools.files import BUILT_IN_TOOLS
from harness_lab.tools.tool import Tool

MAX_DRAFT_TOOLS = 3  # the file tools to try for one task
CALLS_PER_DRAFT = 3  # the aggregate function, the arguments and the output file
SAMPLING_TEMPERATURE = 0.7
# Few-shot examples of each reply format. Their tools exist in no harness.
AGGREGATE_EXAMPLES = {
    "How many tracks by Bach are there?": "len",
    "Who is the author of the picture?": "get",
    "What is the total rainfall for Oslo?": "sum",
    "What is the volume set to?": "get",
    "What was the hottest reading?": "max",
    "Count the red cars.": "len",
    "Add up the fares.": "sum",
    "Which is the lowest bid?": "min",
    "Find the size of the picture.": "get",
}
PROGRAM_EXAMPLES = {
    "Function: readings(file, hour, city)\nHeadings: city dawn noon\n"
    "Task: What was the hottest noon reading for Oslo in may.dat? Put it in top.txt.": (
        'answer = max(readings("may.dat", "noon", "Oslo"))'
    ),
    "Function: tag(file, name)\nTask: Make a.txt with the answer. Who is the author of cat.jpg?": (
        'answer = tag("cat.jpg", "author")'
    ),
    "Function: tracks(file, artist)\nTask: How many tracks by Bach does mix.m3u have?": (
        'answer = len(tracks("mix.m3u", "Bach"))'
    ),
}
OUTPUT_FILE_EXAMPLES = {"Make a.txt with the answer. Who is the author of cat.jpg?": '"a.txt"'}


def list_file_tools(harness: Harness) -> list[Tool]:
    """Return the tools that read a file, those with the most parameters first.

    Args:
        harness: The harness whose tools are listed.
    """
    tools = [t for t in collect_tools(harness).values() if list(t.parameters)[:1] == ["file"]]
    return sorted(
        (t for t in tools if t != BUILT_IN_TOOLS["write"]), key=lambda t: -len(t.parameters)
    )


def draft_programs(
    model: Model, task: Task, tool: Tool, sample: int = 0, rank: int = 0
) -> list[str]:
    """Return candidate programs for a task: the model's line first, then its variants.

    Args:
        model: Chooses the aggregate function, the arguments and the output file.
        task: A task that has files.
        tool: The file tool that each program calls.
        sample: The sample index. 0 is greedy decoding.
        rank: Which aggregate function to use. 0 is the most probable.
    """
    file = select_relevant_files(task.prompt, task.files)[0]
    question = [f"Function: {tool.name}({', '.join(tool.parameters)})"]
    if detect_delimiter(text := task.files[file]):
        question.append(f"Headings: {text.strip().splitlines()[0][:200]}")
    question.append(f"Task: {task.prompt}")
    prefill = f'{_choose_aggregate(model, task, rank)}{tool.name}("{file}"'
    prefill += "," if len(tool.parameters) > 1 else ""
    prompt = few_shot("Reply with one line of Python.", PROGRAM_EXAMPLES, "\n".join(question))
    prompt.append(assistant(f"answer = {prefill}"))
    temperature = get_temperature(sample)
    reply = model.chat(prompt, max_tokens=30, stop=["\n"], temperature=temperature, sample=sample)
    # A model whose chat template does not support prefill writes the line from its start.
    _, restarted, full_line = reply.text.partition("answer = ")
    line = full_line.strip("` ") if restarted else prefill + reply.text
    if not (lines := list(dict.fromkeys(generate_variants(line, tool)))):
        return []
    finish_calls = [build_finish_call(model, task)]
    if not find_requested_files(task):  # the prompt may ask for a file in words that are not parsed
        finish_calls += [f'finish(answer, "{name}")' for name in find_unknown_names(task)[:3]]
    return [f"answer = {line}\n{finish_call}" for finish_call in finish_calls for line in lines]


def build_finish_call(model: Model, task: Task) -> str:
    """Return the line that submits `answer`. If the task requests files, `model` chooses one."""
    if not (requested := find_requested_files(task)):
        return "finish(answer)"
    prompt = few_shot("Name the file that is to be written.", OUTPUT_FILE_EXAMPLES, task.prompt)
    file = model.chat(prompt, max_tokens=30, schema={"enum": requested}).text.strip()
    return f"finish(answer, {file})"


def get_temperature(sample: int) -> float:
    """Sample 0 uses greedy decoding, and every other sample index is sampled."""
    return SAMPLING_TEMPERATURE if sample else 0.0


def dry_run_program(harness: Harness, task: Task, program: str) -> Trace:
    """Run a program as the agent's first action, without calling a model.

    Args:
        harness: Supplies the tools and scripts.
        task: Supplies the files.
        program: Python source.
    """
    agent, start = Agent(harness.change(format="code"), Scripted([])), Trace(task, task.files)
    return agent.apply_reply(start, program)


def generate_variants(line: str, tool: Tool) -> Iterator[str]:
    """Yield `line` with the arguments of `tool` truncated and permuted, then the call alone."""
    tree = parse_python(line)
    calls = (node for node in ast.walk(tree) if isinstance(node, ast.Call)) if tree else ()
    call = next((c for c in calls if getattr(c.func, "id", "") == tool.name and c.args), None)
    if not call:
        return
    file, *rest = (ast.get_source_segment(line, node) or "" for node in call.args[:5])
    sizes = range(min(len(rest), len(tool.parameters) - 1), -1, -1)
    argument_lists = [
        *(rest[:n] for n in sizes),
        *(p for n in sizes for p in permutations(rest, n)),
    ]
    call_source = ast.get_source_segment(line, call) or ""
    for expression in (line, call_source):
        yield expression
        for arguments in argument_lists:
            yield expression.replace(call_source, f"{tool.name}({', '.join([file, *arguments])})")


def _choose_aggregate(model: Model, task: Task, rank: int) -> str:
    """Return the opening of the aggregate call at `rank`, such as `sum(`, or "" for none."""
    question = extract_question(task.prompt, task.files)
    prompt = few_shot(
        "Name the Python function that the question needs.", AGGREGATE_EXAMPLES, question
    )
    probabilities = odds(model, prompt, ["get", "len", "sum", "max", "min"])
    name = sorted(probabilities, key=lambda name: -probabilities[name])[rank]
    return "" if name == "get" else f"{name}("
