import random
import re

import pytest

import harness_lab as lab
from harness_lab.errors import InvalidInputError

SKILL = "---\nname: pdf\ndescription: Fill forms.\n---\nUse the script.\n"


def write_files(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return root


def test_ancestor_files_are_read_with_the_nearest_last(tmp_path):
    files = {"AGENTS.md": "Root", "web/claude.md": "Web", "api/AGENTS.md": "Api"}
    write_files(
        tmp_path, files | {"node_modules/x/SKILL.md": "broken", ".claude/skills/a/SKILL.md": SKILL}
    )
    found = lab.load_instructions(tmp_path, at="web")
    assert found.text == "Root\n\nWeb"
    assert found.sources == ("AGENTS.md", "web/claude.md", ".claude/skills/a/SKILL.md")
    harness = found.added_to(lab.Harness(format="code", memory="Mine"))
    assert (harness.memory, harness.skills[0].body) == ("Mine\n\nRoot\n\nWeb", "Use the script.")
    with pytest.raises(InvalidInputError, match="no directory"):
        lab.load_instructions(tmp_path, at="wbe")


@pytest.mark.parametrize("pointer", ["@AGENTS.md", "AGENTS.md", "Rules\r\n", "@./agents.md\n"])
def test_a_pointer_or_a_copy_gives_the_text_once(pointer):
    files = {"AGENTS.md": "Rules\n", "CLAUDE.md": pointer}
    assert lab.load_instructions(files).text == "Rules"
    assert lab.load_instructions(files, names="CLAUDE.md").text == "Rules"


def test_imports_may_loop_and_are_not_read_from_code():
    files = {
        "CLAUDE.md": "See @docs/a.md, not `@b.md` or me@b.md.",
        "docs/a.md": "A @../CLAUDE.md",
        "b.md": "B",
    }
    assert lab.load_instructions(files).sources == ("CLAUDE.md", "docs/a.md")


def test_nothing_hidden_or_outside_reaches_the_prompt(tmp_path):
    (tmp_path / "key.md").write_text("SECRET", encoding="utf-8")
    text = f"@../key.md @{tmp_path}/key.md @.env @.aws/credentials @.claude/style.md"
    files = {
        "AGENTS.md": text,
        ".env": "SECRET",
        ".aws/credentials": "SECRET",
        ".claude/style.md": "Style",
    }
    root = write_files(tmp_path / "repo", files)
    assert lab.load_instructions(root).text == f"{text}\n\nStyle"
    for target in (tmp_path / "key.md", root / ".env"):
        (root / "CLAUDE.md").unlink(missing_ok=True)
        try:
            (root / "CLAUDE.md").symlink_to(target)
        except OSError:
            pytest.skip("this user cannot create symbolic links")
        with pytest.raises(InvalidInputError, match="CLAUDE.md links"):
            lab.load_instructions(root)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff---\r\ndescription: Use when: forms #1\r\n---\r\nBody\r\n",
        "\n---\ndescription: >-\n  Use when:\n  forms #1\nallowed-tools: [Read]\n---  \n\nBody",
        '---\ndescription: "Use when: forms #1"\nmetadata:\n  version: 1\n---\nBody',
        "---\ndescription:\xa0Use\xa0when: forms #1\n---\nBody",
        "---\nargument-hint: [a] [b]\ndescription: Use when:\n  forms #1\n---\nBody",
    ],
)
def test_skill_headers_as_people_write_them(tmp_path, text):
    [skill] = lab.load_instructions(write_files(tmp_path, {"My PDF/SKILL.md": text})).skills
    assert skill == lab.Skill(name="My-PDF", description="Use when: forms #1", body="Body")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# Just a title", "no header"),
        ("---\nname: x\n---\nBody", "no description"),
        ("---\ndescription: x\nname: [\n---\n", "line 4"),
        (SKILL.encode("utf-16"), "UTF-8"),
    ],
)
def test_invalid_skill_is_skipped_and_reported(tmp_path, caplog, text, message):
    write_files(tmp_path, {"bad/SKILL.md": text, "good/SKILL.md": SKILL})
    found = lab.load_instructions(tmp_path)
    assert [skill.name for skill in found.skills] == ["pdf"]
    assert re.match(f"bad/SKILL.md.*{message}", found.skipped[0])
    assert found.skipped[0] in caplog.text
    assert not lab.load_instructions(tmp_path, ignore="bad/*").skipped


def test_lower_case_skill_md_is_an_ordinary_document():
    found = lab.load_instructions({"docs/skill.md": SKILL, "AGENTS.md": "Rules"})
    assert (found.text, found.skills, found.skipped) == ("Rules", (), ())


def test_descriptions_round_trip_and_corrupted_skills_are_reported():
    rng, pieces = random.Random(0), [*":#[]{}'\"\\@%*&!|>-,", " ", "a", "技能", "😀", "---"]
    for _ in range(300):
        prose = " ".join(("Use" + "".join(rng.choices(pieces, k=8))).split())
        found = lab.load_instructions({"s/SKILL.md": SKILL.replace("Fill forms.", prose)})
        assert found.skills[0].description == prose
        cut = rng.randrange(len(SKILL))
        mangled = SKILL[:cut] + "".join(rng.choices([*pieces, "\n", "\t"], k=3)) + SKILL[cut + 2 :]
        found = lab.load_instructions({"s/SKILL.md": mangled, "AGENTS.md": mangled})
        assert found.skills or "s/SKILL.md" in found.skipped[0]
