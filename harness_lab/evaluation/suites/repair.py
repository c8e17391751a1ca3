"""The `repair` suites: one-line bugs in HumanEval's solutions, scored on hidden test cases."""

import ast
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import NamedTuple

from harness_lab.agent.task import Task
from harness_lab.agent.trace import Trace
from harness_lab.environments.base import ResourceLimits
from harness_lab.environments.process import ProcessEnvironment
from harness_lab.evaluation.suites.humaneval import Case, Problem, is_same_result, load_problems
from harness_lab.evaluation.suites.mutations import list_mutations
from harness_lab.evaluation.suites.specs import join_lines

MAX_VISIBLE_CASES = 3
MIN_HIDDEN_CASES = 2
SCORER_LIMITS = ResourceLimits(seconds=10.0, memory=1_000_000_000)

PACKAGE_NAMES = ("toolkit", "workbench", "backend")
MODULE_NAMES = ("algorithms", "common", "core", "helpers", "logic", "routines", "utils")
CALLER_MODULE_NAMES = ("api", "service", "handlers")
CALLER_NAMES = ("handle_request", "process_input", "run_query", "compute_result", "execute_job")
FUNCTION_PROMPTS = (
    "{function} in {file} has a bug. Fix it so that the tests pass.",
    "The tests in {test_file} fail. Find and fix the bug in {file}.",
    "Fix {function}: it does not do what its docstring says.",
    "`{command}` fails. Repair the code without changing the tests.",
)
PROJECT_PROMPTS = (
    "A test in {test_file} fails. Find the bug in the {package} package and fix it.",
    "`{command}` fails. Repair the code without changing the tests.",
    "Something in {package}/ broke and the tests no longer pass. Fix the cause.",
    "Make the failing tests pass. The tests are correct.",
)


@dataclass(frozen=True)
class RepairScorer:
    """A scorer that evaluates the cases in the sandbox and compares their results outside it.

    It reads no test file, and no expected value enters the sandbox.

    Args:
        path: The file with the bug.
        mutant: The initial text of that file, which is known to fail.
        imports: The statements that define the names in `cases`.
        cases: Pairs of a call and its expected result, both visible and hidden.
    """

    path: str
    mutant: str
    imports: str
    cases: tuple[tuple[str, object], ...] = field(hash=False)

    def __call__(self, trace: Trace) -> bool:
        if trace.files.get(self.path) == self.mutant:
            return False
        code = f"{self.imports}\n[{', '.join(call for call, _ in self.cases)}]"
        with ProcessEnvironment(trace.files) as environment:
            result = environment.run_python(code, limits=SCORER_LIMITS)
        return (
            result.ok
            and isinstance(result.value, list)
            and len(result.value) == len(self.cases)
            and all(map(is_same_result, result.value, (expected for _, expected in self.cases)))
        )


class Bug(NamedTuple):
    problem: Problem
    mutant: str
    visible_cases: list[Case]


def _sample_bug(rng: Random, problems: Sequence[Problem]) -> Bug:
    """Sample a function, then a kind of mutation, then a mutation that the cases detect."""
    while True:
        problem = rng.choice(problems)
        mutations = list_mutations(problem.source)
        rng.shuffle(mutations)
        kinds = sorted({mutation.kind for mutation in mutations})
        rng.shuffle(kinds)
        for mutation in sorted(mutations, key=lambda mutation: kinds.index(mutation.kind)):
            mutant = mutation.apply(problem.source)
            if visible_cases := _select_visible(rng, problem, problem.find_failing_cases(mutant)):
                return Bug(problem, mutant, visible_cases)


def _select_visible(rng: Random, problem: Problem, failing: Sequence[Case]) -> list[Case]:
    """Return visible cases, or none unless both they and the hidden cases include a failing one.

    A case that the docstring shows does not count as hidden.
    """
    cases = rng.sample(problem.cases, len(problem.cases))
    hidden = [case for case in cases if not problem.is_documented(case)]
    reserved = [case for case in hidden if case in failing][:1]
    if not reserved or len(hidden) < MIN_HIDDEN_CASES or len(failing) < 2:
        return []
    visible = [case for case in cases if case in failing and case not in reserved][:1]
    reserved += [case for case in hidden if case not in reserved + visible][: MIN_HIDDEN_CASES - 1]
    if len(reserved) < MIN_HIDDEN_CASES:
        return []
    visible += [case for case in cases if case not in reserved + visible][: MAX_VISIBLE_CASES - 1]
    return [case for case in problem.cases if case in visible]


def _format_tests(
    rng: Random, test_file: str, import_line: str, cases: Sequence[tuple[str, Case]]
) -> tuple[str, str]:
    """Return the text and command of a test file. `cases` pairs function names with cases."""
    comparisons = [
        (f"round({name}({case.arguments}), 6)", round(case.expected, 6))
        if isinstance(case.expected, float)
        else (f"{name}({case.arguments})", case.expected)
        for name, case in cases
    ]
    style = rng.choice(["pytest", "unittest", "script"])
    if style == "script":
        lines = [f"assert {call} == {expected!r}" for call, expected in comparisons]
        text = join_lines([import_line, "", *lines, 'print("All tests pass.")'])
        return text, f"python {test_file}"
    if style == "pytest":
        template = "\n\ndef test_case_{}():\n    assert {} == {!r}"
        header, command = import_line, "python -m pytest -q -x"
    else:
        template = "\n    def test_case_{}(self):\n        self.assertEqual({}, {!r})"
        header = f"import unittest\n\n{import_line}\n\n\nclass Tests(unittest.TestCase):"
        command = "python -m unittest -f"
    tests = [template.format(number, *pair) for number, pair in enumerate(comparisons, 1)]
    return join_lines([header, *tests]), command


def _list_calls(name: str, problem: Problem) -> list[tuple[str, object]]:
    return [(f"{name}({case.arguments})", case.expected) for case in problem.cases]


def _generate_function_task(rng: Random, problems: Sequence[Problem]) -> Task:
    problem, mutant, visible_cases = _sample_bug(rng, problems)
    module = rng.choice(MODULE_NAMES)
    path, test_file = f"{module}.py", f"test_{module}.py"
    import_line = f"from {module} import {problem.name}"
    cases = [(problem.name, case) for case in visible_cases]
    tests, command = _format_tests(rng, test_file, import_line, cases)
    prompt = rng.choice(FUNCTION_PROMPTS).format(
        function=problem.name, file=path, test_file=test_file, command=command
    )
    scorer = RepairScorer(path, mutant, import_line, tuple(_list_calls(problem.name, problem)))
    return Task(prompt, {path: mutant, test_file: tests}, scorer, test_command=command)


def _format_caller(caller: str, module: str, problem: Problem) -> str:
    definition = next(
        node
        for node in ast.parse(problem.source).body
        if isinstance(node, ast.FunctionDef) and node.name == problem.name
    )
    parameters = ", ".join(parameter.arg for parameter in definition.args.args)
    return f"\n\ndef {caller}({parameters}):\n    return {module}.{problem.name}({parameters})"


def _generate_project_task(rng: Random, problems: Sequence[Problem]) -> Task:
    bug = _sample_bug(rng, problems)
    members, module_count = [bug.problem], rng.randint(3, 4)
    while len(members) < module_count:
        problem = rng.choice(problems)
        if problem.cases and all(problem.name != member.name for member in members):
            members.append(problem)
    rng.shuffle(members)
    package, caller_module = rng.choice(PACKAGE_NAMES), rng.choice(CALLER_MODULE_NAMES)
    modules, callers = (
        rng.sample(MODULE_NAMES, module_count),
        rng.sample(CALLER_NAMES, module_count),
    )
    module_imports = f"from {package} import {', '.join(sorted(modules))}"
    caller_imports = f"from {package}.{caller_module} import {', '.join(sorted(callers))}"

    files, definitions = {f"{package}/__init__.py": ""}, []
    visible_cases: list[tuple[str, Case]] = []
    calls: list[tuple[str, object]] = []
    for problem, module, caller in zip(members, modules, callers, strict=True):
        is_faulty = problem is bug.problem
        files[f"{package}/{module}.py"] = bug.mutant if is_faulty else problem.source
        definitions.append(_format_caller(caller, module, problem))
        cases = bug.visible_cases if is_faulty else problem.cases[: rng.randint(1, 3)]
        visible_cases += [(caller, case) for case in cases]
        calls += _list_calls(caller, problem) + _list_calls(f"{module}.{problem.name}", problem)
    files[f"{package}/{caller_module}.py"] = join_lines([module_imports, *definitions])
    test_file = f"test_{caller_module}.py"
    files[test_file], command = _format_tests(rng, test_file, caller_imports, visible_cases)

    prompt = rng.choice(PROJECT_PROMPTS).format(
        package=package, test_file=test_file, command=command
    )
    path = f"{package}/{modules[members.index(bug.problem)]}.py"
    scorer = RepairScorer(path, bug.mutant, f"{module_imports}\n{caller_imports}", tuple(calls))
    return Task(prompt, files, scorer, test_command=command)


def _build_families(is_dev: bool) -> list[Callable[[Random], Task]]:
    def function(rng: Random) -> Task:
        return _generate_function_task(rng, load_problems(is_dev))

    def project(rng: Random) -> Task:
        return _generate_project_task(rng, load_problems(is_dev))

    return [function, project]


FAMILIES = _build_families(is_dev=False)
DEV_FAMILIES = _build_families(is_dev=True)
