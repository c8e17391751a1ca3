"""PyTorch steps on a reference model's weights, cached in the same store as model replies."""

import functools
import inspect
import json
import symtable
import textwrap
import time
from collections.abc import Callable, Iterator, Sequence
from importlib import import_module, metadata
from typing import Any

from harness_lab import settings
from harness_lab.errors import InvalidInputError, Unavailable
from harness_lab.models.base import Json, Source
from harness_lab.models.install import REFERENCE_MODELS, ReferenceModel, download_checkpoint
from harness_lab.recordings import Effect, fetch_results


def on_weights(function: Callable[..., Any]) -> Callable[..., tuple[Any, Source]]:
    """Cache a function that runs on a model's PyTorch weights.

    The weights are those of `harness-lab-135m` if that is the selected model, and otherwise those
    of `harness-lab-360m`. Each live call loads a new network, so training affects no other call.

    Args:
        function: Called as `function(network, tokenizer, *arguments)`. Its arguments and its
            result must be JSON-serializable.

    Returns:
        A function of `*arguments` that returns the result and its source.
    """

    @functools.wraps(function)
    def run_step(*arguments: Any) -> tuple[Any, Source]:
        name = settings.get_model_name()
        model = REFERENCE_MODELS[
            name if name == settings.SMOLLM2_135M_MODEL else "harness-lab-360m"
        ]

        def run_live(_: Sequence[Json]) -> list[Json]:
            start_time = time.monotonic()
            value = _to_json(function(*_load_network(model), *arguments), "Its result")
            return [{"value": value, "seconds": round(time.monotonic() - start_time, 1)}]

        request = {
            "recipe": _collect_sources(function),
            "arguments": _to_json(arguments, "An argument"),
        }
        effect = Effect(model.repository, _identify_backend, run_live)
        [(result, source)] = fetch_results(effect, [request])
        return result["value"], source

    return run_step


def _collect_sources(function: Callable[..., Any]) -> Json:
    """Return the source of `function` and the helpers and data that it uses, for the cache key."""
    sources: Json = {}
    pending = [(function.__name__, function)]
    while pending:
        name, value = pending.pop()
        if name in sources or inspect.ismodule(value):
            continue
        if not callable(value):
            sources[name] = _to_json(value, name)
        elif inspect.isfunction(value) and value.__module__ == function.__module__:
            sources[name] = source = textwrap.dedent(inspect.getsource(value)).strip()
            scopes = symtable.symtable(source, name, "exec").get_children()
            names = {used for scope in scopes for used in _find_global_names(scope)}
            pending += [(n, value.__globals__[n]) for n in names if n in value.__globals__]
            pending += inspect.getclosurevars(value).nonlocals.items()
    return dict(sorted(sources.items()))


def _find_global_names(scope: symtable.SymbolTable) -> Iterator[str]:
    yield from (symbol.get_name() for symbol in scope.get_symbols() if symbol.is_global())
    for child in scope.get_children():
        yield from _find_global_names(child)


def _to_json(value: object, description: str) -> Any:
    try:
        return json.loads(json.dumps(value))
    except TypeError as error:
        raise InvalidInputError(
            f"{description} cannot be recorded ({error}); use strings, numbers, lists and dicts."
        ) from error


def _identify_backend() -> tuple[str, str]:
    try:
        torch_version, *_ = [metadata.version(name) for name in ("torch", "transformers", "peft")]
    except metadata.PackageNotFoundError as error:
        raise Unavailable(
            "Running this step live needs PyTorch; in a cell, run "
            "`%pip install torch transformers peft`, and restart the kernel."
        ) from error
    return "float32", f"torch {torch_version}"


def _load_network(model: ReferenceModel) -> tuple[Any, Any]:
    transformers, checkpoint = import_module("transformers"), download_checkpoint(model)
    transformers.logging.disable_progress_bar()
    network = transformers.AutoModelForCausalLM.from_pretrained(checkpoint, dtype="float32")
    tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint, padding_side="left")
    return network.requires_grad_(False), tokenizer
