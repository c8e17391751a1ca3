"""The harness: all configuration around the model, as one immutable value."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    field_validator,
    model_validator,
)

from harness_lab import registry
from harness_lab.errors import InvalidInputError
from harness_lab.tools.tool import Tool

Text = Annotated[str, StringConstraints(strip_whitespace=True)]
Name = Annotated[str, StringConstraints(pattern=r"^[\w-]+$")]
FormatName = Literal["plain", "fenced", "code", "terse", "react", "act", "json", "native", "blocks"]
RESERVED_TOOL_NAMES = ("finish", "python", "load_skill", "run_script", "delegate")


class FrozenModel(BaseModel):
    """An immutable pydantic model whose validation errors name the field."""

    model_config = ConfigDict(frozen=True, extra="forbid", arbitrary_types_allowed=True)

    def __init__(self, **fields: Any) -> None:
        try:
            super().__init__(**fields)
        except ValidationError as error:
            first = error.errors()[0]
            reason = first["msg"].removeprefix("Value error, ").rstrip(".")
            if first["type"] == "extra_forbidden":
                reason = f"no such field; use one of {', '.join(type(self).model_fields)}"
            path = ".".join(map(str, first["loc"]))
            raise InvalidInputError(f"{path}: {reason}.".removeprefix(": ")) from error

    def change(self, **fields: Any) -> Self:
        """Return a validated copy with `fields` replaced."""
        return type(self)(**{**dict(self), **fields})


class Turn(FrozenModel):
    """A step of a few-shot example. The action is Python, such as `read("a.txt")`."""

    action: Text
    thought: Text = ""
    observation: Text = ""


class Example(FrozenModel):
    """A few-shot example: the prompt `task`, its `files`, and the `turns` that solve it."""

    task: Text
    files: Mapping[str, str] = {}
    turns: tuple[Turn, ...] = Field(min_length=1)

    def __hash__(self) -> int:
        return hash(self.task)


class Skill(FrozenModel):
    """Instructions on demand: `description` is in every prompt, and `body` once it is loaded."""

    name: Name
    description: Text = Field(min_length=1)
    body: Text


class Subagent(FrozenModel):
    """An agent with its own system `prompt` and context. It shares the files and returns text."""

    name: Name
    description: Text = Field(min_length=1)
    prompt: Text
    tools: tuple[str, ...] | None = None  # a subset of the harness's; None means all
    examples: tuple[Example, ...] = ()


class Code(FrozenModel):
    """A script or a plugin. It runs in the sandbox."""

    name: Annotated[str, StringConstraints(pattern=r"^[\w-]+(/[\w-]+)?$")]
    source: Text


def _convert_code_mapping(value: object) -> object:
    if isinstance(value, Mapping):
        return [{"name": name, "source": source} for name, source in value.items()]
    return value


def _convert_tool(value: object) -> object:
    if isinstance(value, str):
        if value not in (built_in := registry.get_built_in_tools()):
            raise ValueError(f"there is no tool {value!r}; use one of {', '.join(built_in)}")
        return built_in[value]
    return Tool(value) if callable(value) and not isinstance(value, Tool) else value


class Harness(FrozenModel):
    """The prompts, tools, hooks and limits of an agent. `docs/harness.md` describes each field."""

    # The eight components.
    system_prompt: Text = ""
    guardrails: Text = ""
    memory: Text = ""
    tool_guidance: Text = ""
    skills: tuple[Skill, ...] = ()
    subagents: tuple[Subagent, ...] = ()
    scripts: Annotated[tuple[Code, ...], BeforeValidator(_convert_code_mapping)] = ()
    plugins: Annotated[tuple[Code, ...], BeforeValidator(_convert_code_mapping)] = ()
    # The action format, the tools and the context.
    format: FormatName = "plain"
    tools: tuple[Annotated[Tool, BeforeValidator(_convert_tool)], ...] = ()
    environment: Literal["in_memory", "process"] = "in_memory"
    context: Literal["keywords", "by_type"] = "keywords"  # the `ContextSelector`
    examples: tuple[Example, ...] = ()
    nearest_examples: int = Field(default=0, ge=0)  # show only the most similar; 0 shows all
    preview_files: bool = False  # show excerpts of the relevant files before the task
    retries: int = Field(default=0, ge=0)  # consecutive rollbacks of a failed step
    temperature: float = Field(default=0.0, ge=0, le=2)
    # Limits.
    max_steps: int = Field(default=6, ge=1)
    max_tokens: int = Field(default=20_000, ge=1)  # for a whole run, prompts and replies
    reply_tokens: int = Field(default=200, ge=1)
    observation_chars: int = Field(default=1_500, ge=1)
    history_chars: int = Field(default=0, ge=0)  # past this, earlier steps are compacted; 0: never

    if TYPE_CHECKING:  # fields also take lists, names and functions, which are converted

        def __init__(self, **fields: Any) -> None: ...

    @property
    def own_tools(self) -> list[str]:
        """The names of the tools that are not built in, and therefore cannot be serialized."""
        built_in = registry.get_built_in_tools()
        return [tool.name for tool in self.tools if built_in.get(tool.name) != tool]

    @field_validator("skills", "subagents", "scripts", "plugins")
    @classmethod
    def _sort_by_name(cls, parts: tuple[Any, ...]) -> tuple[Any, ...]:
        """Use the order of a harness directory, so that saving and loading changes no prompt."""
        if len({part.name.casefold() for part in parts}) < len(parts):
            raise ValueError("two have the same name; rename one")
        return tuple(sorted(parts, key=lambda part: part.name))

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        names = [tool.name for tool in self.tools]
        for name in names:
            if name in RESERVED_TOOL_NAMES or names.count(name) > 1:
                raise ValueError(f"the tool name {name!r} is taken; rename the function")
        for subagent in self.subagents:
            if unknown := set(subagent.tools or ()) - set(names):
                raise ValueError(f"{subagent.name} needs {min(unknown)!r}; add it to `tools`")
        if self.format == "plain" and (self.tools or self.skills or self.subagents or self.scripts):
            raise ValueError("the plain format cannot act; set `format` to code, react or json")
        if nested := [plugin.name for plugin in self.plugins if "/" in plugin.name]:
            raise ValueError(f"the plugin name {nested[0]!r} has a slash; rename it")
        return self
