import csv
import io
import os
import re
import subprocess
import sys
from collections import defaultdict

import pytest

import harness_lab as lab
from harness_lab.evaluation.suites.loader import SUITES


def build_trace(task, answer=None, **files):
    return lab.Trace(task, {**task.files, **files}, answer=answer)


@pytest.mark.parametrize("suite", SUITES)
def test_suite_is_seeded_varied_and_fails_an_empty_answer(suite):
    tasks = lab.load_tasks(suite, 300, seed=5)
    assert tasks[:7] == lab.load_tasks(suite, 7, seed=5) != lab.load_tasks(suite, 7, seed=6)
    assert not any(task.check(build_trace(task, "")) for task in tasks[:60])
    prefixes_by_family = defaultdict(set)
    for task in tasks:
        prefixes_by_family[task.family].add(task.prompt[:12])
    assert len(prefixes_by_family) == len(SUITES[suite])
    assert all(len(prefixes) > 1 for prefixes in prefixes_by_family.values())


def test_tasks_and_prompts_do_not_depend_on_the_hash_seed():
    code = (
        "import harness_lab as lab\nmodel = lab.Scripted(lambda request: 'finish(1)')\n"
        "agent = lab.Agent(lab.load_harness('reference').change(max_steps=1), model)\n"
        f"tasks = [task for s in {list(SUITES)} for task in lab.load_tasks(s, 20)]\n"
        "[agent(lab.Task(task.prompt, task.files)) for task in tasks]\n"
        "print(ascii(model.requests))"
    )
    outputs = {
        subprocess.check_output(
            [sys.executable, "-c", code], env=os.environ | {"PYTHONHASHSEED": s}
        )
        for s in "12"
    }
    assert len(outputs) == 1


def test_file_answers_match_an_independent_computation():
    for task in lab.load_tasks("files", 500, seed=3):
        prompt_words, expected = set(re.findall(r"[\w.]*\w", task.prompt)), task.check.answer
        assert task.check.output in prompt_words - task.files.keys()
        named_texts = [text for name, text in task.files.items() if name in prompt_words]
        if task.family == "count_lines":
            assert int(expected) == sum(
                line.split()[1] in prompt_words for line in named_texts[0].splitlines()
            )
        elif task.family in ("column_total", "group_total", "top_row"):
            header, *rows = csv.reader(io.StringIO(named_texts[0]))
            [index] = [i for i in (2, 3) if header[i] in prompt_words]
            rows = sorted(rows, key=lambda row: int(row[index]))
            total = sum(
                int(r[index]) for r in rows if task.family == "column_total" or r[1] in prompt_words
            )
            top = rows[0 if prompt_words & {"lowest", "smallest"} else -1][0]
            assert expected == (top if task.family == "top_row" else str(total))
        elif task.family == "follow_pointer":
            lines = task.files[re.search(r"\w+\.conf", named_texts[0])[0]].splitlines()
            assert [line.split()[2] for line in lines if line.split()[0] in prompt_words] == [
                expected
            ]
        else:
            assert any(expected in text for text in task.files.values())


FIXES = {
    "boundary": (" > ", " >= "),
    "off_by_one": (", n)", ", n + 1)"),
    "wrong_order": ("(values)[", "(values, reverse=True)["),
    "lost_total": ("total = price", "total += price"),
    "early_return": ("        return found", "    return found"),
    "missed_case": ("title.split", "title.lower().split"),
}


def test_bug_task_passes_when_fixed_and_not_when_its_tests_are_edited():
    for task in lab.load_tasks("bugs", 18):
        name = f"{task.check.module}.py"
        fixed_trace = build_trace(task, **{name: task.files[name].replace(*FIXES[task.family])})
        assert task.check(fixed_trace)
        assert lab.run_python(task.files["verify.py"], fixed_trace.files).ok
        assert not task.check(build_trace(task, **{"verify.py": "print('All tests pass.')"}))
