from random import Random

import pytest

import harness_lab as lab
from harness_lab.context.harness_directory import (
    deserialize_harness,
    list_shipped_harnesses,
    serialize_harness,
)
from harness_lab.errors import InvalidInputError

PIECES = [*"a 好\n\t:#'\"-\\{}[]*&\x85\u2028", "---\n", "yes", "007", "null", "  "]


def build_full_harness(text="Be brief."):
    return lab.Harness(
        system_prompt=text,
        guardrails="G",
        memory="M",
        tool_guidance="T",
        skills=[lab.Skill(name="sums", description=f"d{text}", body=text)],
        subagents=[lab.Subagent(name="clerk", description=f"d{text}", prompt=text, tools=["read"])],
        scripts={"total": "print(1)", "sums/helper": text},
        plugins={"guard": "def on_start(task): pass"},
        format="react",
        tools=["read", "write"],
        examples=[lab.Example(task=text, files={"a": text}, turns=[lab.Turn(action=text)])],
        max_steps=3,
    )


def test_any_text_round_trips_through_the_directory_format():
    rng = Random(0)
    for _ in range(200):
        harness = build_full_harness("".join(rng.choices(PIECES, k=rng.randint(0, 12))))
        assert deserialize_harness(serialize_harness(harness)) == harness


def test_corrupted_file_loads_or_raises_with_its_name():
    rng, files = Random(1), serialize_harness(build_full_harness())
    error_count = 0
    for _ in range(300):
        name = rng.choice(list(files))
        cut = rng.randrange(len(files[name]))
        text = files[name][:cut] + rng.choice(PIECES) + files[name][cut + rng.randint(0, 9) :]
        try:
            deserialize_harness(files | {name: text})
        except InvalidInputError as error:
            error_count += 1
            assert ".yaml" in str(error) or name in str(error)
    assert error_count > 30


def test_bom_crlf_and_system_files_are_tolerated(tmp_path):
    lab.save_harness(build_full_harness("One\ntwo"), tmp_path)
    for path in [path for path in tmp_path.rglob("*") if path.is_file()]:
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    for ignored_name in [".DS_Store", "README.md", "Thumbs.db", "._memory.md", "memory.md~"]:
        (tmp_path / ignored_name).write_bytes(b"\xff")
    assert lab.load_harness(tmp_path) == build_full_harness("One\ntwo")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("systemprompt.md", b"Hi", r"systemprompt\.md is not part.*system_prompt\.md"),
        ("memory.md", "好".encode("utf-16"), "save it again as UTF-8"),
        ("harness.yaml", b"max_step: 3", "max_step: no such field"),
        ("harness.yaml", b"max_steps: 0", "max_steps"),
        ("harness.yaml", b"format: code\ntools: [fly]", "no tool 'fly'"),
        ("harness.yaml", b"tools: [read]", "set `format`"),
        ("harness.yaml", b"version: 2", "update Harness Lab"),
        ("harness.yaml", b"a: 1\n\tb: 2", "line 2"),
        ("harness.yaml", b"!!python/object/apply:os.getcwd []", "not valid YAML"),
        ("examples.yaml", b"- task: Hi", "example 1: turns"),
        ("skills/a/SKILL.md", b"No header", "description"),
    ],
)
def test_error_names_the_invalid_file_or_field(tmp_path, name, content, message):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InvalidInputError, match=message):
        lab.load_harness(tmp_path)


def test_symlink_outside_the_directory_is_rejected(tmp_path):
    (tmp_path / "private").write_bytes(b"secret")
    (tmp_path / "h").mkdir()
    try:
        (tmp_path / "h" / "memory.md").symlink_to(tmp_path / "private")
    except OSError:
        pytest.skip("this user cannot make links")
    with pytest.raises(InvalidInputError, match="outside the directory"):
        lab.load_harness(tmp_path / "h")


def test_saving_replaces_only_a_harness_and_only_on_request(tmp_path):
    lab.save_harness(build_full_harness(), tmp_path)
    with pytest.raises(InvalidInputError, match="overwrite=True"):
        lab.save_harness(lab.Harness(), tmp_path)
    lab.save_harness(lab.Harness(), tmp_path, overwrite=True)
    assert lab.load_harness(tmp_path) == lab.Harness()
    (tmp_path / "thesis.docx").touch()
    with pytest.raises(InvalidInputError, match="thesis"):
        lab.save_harness(build_full_harness(), tmp_path, overwrite=True)


def test_a_function_is_not_dropped_silently(tmp_path):
    def read(file: str) -> str:
        return file

    with pytest.raises(InvalidInputError, match="function of your own"):
        lab.save_harness(lab.Harness(format="code", tools=[read]), tmp_path)


def test_a_harness_is_immutable():
    harness = build_full_harness()
    with pytest.raises(ValueError, match="frozen"):
        harness.memory = "changed"
    assert (harness.change(memory="new").memory, harness.memory) == ("new", "M")


def test_reference_examples_run_to_completion():
    assert list_shipped_harnesses() == ["bare", "clerk", "general", "reference", "starter"]
    reference = lab.load_harness("reference")
    for example in reference.examples:
        model = lab.Scripted(turn.action for turn in example.turns)
        trace = lab.Agent(reference.change(retries=0), model)(lab.Task(example.task, example.files))
        assert trace.stop == "finished", example.task
