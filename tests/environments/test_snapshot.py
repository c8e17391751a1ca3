import json
import pickle
import random
import tracemalloc
from dataclasses import asdict

import pytest

from harness_lab.environments.base import ExecutionResult, Snapshot, validate_files
from harness_lab.errors import InvalidInputError


@pytest.mark.parametrize("name", ["../a", "/a", "a/../../b", "..\\a", "", ".", "a\0b", "x" * 300])
def test_name_outside_the_workspace_is_rejected(name):
    with pytest.raises(InvalidInputError):
        validate_files({name: ""})


@pytest.mark.parametrize(
    "files", [{"a": "", "a/b": ""}, {"a": "", "./a": ""}, {"a": "x" * 17_000_000}, {"a": 5}]
)
def test_invalid_file_set_is_rejected(files):
    with pytest.raises(InvalidInputError):
        validate_files(files)


def test_snapshot_behaves_like_a_sorted_dict():
    files = Snapshot.of({"b": "2", "./a": b"1"})
    expected = {"a": "1", "b": "2"}
    assert files == expected == {**files} == pickle.loads(pickle.dumps(files))
    assert repr(files) == repr(expected)
    assert (files | {"a": "3"}, {"a": "3", "c": ""} | files) == (
        expected | {"a": "3"},
        expected | {"c": ""},
    )
    assert files.get("c") is files.get(5) is None
    assert Snapshot.of(files) is files
    assert json.loads(json.dumps(asdict(ExecutionResult("", files))))["files"] == expected


def test_binary_files_with_the_same_text_differ():
    first, second = Snapshot.of({"a": b"\xfe"}), Snapshot.of({"a": b"\xff"})
    assert first["a"] == second["a"] == "\ufffd"
    assert first != second
    assert repr(first) != repr(second)
    assert (first | {"b": ""}).read_bytes("a") == b"\xfe"


def test_random_changes_agree_with_a_dict():
    rng, history = random.Random(0), [(Snapshot(), {})]
    for _ in range(500):
        snapshot, model = rng.choice(history[-5:])
        names = rng.sample(["a", "a/b", "a/b/c", "d", "e/f", "e/g"], 2)
        changes = {name: rng.choice([None, "", "好"]) for name in names}
        expected = {name: text for name, text in (model | changes).items() if text is not None}
        if any(other.startswith(f"{name}/") for name in expected for other in expected):
            with pytest.raises(InvalidInputError, match="both a file"):
                snapshot.with_changes(changes)
            continue
        result = snapshot.with_changes(changes)
        assert list(result.items()) == sorted(expected.items())
        assert result.memory_bytes == len("".join(expected.values()).encode())
        earlier, old = rng.choice(history)
        assert result.find_changes(earlier) == sorted(
            name for name in old | expected if old.get(name) != expected.get(name)
        )
        history.append((result, expected))


def test_snapshots_share_unchanged_content():
    history = [Snapshot.of({"large": "x" * 10**6} | {f"{i}.txt": "" for i in range(4_990)})]
    tracemalloc.start()
    for index in range(200):
        history.append(history[-1].with_changes({"counter": str(index)}))
    allocated_bytes, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert allocated_bytes < 2_000_000
    assert history[-1]["large"] is history[0]["large"]
