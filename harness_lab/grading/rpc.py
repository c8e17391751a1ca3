"""Remote procedure calls between the grader and a submission's process, as lines of JSON.

Calls nest: while one side waits for a result, it serves the other side's requests.
"""

import copy
import io
import json
import re
import threading
from collections.abc import Callable, Iterator
from random import Random
from typing import Any, Protocol

from harness_lab.errors import Unavailable
from harness_lab.grading.checks import CheckFailedError
from harness_lab.grading.proxies import OPERATIONS, Proxy
from harness_lab.grading.serialization import Serializer

MAX_MESSAGE_BYTES = 1_000_000
MAX_CALLBACKS = 500
_JSON_ENCODER = json.JSONEncoder(check_circular=False, separators=(",", ":"))
_LIBRARY_TYPES_WITH_ATTRIBUTES = (Random, io.StringIO, io.BytesIO, re.Pattern)


class ConnectionAbortedSignal(BaseException):
    """The connection cannot be used again. Not an `Exception`, so that no check catches it.

    The message completes the sentence "The answer ...".
    """


class CallbackFailedSignal(ConnectionAbortedSignal):
    """A check's callback raised `CheckFailedError`. The submission must not see its message."""


class Transport(Protocol):
    def sendall(self, data: bytes, /) -> None: ...

    def recv(self, size: int, /) -> bytes: ...


class Connection:
    """The behaviour that both ends share. The submission's end is `SubmissionConnection`."""

    def __init__(self, transport: Transport, in_grader: bool) -> None:
        self.serializer = Serializer(self.send_request, in_grader)
        self._transport, self._buffer = transport, bytearray()
        self._max_message_bytes = MAX_MESSAGE_BYTES if in_grader else float("inf")
        self._lock = threading.RLock()  # an answer may call its model from several threads

    def send_request(self, operation: str, /, *arguments: object, **keywords: object) -> Any:
        """Apply one of `OPERATIONS` to the proxy `arguments[0]`, in the other process."""
        with self._lock:
            encoded = [self.serializer.encode(a) for a in (*arguments, *keywords.values())]
            self._send(["request", operation, list(keywords), encoded])
            kind, value, changes = self.serve()
        if changes:
            self._apply_changes([*arguments, *keywords.values()], changes)
        if kind == "error":
            raise value
        return value

    def serve(self) -> tuple[str, Any, dict[int, Any]]:
        """Serve requests until a response arrives. Return its kind, value and changed arguments."""
        while True:
            line, decode = self._receive_line(), self.serializer.decode
            try:
                kind, *parts = json.loads(line.decode())
                if kind != "request":
                    value, changes = decode(parts[0]), {int(n): decode(v) for n, v in parts[1]}
                    if kind != "error" or isinstance(value, Exception):
                        return kind, value, changes
                operation, keyword_names, encoded = parts
                values = [decode(part) for part in encoded]
                split = len(values) - len(keyword_names)
                keywords = dict(zip(keyword_names, values[split:], strict=True))
            except Exception as error:
                raise ConnectionAbortedSignal("sent a value that the grader cannot read") from error
            self._send(self._respond(operation, values[:split], keywords))

    def _respond(self, operation: str, arguments: list[Any], keywords: dict[str, Any]) -> list[Any]:
        raise NotImplementedError

    def _apply_changes(self, arguments: list[Any], changes: dict[int, Any]) -> None:
        """Repeat on `arguments` the modifications that the callee made to its copies."""

    def _send(self, message: list[Any]) -> None:
        self._transport.sendall(_JSON_ENCODER.encode(message).encode() + b"\n")

    def _receive_line(self) -> bytearray:
        while (end := self._buffer.find(b"\n")) < 0:
            if len(self._buffer) > self._max_message_bytes:
                raise ConnectionAbortedSignal(f"returned over {MAX_MESSAGE_BYTES // 10**6} MB")
            if not (data := self._transport.recv(1 << 16)):
                raise ConnectionAbortedSignal("closed its connection")
            self._buffer += data
        line, self._buffer = self._buffer[:end], self._buffer[end + 1 :]
        return line


class SubmissionConnection(Connection):
    """The end inside the sandbox.

    Args:
        transport: The socket to the grader.
        on_error: Called with each exception that an answer raises.
    """

    def __init__(self, transport: Transport, on_error: Callable[[BaseException], object]) -> None:
        super().__init__(transport, in_grader=False)
        self._on_error = on_error

    def _respond(self, operation: str, arguments: list[Any], keywords: dict[str, Any]) -> list[Any]:
        encode = self.serializer.encode
        values = dict(enumerate([*arguments, *keywords.values()]))
        before = {n: encode(v) for n, v in values.items() if n and self._is_mutable_copy(v)}
        try:
            response = ["value", encode(OPERATIONS[operation](*arguments, **keywords))]
        except ConnectionAbortedSignal:
            raise
        except BaseException as error:
            self._on_error(error)
            response = ["error", encode(error)]
        after = {n: encode(values[n]) for n in before}
        return [*response, [[n, after[n]] for n in before if after[n] != before[n]]]

    def _is_mutable_copy(self, value: object) -> bool:
        is_shared = type(value).__name__ in self.serializer.shared_names
        return isinstance(value, list | dict | set) or is_shared


class GraderConnection(Connection):
    """The end in the grader, which restricts what a submission can do with the check's objects.

    Attributes:
        last_call: The operands of the latest call of a submission's function, for staff.
    """

    def __init__(self, transport: Transport) -> None:
        super().__init__(transport, in_grader=True)
        self.last_call: tuple[tuple[object, ...], dict[str, object]] | None = None
        self._callback_count = 0
        self._originals: list[tuple[Any, Any]] = []

    def get_root(self) -> Any:
        """Return a proxy for the first object that the other side exported."""
        return Proxy(self.send_request, 0)

    def reset(self) -> None:
        """End a check: revoke its objects, and undo the answer's changes to its arguments.

        An argument may be a constant of the assignment, which later submissions also receive.
        """
        self.serializer.revoke_exports()
        self._callback_count, self.last_call = 0, None
        while self._originals:
            _overwrite(*self._originals.pop())

    def send_request(self, operation: str, /, *arguments: object, **keywords: object) -> Any:
        if operation == "__call__":
            self.last_call = (arguments, keywords)
        return super().send_request(operation, *arguments, **keywords)

    def _apply_changes(self, arguments: list[Any], changes: dict[int, Any]) -> None:
        for index, argument in enumerate(arguments):
            is_shared = type(argument).__name__ in self.serializer.shared_names
            is_mutable = isinstance(argument, list | dict | set) or is_shared
            if is_mutable and type(changes.get(index)) is type(argument):
                self._originals.append((argument, copy.copy(argument)))
                _overwrite(argument, changes[index])

    def _respond(self, operation: str, arguments: list[Any], keywords: dict[str, Any]) -> list[Any]:
        self._callback_count += operation == "__call__"
        if self._callback_count > MAX_CALLBACKS:
            raise ConnectionAbortedSignal(
                f"called the model or its tools more than {MAX_CALLBACKS} times"
            )
        try:
            if not self._is_permitted(operation, *arguments):
                raise AttributeError(f"The grader's object does not allow {operation}.")
            result = OPERATIONS[operation](*arguments, **keywords)
            return ["value", self.serializer.encode(result), []]
        except CheckFailedError as error:
            raise CallbackFailedSignal(str(error)) from error
        except Unavailable:
            raise
        except Exception as error:
            return ["error", self.serializer.encode(error), []]

    def _is_permitted(self, operation: str, target: object, *operands: object) -> bool:
        """Attributes of other objects lead to the grader's frames, modules and files."""
        name = operands[0] if operands and operation in ("getattr", "setattr") else ""
        if (operation, name) == ("getattr", "__doc__") or operation in ("hash", "repr", "str"):
            return True
        if operation in ("__call__", "signature", "deepcopy"):
            return callable(target)
        if operation in ("__iter__", "__next__") and isinstance(target, Iterator):
            return True
        is_from_assignment = type(target).__module__ == self.serializer.namespace.get("__name__")
        is_accessible = is_from_assignment or isinstance(target, _LIBRARY_TYPES_WITH_ATTRIBUTES)
        return is_accessible and isinstance(name, str) and not name.startswith("_")


def _overwrite(target: Any, source: Any) -> None:
    """Give `target` the contents of `source`, in place."""
    if isinstance(target, list):
        target[:] = source
    elif isinstance(target, dict | set):
        target.clear()
        target.update(source)
    else:
        getattr(target, "__dict__", {}).update(getattr(source, "__dict__", {}))
