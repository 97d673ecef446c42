"""The peers, behind the two members that the benchmarks use: partial_fit and cluster_centers_."""

import numpy as np
from betula_cluster import Betula
from river.cluster import CluStream
from sklearn.cluster import MiniBatchKMeans

from .data import BATCH


class BetulaStream:
    """100 leaves and a half-life of one batch. The macro step runs when the centres are read."""

    def __init__(self, k: int, random_state: int = 0) -> None:
        self.model = Betula(
            n_clusters=k,
            method="kmeans",
            feature="spherical",
            max_leaves=100,
            decay=0.5,
            seed=random_state,
        )
        self.partial_fit = self.model.partial_fit

    @property
    def cluster_centers_(self) -> np.ndarray:
        self.model.partial_fit()
        return self.model.cluster_centers_


def mini_batch(k: int, random_state: int = 0) -> MiniBatchKMeans:
    return MiniBatchKMeans(k, batch_size=BATCH, compute_labels=False, random_state=random_state)


class RiverStream:
    """River's CluStream, with a macro step after each batch."""

    def __init__(self, k: int, random_state: int = 0) -> None:
        # Its default seeds lie mostly outside [0, 1], which makes its SSQ far worse.
        self.model = CluStream(k, 150, time_gap=BATCH, seed=random_state, mu=0.5, sigma=0.1)

    def partial_fit(self, points: np.ndarray) -> None:
        for point in points.tolist():
            self.model.learn_one(dict(enumerate(point)))

    @property
    def cluster_centers_(self) -> np.ndarray:
        return np.array([list(centre.values()) for centre in self.model.centers.values()])
