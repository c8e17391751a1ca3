"""A hard limit on model calls and tokens, shared by several models and threads."""

import hashlib
import json
import logging
import math
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import pandas as pd

from harness_lab.errors import Unavailable
from harness_lab.evaluation.jobs import BudgetExceededError, wait_for_earlier_jobs
from harness_lab.models.base import Capability, Model, OnText, Reply, Request
from harness_lab.optimizers.journal import read_reply, write_reply

if TYPE_CHECKING:
    from harness_lab.models.base import Vectors

logger = logging.getLogger(__name__)
# Guards every budget's counters. It is not an attribute, so that results can be pickled.
_request_finished = threading.Condition()


class Budget:
    """Counts model calls and tokens, and refuses a request that could exceed either limit.

    Identical requests are sent and counted once, also across threads and resumed runs.

    Args:
        calls: The maximum number of model calls.
        tokens: The maximum number of prompt and reply tokens.
        journal: An SQLite file that stores each reply, so that an interrupted run can resume.
    """

    def __init__(
        self, calls: float = math.inf, tokens: float = math.inf, journal: Path | None = None
    ) -> None:
        self.max_calls, self.max_tokens, self.journal = calls, tokens, journal
        self.calls = self.tokens = 0
        self.exhausted = False  # whether a request has been refused
        self._replies: dict[str, Reply] = {}
        self._roles: dict[str, str] = {}
        self._reserved_tokens: dict[str, int] = {}  # by key, for each request in flight

    def meter(self, model: Model, role: str) -> Model:
        """Return a wrapper that charges the model's calls to this budget.

        Args:
            model: The model to wrap.
            role: The row of `cost` that its calls are added to.
        """
        return _MeteredModel(self, model, role)

    @contextmanager
    def stop_when_exhausted(
        self, reserved_calls: float = 0, reserved_tokens: float = 0
    ) -> Iterator[None]:
        """Leave the block, without an error, at the first request that is refused.

        Args:
            reserved_calls: Calls that the block must leave unspent.
            reserved_tokens: Tokens that the block must leave unspent.
        """
        limits, was_exhausted = (self.max_calls, self.max_tokens), self.exhausted
        self.max_calls, self.max_tokens = limits[0] - reserved_calls, limits[1] - reserved_tokens
        self.exhausted = False
        try:
            yield
        except Unavailable as error:
            if not self.exhausted:
                raise
            logger.info("%s", error)
        finally:
            self.max_calls, self.max_tokens = limits
            self.exhausted |= was_exhausted

    @property
    def sources(self) -> Counter[str]:
        """The number of replies from each source."""
        return Counter(reply.source for reply in self._replies.values())

    @property
    def cost(self) -> pd.DataFrame:
        """Calls, tokens and model latency in seconds, with a row for each role."""
        rows = [
            (self._roles[key], 1, reply.prompt_tokens + reply.reply_tokens, reply.seconds)
            for key, reply in self._replies.items()
        ]
        table = pd.DataFrame(rows, columns=["role", "calls", "tokens", "seconds"])
        table = table.groupby("role").sum().rename_axis(None)
        table.loc["total"] = table.sum()
        return table.astype(float).round().astype(int)

    def _complete_request(
        self, model: Model, role: str, request: Request, on_text: OnText | None
    ) -> Reply:
        serialized = json.dumps([model.name, asdict(request)]).encode()
        key = hashlib.sha256(serialized).hexdigest()
        # A token is at least one byte, so this is an upper bound that needs no tokenizer.
        token_bound = len(serialized) + request.max_tokens
        wait_for_earlier_jobs(self._can_overtake)
        with _request_finished:
            # A request in flight may be this one, or may use less than it reserved.
            while key not in self._replies and (
                key in self._reserved_tokens or not self._has_capacity(token_bound)
            ):
                if not self._reserved_tokens:
                    self._refuse_request(token_bound)
                _request_finished.wait()
            if key in self._replies:
                return self._replies[key]
            self._reserved_tokens[key] = token_bound
        reply = None
        try:
            if not (self.journal and (reply := read_reply(self.journal, key))):
                reply = model.complete(request, on_text)
                if self.journal:
                    write_reply(self.journal, key, reply)
            return reply
        finally:
            with _request_finished:
                if reply:
                    self._replies[key], self._roles[key] = reply, role
                    self.calls += 1
                    self.tokens += reply.prompt_tokens + reply.reply_tokens
                del self._reserved_tokens[key]
                _request_finished.notify_all()

    def _has_capacity(self, token_bound: int) -> bool:
        return (
            self.calls + len(self._reserved_tokens) + 1 <= self.max_calls
            and self.tokens + sum(self._reserved_tokens.values()) + token_bound <= self.max_tokens
        )

    def _can_overtake(self, earlier_calls: float) -> bool:
        """Whether one more call leaves enough for earlier jobs that may make `earlier_calls`.

        The size of their future prompts is unknown, so under a token limit no job overtakes.
        """
        with _request_finished:
            call_count = self.calls + len(self._reserved_tokens) + earlier_calls + 1
        return math.isinf(self.max_tokens) and call_count <= self.max_calls

    def _refuse_request(self, token_bound: int) -> NoReturn:
        self.exhausted = True
        usage = f"call_count={self.calls}, max_calls={self.max_calls}"
        if self.calls + 1 <= self.max_calls:
            usage = (
                f"token_count={self.tokens}, request_tokens<={token_bound}, "
                f"max_tokens={self.max_tokens:.0f}"
            )
        raise BudgetExceededError(
            f"The next request would exceed the budget: {usage}. Raise the limit to continue."
        )


class _MeteredModel(Model):
    def __init__(self, budget: Budget, model: Model, role: str) -> None:
        self.name, self.embedder = model.name, model.embedder
        self._budget, self._model, self._role = budget, model, role

    def complete(self, request: Request, on_text: OnText | None = None) -> Reply:
        return self._budget._complete_request(self._model, self._role, request, on_text)

    def embed(self, texts: Sequence[str]) -> "Vectors":
        return self._model.embed(texts)

    def get_capabilities(self) -> frozenset[Capability]:
        return self._model.get_capabilities()

    def __reduce__(self) -> NoReturn:
        raise TypeError("A Budget cannot count calls in another process; use jobs, not scheduler.")
