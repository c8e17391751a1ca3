"""A real Dask scheduler with two worker processes, each with its own fake Ollama."""

import json
import os
import subprocess
import sys
import threading
import time

import pytest

from tests.fake_ollama import FakeOllama, build_reply_lines
from tests.grading.classroom import graded, hand_in, solution

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="grading needs Linux")


@pytest.fixture
def cluster(tmp_path):
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    with (
        distributed.LocalCluster(n_workers=0, **options) as local,
        distributed.Client(local) as client,
    ):
        servers = [FakeOllama(), FakeOllama()]
        command = [sys.executable, "-m", "distributed.cli.dask_worker", local.scheduler_address]
        command += "--nthreads 1 --no-nanny --no-dashboard --host 127.0.0.1".split()
        workers = [
            subprocess.Popen(
                command,
                env={
                    **os.environ,
                    "OLLAMA_HOST": server.host,
                    "HARNESS_LAB_CACHE": str(tmp_path / str(n)),
                },
                stderr=subprocess.DEVNULL,
            )
            for n, server in enumerate(servers)
        ]
        try:
            client.wait_for_workers(2, timeout=60)
            yield local, workers, servers
        finally:
            for worker, server in zip(workers, servers, strict=True):
                worker.kill()
                worker.wait()
                server.stop()


def test_eval_uses_each_workers_ollama_and_survives_a_killed_worker(cli, cluster, tmp_path):
    local, workers, servers = cluster
    killed = threading.Event()

    def kill_worker(body):
        workers[0].kill()
        killed.set()
        return []

    servers[0].chat, servers[1].chat = (
        kill_worker,
        lambda body: killed.wait(30) and build_reply_lines("1"),
    )
    rows = "".join(f"Question {n}?,{n % 2}\n" for n in range(8))
    (tasks := tmp_path / "tasks.csv").write_text(f"question,answer\n{rows}", encoding="utf-8")
    process = cli(
        "eval", "bare", "--tasks", tasks, "--json", "--scheduler", local.scheduler_address
    )
    assert [json.loads(process.stdout)[key] for key in ("passed", "total")] == [4, 8], (
        process.stderr
    )
    assert [len(server.get_bodies()) for server in servers] == [1, 8]


def test_grading_survives_a_killed_worker(cluster, tmp_path):
    local, workers, _ = cluster
    slow = "\n".join(["import time", "time.sleep(0.4)", *solution()])
    source = hand_in(tmp_path / "in", {f"s{n}.py": slow for n in range(10)})

    def kill_midway():
        states, deadline = local.scheduler.workers, time.monotonic() + 60
        while time.monotonic() < deadline and not (
            local.scheduler.computations
            and any(group.all_durations for group in list(local.scheduler.task_groups.values()))
        ):
            time.sleep(0.01)
        busy.extend(bool(state.processing) for state in list(states.values()))
        workers[0].kill()

    busy, killer = [], threading.Thread(target=kill_midway)
    killer.start()
    rows = graded(source, tmp_path / "out", scheduler=local.scheduler_address)
    killer.join()
    assert busy == [True, True]
    assert [row["total"] for row in rows.values()] == ["22"] * 10
