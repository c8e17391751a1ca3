import json
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import harness_lab as lab
from harness_lab import recordings, settings
from harness_lab.errors import InvalidInputError, Unavailable
from harness_lab.recordings import Effect, fetch_results
from tests.fake_ollama import build_reply_lines

THREAD_COUNT = 8
WRITER_SCRIPT = """
import sys
from harness_lab.recordings import Effect, fetch_results
effect = Effect("test", lambda: ("d", "v"), lambda batch: [{"text": str(r) * 9000} for r in batch])
for n in range(int(sys.argv[1])):
    assert fetch_results(effect, [{"n": n}])[0][0] == {"text": str({"n": n}) * 9000}
    print(n, flush=True)
"""


def request_reply(prompt="Hi", **options):
    reply = lab.load_model().chat(prompt, **options)
    return reply.text, reply.source


def request_source(prompt="Hi", **options):
    return request_reply(prompt, **options)[1]


def start_writer(entry_count):
    command = [sys.executable, "-c", WRITER_SCRIPT, str(entry_count)]
    return subprocess.Popen(command, stdout=subprocess.PIPE)


def fetch_concurrently(run, batches):
    """Fetch each batch in its own thread, all at once, and return the futures."""
    barrier = threading.Barrier(len(batches), timeout=30)

    def identify():
        barrier.wait()
        return "digest", "version"

    with ThreadPoolExecutor(len(batches)) as pool:
        return [pool.submit(fetch_results, Effect("test", identify, run), b) for b in batches]


def test_auto_mode_calls_the_model_once_for_each_request_and_sample(ollama):
    sources = [request_source(), request_source(), request_source(temperature=0)]
    assert sources == ["live", "cached", "cached"]
    sources = [request_source(sample=1), request_source("Ho"), request_source(max_tokens=9)]
    assert sources == ["live"] * 3
    assert len({body["options"]["seed"] for body in ollama.get_bodies()}) == 3


def test_live_mode_always_calls_the_model(ollama, monkeypatch):
    monkeypatch.setenv("HARNESS_LAB_MODE", "live")
    assert [request_source(), request_source()] == ["live", "live"]


def test_replay_mode_never_contacts_the_server(ollama, monkeypatch):
    request_reply()
    ollama.requests.clear()
    monkeypatch.setenv("HARNESS_LAB_MODE", "replay")
    assert request_reply() == ("Hello there", "cached")
    with pytest.raises(Unavailable, match=settings.format_command("setup")):
        request_reply("Something new")
    assert not ollama.requests


def test_unknown_mode_raises_invalid_input(monkeypatch):
    monkeypatch.setenv("HARNESS_LAB_MODE", "lvie")
    with pytest.raises(InvalidInputError, match="auto, live, replay"):
        request_reply()


def test_cache_entries_are_scoped_to_the_digest(ollama):
    request_reply(), request_reply("Only the first model saw this")
    ollama.models[f"{settings.DEFAULT_MODEL}:latest"] = "bbb"
    ollama.chat = lambda body: build_reply_lines("Different")
    assert request_reply() == ("Different", "live")
    ollama.stop()
    assert request_reply() == ("Different", "cached")
    with pytest.raises(Unavailable):
        request_reply("Only the first model saw this")


def test_corrupt_cache_raises_and_is_not_modified(ollama):
    request_reply()
    [path] = settings.get_cache_directory().glob("*.sqlite3")
    path.write_bytes(b"not a database" * 99)
    with pytest.raises(Unavailable, match="move it aside"):
        request_reply()
    assert path.read_bytes() == b"not a database" * 99


def test_concurrent_equal_requests_make_one_call():
    calls = []

    def run(requests):
        calls.append(requests)
        time.sleep(0.05)
        return [{"call": len(calls)}]

    results = [future.result()[0] for future in fetch_concurrently(run, [[{}]] * THREAD_COUNT)]
    assert [result for result, _ in results] == [{"call": 1}] * THREAD_COUNT
    assert sorted(source for _, source in results) == ["cached"] * (THREAD_COUNT - 1) + ["live"]


def test_different_requests_run_concurrently_and_are_logged_whole(monkeypatch, tmp_path):
    monkeypatch.setenv("HARNESS_LAB_RECORDING_LOG", str(log_path := tmp_path / "log.jsonl"))
    barrier = threading.Barrier(THREAD_COUNT, timeout=30)

    def run(requests):
        barrier.wait()
        return [{"text": str(request["n"]) * 100_000} for request in requests]

    futures = fetch_concurrently(run, [[{"n": n}] for n in range(THREAD_COUNT)])
    expected = [str(n) * 100_000 for n in range(THREAD_COUNT)]
    assert [future.result()[0][0]["text"] for future in futures] == expected
    lines = log_path.read_text(encoding="utf-8").splitlines()
    assert sorted(json.loads(line)["answer"]["text"] for line in lines) == expected


def test_overlapping_batches_execute_each_request_once():
    executed = []

    def run(requests):
        executed.extend(request["n"] for request in requests)
        return requests

    batches = [[{"n": (start + n) % 9} for n in range(5)] for start in range(THREAD_COUNT)]
    for batch, future in zip(batches, fetch_concurrently(run, batches), strict=True):
        assert [result for result, _ in future.result()] == batch
    assert sorted(executed) == list(range(9))


def test_waiting_thread_makes_the_call_after_the_first_call_fails():
    errors = [Unavailable("fault")]

    def run(requests):
        if errors:
            raise errors.pop()
        return requests

    futures = fetch_concurrently(run, [[{}], [{}]])
    assert [future.result() for future in futures if not future.exception()] == [[({}, "live")]]


def test_two_processes_share_the_cache():
    for process in [start_writer(60), start_writer(60)]:
        assert process.communicate()[0].split()[-1] == b"59"
    assert recordings.count_cached_entries() == 60


def test_killed_process_loses_no_committed_entry():
    for committed_count in (5, 17, 30):
        with start_writer(10_000) as process:
            for _ in range(committed_count):
                process.stdout.readline()
            process.kill()
        assert recordings.count_cached_entries() >= committed_count
    assert start_writer(40).communicate()[0].split()[-1] == b"39"


@pytest.mark.parametrize(
    "path", sorted(settings.RECORDING_DIRECTORY.glob("*.jsonl")), ids=lambda path: path.stem
)
def test_shipped_recordings_are_sorted_consistent_and_attributed(path):
    lines = path.read_text(encoding="utf-8").splitlines()
    index = recordings.load_shipped_recordings(settings.RECORDING_DIRECTORY)
    assert lines == sorted(lines)
    assert (settings.COURSE_DIRECTORY / "notebooks" / f"{path.stem}.ipynb").exists()
    for line in lines:
        entry = json.loads(line)
        assert index[entry["key"]] == line  # No other lesson has a different entry for this key.
        assert entry["date"]
        if entry["model"].startswith("HuggingFaceTB/"):
            assert entry["version"].startswith("torch ")
        elif entry["model"] != "shell":
            assert len(entry["digest"]) == 64
            assert entry["version"].startswith("ollama ")


def test_shipped_recordings_are_below_the_size_limit():
    byte_count = sum(path.stat().st_size for path in settings.RECORDING_DIRECTORY.iterdir())
    assert 0 < byte_count < 30_000_000
