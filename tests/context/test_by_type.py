import pytest

import harness_lab as lab
from harness_lab.context.by_type.localization import rank_suspects, summarize_failure
from harness_lab.context.by_type.passages import select_passages
from harness_lab.context.by_type.schemas import format_schemas
from harness_lab.context.by_type.search import classify_file, rank_files
from harness_lab.environments.base import Snapshot

FILES = Snapshot.of(
    {
        "data/sales.csv": "city,units\n" + "".join(f"Town{n},1\n" for n in range(9)) + "Oslo,2\n",
        "names.txt": "Ann\nBob Lee\nCy\n",
        "memo.txt": "Lunch is at noon.\nThe room is 12.\nBring a pen.\n",
        "settings.json": '{"port": 80}',
        "手冊.md": "退貨期限是三十天。",
        "logo.png": b"\x89PNG\0",
    }
)


def test_files_are_classified_by_type_and_structure():
    tables = [name for name in FILES if classify_file(FILES, name) == "table"]
    assert tables == ["data/sales.csv", "names.txt"]
    assert classify_file(FILES, "logo.png") is None


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("Units in Oslo?", "data/sales.csv"),
        ("Units in memo.txt?", "memo.txt"),
        ("退貨期限多久?", "手冊.md"),
        ("總共多少?", "data/sales.csv"),
    ],
)
def test_most_relevant_file_is_ranked_first(prompt, expected):
    assert rank_files(prompt, FILES, 3)[0] == expected


def test_schema_shows_the_stored_spelling_of_a_mentioned_value():
    assert "city TEXT, -- e.g. 'Oslo'" in format_schemas("in OSLO?", FILES, ["data/sales.csv"])


def test_passage_of_a_long_document_keeps_its_heading():
    filler = "Nothing of note happens here.\n" * 100
    files = Snapshot.of({"a.md": f"# Alpha\n{filler}# Beta\n{filler}The quota is 9.\n{filler}"})
    passage = select_passages("Which quota?", files, ["a.md"])["a.md"]
    assert "# Beta" in passage.partition("The quota is 9.")[0]
    assert len(passage) < 2000


def test_suspect_is_found_through_its_caller():
    files = {
        "app.py": "def report(x):\n    return scale(x)\n\ndef other():\n    return 1 + 1\n",
        "util.py": "def scale(x):\n    if x > 0:\n        return x * 3\n",
        "tests/test_app.py": "def test_report():\n    assert report(1) == 2\n",
    }
    output = "___ test_report ___\n>  assert report(1) == 2\nE  assert 3 == 2\ntests/test_app.py:2:"
    suspects = rank_suspects("Fix it.", output, Snapshot.of(files))
    assert [suspect.name for suspect in suspects] == ["scale", "report"]
    assert summarize_failure(output) == "assert report(1) == 2\nassert 3 == 2"


def test_matching_skill_is_shown_with_the_task():
    skills = [
        lab.Skill(name="units", description="Counting units of sales", body="Units are boxes."),
        lab.Skill(name="deploy", description="Releasing the service", body="Tag first."),
    ]
    model = lab.Scripted([" sum(units) FROM sales"])
    harness = lab.load_harness("general").change(skills=skills)
    trace = lab.Agent(harness, model)(lab.Task("Total units of sales?", FILES))
    prompt = str(model.requests[0].messages)
    assert (trace.answer, "Units are boxes." in prompt, "Tag first." in prompt) == (
        "11",
        True,
        False,
    )
