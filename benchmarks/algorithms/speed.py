"""Time, beside the peers. Each function runs in a process with a set number of threads."""

from collections.abc import Callable
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
from sklearn.cluster import KMeans

from clustering.algorithms import DACluStream, MVCKMeans, warm

from . import data
from .peers import BetulaStream, mini_batch
from .scoring import ssq

REPEATS = 5
Row = list[object]


def _batch_seconds(model: Any, batches: list[np.ndarray], read_shapes: bool) -> list[float]:
    seconds = []
    for batch in batches:
        began = perf_counter()
        model.partial_fit(batch)
        if read_shapes:
            _ = model.cluster_centers_
        seconds.append(perf_counter() - began)
    return seconds[1:]


def learning_rates(folder: Path, threads: int) -> list[Row]:
    """Millions of profiles a second after the first batch, from each batch's best time."""
    sides: list[tuple[Callable[[int], Any], bool]] = [
        (DACluStream, False),
        (BetulaStream, False),
        (DACluStream, True),
        (BetulaStream, True),
        (mini_batch, True),
    ]
    rows = []
    for stream in data.streams(folder):
        if stream.points.shape[1] != 24:
            continue
        seconds = [
            [_batch_seconds(make(stream.k), stream.batches, read) for make, read in sides]
            for _ in range(REPEATS)
        ]
        rates = (len(stream.points) - data.BATCH) / np.min(seconds, axis=0).sum(axis=1) / 1e6
        row: Row = [stream.name, threads]
        for ours, theirs in (rates[:2], rates[2:4]):
            row += [f"{ours:.1f}", f"{theirs:.1f}", f"**{ours / theirs:.2f}**"]
        rows.append([*row, f"{rates[4]:.1f}"])
    return rows


def _fit(model: Any, points: np.ndarray) -> tuple[float, float]:
    began = perf_counter()
    model.fit(points)
    return perf_counter() - began, ssq(points, model.cluster_centers_)


def offline_times(folder: Path, threads: int) -> list[Row]:
    """Median seconds and SSE, seeding included. Each thread count has seeds of its own."""
    warm()
    cambridge = data.profiles(folder, "cambridge_estates")[0][: data.PAPER_ROWS]
    swiss = data.profiles(folder, "swiss_households")[0]
    rows: list[Row] = []
    for points, k, runs in ((cambridge, 10, 5), (cambridge, 100, 3), (swiss, 10, 5)):
        results = [
            [_fit(make(k, random_state=seed), points) for make in (MVCKMeans, KMeans)]
            for seed in range(threads * 10, threads * 10 + runs)
        ]
        (ours, our_sse), (theirs, their_sse) = np.median(results, axis=0)
        times = [f"{ours:.3f}", f"{theirs:.3f}", f"**{theirs / ours:.1f}**"]
        rows.append([f"{len(points):,}", k, threads, *times, f"{our_sse / their_sse:.4f}"])
    large = np.tile(cambridge, (7, 1))
    rows.append([f"{len(large):,}", 10, threads, f"{_fit(MVCKMeans(10), large)[0]:.3f}", *"   "])
    return rows
