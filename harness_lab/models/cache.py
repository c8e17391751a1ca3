"""`CachedModel` puts the recordings and the cache in front of a model; `load_model` builds one."""

import base64
from collections.abc import Callable, Sequence
from dataclasses import MISSING, asdict, fields
from typing import TYPE_CHECKING

from harness_lab import settings
from harness_lab.errors import InvalidInputError, PromptTooLong
from harness_lab.models.backend import Backend
from harness_lab.models.base import Capability, Json, Model, OnText, Reply, Request, Token
from harness_lab.models.ollama import Ollama
from harness_lab.models.openai_compatible import OpenAICompatible
from harness_lab.models.scripted import Scripted
from harness_lab.recordings import Effect, fetch_results

if TYPE_CHECKING:
    from harness_lab.models.base import Vectors


class CachedModel(Model):
    """A model that replays recorded and cached replies, and calls `model` for all others.

    Args:
        model: Any real model. The entries of a `Backend` are keyed by its server, name, digest
            and context window. Those of another model are keyed by its class and its `name`.
    """

    def __init__(self, model: Model) -> None:
        if isinstance(model, Scripted):
            raise InvalidInputError("The cache stores only real replies; use Scripted without it.")
        self.model, self.name, self.embedder = model, model.name, model.embedder
        self.context = model.context if isinstance(model, Backend) else None

    def __repr__(self) -> str:
        if isinstance(self.model, Backend):
            return f"load_model({self.name!r})"
        return f"CachedModel({self.model!r})"

    def get_capabilities(self) -> frozenset[Capability]:
        return self.model.get_capabilities()

    def complete(self, request: Request, on_text: OnText | None = None) -> Reply:
        def call_model(_: Sequence[Json]) -> list[Json]:
            try:
                reply = asdict(self.model.complete(request, on_text))
            except PromptTooLong as error:  # An outcome of the experiment, so it is replayed too.
                if isinstance(self.model, Backend) and self.model.sets_context:
                    return [{"too_long": str(error)}]
                raise
            return [{k: v for k, v in reply.items() if (v or k == "text") and k != "source"}]

        key_fields = {"context": self.context, **_get_non_default_fields(request)}
        [(result, source)] = fetch_results(self._build_effect(self.name, call_model), [key_fields])
        if "too_long" in result:
            raise PromptTooLong(result["too_long"])
        tokens = tuple(Token(**token) for token in result.pop("tokens", ()))
        reply = Reply(**result, tokens=tokens, source=source)
        if on_text and source != "live":
            on_text(reply.text)
        return reply

    def embed(self, texts: Sequence[str]) -> "Vectors":
        import numpy as np

        def call_model(requests: Sequence[Json]) -> list[Json]:
            vectors = self.model.embed([request["embed"] for request in requests]).astype("<f2")
            return [{"vector": base64.b64encode(vector.tobytes()).decode()} for vector in vectors]

        effect = self._build_effect(self.embedder, call_model)
        results = fetch_results(effect, [{"embed": text} for text in texts])
        buffers = (base64.b64decode(result["vector"]) for result, _ in results)
        return np.array([np.frombuffer(buffer, "<f2") for buffer in buffers], dtype=np.float32)

    def _build_effect(self, name: str, run: Callable[[Sequence[Json]], list[Json]]) -> Effect:
        model = self.model
        if isinstance(model, Backend):
            return Effect(model.namespace + name, lambda: model.identify_model(name), run)
        class_name = f"{type(model).__module__}.{type(model).__qualname__}"
        return Effect(f"{class_name} {model.name} {name}", lambda: ("", class_name), run)


def load_model(name: str | None = None, context: int | None = None) -> CachedModel:
    """Return a cached model on Ollama, or on the server at HARNESS_LAB_BASE_URL if that is set.

    No server is contacted until a request has no recording.

    Args:
        name: The model's name on the server. The default is HARNESS_LAB_MODEL, or else the
            default model of the course.
        context: The context window in tokens. The default is HARNESS_LAB_CONTEXT.
    """
    name = name or settings.get_model_name()
    if base_url := settings.get_base_url():
        return CachedModel(OpenAICompatible(name, base_url, context))
    return CachedModel(Ollama(name, context=context))


def _get_non_default_fields(request: Request) -> Json:
    """Return the fields that differ from their defaults, so that a new field keeps old keys."""
    values = {}
    for field in fields(request):
        value = getattr(request, field.name)
        if field.default is MISSING or (value != field.default and (value or field.default)):
            values[field.name] = float(value) if field.name == "temperature" else value
    return values
