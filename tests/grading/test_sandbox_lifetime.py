import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness_lab.grading.sandbox import get_sandbox


@pytest.mark.skipif(sys.platform != "linux", reason="grading needs Linux")
def test_fork_servers_of_earlier_runs_and_finished_threads_are_stopped(tmp_path):
    earlier = get_sandbox([str(tmp_path / "earlier")])
    with ThreadPoolExecutor(1) as pool:
        finished = pool.submit(get_sandbox).result()
    current = get_sandbox()
    assert [box.server.poll() is None for box in (earlier, finished, current)] == [
        False,
        False,
        True,
    ]
    assert not earlier.scratch_directory.exists()
