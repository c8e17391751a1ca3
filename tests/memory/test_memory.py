import random
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import astuple
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pytest

import harness_lab as lab
from harness_lab.errors import InvalidInputError, LabError

START = datetime(2025, 3, 1, tzinfo=UTC)
WRITER_SCRIPT = """
import sys, harness_lab as lab
memory = lab.Memory(sys.argv[1], "me", lab.Scripted([]))
for n in range(int(sys.argv[2])):
    print(memory.add(f"note {n}", importance=0.5), flush=True)
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "筆記 book" / "notes.db"


def open_memory(path=None, owner="me", replies=()):
    return lab.Memory(path, owner, lab.Scripted(replies))


def recall_texts(memory, query, **options):
    return [match.note.text for match in memory.recall(query, **options)]


@pytest.mark.parametrize("seed", range(5))
def test_score_matches_the_generative_agents_formula(seed):
    rng, memory = random.Random(seed), open_memory()
    words = "cat dog sun rain tea jam".split()
    notes = [
        (" ".join(rng.sample(words, 3)), START + timedelta(hours=rng.randrange(500)), rng.random())
        for _ in range(40)
    ]
    ids = memory.extend(notes)
    now, embed = START + timedelta(hours=900), memory.model.embed
    parts = np.array(
        [
            [
                0.995 ** ((now - time) / timedelta(hours=1)),
                importance,
                (embed([t]) @ embed(["cat"]).T).item(),
            ]
            for t, time, importance in notes
        ]
    )
    scores = ((parts - parts.min(axis=0)) / np.ptp(parts, axis=0)).sum(axis=1)
    matches = memory.recall("cat", 5, recency=1, importance=1, relevance=1)
    assert [f.note.id for f in matches] == [ids[i] for i in np.argsort(-scores)[:5]]
    assert [f.score for f in matches] == pytest.approx(sorted(scores)[:-6:-1], abs=2e-3)


def test_constant_component_normalizes_to_one_half():
    memory = open_memory()
    assert memory.recall("anything") == []
    memory.add("alone", START, 1)
    assert memory.recall("anything")[0].parts == (0.5, 0.5, 0.5)


def test_importance_defaults_to_the_models_rating():
    memory = open_memory(replies=["Important", "Trivial"])
    assert [memory[memory.add(text)].importance for text in ("I wed.", "I sat.")] == [1, 0]


def test_owners_cannot_read_or_modify_each_others_notes(path):
    with open_memory(path, "a") as owner_memory, open_memory(path, "a' OR '1'='1") as other_memory:
        secret = owner_memory.add("the password is heron", START, 1)
        assert (recall_texts(other_memory, "password"), list(other_memory), len(other_memory)) == (
            [],
            [],
            0,
        )
        assert other_memory.tools()[1].function("password") == ["Nothing is saved yet."]
        for access in (
            lambda: other_memory[secret],
            lambda: other_memory.forget(secret),
            lambda: other_memory.touch(secret),
            lambda: other_memory.add("x", START, 1, replaces=[secret]),
            lambda: other_memory.add("x", START, 1, evidence=[secret]),
        ):
            with pytest.raises(InvalidInputError, match="has no note"):
                access()
        assert recall_texts(owner_memory, "password") == ["the password is heron"]


def test_replace_touch_and_forget_are_visible_to_another_connection(path):
    with open_memory(path) as memory, open_memory(path) as reader:
        old, other = memory.extend([("home Oslo", START, 1), ("home cooking", START, 1)])
        new = memory.add("home Lima", START + timedelta(days=1), 1, replaces=[old])
        assert recall_texts(reader, "home") == ["home Lima", "home cooking"]
        assert (memory[old].replaced_by, memory[new].evidence) == (new, (old,))
        memory.touch(other, time=START + timedelta(days=2))
        assert recall_texts(reader, "home") == ["home cooking", "home Lima"]
        memory.forget(other)
        assert recall_texts(reader, "home") == ["home Lima"]
    assert b"cooking" not in path.read_bytes()


def test_tools_persist_notes_between_runs(path):
    for reply, expected in [
        ('finish(remember("I play cello"))', "Saved."),
        ('finish(recall("play"))', "I play cello"),
    ]:
        with open_memory(path, replies=["Important"]) as memory:
            harness = lab.Harness(format="code", tools=memory.tools())
            assert lab.Agent(harness, lab.Scripted([reply]))("Go").answer == expected


def start_writer(path, count):
    return subprocess.Popen(
        [sys.executable, "-c", WRITER_SCRIPT, path, str(count)], stdout=subprocess.PIPE
    )


def test_killed_writer_loses_no_acknowledged_note(path):
    saved = []
    for count in (3, 20):
        with start_writer(path, 10**6) as process:
            saved += [int(process.stdout.readline()) for _ in range(count)]
            process.kill()
            saved += map(int, process.stdout.read().split())
    with open_memory(path) as memory:
        assert set(saved) <= {note.id for note in memory}
        assert len(set(saved)) == len(saved)


def test_two_processes_write_concurrently(path):
    for process in [start_writer(path, 30), start_writer(path, 30)]:
        process.communicate()
        assert process.returncode == 0
    with open_memory(path) as memory:
        assert len(memory) == 60


def test_corrupt_file_is_reported_and_not_modified(path):
    with open_memory(path) as memory:
        memory.extend((f"note {n}", START, 0.5) for n in range(50))
    original = path.read_bytes()
    for damaged in (
        original[: len(original) // 2],
        b"my diary\n" * 99,
        original[:4096] + bytes(len(original) - 4096),
    ):
        path.write_bytes(damaged)
        with pytest.raises(LabError, match="damaged.*restore a copy"):
            open_memory(path)
        assert path.read_bytes() == damaged


def test_random_corruption_raises_only_lab_error(path):
    with open_memory(path) as memory:
        memory.extend((f"note {n}", START + timedelta(hours=n), n / 20) for n in range(20))
    original, rng, error_count = path.read_bytes(), random.Random(0), 0
    for _ in range(150):
        start = rng.randrange(len(original) - 64)
        path.write_bytes(original[:start] + rng.randbytes(64) + original[start + 64 :])
        try:
            with open_memory(path) as memory:
                assert len(memory.recall("note", 20)) == len(list(memory)) > 0
        except LabError:
            error_count += 1
    assert error_count


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("PRAGMA application_id = 7", "another program's"),
        ("PRAGMA user_version = 2", "update Harness Lab"),
        ("UPDATE notes SET embedder = 'other'", "embedded by other"),
    ],
)
def test_incompatible_file_is_rejected(path, change, message):
    with open_memory(path) as memory:
        memory.add("x", START, 1)
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.execute(change)
    with pytest.raises(InvalidInputError, match=message):
        open_memory(path)


def test_invalid_input_saves_nothing():
    memory = open_memory()
    for invalid_entry in [
        ("", START, 1),
        ("x", "Monday", 1),
        ("x", START, 7),
        ("x", START, float("nan")),
    ]:
        with pytest.raises(InvalidInputError):
            memory.extend([("fine", START, 1), invalid_entry])
    assert len(memory) == 0
    with pytest.raises(InvalidInputError, match="owner"):
        open_memory(owner=" ")
    with pytest.raises(InvalidInputError, match="weights"):
        memory.recall("x", recency=-1)


def test_incremental_index_matches_a_reopened_memory(path):
    rng = random.Random(0)
    with open_memory(path) as memory, open_memory(path) as other:
        for hour in range(150):
            writer, time = rng.choice([memory, memory, other]), START + timedelta(hours=hour)
            ids = [note.id for note in writer if rng.random() < 0.1]
            if (draw := rng.random()) < 0.7:
                writer.add(f"cat {hour % 7}", time, rng.random(), replaces=ids * (draw < 0.1))
            else:
                writer.forget(*ids) if draw < 0.8 else writer.touch(*ids, time=time)
            with open_memory(path) as reopened:
                assert memory.recall("cat 3", 9) == reopened.recall("cat 3", 9)


def test_file_from_0_2_0_opens_with_all_notes_and_accepts_new_ones(tmp_path):
    path = shutil.copy(Path(__file__).parents[1] / "data/v0_2_0/memory.db", tmp_path)
    with open_memory(path, "ann") as memory, open_memory(path, "bob") as other_memory:
        assert [astuple(note) for note in (memory[1], *memory)] == [
            ("home is Oslo", START, 0.75, (), 1, 4),
            ("我對青黴素過敏", START + timedelta(hours=1), 1, (), 2, None),
            ("home is Lima", START + timedelta(days=1), 0.5, (2, 1), 4, None),
        ]
        # Note 2 was touched last, and note 4 is the only one that matches the query.
        matches = memory.recall("home")
        assert [(match.note.id, match.score) for match in matches] == [
            (4, pytest.approx(3)),
            (2, pytest.approx(2.5)),
        ]
        assert recall_texts(other_memory, "home") == ["home is Cairo"]
        assert memory.add("new", START, 0) == 6
