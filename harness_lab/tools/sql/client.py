"""The `sql` tool, and the pool of worker processes that run its queries."""

import atexit
import csv
import io
import json
import logging
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from harness_lab.environments.base import Snapshot
from harness_lab.errors import Unavailable
from harness_lab.models.base import Json
from harness_lab.tools.sql.sources import get_format, name_tables
from harness_lab.tools.workspace import Workspace

logger = logging.getLogger(__name__)

TIMEOUT_SECONDS = 30.0
TIMEOUT_SECONDS_PER_GB = 120.0
TIMEOUT_STATUS = 124
INHERITED_VARIABLES = ("PATH", "LD_LIBRARY_PATH", "SYSTEMROOT")


class SqlError(ValueError):
    """A query or a data file is invalid. The model receives the message."""


class SqlWorker:
    """One worker process, with a private directory for files that exist only in memory."""

    def __init__(self) -> None:
        self._directory = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        variables = {name: os.environ[name] for name in INHERITED_VARIABLES if name in os.environ}
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "harness_lab.tools.sql.worker"],
            env=variables | {"PYTHONPATH": str(Path(__file__).parents[3])},
            cwd=self._directory.name,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="ascii",
            start_new_session=True,  # Ctrl-C is handled by the parent, which ends the worker
        )
        if self._read_line() != "ready\n":
            self.close()
            raise Unavailable("The SQL worker did not start; see above, and reinstall duckdb.")

    def send_request(self, method: str, text: str, files: Snapshot, tables: dict[str, str]) -> Json:
        """Return the response to `method(text)`, on the `tables` (by file name) of `files`."""
        sources = [self._stage_file(files, name) | {"table": tables[name]} for name in tables]
        timeout = TIMEOUT_SECONDS + TIMEOUT_SECONDS_PER_GB * sum(map(files.get_size, tables)) / 1e9
        request = {"method": method, "text": text, "sources": sources}
        request |= {"timeout": timeout, "timeout_status": TIMEOUT_STATUS}  # type: ignore[dict-item]
        with suppress(BrokenPipeError):
            print(json.dumps(request), file=self._process.stdin, flush=True)
        if line := self._read_line():
            return dict(json.loads(line))
        if self._process.wait() == TIMEOUT_STATUS:
            return {"error": f"The query was stopped after {timeout:.0f} seconds."}
        return {"error": "The query ran out of memory."}

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def close(self) -> None:
        self._process.kill()
        with suppress(OSError):
            self._process.communicate()
        self._directory.cleanup()

    def _read_line(self) -> str:
        return self._process.stdout.readline() if self._process.stdout else ""

    def _stage_file(self, files: Snapshot, name: str) -> Json:
        if not (path := files.get_source_path(name)):
            file = files.get_file(name)
            if not (path := Path(self._directory.name, file.digest)).exists():
                path.write_bytes(file.read_bytes())
        status = path.stat()  # part of the worker's cache key
        version = [status.st_mtime_ns, status.st_size]
        return {"file": name, "path": str(path), "format": get_format(name), "version": version}


_idle_workers: list[SqlWorker] = []


@atexit.register
def _close_workers() -> None:
    while _idle_workers:
        _idle_workers.pop().close()


def _call_worker(method: str, text: str, files: Snapshot, tables: dict[str, str]) -> Any:
    try:
        while not (worker := _idle_workers.pop()).is_alive():
            worker.close()
    except IndexError:
        worker = SqlWorker()
    logger.debug("SQL worker: %s %r on %s", method, text, list(tables))
    try:
        response = worker.send_request(method, text, files, tables)
    except BaseException:
        worker.close()
        raise
    _idle_workers.append(worker)
    if "error" in response:
        raise SqlError(response["error"])
    return response["result"]


def describe_file(files: Snapshot, name: str, table: str, question: str) -> dict[str, list[Json]]:
    """Return the columns of each table in the file `name`; see `Database.describe_tables`."""
    return dict(_call_worker("describe", question, files, {name: table}))


def sql(workspace: Workspace, query: str) -> str:
    """Run a DuckDB SELECT statement. Each data file is a table, named without its extension.

    One value or one column is returned as plain text, and anything else as CSV with a header.
    """
    tables, words = name_tables(workspace.files), set(re.findall(r"\w+", query.lower()))

    def is_used(name: str) -> bool:
        sheet_prefix = f"{tables[name]}_" if get_format(name) == "workbook" else " "
        return tables[name] in words or any(word.startswith(sheet_prefix) for word in words)

    used_tables = {name: tables[name] for name in filter(is_used, tables)}
    if not used_tables and "from" in words:
        raise SqlError(f"No such table. The tables are: {', '.join(list(tables.values())[:20])}")
    result = _call_worker("query", query, workspace.files, used_tables)
    if not any(cell is not None for row in result["rows"] for cell in row):
        raise SqlError("The query found no rows.")
    return _format_rows(result["columns"], result["rows"])


def _format_rows(columns: Sequence[str], rows: Sequence[Sequence[str | None]]) -> str:
    if len(columns) == 1:
        return "\n".join("NULL" if cell is None else cell for (cell,) in rows)
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows([columns, *rows])
    return text.getvalue()
