import nbformat
import pytest
from nbformat import v4

from harness_lab import settings
from harness_lab.course.record import record_lesson
from harness_lab.errors import LabError

STALE_ENTRY = b'{"key": "00000000000000000000000000000000", "answer": {}}\r\n'
SETUP = "import harness_lab as lab\nchat = lab.load_model().chat\n"
BROKEN_VIEW = "class View:\n    def _repr_html_(self):\n        return 1 / 0\n\n"


@pytest.fixture(autouse=True)
def clone(tmp_path, monkeypatch):
    """A clone of the repository with one lesson, `04_memory`."""
    directory = tmp_path / "clone"
    (directory / "data/recordings").mkdir(parents=True)
    (directory / "data/outline.yaml").write_bytes(b"04_memory: {}")
    (directory / "data/recordings/04_memory.jsonl").write_bytes(STALE_ENTRY)
    write_lesson(directory / "notebooks/04_memory.ipynb", "print(6 * 7)")
    monkeypatch.setattr(settings, "COURSE_DIRECTORY", directory)
    monkeypatch.setattr(settings, "RECORDING_DIRECTORY", directory / "data/recordings")
    return directory


def write_lesson(path, source, **cell_metadata):
    path.parent.mkdir(exist_ok=True)
    cell = v4.new_code_cell(source, metadata=cell_metadata)
    nbformat.write(v4.new_notebook(cells=[cell], metadata={"title": "Mine"}), path)
    return path


def read_tree(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def test_shipped_lesson_gets_outputs_and_loses_unused_recordings(clone):
    assert record_lesson(path := clone / "notebooks/04_memory.ipynb") == 0
    assert nbformat.read(path, 4).cells[0].outputs[0].text == "42\n"
    assert (clone / "data/recordings/04_memory.jsonl").read_bytes() == b""
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("name", ["04_memory.ipynb", "clone/notebooks/04_memory-Copy1.ipynb"])
def test_own_notebook_is_recorded_beside_itself_and_no_other_file_changes(ollama, tmp_path, name):
    source = "import os; os.chdir('..'); print(chat('b').source, chat('a').source, chat('b').text)"
    path = write_lesson(tmp_path / name, SETUP + source, picture="ladder")
    path.with_suffix(".jsonl").write_bytes(b'{"question": "A task file of the same name"}')
    (recording_path := path.with_suffix(".recordings.jsonl")).write_bytes(STALE_ENTRY)
    before = read_tree(tmp_path)

    assert record_lesson(path) == 2
    changed = {file for file, content in read_tree(tmp_path).items() if content != before.get(file)}
    assert changed == {path, recording_path}
    assert STALE_ENTRY.strip() not in recording_path.read_bytes()
    notebook = nbformat.read(path, 4)
    assert notebook.cells[0].outputs[0].text == "recorded recorded Hello there\n"
    assert notebook.metadata.title == "Mine"


@pytest.mark.parametrize(
    "source", ["1 / 0", f"{BROKEN_VIEW}View()", f"{BROKEN_VIEW}display(View())\nprint(1)"]
)
def test_failing_cell_changes_no_file(clone, source):
    path = write_lesson(clone / "notebooks/04_memory.ipynb", source)
    before = read_tree(clone)
    with pytest.raises(LabError, match="04_memory.ipynb stopped with ZeroDivisionError"):
        record_lesson(path)
    assert read_tree(clone) == before


@pytest.mark.parametrize("previous", [None, STALE_ENTRY])
def test_failing_replay_restores_the_previous_recordings(ollama, tmp_path, previous):
    path = write_lesson(tmp_path / "mine.ipynb", f"{SETUP}import uuid; chat(uuid.uuid4().hex)")
    if previous:
        path.with_suffix(".recordings.jsonl").write_bytes(previous)
    before = read_tree(tmp_path)
    with pytest.raises(LabError, match="no recording"):
        record_lesson(path)
    assert read_tree(tmp_path) == before
