"""Runs Python code in the sandbox, and forwards its calls of host functions as JSON lines.

The host imports the encoding from here. It is not pickle, because the sandbox is not trusted.
"""

import ast
import builtins
import json
import random
import sys
import threading
from collections.abc import Callable, Mapping
from datetime import date, datetime
from functools import partial
from types import ModuleType
from typing import Any

_DECODERS: dict[str, Callable[[Any], object]] = {
    "dict": dict,
    "tuple": tuple,
    "set": set,
    "bytes": bytes.fromhex,
    "date": date.fromisoformat,
    "datetime": datetime.fromisoformat,
}


def encode_value(value: Any) -> Any:
    """Return `value` as JSON data. A type that has no encoding becomes its `str`."""
    if type(value).__module__ == "numpy" and hasattr(value, "tolist"):
        value = value.tolist()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list):
        return [encode_value(item) for item in value]
    if isinstance(value, Mapping):
        return {"dict": [encode_value(list(pair)) for pair in value.items()]}
    if isinstance(value, tuple):
        return {"tuple": encode_value(list(value))}
    if isinstance(value, set):
        return {"set": encode_value(sorted(value, key=repr))}
    if isinstance(value, bytes):
        return {"bytes": value.hex()}
    if isinstance(value, date):
        return {"datetime" if isinstance(value, datetime) else "date": value.isoformat()}
    return str(value)


def decode_value(data: Any) -> Any:
    if isinstance(data, dict):
        [(tag, content)] = data.items()
        return _DECODERS[tag](decode_value(content))
    return [decode_value(item) for item in data] if isinstance(data, list) else data


def evaluate_code(code: str, variables: dict[str, object]) -> object:
    """Run `code` as the main module, and return the value of its last expression."""
    module = sys.modules["__main__"] = ModuleType("__main__")
    vars(module).update(variables)
    statements = ast.parse(code, "<code>").body
    last = statements[-1] if statements else None
    if isinstance(last, ast.Expr):
        statements.pop()
    exec(compile(ast.Module(statements, []), "<code>", "exec"), vars(module))
    if isinstance(last, ast.Expr):
        return eval(compile(ast.Expression(last.value), "<code>", "eval"), vars(module))
    return None


def main() -> None:
    descriptor, lock = int(sys.argv.pop()), threading.Lock()
    with open(descriptor, "rb", closefd=False) as reader, open(descriptor, "wb") as writer:

        def send(message: object) -> None:
            writer.write(json.dumps(message).encode() + b"\n")
            writer.flush()

        def call_host(name: str, /, *args: object, **kwargs: object) -> object:
            with lock:
                send({"call": encode_value([name, args, kwargs])})
                reply = json.loads(reader.readline())
            if "exception" in reply:
                raise getattr(builtins, reply["exception"])(*reply["arguments"])
            return decode_value(reply["value"])

        job = json.loads(reader.readline())
        functions = {name: partial(call_host, name) for name in job["functions"]}
        sys.path.insert(0, "/workspace")
        random.seed(0)
        try:
            value = evaluate_code(job["code"], functions | decode_value(job["values"]))
            send({"value": encode_value(value)})
        except Exception as error:
            send({"error": f"{type(error).__name__}: {error}".removesuffix(": ")})


if __name__ == "__main__":
    main()
