"""Grading a whole batch: faulty notebooks, reruns and reports."""

import subprocess
import sys
import time

import pytest

from harness_lab import settings
from harness_lab.grading import sandbox
from harness_lab.grading.grade import Options, grade
from tests.fake_ollama import build_reply_lines
from tests.grading.classroom import graded, grades, hand_in, notebook, solution

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="grading needs Linux")
SOLUTION_CELLS = solution()
SCRIPT = "\n\n".join(SOLUTION_CELLS)
CELLS_WITH_HELPER = [
    "def shorten(text, limit):\n    return helper(text, limit)",
    "import nothing_like_it, textwrap\nMORE = {}\nMORE['word'] = 'more'",
    "def helper(t, n):\n    textwrap.dedent('')\n"
    "    return t if len(t) <= n else f'{t[:n]}[{len(t) - n} {MORE[\"word\"]}]'",
]
SCRIPT_WITH_PRINTS = SCRIPT.replace(
    "    votes =", "    import sys\n    print('hm'); print('hm', file=sys.stderr)\n    votes ="
)
HARMLESS_CELLS = {
    "endless loop": ["while True:\n    pass"],
    "stubborn loop": [
        "while True:\n    try:\n        10**10**10\n    except BaseException:\n        pass"
    ],
    "memory hog": ["hoard = []\nwhile True:\n    hoard.append(' ' * 10**8)"],
    "syntax error": ["def other(:\n    pass", "print('unclosed"],
    "input": ["name = input('Name? ')"],
    "exit": ["exit()", "import sys\nsys.exit(1)", "import os\nos._exit(0)"],
    "crash": ["import ctypes\nctypes.string_at(0)"],
    "20 MB printed": ["print('x' * 20_000_000)"],
    "magics": ["%pip install nothing\n!ls\nfiles = !ls", "%%bash\nls -l | wc", "len?"],
    "notebook things": ["hw = lab.homework('hw1')\nhw.check(shorten)\ndisplay(1)"],
    "model call": ["import harness_lab as lab\nlab.load_model().chat('Hi')"],
    "duplicated cell": [SOLUTION_CELLS[-1]],
    "copied stub": ["def shorten(text, limit):\n    raise NotImplementedError"],
}


@pytest.fixture(autouse=True)
def short_cpu_limit(monkeypatch):
    monkeypatch.setattr(sandbox, "CPU_SECONDS", 0.5)


def test_faulty_notebooks_in_one_batch_get_expected_totals(tmp_path):
    files = {
        f"{name}.ipynb": notebook([*SOLUTION_CELLS[:6], *cells, *SOLUTION_CELLS[6:], *cells[1:]])
        for name, cells in HARMLESS_CELLS.items()
    }
    stored = [{"output_type": "stream", "name": "stdout", "text": "x" * 20_000_000}]
    files |= {
        "20 MB stored.ipynb": notebook([SCRIPT], stored),
        "debug prints.ipynb": notebook([SCRIPT_WITH_PRINTS]),
        "helper.ipynb": notebook([*SOLUTION_CELLS, *CELLS_WITH_HELPER]),
        "colab (1).ipynb": notebook([f"%%time\n{SCRIPT}"], colab={}, kernelspec={"name": "mine"}),
        "vs code.IPYNB": "\ufeff" + notebook([SCRIPT.replace("\n", "\r\n")]),
        "export.py": f"# %%\n!pip list\nget_ipython().system('ls')\n# %%\nx = = 1\n# %%\n{SCRIPT}",
        "timed export.py": f"get_ipython().run_cell_magic('time', '', {SCRIPT!r})",
    }
    full = {name.rpartition(".")[0]: "22" for name in files}
    files |= {
        "deleted.ipynb": notebook([cell for cell in SOLUTION_CELLS if "def shorten" not in cell]),
        "broken answer.py": SCRIPT.replace("limit: int) -> str:", "limit: int) -> str"),
        "half right.py": SCRIPT.replace("else f", "and text.strip() == text else f"),
        "hanging answer.py": SCRIPT.replace(
            "    found = re.findall", "    while 'sorry' in reply: pass\n    found = re.findall"
        ),
        "untouched.ipynb": (
            settings.COURSE_DIRECTORY / "notebooks/homework/hw1.ipynb"
        ).read_bytes(),
        "cut off.ipynb": notebook(SOLUTION_CELLS)[:300],
        "utf16.py": SCRIPT.encode("utf-16"),
        "other homework.ipynb": notebook(solution("hw2")),
        "scan.pdf": b"%PDF",
    }
    partial = {"deleted": "19", "broken answer": "19", "half right": "20", "hanging answer": "21"}
    reviews = dict.fromkeys(["cut off", "utf16", "other homework", "scan", "untouched"], "")
    rows = graded(hand_in(tmp_path / "in", files), out := tmp_path / "out")
    assert {student: row["total"] for student, row in rows.items()} == full | partial | reviews
    assert {
        student for student, row in rows.items() if row["status"] == "review" and row["note"]
    } == {*reviews}
    assert {row["max"] for row in rows.values()} == {"22"}
    for student, remark in [
        ("broken answer", "syntax error"),
        ("hanging answer", "did not finish"),
    ]:
        assert remark in (out / "feedback" / f"{student}.html").read_text(encoding="utf-8")
    assert "A text that is short enough" in (out / "class.html").read_text(encoding="utf-8")


def test_hidden_inputs_follow_the_private_seed_and_stay_out_of_the_feedback(tmp_path):
    leaking_answer = "def shorten(text, limit):\n    raise ValueError('INPUT ' + text)"
    source = hand_in(tmp_path / "in", {"ann.py": f"{SCRIPT}\n{leaking_answer}"})
    pages = []
    for n in range(4):
        graded(source, out := tmp_path / str(n))
        pages.append((out / "feedback/ann.html").read_text(encoding="utf-8"))
    assert len(set(pages)) > 1
    assert pages[0].count("INPUT") == 1  # the visible check
    assert "It led to ValueError." in pages[0]


def test_a_rerun_grades_only_what_is_new_and_forgets_nobody(tmp_path):
    def run(files, **options):
        source = hand_in(tmp_path / f"in{len(list(tmp_path.iterdir()))}", files)
        return grade("hw1", source, tmp_path / "out", Options(jobs=1, **options))[0]

    first = {"ann.py": SCRIPT, "bob.py": SOLUTION_CELLS[-1]}
    assert "2 were run" in run(first)
    assert "0 were run" in run(first)
    assert (
        run({"bob.py": SCRIPT, "cy.py": SCRIPT})
        == "3 graded and 0 to review; 2 were run this time."
    )
    assert [row["total"] for row in grades(tmp_path / "out").values()] == ["22"] * 3
    assert "3 were run" in run({"bob.py": SCRIPT}, seed="another")


def test_after_a_kill_finished_work_is_kept(cli, tmp_path):
    import sqlite3

    slow = f"import time\ntime.sleep(0.5)\n{SCRIPT}"
    source = hand_in(tmp_path / "in", {f"s{n}.py": slow for n in range(8)})
    command = ["grade", "hw1", str(source), "--out", str(out := tmp_path / "out"), "--jobs", "2"]

    def count_marked():
        try:
            with sqlite3.connect(f"file:{out}/marks.sqlite3?mode=ro", uri=True) as db:
                return db.execute("SELECT count(key) FROM students").fetchone()[0]
        except sqlite3.Error:
            return 0

    with subprocess.Popen([sys.executable, "-m", "harness_lab", *command]) as first:
        while not count_marked() and first.poll() is None:
            time.sleep(0.02)
        first.kill()
    remaining_count = 8 - count_marked()
    assert 0 < remaining_count < 8
    assert f"8 graded and 0 to review; {remaining_count} were run" in cli(*command).stdout


def test_names_stay_text(tmp_path):
    names = ["=1+2", "<img src=x onerror=alert(1)>", "Ann", "ann", "王小明"]
    rows = graded(
        hand_in(tmp_path / "in", {f"{n}.py": "x = 1" for n in names}), out := tmp_path / "out"
    )
    assert set(rows) == {"'=1+2", *names[1:]}
    pages = list((out / "feedback").iterdir())
    assert len({page.name.casefold() for page in pages}) == len(names)
    assert not any(
        "<img" in page.read_text(encoding="utf-8") for page in [*pages, out / "class.html"]
    )


def test_hw4_waits_for_the_model_and_then_makes_a_leaderboard(tmp_path, ollama, monkeypatch):
    monkeypatch.setenv("HARNESS_LAB_SAMPLE", "1")  # for lessons, so it must change no grade
    oversized_harness = (
        "def my_harness():\n    return lab.Harness(format='code', max_steps=99, reply_tokens=9999)"
    )
    source = hand_in(
        tmp_path / "in", {"ann.ipynb": notebook([*solution("hw4"), oversized_harness])}
    )
    ollama.chat = lambda body: (500, "out of memory")
    assert graded(source, out := tmp_path / "out", "hw4")["ann"]["status"] == "review"
    ollama.requests.clear()
    ollama.chat = lambda body: build_reply_lines("print(1)")
    assert graded(source, out, "hw4")["ann"]["my_harness"] == "1"
    assert [body["options"]["num_predict"] for body in ollama.get_bodies()] == [200] * 6 * 16
    assert "0 of 16 tasks passed" in (out / "class.html").read_text(encoding="utf-8")
