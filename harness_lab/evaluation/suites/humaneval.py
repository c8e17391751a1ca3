"""The functions and test cases of HumanEval (OpenAI, MIT; see `humaneval_data/LICENSE`).

This module executes only the vendored solutions and their mutants from `mutations.py`, in the
current process. Code from a solver never reaches it.
"""

import ast
import gzip
import json
import math
import re
import sys
import warnings
import zlib
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files
from types import CodeType, FrameType
from typing import Any, NamedTuple

MAX_REFERENCE_STEPS = 20_000  # a case on which the canonical solution needs more is omitted
MAX_VALUE_BYTES = 100_000


class Case(NamedTuple):
    arguments: str  # source text, without the parentheses
    expected: object
    step_count: int  # of the canonical solution


class ExecutionLimitError(Exception):
    """Raised when a call exceeds its step limit or has a variable above MAX_VALUE_BYTES."""


@dataclass(frozen=True)
class Problem:
    """A function named `name`, the `source` of its module, and HumanEval's `test` of it."""

    name: str
    source: str
    test: str

    @cached_property
    def cases(self) -> list[Case]:
        """The distinct calls in `test` that have constant arguments, with the canonical results."""
        calls = [
            ", ".join(map(ast.unparse, node.args))
            for node in ast.walk(ast.parse(self.test))
            if isinstance(node, ast.Call)
            and getattr(node.func, "id", "") == "candidate"
            and not any(isinstance(n, ast.Name) for arg in node.args for n in ast.walk(arg))
        ]
        code, cases = _compile_module(self.source), []
        for arguments in dict.fromkeys(calls):
            with suppress(ExecutionLimitError):
                outcome = _call_function(code, f"{self.name}({arguments})", MAX_REFERENCE_STEPS)
                cases.append(Case(arguments, *outcome))
        return cases

    def is_documented(self, case: Case) -> bool:
        """Return whether the arguments of `case` appear as an example in the docstring."""
        source, arguments = (re.sub(r"[\s'\"]", "", text) for text in (self.source, case.arguments))
        return f"({arguments})" in source or (len(arguments) > 4 and arguments in source)

    def find_failing_cases(self, mutant: str) -> list[Case]:
        """Return the cases that the source `mutant` fails; none if it is invalid or diverges."""
        try:
            code = _compile_module(mutant)
            return [case for case in self.cases if not self._passes_case(code, case)]
        except (SyntaxError, ExecutionLimitError):
            return []

    def _passes_case(self, code: CodeType, case: Case) -> bool:
        step_limit = 1_000 + 10 * case.step_count
        result, _ = _call_function(code, f"{self.name}({case.arguments})", step_limit)
        return is_same_result(result, case.expected)


@cache
def load_problems(is_dev: bool) -> list[Problem]:
    """Return one side of the split. A checksum of the function's name assigns a third to dev."""
    data = (files(__package__) / "humaneval_data/HumanEval.jsonl.gz").read_bytes()
    return [
        Problem(
            record["entry_point"],
            (record["prompt"] + record["canonical_solution"]).strip() + "\n",
            record["test"],
        )
        for record in map(json.loads, gzip.decompress(data).splitlines())
        if (zlib.crc32(record["entry_point"].encode()) % 3 == 0) == is_dev
    ]


def is_same_result(actual: object, expected: object) -> bool:
    """Compare with `==`, and a float within 1e-6."""
    if isinstance(expected, float) and isinstance(actual, float):
        return math.isclose(actual, expected, abs_tol=1e-6)
    return actual == expected


def _compile_module(source: str) -> CodeType:
    with warnings.catch_warnings(action="ignore"):
        return compile(source, "<humaneval>", "exec")


def _call_function(code: CodeType, call: str, step_limit: int) -> tuple[object, int]:
    """Return the value or exception of `call` in the module `code`, and the number of steps.

    Steps are trace events, so unlike a timeout the limit does not depend on the machine's speed.
    """
    step_count, is_aborted = 0, False

    def count_step(frame: FrameType, event: str, argument: object) -> Any:
        nonlocal step_count, is_aborted
        if frame.f_code.co_filename != code.co_filename:
            return None
        step_count += 1
        size = max(map(sys.getsizeof, frame.f_locals.values()), default=0)
        if step_count > step_limit or size > MAX_VALUE_BYTES:
            is_aborted = True
            raise ExecutionLimitError
        return count_step

    namespace: dict[str, object] = {}
    exec(code, namespace)
    previous_tracer = sys.gettrace()
    sys.settrace(count_step)
    try:
        result = eval(call, namespace)
    except Exception as error:
        result = error
    finally:
        sys.settrace(previous_tracer)
    if is_aborted or isinstance(result, RecursionError):
        raise ExecutionLimitError(f"{call} exceeded step_limit={step_limit} or a memory limit.")
    return result, step_count
