"""A trace for solvers that call the model directly, without the agent loop."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from harness_lab.agent.task import Task
from harness_lab.agent.trace import Step, Stop, Trace
from harness_lab.models.base import Capability, Model, OnText, Reply, Request

if TYPE_CHECKING:
    from harness_lab.models.base import Vectors


class Tracer(Model):
    """Wraps `model`, and records each call as a step of a run on `task`."""

    def __init__(self, model: Model, task: Task) -> None:
        self.name, self.embedder, self._model = model.name, model.embedder, model
        self._task = task.without_scorer()
        self._steps: list[Step] = []

    def complete(self, request: Request, on_text: OnText | None = None) -> Reply:
        reply = self._model.complete(request, on_text)
        self._steps.append(Step(request, reply, self._task.files, thought=reply.text))
        return reply

    def get_capabilities(self) -> frozenset[Capability]:
        return self._model.get_capabilities()

    def embed(self, texts: Sequence[str]) -> "Vectors":
        return self._model.embed(texts)

    def finish(self, answer: str | None, stop: Stop = Stop.FINISHED) -> Trace:
        """Return the trace of the calls so far, with this `answer` and `stop` reason."""
        return Trace(self._task, self._task.files, tuple(self._steps), answer, stop)
