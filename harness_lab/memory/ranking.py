"""The retrieval score of Generative Agents (Park et al., 2023), vectorized over all notes."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from harness_lab.memory.store import NoteStore

if TYPE_CHECKING:
    from harness_lab.models.base import Vectors

Array = np.ndarray[Any, Any]
HOURLY_RECENCY_DECAY = 0.995


class ScoreComponents(NamedTuple):
    """The three components of a retrieval score, or their weights."""

    recency: float
    importance: float
    relevance: float


def normalize_min_max(values: Array, reference: Array) -> Array:
    """Scale `values` so that `reference` spans 0 to 1. Return 0.5 if `reference` is constant."""
    low, high = reference.min(), reference.max()
    return (values - low) / (high - low) if high - low > 1e-6 else np.full_like(values, 0.5)


class NoteIndex:
    """An in-memory copy of the vectors in `store`, updated incrementally."""

    def __init__(self, store: NoteStore) -> None:
        self._store, self._revision = store, (-1, -1)
        self.ids: Array = np.empty(0, np.int64)
        self._vectors: Vectors = np.empty((0, 0), np.float32)  # has spare capacity

    def search(
        self, query: "Vectors", k: int, weights: ScoreComponents
    ) -> list[tuple[int, float, ScoreComponents]]:
        """Return the id, score and components of the top `k` notes for the embedding `query`."""
        if not len(self.ids):
            return []
        cosines = self._vectors[: len(self.ids)] @ query
        approximate_scores = np.dot(
            weights[:2], self._static_components
        ) + weights.relevance * normalize_min_max(cosines, cosines)
        threshold_index = max(len(approximate_scores) - k, 0)
        candidates = np.flatnonzero(
            approximate_scores
            >= np.partition(approximate_scores, threshold_index)[threshold_index]
            - 1e-4 * sum(weights)
        )
        # Rescore in double precision, so that near ties rank the same on every processor.
        exact_cosines = self._vectors[candidates].astype(float) @ query.astype(float)
        components = np.vstack(
            [
                self._static_components[:, candidates],
                normalize_min_max(exact_cosines, cosines).clip(0, 1),
            ]
        )
        scores = (np.array(weights)[:, None] * components).sum(axis=0)
        order = np.lexsort((-candidates, -scores))[:k]  # The later note wins a tie.
        return [
            (
                int(self.ids[candidates[i]]),
                float(scores[i]),
                ScoreComponents(*components[:, i].tolist()),
            )
            for i in order
        ]

    def refresh(self) -> None:
        """Synchronize with the store. The caller must hold a transaction."""
        vectors, count = self._vectors, len(self.ids)
        if (revision := self._store.get_revision()) != self._revision:
            rows = self._store.list_active_rows()
            if not (kept := np.isin(self.ids, rows["id"])).all():
                vectors, count = vectors[:count][kept], kept.sum()
        elif len(added := self._store.list_active_rows(after=int(self.ids[-1]) if count else 0)):
            rows = np.concatenate([self._rows, added])
        else:
            return
        ids = rows["id"]
        if new_ids := ids[count:].tolist():  # Ids increase, so new ones come last.
            new_vectors = self._store.get_vectors(new_ids)
            if len(vectors) < len(ids):
                old_vectors, vectors = (
                    vectors,
                    np.empty((len(ids) * 5 // 4, new_vectors.shape[1]), np.float32),
                )
                vectors[:count] = old_vectors[:count].reshape(count, new_vectors.shape[1])
            vectors[count : len(ids)] = new_vectors
        if len(ids):
            # Normalization cancels the time since the newest note, so the clock is not needed.
            recency = HOURLY_RECENCY_DECAY ** ((rows["used"].max() - rows["used"]) / 3600)
            static_components = [
                normalize_min_max(component, component)
                for component in (recency, rows["importance"])
            ]
            self._static_components = np.array(static_components, np.float32)
        self.ids, self._vectors, self._revision = ids, vectors, revision
        self._rows: Array = rows
