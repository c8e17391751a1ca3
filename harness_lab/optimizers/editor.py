"""Having a model write one component of a harness.

The model is not shown the text that it replaces, because a small model copies its errors.
"""

import ast
import re
import textwrap
from itertools import takewhile

from harness_lab.agent.harness import Code, Example, Harness, Skill, Subagent, Turn
from harness_lab.agent.task import Task
from harness_lab.agent.trace import Trace
from harness_lab.context.harness_directory import TEXTS
from harness_lab.context.preview import read_head, select_relevant_files
from harness_lab.errors import InvalidInputError
from harness_lab.models.base import Model, assistant, user
from harness_lab.optimizers.drafts import build_finish_call, get_temperature
from harness_lab.optimizers.edits import COMPONENTS, parse_python
from harness_lab.optimizers.merge import choose_unused_name
from harness_lab.optimizers.output import extract_evidence
from harness_lab.solvers.choice import few_shot

INSTRUCTIONS = {
    "system_prompt": "Write one sentence that tells the agent how to go about such tasks.",
    "guardrails": "Write one sentence that tells the agent what never to do.",
    "memory": "Write one fact that the agent should remember.",
    "tool_guidance": "Write one sentence on how the agent should use its tools.",
    "skills": "Write the steps of such tasks, in one sentence.",
    "subagents": "Write one sentence of instructions for a helper who takes over such tasks.",
}
# A few-shot example of the reply format, on a task from no suite.
_EXAMPLE_EVIDENCE, _EXAMPLE_REPLY = (
    "Task: Book a table for two.\nAgent: book()\nResult: book needs a time\nHanded in: nothing",
    "Give a function every argument that it needs, and never leave one out.",
)
_GENERATED_NAME = "learned"


def list_editable_components(harness: Harness) -> tuple[str, ...]:
    """Return the components that `harness` can use. The plain format has no actions."""
    return (*TEXTS, "plugins") if harness.format == "plain" else COMPONENTS


def validate_component(harness: Harness, component: str) -> None:
    if component not in (editable := list_editable_components(harness)):
        raise InvalidInputError(
            f"This harness has no component {component!r}; choose from {', '.join(editable)}."
        )


def edit_component(
    model: Model, harness: Harness, trace: Trace, component: str, advice: str = "", sample: int = 0
) -> Harness:
    """Return a harness in which a model has extended or rewritten one component.

    Args:
        model: The editor.
        harness: The harness to edit.
        trace: The run that the editor is shown an excerpt of.
        component: One of `COMPONENTS`.
        advice: Text to put before the excerpt.
        sample: The sample index. 0 is greedy decoding.
    """
    validate_component(harness, component)
    if component == "scripts":
        return _rewrite_script(model, harness, trace, advice, sample)
    used_names = [] if component in TEXTS else [part.name for part in getattr(harness, component)]
    name = choose_unused_name(_GENERATED_NAME, used_names)
    context = f"{advice}\n{extract_evidence(trace)}"
    if component == "plugins":
        header = (
            "def before_finish(task, answer, action, start_files):\n"
            '    """Return a complaint if the answer cannot be right, or else None."""\n'
        )
        source = header + _generate_body(model, context, header, sample)
        return harness.change(plugins=[*harness.plugins, Code(name=name, source=source)])
    examples = {f"{_EXAMPLE_EVIDENCE}\n{INSTRUCTIONS['system_prompt']}": _EXAMPLE_REPLY}
    prompt = few_shot("", examples, f"{context}\n{INSTRUCTIONS[component]}".strip())
    temperature = get_temperature(sample)
    reply = model.chat(prompt, max_tokens=50, stop=["\n"], temperature=temperature, sample=sample)
    if not (text := reply.text.strip()):
        return harness
    if component in TEXTS:
        return harness.change(**{component: f"{getattr(harness, component)}\n{text}"})
    description = " ".join(text.split()[:10])
    if component == "skills":
        skill = Skill(name=name, description=description, body=text)
        return harness.change(skills=[*harness.skills, skill])
    subagent = Subagent(name=name, description=description, prompt=text)
    return harness.change(subagents=[*harness.subagents, subagent])


def list_script_calls(trace: Trace) -> list[str]:
    """Return the actions in `trace` that call `run_script`."""
    actions = (str(call.action) for step in trace.steps for call in step.calls)
    return [action for action in actions if "run_script" in action]


def find_used_script(harness: Harness, trace: Trace) -> Code | None:
    """Return the first script of `harness` that `trace` called."""
    calls = "\n".join(list_script_calls(trace))
    return next((s for s in harness.scripts if re.search(f"[\"']{s.name}[\"']", calls)), None)


def find_rewritable_script(harness: Harness, trace: Trace) -> Code | None:
    """Return the script that `trace` called, if it defines a function and no editor added it."""
    script = find_used_script(harness, trace)
    if not script or re.fullmatch(rf"{_GENERATED_NAME}(-\d+)?", script.name):
        return None
    return script if _find_first_function(script.source) else None


def set_script(harness: Harness, trace: Trace, source: str) -> Harness:
    """Replace the script that `trace` called, or add a script and an example that calls it."""
    used = find_used_script(harness, trace)
    name = used.name if used else _GENERATED_NAME
    scripts = [*(s for s in harness.scripts if s.name != name), Code(name=name, source=source)]
    if used:
        return harness.change(scripts=scripts)
    # A small model calls a script only if a few-shot example does.
    call = Turn(action=f'run_script("{name}")')
    others = [example for example in harness.examples if example.turns != (call,)]
    example = Example(task=trace.task.prompt, turns=(call,))
    return harness.change(scripts=scripts, examples=[*others, example])


def _rewrite_script(
    model: Model, harness: Harness, trace: Trace, advice: str, sample: int
) -> Harness:
    """Regenerate the body of the first function in the script that was called, or in a new one."""
    script = find_rewritable_script(harness, trace)
    source = script.source if script else _build_script_template(model, trace.task)
    function, lines = _find_first_function(source), source.splitlines(keepends=True)
    if not function:
        return harness
    has_docstring = ast.get_docstring(function) is not None
    first_statement = function.body[0]
    body_index = (first_statement.end_lineno or 0) if has_docstring else first_statement.lineno - 1
    header = "".join(lines[function.lineno - 1 : body_index])
    body = _generate_body(model, f"{advice}\n{trace.task.prompt}", header, sample)
    source = "".join([*lines[:body_index], body, *lines[function.end_lineno :]])
    return set_script(harness, trace, source)


def _find_first_function(source: str) -> ast.FunctionDef | None:
    tree = parse_python(source)
    return next((n for n in tree.body if isinstance(n, ast.FunctionDef)), None) if tree else None


def _build_script_template(model: Model, task: Task) -> str:
    docstring, argument = "Return just the answer.", "''"
    for name in select_relevant_files(task.prompt, task.files)[:1]:
        docstring += f" The text begins {read_head(name, task.files)[:100]!r}"
        argument = f"open({name!r}).read()"
    call = f"answer = solve({argument})\n{build_finish_call(model, task)}"
    return f"def solve(text):\n    {docstring!r}\n    pass\n{call}"


def _generate_body(model: Model, context: str, header: str, sample: int) -> str:
    """Return an indented function body, generated with `header` as the prefill."""
    prompt = [user(context.strip()), assistant(f"```python\n{header}   ")]
    stop = ["```", "\n\n\n", "\n#", "\ndef", "\nprint", "\nif"]
    temperature = get_temperature(sample)
    reply = model.chat(prompt, max_tokens=90, stop=stop, temperature=temperature, sample=sample)
    first, *rest = reply.text.strip().split("\n")
    indented = takewhile(lambda line: not line[:1].strip(), rest)
    return "\n".join([textwrap.indent(first, "    "), *indented]).rstrip() + "\n"
