"""A tool is a typed function. Its signature gives the schema and its docstring the description."""

import inspect
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model
from pydantic.fields import FieldInfo

from harness_lab.errors import InvalidInputError
from harness_lab.models.base import Json
from harness_lab.tools.workspace import Workspace

if TYPE_CHECKING:
    import asyncio

_SIMPLE_TYPES = (str, int, float, bool, Any, list[float])


class Tool:
    """A function that the model can call.

    Args:
        function: Any callable with named, typed parameters; it may be `async` or a generator. A
            first parameter of type `Workspace`, and the arguments that a `functools.partial`
            binds, are hidden from the model.
        name: The name that the model uses. By default, the function's own.
        reversible: True if the function changes nothing outside the workspace. Only then may a
            failed step that called it be rolled back and retried.
    """

    def __init__(
        self, function: Callable[..., object], name: str = "", reversible: bool = False
    ) -> None:
        origin, bound_names = function, set[str]()
        while isinstance(origin, partial):
            bound_names.update(origin.keywords)
            origin = origin.func
        self.function, self.reversible = function, reversible
        self.name = name or getattr(origin, "__name__", repr(origin))
        self.description = summarize_docstring(inspect.getdoc(origin) or "")
        try:
            self._read_signature(bound_names)
        except Exception as error:  # evaluating an annotation can raise anything
            raise InvalidInputError(
                f"{self.name} cannot be a tool ({str(error).partition('. ')[0]}); define it with "
                "`def`, and give each parameter a name and a type that JSON can express, as in "
                "`def add(a: int, b: int)`."
            ) from error

    def _read_signature(self, bound_names: set[str]) -> None:
        if not self.name.isidentifier():
            raise ValueError("its name is not an identifier")
        signature = inspect.signature(self.function, eval_str=True)
        parameters = [p for p in signature.parameters.values() if p.name not in bound_names]
        first_type = parameters[0].annotation if parameters else None
        uses_workspace = inspect.isclass(first_type) and issubclass(first_type, Workspace)
        self._workspace_parameter = parameters.pop(0) if uses_workspace else None
        for p in parameters:
            if p.annotation is p.empty or p.kind not in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY):
                raise ValueError(f"parameter {p.name} is untyped or cannot be passed by name")
        self._signature = parameters
        self.parameters = {p.name: p.default for p in parameters}  # name to default value
        # Building the pydantic model takes a millisecond, so plain signatures defer it.
        if any(
            p.annotation not in _SIMPLE_TYPES or isinstance(p.default, FieldInfo)
            for p in parameters
        ):
            self.schema  # noqa: B018  (raises for a type that JSON cannot express)
            for p, field in zip(parameters, self._arguments.model_fields.values(), strict=True):
                if field.is_required():
                    self.parameters[p.name] = p.empty
                else:
                    self.parameters[p.name] = field.get_default(call_default_factory=True)

    def __repr__(self) -> str:
        return f"<Tool {self.usage}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Tool) and (other.function, other.name) == (
            self.function,
            self.name,
        )

    def __hash__(self) -> int:
        return hash(self.name)

    def __call__(self, workspace: Workspace, arguments: Json) -> object:
        return self.run(workspace, self.validate_arguments(arguments))

    def validate_arguments(self, arguments: Json) -> Json:
        """Return `arguments` converted to the parameters' types, with the defaults filled in."""
        try:
            valid = self._arguments.model_validate(arguments)
        except ValidationError as error:
            # Not pydantic's message: it changes between releases, and this text reaches a prompt.
            first = error.errors()[0]
            verb = {"missing": "needs", "extra_forbidden": "has no"}.get(first["type"], "got a bad")
            path = _format_path(first["loc"], arguments, first["type"] == "missing")
            raise TypeError(f"{self.usage} {verb} argument {path}") from error
        return {name: value for name, (_, value) in zip(self.parameters, valid, strict=True)}

    def run(self, workspace: Workspace, values: Json) -> object:
        """Call the function with validated `values`, and wait for its complete result."""
        if (parameter := self._workspace_parameter) is None:
            result = self.function(**values)
        elif parameter.kind is parameter.KEYWORD_ONLY:
            result = self.function(**{parameter.name: workspace}, **values)
        else:
            result = self.function(workspace, **values)
        if isinstance(result, Awaitable | AsyncIterator):
            import asyncio

            result = asyncio.run_coroutine_threadsafe(_resolve(result), _get_event_loop()).result()
        return list(result) if isinstance(result, Iterator) else result

    def bind_arguments(self, positional: tuple[object, ...], named: Json) -> Json:
        """Return all arguments by parameter name."""
        by_position = dict(zip(self.parameters, positional, strict=False))
        if len(by_position) < len(positional) or by_position.keys() & named.keys():
            raise TypeError(f"Too many arguments for {self.usage}")
        return by_position | named

    @cached_property
    def usage(self) -> str:
        """The signature without types, such as `lines(file, word='')`."""
        parameters = (
            name if default is inspect.Parameter.empty else f"{name}={default!r}"
            for name, default in self.parameters.items()
        )
        return f"{self.name}({', '.join(parameters)})"

    @cached_property
    def schema(self) -> Json:
        """The JSON Schema of the arguments."""
        schema = self._arguments.model_json_schema()
        for part in (schema, *schema["properties"].values()):
            part.pop("title", None)
            if part.keys() <= {"default", "description"}:  # Ollama rejects the schema of Any
                part["type"] = "string"
        return schema

    @cached_property
    def _arguments(self) -> type[BaseModel]:
        # Fields have aliases, because names such as `json` and `copy` are taken on a model.
        fields: dict[str, Any] = {}
        for index, p in enumerate(self._signature):
            default = p.default
            if not isinstance(default, FieldInfo):
                default = Field() if default is p.empty else Field(default)
            fields[f"p{index}"] = Annotated[p.annotation, default, Field(alias=p.name)]
        config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)
        return create_model(self.name, __config__=config, **fields)


def _format_path(location: Sequence[int | str], value: Any, is_missing: bool) -> str:
    """Return a path such as `items[0].price`, without pydantic's names for union members."""
    path = ""
    for depth, key in enumerate(location, 1):
        if isinstance(key, int) and isinstance(value, list | tuple) and key < len(value):
            path, value = f"{path}[{key}]", value[key]
        elif isinstance(value, dict) and (key in value or (is_missing and depth == len(location))):
            path, value = f"{path}.{key}", value.get(key)
    path = path.removeprefix(".")
    return path if "." in path else str(location[0])


async def _resolve(result: Awaitable[object] | AsyncIterator[object]) -> object:
    return await result if isinstance(result, Awaitable) else [item async for item in result]


@cache
def _get_event_loop() -> "asyncio.AbstractEventLoop":
    """Return the loop of all async tools. It has its own thread, since a notebook's is in use."""
    import asyncio

    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


def summarize_docstring(docstring: str) -> str:
    """Return the first paragraph of `docstring`, on one line."""
    return " ".join(docstring.strip().split("\n\n")[0].split())


def format_value(value: object) -> str:
    """Return `value` as plain text: 6 for 6.0, and one line for each item of a collection."""
    if isinstance(value, float):
        return f"{value:.15g}"
    if isinstance(value, list | tuple):
        return "\n".join(map(format_value, value))
    if isinstance(value, set | frozenset):
        return "\n".join(sorted(map(format_value, value)))
    return "" if value is None else str(value)
