"""Scores of a model on a stream, taken outside the model."""

from typing import Any, NamedTuple

import numpy as np

from clustering.algorithms import nearest


class Scores(NamedTuple):
    """One entry for each batch after the first.

    next_batch : SSQ against the shapes from before the batch was learned.
    same_batch : SSQ against those from after.
    kept : the share of the batch's rows whose shape has the same id before and after.
    """

    next_batch: np.ndarray
    same_batch: np.ndarray
    kept: np.ndarray


def ssq(points: np.ndarray, centres: np.ndarray) -> float:
    return float(nearest(points, centres)[1].sum())


def follow(model: Any, batches: list[np.ndarray]) -> Scores:
    def learn(batch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        model.partial_fit(batch)
        centres = np.array(model.cluster_centers_)
        return centres, getattr(model, "cluster_ids_", np.arange(len(centres)))

    rows, (centres, ids) = [], learn(batches[0])
    for batch in batches[1:]:
        labels, before = nearest(batch, centres)
        names = ids[labels]
        centres, ids = learn(batch)
        labels, after = nearest(batch, centres)
        rows.append((before.sum(), after.sum(), np.mean(ids[labels] == names)))
    return Scores(*np.transpose(rows))
