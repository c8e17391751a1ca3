"""A differential test: each notebook style has the same result in a real kernel and the grader."""

# ruff: noqa: E501

import sys

import nbformat
import pytest
from nbclient import NotebookClient

from harness_lab.grading.marking import Scheme

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="grading needs Linux")
ASSIGNMENT = '''
import harness_lab as lab
from dataclasses import dataclass
hw = lab.Assignment("quiz", "Quiz")
@dataclass
class Point:
    x: int
    y: int
ORIGIN, NUMBERS = Point(0, 0), [2, 1]
@hw.exercise
def f(x: "Point"):
    """Task."""
@hw.visible(1, rounds=1)
def passes(answer, rng):
    """Check."""
    {check}
'''
DOUBLES = "lab.expect(answer, (2,), 4)"
RIGHT, DRAFT = "def f(x):\n    return 2 * x", "def f(x):\n    return 0"
POINT = "from dataclasses import *\n@dataclass\nclass Point:\n    x: int\n    y: int"
# `%reset` collects garbage, which `gc.freeze` makes fast.
RESET_CELL = "import gc\ngc.freeze()\n%reset -f\nget_ipython().compile.reset_compiler_flags()"
# Each style has its cells, the body of the check, and whether that check passes.
STYLES = {
    "future import": (["from __future__ import annotations", "def f(x: Later): return 2 * x"],),
    "script false": ([RIGHT, f"%%script false --no-raise-error\n{DRAFT}"],),
    "writefile draft": ([RIGHT, f"%%writefile draft.py\n{DRAFT}"],),
    "writefile import": ([f"%%writefile helper.py\n{RIGHT}", "from helper import f"],),
    "run": ([f"%%writefile script.py\n{RIGHT}", "%run script.py"],),
    "time": ([f"%%time\n{RIGHT}"],),
    "capture": ([f"%%capture output\n{RIGHT}"],),
    "line magics": ([f"%matplotlib inline\n!true\n%env A=2\n%time y = 1\n{RIGHT}\nf?"],),
    "magic in function": (["def f(x):\n    !true\n    return 2 * x"],),
    "prompts": ([">>> def f(x):\n...     return 2 * x"],),
    "indented": (["    def f(x):\n        return 2 * x"],),
    "draft with syntax error": ([RIGHT, f"{DRAFT}\nprint('a'"],),
    "draft after error": ([RIGHT, f"assert False\n{DRAFT}"],),
    "later definition": ([RIGHT, DRAFT], DOUBLES, False),
    "await": (["import asyncio\nk = await asyncio.sleep(0, 2)", "f = lambda x: k * x\nf.__name__ = 'f'"],),
    "main guard": (["if __name__ == '__main__':\n    k = 2", "def f(x): return k * x"],),
    "no-break space": (["def f(x): return x * ('a\xa0b'.count(chr(160)) + 1)"],),
    "files": (["import shutil, os\nos.mkdir('d')\nopen('d/a', 'w').write('2')\nshutil.copy('d/a', 'b')", "def f(x): return x * int(open('b').read())"],),
    "sqlite": (["import sqlite3\ndef f(x):\n    db = sqlite3.connect('a.db')\n    db.execute('create table t(a)')\n    return db.execute('select 2 * ?', [x]).fetchone()[0]"],),
    "getsource": (["import inspect\ndef f(x): return x * 2 * inspect.getsource(f).startswith('def')"],),
    "pyplot": (["import matplotlib.pyplot as plt\ndef f(x):\n    plt.plot([x]); plt.savefig('a.png'); plt.show()\n    return 2 * x"],),
    "star import": (["from harness_lab import *\ndef f(x): return int(Scripted(['4']).chat([user('a')]).text)"],),
    "generator": (["def f(x):\n    yield from range(x)"], "assert list(answer(2)) == [0, 1] and next(answer(1)) == 0"),
    "iterator argument": (["def f(x): return sum(x)"], "assert answer(n for n in (1, 2)) == 3"),
    "handout dataclass": ([POINT, "def f(p): return replace(p, x=0)"], "lab.expect(answer, (Point(1, 0),), ORIGIN); assert isinstance(answer(ORIGIN), Point)"),
    "wrong dataclass": ([POINT, "def f(p): return p"], "lab.expect(answer, (Point(1, 0),), ORIGIN)", False),
    "own dataclass": ([POINT.replace("Point", "P"), "def f(x): return P(x, 2)"], "import dataclasses; assert answer(1).x == 1 and answer(1) == answer(1) and dataclasses.asdict(answer(1)) == dict(x=1, y=2)"),
    "namedtuple": (["from collections import namedtuple\ndef f(x): return namedtuple('R', 'a b')(x, 2)"], "assert answer(1).b == 2 and answer(1) == (1, 2)"),
    "class": (["class f(dict):\n    size = 1\n    def __missing__(self, key): return key"], "o = answer(); o['a'] = 1; o.size += 1; assert (len(o), o['b'], o.size, 'a' in o, isinstance(o, answer)) == (1, 'b', 2, True, True)"),
    "in place": (["def f(x): x.sort()"], "assert NUMBERS == [2, 1]; answer(NUMBERS); assert NUMBERS == [1, 2]"),
    "standard types": (["def f(x): return x"], "import collections as c, datetime, decimal, fractions; v = [b'a', 1j, 10**5000, c.Counter('aa'), c.deque([1]), datetime.date.today(), decimal.Decimal('0.1'), fractions.Fraction(1, 3), {frozenset([1]): range(2)}]; assert answer(v) == v and answer(v)[3].most_common()"),
    "array": (["import numpy as np\ndef f(x): return np.ones((x, 1))"], "assert answer(2).shape == (2, 1); lab.expect(answer, (1,), [[1]])"),
    "data frame": (["import pandas\ndef f(x): return x.groupby('k').sum()"], "import pandas; d = pandas.DataFrame(dict(k=['a', 'a'], v=[1, 2])); lab.expect(answer, (d,), d.groupby('k').sum())"),
    "threads": (["from concurrent.futures import ThreadPoolExecutor\ndef f(m): return [r.text for r in ThreadPoolExecutor(4).map(m.chat, 'abcdef')]"], "assert answer(lab.Scripted(lambda r: r.messages[0]['content'])) == list('abcdef')"),
    "agent": (["import harness_lab as lab\ndef f(m): return lab.Agent(lab.Harness(format='plain'), m)('Hi')"], "trace = answer(lab.Scripted(['Yes'])); assert isinstance(trace, lab.Trace) and trace.answer == 'Yes'"),
    "tool signature": (["import inspect\ndef f(t): return t.__name__, t.__doc__, str(inspect.signature(t))"], "assert answer(passes) == ('passes', 'Check.', '(answer, rng)')"),
}  # fmt: skip


def get_style(name):
    cells, check, passes = (*STYLES[name], *(DOUBLES, True)[len(STYLES[name]) - 1 :])
    return cells, ASSIGNMENT.replace("{check}", check), passes


@pytest.fixture(scope="module")
def kernel_results(tmp_path_factory):
    """Run every style in one kernel, and return the output of `hw.check` for each."""
    directory, sources, check_indexes = tmp_path_factory.mktemp("kernel"), [], {}
    for index, name in enumerate(STYLES):
        cells, code, _ = get_style(name)
        (directory / f"quiz{index}.py").write_text(code, encoding="utf-8")
        sources += [RESET_CELL, *cells]
        check_indexes[name] = len(sources)
        sources.append(f"import harness_lab\nharness_lab.homework('quiz{index}.py').check(f)")
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources)))
    resources = {"metadata": {"path": str(directory)}}
    NotebookClient(notebook, allow_errors=True, resources=resources).execute()
    return {name: str(notebook.cells[index].outputs) for name, index in check_indexes.items()}


@pytest.mark.parametrize("name", STYLES)
def test_grader_agrees_with_real_kernel(name, kernel_results):
    cells, code, passes = get_style(name)
    assert ("✓" if passes else "✗") in kernel_results[name]
    for _ in range(2):  # the second run would see any state that the first left behind
        marks = Scheme(code, "seed")(cells)
        assert (marks.total, marks.review) == (passes, ""), marks
