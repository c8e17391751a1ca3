"""The memory timings in docs/benchmarks.md: `python benchmarks/memory.py`. Needs no Ollama.

The vectors are random, so that the timings exclude embedding.
"""

import statistics
import tempfile
import timeit
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

import harness_lab as lab

if TYPE_CHECKING:
    from harness_lab.models.base import Vectors

RNG = np.random.default_rng(0)


class RandomEmbedder(lab.Scripted):
    def embed(self, texts: Sequence[str]) -> "Vectors":
        vectors = RNG.standard_normal((len(texts), 384), np.float32)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        return vectors


def measure_milliseconds(run: Callable[[], object], repeat: int) -> float:
    return 1000 * statistics.median(timeit.repeat(run, number=1, repeat=repeat))


def benchmark_memory(path: Path, count: int) -> None:
    model, start = RandomEmbedder([]), datetime(2025, 1, 1, tzinfo=UTC)
    with lab.Memory(path, "me", model) as memory:
        memory.extend((f"{n}", start + timedelta(minutes=n), RNG.random()) for n in range(count))
        vectors, [query] = model.embed([""] * count), model.embed([""])
        numpy_ms = measure_milliseconds(lambda: np.argpartition(vectors @ query, -3)[-3:], 101)
        recall_ms = measure_milliseconds(lambda: memory.recall("?"), 101)
        add_recall_ms = measure_milliseconds(
            lambda: (memory.add("new", importance=0.5), memory.recall("?")), 21
        )
    open_ms = measure_milliseconds(lambda: lab.Memory(path, "me", model).close(), 5)
    print(
        f"{count} notes: recall {recall_ms:.2f} ms, NumPy {numpy_ms:.2f} ms "
        f"({recall_ms / numpy_ms:.1f}x); "
        f"add and recall {add_recall_ms:.1f} ms; open {open_ms:.0f} ms"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        for size in (1_000, 100_000):
            benchmark_memory(Path(directory, f"{size}.db"), size)
