"""Encode values as JSON for the other side of the sandbox.

Data is copied. Any other object stays in its process, and the receiver gets a proxy. The grader
decodes what a submission wrote, so decoding constructs only the types that are listed here.
"""

import builtins
import re
import traceback
from collections import Counter, OrderedDict, defaultdict, deque, namedtuple
from collections.abc import Callable, Collection, Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from importlib import import_module
from inspect import Parameter, Signature
from pathlib import Path, PurePath, PurePosixPath
from types import CoroutineType, FunctionType, MethodType, SimpleNamespace, TracebackType
from typing import Any

from harness_lab import errors
from harness_lab.grading.proxies import (
    Proxy,
    RemoteModel,
    SendRequest,
    create_proxy_type,
    describe_type,
    serve_model,
)
from harness_lab.models.base import Model

MAX_RANGE_LENGTH = 10_000_000
# The package's classes that hold only data. Instances of its other classes are not copied.
_DATA_MODULES = {
    f"harness_lab.{name}" for name in ("agent.harness", "agent.task", "agent.trace", "models.base")
}
_BUILTIN_TYPES = {t.__name__: t for t in (bool, bytes, dict, float, int, list, set, str, tuple)}
_NUMERIC_DTYPE = re.compile(r"bool|(u?int|float|complex)\d+|(datetime|timedelta)64\[\w+\]")


def _create_range(start: int, stop: int, step: int) -> range:
    if len(result := range(start, stop, step)) > MAX_RANGE_LENGTH:
        raise ValueError(f"The range has over {MAX_RANGE_LENGTH} items.")
    return result


def _create_signature(*parameters: tuple[str, Any, object, str]) -> Signature:
    """Keep only built-in types as annotations, because `typing` evaluates strings."""
    return Signature(
        [
            Parameter(name, kind, annotation=_BUILTIN_TYPES.get(hint, Parameter.empty)).replace(
                default=default[0] if default else Parameter.empty  # type: ignore[index]
            )
            for name, kind, default, hint in parameters
        ]
    )


def _split_signature(signature: Signature) -> list[object]:
    return [
        (
            p.name,
            p.kind.value,
            [p.default] * (p.default is not p.empty),
            getattr(p.annotation, "__name__", str(p.annotation)),
        )
        for p in signature.parameters.values()
    ]


# For each type: a function that splits a value into parts, and one that joins them again.
# A value takes the first entry of which it is an instance.
_CODECS: dict[Any, tuple[Callable[..., Any], Callable[..., Any]]] = {
    list: (iter, lambda *items: list(items)),
    tuple: (iter, lambda *items: items),
    Counter: (lambda v: [dict(v)], lambda items: Counter(dict(items))),
    OrderedDict: (lambda v: [dict(v)], lambda items: OrderedDict(dict(items))),
    defaultdict: (lambda v: [v.default_factory, dict(v)], defaultdict),
    Mapping: (
        lambda v: [part for pair in v.items() for part in pair],
        lambda *parts: dict(zip(parts[::2], parts[1::2], strict=True)),
    ),
    set: (iter, lambda *items: set(items)),
    frozenset: (iter, lambda *items: frozenset(items)),
    deque: (lambda v: [list(v), v.maxlen], deque),
    int: (lambda v: [hex(v)], lambda text: int(text, 16)),  # JSON limits the number of digits
    float: (lambda v: [float(v)], float),
    str: (lambda v: [str.__str__(v)], str),
    bytes: (lambda v: [v.hex()], bytes.fromhex),
    bytearray: (lambda v: [v.hex()], bytearray.fromhex),
    complex: (lambda v: [v.real, v.imag], complex),
    range: (lambda v: [v.start, v.stop, v.step], _create_range),
    slice: (lambda v: [v.start, v.stop, v.step], slice),
    Decimal: (lambda v: [str(v)], Decimal),
    Fraction: (Fraction.as_integer_ratio, lambda top, bottom: Fraction(top, bottom)),
    datetime: (lambda v: [v.isoformat()], datetime.fromisoformat),
    date: (lambda v: [v.isoformat()], date.fromisoformat),
    time: (lambda v: [v.isoformat()], time.fromisoformat),
    timedelta: (lambda v: [v.days, v.seconds, v.microseconds], timedelta),
    SimpleNamespace: (lambda v: [vars(v)], lambda fields: SimpleNamespace(**fields)),
    Signature: (_split_signature, _create_signature),
}
_CONSTRUCTORS = {kind.__name__: join for kind, (_, join) in _CODECS.items()}


class Serializer:
    """One side's encoder and decoder, with its table of objects that the other side can reach.

    Args:
        send_request: How a proxy reaches its object.
        in_grader: Whether the other side is the submission, and therefore untrusted.

    Attributes:
        namespace: Where the classes in `shared_names` are looked up on this side.
        shared_names: The classes that both the assignment and the submission define.
        exercise_names: The exercises. An instance of such a class is never copied.
    """

    def __init__(self, send_request: SendRequest, in_grader: bool) -> None:
        self._send_request, self._in_grader = send_request, in_grader
        self.namespace: Mapping[str, Any] = {}
        self.shared_names: Collection[str] = ()
        self.exercise_names: Collection[str] = ()
        self._exported: dict[int, object] = {}
        self._indexes: dict[int, int] = {}  # by the `id` of an exported object
        self._export_count = 0
        self._proxies: dict[int, Proxy] = {}

    def revoke_exports(self) -> None:
        """Invalidate every proxy that the other side holds."""
        self._exported.clear()
        self._indexes.clear()

    def export(self, value: object) -> list[Any]:
        """Encode `value` as a reference, from which the other side makes a proxy."""
        if id(value) not in self._indexes:
            self._indexes[id(value)] = self._export_count
            self._exported[self._export_count] = value
            self._export_count += 1
        name = getattr(value, "__name__", None) if callable(value) else None
        kind: type = type(value)
        return ["proxy", self._indexes[id(value)], name and str(name), *describe_type(kind)]

    def encode(self, value: object) -> Any:
        try:
            return self._encode(value)
        except RecursionError:  # a cycle, or very deep nesting
            return self.export(value)

    def _encode(self, value: Any) -> Any:
        kind = type(value)
        if value is None or kind in (str, bool, float) or (kind is int and value.bit_length() < 64):
            return value
        # The commonest containers come first, and skip the call for their strings.
        if isinstance(value, Proxy):
            return ["own", value._index]
        if kind is dict and all(type(key) is str for key in value):
            return {k: v if type(v) is str else self._encode(v) for k, v in value.items()}
        if kind is list or kind is tuple:
            return [kind.__name__, *[v if type(v) is str else self._encode(v) for v in value]]
        if kind is not dict and (encoded := self._encode_object(value)):
            return encoded
        for base, (split, _) in _CODECS.items():
            if isinstance(value, base):
                return [base.__name__, *map(self._encode, split(value))]
        return self.export(value)

    def _encode_object(self, value: Any) -> list[Any] | None:
        """Encode `value`, or return None if `_CODECS` decides."""
        kind = type(value)
        if kind in (FunctionType, MethodType) or kind.__name__ in self.exercise_names:
            return self.export(value)
        if isinstance(value, Model) and self._in_grader:
            methods = map(self.export, serve_model(value))
            return ["model", getattr(value, "name", ""), *methods]
        if isinstance(value, BaseException):
            return ["error", *self._split_error(value)]
        if isinstance(value, type) and value in _BUILTIN_TYPES.values():
            return ["type", value.__name__]
        if isinstance(value, PurePath):
            return ["path", str(value)]
        if isinstance(value, CoroutineType) and not self._in_grader:
            return ["coroutine", self.export(lambda: import_module("asyncio").run(value))]
        if isinstance(value, TracebackType):
            return ["value", None]
        if kind.__module__.partition(".")[0] in ("numpy", "pandas"):
            return self._encode_array(value)
        is_named_tuple = isinstance(value, tuple) and hasattr(kind, "_fields")
        if is_named_tuple or kind is self._find_class(kind.__module__, kind.__name__):
            fields = self._encode(_get_fields(value))
            header = [kind.__module__, kind.__name__, is_named_tuple]
            # The receiver falls back on a proxy if it lacks the class.
            reference = None if kind.__module__ in _DATA_MODULES else self.export(value)
            return ["record", *header, fields, reference]
        return None

    def _encode_array(self, value: Any) -> list[Any] | None:
        name = type(value).__name__
        if name in ("NAType", "NaTType"):
            return ["value", None]
        if name == "DataFrame":
            columns = [value.iloc[:, n].array for n in range(value.shape[1])]
            parts = [_split_index(value.index), _split_index(value.columns)]
            parts += [(column.tolist(), str(column.dtype)) for column in columns]
        elif name == "Series":
            parts = [_split_index(value.index), (value.tolist(), str(value.dtype)), value.name]
        elif name == "ndarray":
            parts = [(value.ravel().tolist(), str(value.dtype)), value.shape]
        elif hasattr(value, "tolist") and not isinstance(value, type):  # a scalar, or an index
            return ["value", self._encode(value.tolist())]
        else:
            return None
        return [name, *map(self._encode, parts)]

    def _split_error(self, error: BaseException) -> list[Any]:
        kind = type(error)
        is_plain = all(type(a) in (str, int, float) for a in error.args) and len(str(error)) < 2000
        has_default_str = kind.__str__ in (BaseException.__str__, KeyError.__str__)
        arguments = list(error.args) if is_plain and has_default_str else [str(error)[:2000]]
        frames = [] if self._in_grader else traceback.extract_tb(error.__traceback__)
        own_frames = [frame for frame in frames if "/harness_lab/grading/" not in frame.filename]
        stack = "".join(traceback.format_list(own_frames[-10:]))
        return [[base.__name__ for base in kind.__mro__], arguments, stack]

    def decode(self, encoded: Any) -> Any:
        if type(encoded) is dict:
            return {k: v if type(v) is str else self.decode(v) for k, v in encoded.items()}
        if type(encoded) is not list:
            return encoded
        if constructor := _CONSTRUCTORS.get(encoded[0]):
            return constructor(*[v if type(v) is str else self.decode(v) for v in encoded[1:]])
        match encoded:
            case ["value", value]:
                return self.decode(value)
            case ["own", index]:
                return self._exported[index]
            case ["proxy", int(index), str() | None as name, type_name, methods, fields]:
                if index not in self._proxies:
                    kind = create_proxy_type(type_name[:60], tuple(methods), tuple(fields))
                    self._proxies[index] = kind(self._send_request, index, name and name[:60])
                return self._proxies[index]
            case ["model", name, complete, embed] if not self._in_grader:
                return RemoteModel(name, self.decode(complete), self.decode(embed))
            case ["error", names, arguments, str(stack)]:
                return self._create_error(names, arguments, stack)
            case ["type", name]:
                return _BUILTIN_TYPES[name]
            case ["path", text]:  # a check must not be able to read a file that an answer names
                return PurePosixPath(text) if self._in_grader else Path(text)
            case ["coroutine", run]:
                return _await_call(self.decode(run))
            case ["record", module, name, is_named_tuple, fields, reference]:
                kind = self._find_class(module, name)
                if kind or is_named_tuple:
                    return _create_record(kind, name, self.decode(fields), self.decode(reference))
                return self.decode(reference)
            case ["DataFrame" | "Series" | "ndarray" as name, *parts]:
                return _create_array(name, *map(self.decode, parts))
        raise ValueError("The encoded value has an unknown tag.")

    def _find_class(self, module: str, name: str) -> Any:
        """Return this side's class for a record, or None if instances of it are not copied."""
        if module in _DATA_MODULES:
            kind = getattr(import_module(module), name, None)
            is_data = any(hasattr(kind, a) for a in ("__dataclass_fields__", "model_fields"))
            is_data = is_data or (isinstance(kind, type) and issubclass(kind, Enum | tuple))
            return kind if is_data and getattr(kind, "__module__", "") == module else None
        kind = self.namespace.get(name) if name in self.shared_names else None
        return kind if isinstance(kind, type) else None

    def _create_error(self, names: list[str], arguments: list[Any], stack: str) -> Exception:
        """Return an error of the nearest class that this side knows, under its original name."""
        candidates = (
            self._find_class("", name) or getattr(errors, name, getattr(builtins, name, None))
            for name in names
        )
        # `Unavailable` would stop the grading, and the other two have required arguments.
        excluded = (UnicodeError, ExceptionGroup, *[errors.Unavailable] * self._in_grader)
        known = (k for k in candidates if isinstance(k, type) and issubclass(k, Exception))
        kind: type[Exception] = next(
            (k for k in known if not issubclass(k, excluded)), RuntimeError
        )
        if kind.__name__ != names[0]:
            kind = type(names[0][:60], (kind,), {})
        error = (
            kind(*arguments) if kind.__module__ == "builtins" else kind.__new__(kind, *arguments)
        )
        error.args = tuple(arguments)
        vars(error)["remote_traceback"] = stack[-4000:]
        return error


async def _await_call(run: Callable[[], Any]) -> Any:
    return run()


def _get_fields(value: Any) -> dict[str, Any]:
    if isinstance(value, Enum):
        return {"value": value.value}
    if isinstance(value, tuple):
        return dict(zip(value._fields, value, strict=True))  # type: ignore[attr-defined]
    if type(value).__name__ == "Harness" and type(value).__module__ in _DATA_MODULES:
        if value.own_tools:
            raise errors.InvalidInputError(
                f"The tool {value.own_tools[0]} cannot be submitted; make it a script."
            )
        tool_names = [tool.name for tool in value.tools]
        return {**value.model_dump(mode="json", exclude={"tools"}), "tools": tool_names}
    if hasattr(type(value), "model_fields"):
        return dict(value)
    if hasattr(value, "__dict__"):
        return dict(vars(value))
    return {name: getattr(value, name) for name in value.__slots__}


def _create_record(kind: Any, name: str, fields: dict[str, Any], proxy: Proxy) -> Any:
    """Return an instance of `kind` with `fields`, or a new named tuple if `kind` is None."""
    if kind is None:
        base = namedtuple("Record", list(fields), rename=True)  # type: ignore[misc]
        methods = {"__getattr__": lambda self, attribute: getattr(proxy, attribute)}
        kind = type(name[:60], (base,), methods)
    if issubclass(kind, Enum):
        return kind(fields["value"])
    if issubclass(kind, tuple):
        return tuple.__new__(kind, fields.values())
    if hasattr(kind, "model_fields"):  # pydantic validates the fields
        return kind(**fields)
    record = object.__new__(kind)  # the sender has already run __init__ and __post_init__
    for field_name, value in fields.items():
        if not field_name.startswith("__"):
            object.__setattr__(record, field_name, value)
    return record


def _split_index(index: Any) -> Any:
    return index.tolist(), list(index.names)


def _create_array(name: str, *parts: Any) -> Any:
    """Return the NumPy or pandas object that `Serializer._encode_array` split into `parts`."""
    if name == "ndarray":
        (items, dtype), shape = parts
        dtype = dtype if _NUMERIC_DTYPE.fullmatch(dtype) else object
        return import_module("numpy").array(items, dtype).reshape(shape)
    pandas = import_module("pandas")

    def create_index(labels: list[Any], names: list[Any]) -> Any:
        if len(names) > 1:
            return pandas.MultiIndex.from_tuples(labels, names=names)
        return pandas.Index(labels, name=names[0], tupleize_cols=False)

    def create_series(items: list[Any], dtype: str) -> Any:
        is_known = _NUMERIC_DTYPE.fullmatch(dtype.lower()) or dtype in ("category", "object")
        return pandas.Series(items, dtype=dtype if is_known else None)

    index = create_index(*parts[0])
    if name == "Series":
        return create_series(*parts[1]).set_axis(index).rename(parts[2])
    columns = {n: create_series(*column) for n, column in enumerate(parts[2:])}
    frame = pandas.DataFrame(columns, index=range(len(index)))
    return frame.set_axis(index).set_axis(create_index(*parts[1]), axis=1)
