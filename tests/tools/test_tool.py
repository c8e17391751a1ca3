import asyncio
from collections.abc import Callable
from functools import partial, wraps
from typing import Annotated

import pytest
from pydantic import BaseModel, Field

import harness_lab as lab
from harness_lab.errors import InvalidInputError


def call_tool(function, **arguments):
    return lab.Tool(function, name="tool")(lab.Workspace({"a": "text"}), arguments)


def multiply(value: int, factor: int = 2) -> int:
    """Multiply a value."""
    return value * factor


async def multiply_async(value: int) -> int:
    await asyncio.sleep(0)
    return value * 2


@wraps(multiply_async)
def wrapped_async(*arguments, **named):
    return multiply_async(*arguments, **named)


class Doubler:
    async def __call__(self, value: int) -> int:
        return value * 2

    def double(self, value: "int") -> int:
        return value * 2


@pytest.mark.parametrize(
    "function",
    [multiply_async, wrapped_async, Doubler(), Doubler().double, partial(multiply, factor=2)],
)
def test_callables_of_each_kind_run_to_completion(function):
    assert call_tool(function, value="3") == 6


def test_async_tool_runs_inside_a_running_event_loop():
    async def notebook_cell():
        return call_tool(multiply_async, value=3)

    assert asyncio.run(notebook_cell()) == 6


def test_generators_are_consumed():
    def count(limit: int):
        yield from range(limit)

    async def count_async(limit: int):
        for index in range(limit):
            yield index

    assert call_tool(count, limit=2) == call_tool(count_async, limit=2) == [0, 1]


def test_partial_hides_its_bound_arguments_from_the_model():
    tool = lab.Tool(partial(multiply, factor=3))
    assert (tool.usage, tool.description) == ("multiply(value)", "Multiply a value.")
    with pytest.raises(TypeError, match="has no argument factor"):
        tool(lab.Workspace({}), {"value": 1, "factor": 100})


def test_pydantic_fields_supply_defaults_and_constraints():
    def search(
        query: str = Field(description="Words.", alias="q"),
        limit: int = Field(5, le=10),
        tags: list[str] = Field(default_factory=list),  # noqa: B008
        offset: Annotated[int, Field(ge=0)] = 1,
    ):
        return query, limit, tags, offset

    tool = lab.Tool(search)
    assert tool.usage == "search(query, limit=5, tags=[], offset=1)"
    assert tool.schema["properties"]["query"]["description"] == "Words."
    assert call_tool(search, query="a") == ("a", 5, [], 1)
    for invalid in ({"limit": 11}, {"offset": -1}):
        with pytest.raises(TypeError, match=f"bad argument {min(invalid)}"):
            call_tool(search, query="a", **invalid)


def test_workspace_parameter_may_be_keyword_only():
    def read(*, workspace: lab.Workspace, name: str):
        return workspace.read(name)

    assert call_tool(read, name="a") == "text"


def unknown_type(value: "Missing"): ...  # noqa: F821
def callback_type(value: Callable[[], int]): ...
def late_workspace(name: str, workspace: lab.Workspace): ...
def variadic(*values: int): ...


@pytest.mark.parametrize("function", [unknown_type, callback_type, late_workspace, variadic, dict])
def test_unsupported_signature_is_rejected_at_construction(function):
    with pytest.raises(InvalidInputError, match=f"{function.__name__} cannot be a tool"):
        lab.Tool(function)


class Address(BaseModel):
    postcode: int


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"address": {}}, "needs argument address.postcode"),
        ({"address": {"postcode": "x"}}, "got a bad argument address.postcode"),
        ({"address": 3}, "got a bad argument address"),
        ({"stops": [{"postcode": 1}, {}]}, "needs argument stops[1].postcode"),
    ],
)
def test_error_names_the_path_of_a_nested_argument(arguments, message):
    def ship(address: Address | bool | None = None, stops: tuple[Address, ...] = ()): ...

    with pytest.raises(TypeError) as error:
        call_tool(ship, **arguments)
    assert str(error.value).endswith(message)
