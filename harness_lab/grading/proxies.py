"""Proxies for objects that stay in the other process, and the operations that they forward."""

import copy
import dataclasses
import inspect
import operator
from collections.abc import Callable, Sequence
from functools import lru_cache
from types import GeneratorType
from typing import TYPE_CHECKING, Any

from harness_lab.models.base import Model, OnText, Reply, Request

if TYPE_CHECKING:
    from harness_lab.models.base import Vectors

# send_request(operation, proxy, *arguments, **keywords) returns the other process's result.
SendRequest = Callable[..., Any]
_OPERATORS = """
    abs add and call contains delitem floordiv getitem invert matmul mod mul neg or pow setitem sub
    truediv xor
""".split()
# A proxy has one of these methods only if the type of its object has it.
SPECIAL_METHODS: dict[str, Callable[..., Any]] = {
    **{f"__{name}__": getattr(operator, f"__{name}__") for name in _OPERATORS},
    **{f"__{f.__name__}__": f for f in (bool, float, int, iter, len, next, reversed)},
    "__enter__": lambda target: target.__enter__(),
    "__exit__": lambda target, kind, error, _: target.__exit__(error and type(error), error, None),
    "__instancecheck__": lambda target, instance: isinstance(instance, target),
}
_COMPARISONS = ("eq", "lt", "le", "gt", "ge")
OPERATIONS: dict[str, Callable[..., Any]] = {
    **SPECIAL_METHODS,
    **{f.__name__: f for f in (getattr, setattr, hash, repr, str, copy.deepcopy)},
    **{name: getattr(operator, name) for name in _COMPARISONS},
    "signature": inspect.signature,
}


class Proxy:
    """Forwards attribute access, calls and operators to an object in the other process.

    It compares only with other proxies, so an `__eq__` that always returns True passes no check.
    """

    _send_request: SendRequest
    _index: int

    def __init__(self, send_request: SendRequest, index: int, name: str | None = None) -> None:
        vars(self).update(_send_request=send_request, _index=index)
        if name is not None:
            vars(self).update(__name__=name, __qualname__=name)

    def __getattr__(self, name: str) -> Any:
        if name == "__signature__" and callable(self):
            return self._send_request("signature", self)
        if name.startswith("__"):  # libraries trust protocols such as __array_interface__
            raise AttributeError(name)
        return self._send_request("getattr", self, name)

    def __setattr__(self, name: str, value: object) -> None:
        self._send_request("setattr", self, name, value)

    def __deepcopy__(self, memo: object) -> Any:
        return self if "__name__" in vars(self) else self._send_request("deepcopy", self)


def _forward(operation: str) -> Callable[..., Any]:
    return lambda self, /, *args, **kwargs: self._send_request(operation, self, *args, **kwargs)


def _forward_comparison(operation: str) -> Callable[..., Any]:
    return lambda self, other: (
        self._send_request(operation, self, other) if isinstance(other, Proxy) else NotImplemented
    )


@lru_cache(maxsize=256)
def describe_type(kind: type) -> tuple[str, tuple[str, ...], tuple[str, ...]]:
    """Return the arguments of `create_proxy_type` for instances of `kind`."""
    defined = {name for base in kind.__mro__ for name in vars(base)}
    fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
    methods = tuple(name for name in SPECIAL_METHODS if name in defined)
    return kind.__name__, methods, tuple(field.name for field in fields)


@lru_cache(maxsize=256)
def create_proxy_type(name: str, methods: tuple[str, ...], fields: tuple[str, ...]) -> type[Proxy]:
    """Return a subclass of `Proxy` for which `callable`, `Iterable` and `asdict` are accurate.

    Args:
        name: The name of the object's type.
        methods: Which of `SPECIAL_METHODS` that type has.
        fields: Its field names, if it is a dataclass.
    """
    members: dict[str, Any] = {m: _forward(m) for m in methods if m in SPECIAL_METHODS}
    members |= {f"__{m}__": _forward(m) for m in ("hash", "repr", "str")}
    members |= {f"__{m}__": _forward_comparison(m) for m in _COMPARISONS}
    members["__doc__"] = property(lambda self: self._send_request("getattr", self, "__doc__"))
    if name == "generator":
        members["__class__"] = GeneratorType
    if fields:
        template = dataclasses.make_dataclass("Template", fields, init=False, repr=False, eq=False)
        members["__dataclass_fields__"] = vars(template)["__dataclass_fields__"]
    return type(name, (Proxy,), members)


def _get_changed_fields(record: Request | Reply) -> dict[str, Any]:
    """Return the fields that differ from their defaults, which keeps model calls small."""
    defaults = vars(type(record))
    return {k: v for k, v in vars(record).items() if k not in defaults or v != defaults[k]}


def serve_model(model: Model) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """Return the functions through which a `RemoteModel` reaches `model`."""

    def complete(fields: dict[str, Any], on_text: OnText | None) -> dict[str, Any]:
        return _get_changed_fields(model.complete(Request(**fields), on_text))

    return complete, model.embed


class RemoteModel(Model):
    """A check's model as the submission sees it. Its script and its state stay in the grader."""

    def __init__(self, name: str, complete: Callable[..., Any], embed: Callable[..., Any]):
        self.name, self._complete, self._embed = name, complete, embed

    def complete(self, request: Request, on_text: OnText | None = None) -> Reply:
        return Reply(**self._complete(_get_changed_fields(request), on_text))

    def embed(self, texts: Sequence[str]) -> "Vectors":
        vectors: Vectors = self._embed(list(texts))
        return vectors
