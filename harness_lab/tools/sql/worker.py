"""The SQL worker process: one JSON request on each line of stdin, one response on stdout."""

import json
import os
import sys
import threading
from functools import lru_cache
from pathlib import Path

from harness_lab.errors import InvalidInputError
from harness_lab.tools.sql.database import Database

MAX_PROCESS_BYTES = 4_000_000_000  # DuckDB's own limit does not cover scalar functions
MAX_RESPONSE_CHARS = 16_000_000


@lru_cache(maxsize=4)
def open_database(sources_json: str) -> Database:
    return Database(json.loads(sources_json), Path.cwd())


def handle_request(line: str) -> str:
    request = json.loads(line)
    watchdog = threading.Timer(request["timeout"], os._exit, [request["timeout_status"]])
    watchdog.start()
    try:
        database = open_database(json.dumps(request["sources"]))
        method = {"describe": database.describe_tables, "query": database.run_query}
        response = json.dumps({"result": method[request["method"]](request["text"])})
        if len(response) > MAX_RESPONSE_CHARS:
            raise InvalidInputError("The result is too large; filter or aggregate.")
        return response
    except Exception as error:  # for example MemoryError, or a date that Python cannot represent
        return json.dumps({"error": str(error) or type(error).__name__})
    finally:
        watchdog.cancel()


if __name__ == "__main__":
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (MAX_PROCESS_BYTES, MAX_PROCESS_BYTES))
    print("ready", flush=True)
    for request_line in sys.stdin:
        print(handle_request(request_line), flush=True)
