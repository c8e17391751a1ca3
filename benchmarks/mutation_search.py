"""A baseline for the `repair` suites that uses no model: try single mutations until the tests pass.

    python benchmarks/mutation_search.py --suite repair -n 100

It searches the mutation operators that seeded the bugs, so it does better here than on real bugs.
"""

import argparse
import inspect
from collections import Counter

from harness_lab.agent.task import Task
from harness_lab.agent.trace import Stop, Trace
from harness_lab.environments.base import ResourceLimits
from harness_lab.environments.process import ProcessEnvironment
from harness_lab.evaluation.suites import mutations
from harness_lab.evaluation.suites.loader import load_tasks

SEARCH_LIMITS = ResourceLimits(seconds=120.0, memory=1_000_000_000)

# Runs in the sandbox after the text of mutations.py. Its value is the changed file, if any.
SEARCH_PROGRAM = """
import contextlib, io, pathlib, runpy, signal, sys, unittest

CANDIDATE_CPU_SECONDS = 0.25
sys.dont_write_bytecode = True


def raise_timeout(*_):
    raise KeyboardInterrupt  # unittest does not catch it


def run_tests(path):
    for name, value in runpy.run_path(path).items():
        if isinstance(value, type) and issubclass(value, unittest.TestCase):
            unittest.defaultTestLoader.loadTestsFromTestCase(value).debug()
        elif name.startswith("test_"):
            value()


def passes_tests():
    roots = {path.partition("/")[0].removesuffix(".py") for path in source_paths}
    for name in [name for name in sys.modules if name.partition(".")[0] in roots]:
        del sys.modules[name]
    try:
        try:
            signal.setitimer(signal.ITIMER_VIRTUAL, CANDIDATE_CPU_SECONDS, CANDIDATE_CPU_SECONDS)
            with contextlib.redirect_stdout(io.StringIO()):
                for path in test_paths:
                    run_tests(path)
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    except BaseException:
        return False
    return True


def search_mutations():
    signal.signal(signal.SIGVTALRM, raise_timeout)
    for path in map(pathlib.Path, source_paths):
        source = path.read_text(encoding="utf-8")
        for mutation in list_mutations(source):
            path.write_text(mutation.apply(source), encoding="utf-8")
            if passes_tests():
                return {str(path): mutation.apply(source)}
        path.write_text(source, encoding="utf-8")
    return {}


search_mutations()
"""


def solve_by_mutation(task: Task) -> Trace:
    """Return a trace with the first single mutation that passes the task's visible tests."""
    paths = [path for path in task.files if path.endswith(".py")]
    names = {
        "test_paths": [path for path in paths if path.startswith("test_")],
        "source_paths": [path for path in paths if not path.startswith("test_")],
    }
    with ProcessEnvironment(task.files) as environment:
        program = inspect.getsource(mutations) + SEARCH_PROGRAM
        result = environment.run_python(program, names, SEARCH_LIMITS)
    if not (isinstance(result.value, dict) and result.value):
        return Trace(task, task.files, stop=Stop.STEP_LIMIT, detail=result.error)
    answer = f"Changed one line of {', '.join(result.value)}."
    return Trace(task, {**task.files, **result.value}, answer=answer, stop=Stop.FINISHED)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suite", choices=["repair", "repair-dev"], default="repair")
    parser.add_argument("-n", type=int, default=100, help="the number of tasks")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    counts: dict[str, Counter[str]] = {}
    for task in load_tasks(options.suite, options.n, options.seed):
        trace = solve_by_mutation(task.without_scorer())
        counts.setdefault(task.family, Counter()).update(
            {
                "tasks": 1,
                "passed visible tests": int(trace.stop == Stop.FINISHED),
                "passed hidden tests": int(bool(task.check and task.check(trace))),
                "search errors": int(bool(trace.detail)),
            }
        )
    for family, counter in counts.items():
        print(f"{family}: {', '.join(f'{count} {name}' for name, count in counter.items())}")


if __name__ == "__main__":
    main()
