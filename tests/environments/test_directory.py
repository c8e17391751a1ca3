import os
import pickle
import random
import shutil
import subprocess

import pytest

from harness_lab.environments.directory import apply_changes, find_excluded, load_directory
from harness_lab.environments.in_memory import InMemoryEnvironment
from harness_lab.errors import InvalidInputError

needs_posix = pytest.mark.skipif(os.name != "posix", reason="needs links and permission bits")


def write_files(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def read_files(root):
    paths = [path for path in root.rglob("*") if path.is_file()]
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in paths}


def test_secrets_and_virtual_environments_are_omitted(tmp_path):
    names = [".git/config", ".env", "app/.ENV.local", "id_rsa", "tls.pem", "py/pyvenv.cfg", "py/a"]
    write_files(tmp_path, dict.fromkeys([*names, "app/main.py"], "1"))
    assert load_directory(tmp_path) == {"app/main.py": "1"}


@pytest.mark.parametrize("text", ["*.log\n", "\ufeff*.log\r\n", "!\n\\\n[z-a]\n*.log  "])
def test_gitignore_applies_however_it_was_saved(tmp_path, text):
    write_files(tmp_path, {".gitignore": text, "a.log": ""})
    assert list(load_directory(tmp_path)) == [".gitignore"]


def test_utf16_gitignore_is_rejected(tmp_path):
    with pytest.raises(InvalidInputError, match="not UTF-8"):
        load_directory(write_files(tmp_path, {".gitignore": "*.log".encode("utf-16")}))


def test_enclosing_repositorys_gitignore_applies_unless_it_ignores_the_directory(tmp_path):
    files = dict.fromkeys([".git/HEAD", "app/a.log", "app/b", "data/a.log"], "")
    write_files(tmp_path, files | {".gitignore": "*.log\ndata/"})
    assert list(load_directory(tmp_path / "app")) == ["b"]
    assert list(load_directory(tmp_path / "data")) == ["a.log"]


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_random_nested_gitignore_files_agree_with_git(tmp_path):
    rng, directories = random.Random(0), ["", "d/", "d/e/", "d/e/d/", "e/"]
    write_files(tmp_path, {f"{d}{name}": "" for d in directories for name in ("a.log", "b")})
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    patterns = "*.log b /b d d/ e/ /e d/* d/** **/e e/b * */ d/**/b *.* **/d/*".split()
    for _ in range(150):
        ignore_files = {
            f"{d}.gitignore": "\n".join(rng.choice(["", "!"]) + p for p in rng.sample(patterns, 3))
            for d in directories[:3]
        }
        write_files(tmp_path, ignore_files)
        command = ["git", "ls-files", "--others", "--exclude-per-directory=.gitignore"]
        expected = subprocess.check_output(command, cwd=tmp_path).decode().split()
        assert list(load_directory(tmp_path)) == sorted(expected), ignore_files


@needs_posix
def test_only_links_to_included_files_are_followed(tmp_path, secret):
    root = write_files(tmp_path / "project", {"a": "1", ".env": "KEY=1"})
    targets = {"inside": "a", "outside": secret, "key": ".env", "up": "..", "loop": "loop"}
    for name, target in targets.items():
        (root / name).symlink_to(target)
    os.mkfifo(root / "pipe")
    assert load_directory(root) == {"a": "1", "inside": "1"}


def test_large_file_is_not_read(tmp_path):
    with (tmp_path / "large.csv").open("wb") as file:
        file.truncate(10**8)
    files = load_directory(tmp_path) | {"notes": "1"}
    assert files.get_size("large.csv") == 10**8
    assert files.get_source_path("large.csv") == tmp_path.resolve() / "large.csv"
    assert files.get_source_path("notes") is None
    assert len(pickle.dumps(files)) + len(repr(files)) < 10_000
    with pytest.raises(InvalidInputError, match="100 MB"):
        InMemoryEnvironment(files).read("large.csv")


def test_missing_directory_is_rejected(tmp_path):
    with pytest.raises(InvalidInputError, match="not a directory"):
        load_directory(tmp_path / "missing")


def test_apply_writes_deletes_and_renames(tmp_path):
    before = load_directory(write_files(tmp_path, dict.fromkeys(["a", "b", "c", "d/e", "z"], "1")))
    changes = {"a": b"\xff", "b": None, "b/new": "2", "d/e": None, "d": "3", "c": None}
    after = before.with_changes(changes | {"renamed": before.get_file("c")})
    assert apply_changes(tmp_path, before, after) == sorted([*changes, "renamed"])
    expected = {"a": b"\xff", "b/new": b"2", "d": b"3", "renamed": b"1", "z": b"1"}
    assert read_files(tmp_path) == expected
    assert before["a"] == after["renamed"] == "1"


@pytest.mark.parametrize(
    "interfere",
    [
        lambda root: write_files(root, {"b": "edited"}),
        lambda root: write_files(root, {"new/c": ""}),
        lambda root: write_files(root, {"new": ""}),
        lambda root: (root / "b").unlink(),
        pytest.param(lambda root: (root / "b").chmod(0o600), marks=needs_posix),
        pytest.param(lambda root: (root / "new").symlink_to(root.parent), marks=needs_posix),
        pytest.param(
            lambda root: ((root / "b").unlink(), (root / "b").symlink_to("a")), marks=needs_posix
        ),
    ],
)
def test_apply_writes_nothing_after_a_concurrent_change(tmp_path, interfere):
    root = write_files(tmp_path / "project", {"a": "1", "b": "1"})
    before = load_directory(root)
    after = before | {"a": "2", "b": "2", "new/c": "2"}
    interfere(root)
    expected = read_files(tmp_path)
    with pytest.raises(InvalidInputError, match="Nothing was written"):
        apply_changes(root, before, after)
    assert read_files(tmp_path) == expected


def test_apply_skips_excluded_paths(tmp_path):
    before = load_directory(write_files(tmp_path, {".env": "1", ".gitignore": "build/"}))
    excluded = [".env", ".git/hooks/pre-commit", "sub/.GIT/config", "build/a"]
    after = before | dict.fromkeys([*excluded, ".gitignore"], "")
    assert find_excluded(tmp_path, [*excluded, "a"]) == excluded
    assert apply_changes(tmp_path, before, after) == [".gitignore"]
    assert read_files(tmp_path) == {".env": b"1", ".gitignore": b""}


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("\ufeffa\r\nb\r\n", "a\nc\n", "\ufeffa\r\nc\r\n"),
        ("\ufeffa\r\n", "\ufeffa\r\nb\n", "\ufeffa\r\nb\r\n"),
        ("a\r\nb\n", "a\r\nc\n", "a\r\nc\n"),
        ("a\r\n", "a\n", "a\n"),
    ],
)
def test_apply_keeps_bom_and_line_endings_unless_they_are_the_change(tmp_path, old, new, expected):
    before = load_directory(write_files(tmp_path, {"a": old}))
    apply_changes(tmp_path, before, before | {"a": new})
    assert read_files(tmp_path) == {"a": expected.encode()}


def test_apply_rejects_an_edit_that_destroys_characters(tmp_path):
    before = load_directory(write_files(tmp_path, {"a": "café".encode("cp1252")}))
    with pytest.raises(InvalidInputError, match="not UTF-8"):
        apply_changes(tmp_path, before, before | {"a": before["a"] + "!"})


@needs_posix
@pytest.mark.parametrize("mode", [0o600, 0o750])
def test_apply_keeps_permissions(tmp_path, mode):
    (write_files(tmp_path, {"a": "1"}) / "a").chmod(mode)
    before = load_directory(tmp_path)
    apply_changes(tmp_path, before, before.with_changes({"a": "2", "b": before.get_file("a")}))
    assert [(tmp_path / name).stat().st_mode & 0o777 for name in "ab"] == [mode, mode]
    assert read_files(tmp_path) == {"a": b"2", "b": b"1"}
