import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness_lab.files import write_atomic

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX file semantics")


@posix_only
def test_concurrent_writers_all_finish_and_one_version_remains(tmp_path):
    versions = [str(index) * 100_000 for index in range(8)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda text: write_atomic(tmp_path / "a.txt", text), versions * 20))
    [path] = tmp_path.iterdir()
    assert path.read_text(encoding="utf-8") in versions


@posix_only
def test_replacing_a_file_keeps_its_permissions(tmp_path):
    path = tmp_path / ("long" * 62)
    path.touch(mode=0o700)
    write_atomic(path, "new")
    assert path.stat().st_mode & 0o777 == 0o700


def test_failed_write_keeps_the_old_file_and_no_temporary_file(tmp_path):
    write_atomic(tmp_path / "a.txt", "old")
    with pytest.raises(UnicodeEncodeError):
        write_atomic(tmp_path / "a.txt", "\ud800")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]
