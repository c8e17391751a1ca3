"""The implementations that a harness selects by name.

The core defines the interfaces and imports none of these. Each is imported at its first use.
"""

from collections.abc import Mapping
from functools import cache
from pkgutil import resolve_name
from typing import Any

ENVIRONMENTS = {
    "in_memory": "harness_lab.environments.in_memory:InMemoryEnvironment",
    "process": "harness_lab.environments.process:ProcessEnvironment",
}
CONTEXT_SELECTORS = {
    "keywords": "harness_lab.context.selector:KeywordSelector",
    "by_type": "harness_lab.context.by_type.selector:FileTypeSelector",
}


@cache
def get_environment_class(name: str) -> Any:
    """Return the `Environment` subclass that is registered as `name`."""
    return resolve_name(ENVIRONMENTS[name])


@cache
def get_selector_class(name: str) -> Any:
    """Return the `ContextSelector` class that is registered as `name`."""
    return resolve_name(CONTEXT_SELECTORS[name])


@cache
def get_built_in_tools() -> Mapping[str, Any]:
    """Return the built-in `Tool` objects by name."""
    return dict(resolve_name("harness_lab.tools.built_in:BUILT_IN_TOOLS"))


def load_default_model() -> Any:
    """Return the `Model` that the user's settings select."""
    return resolve_name("harness_lab:load_model")()
