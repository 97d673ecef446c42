"""MVC-Kmeans on the labelled sets: its SSE with the true k, and the k that it recommends."""

from pathlib import Path

import numpy as np
from sklearn.cluster import KMeans

from clustering.algorithms import MVCKMeans

from . import data
from .report import table


def run(folder: Path) -> None:
    rows = []
    for name in data.UCI_SETS + data.SIMULATED_SETS:
        points, classes = data.labelled(folder, name)
        k = int(classes.max()) + 1
        best = KMeans(k, n_init=10, random_state=0).fit(points).inertia_
        ratios = [MVCKMeans(k, seed).fit(points).inertia_ / best for seed in range(10)]
        swept = MVCKMeans().fit(points)
        sse = f"{np.median(ratios):.4f}", f"{max(ratios):.4f}"
        rows.append([name, k, *sse, swept.n_clusters_, swept.paper_k_])
    table(
        "MVC-Kmeans against the best of ten k-means++ starts",
        ["Set", "True k", "SSE ratio: median", "Worst of 10 seeds", "Recommended k", "Paper's k"],
        rows,
    )
