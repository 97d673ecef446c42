"""One pass of k-means over all rows: a map and combine in each block, and a reduce."""

from typing import NamedTuple

import numpy as np

from .._kernels.search import ROUNDING, SCATTER, WEIGHT, label_and_add_up
from ..blocks import Block
from ..checks import LARGEST_VALUE, as_points, require_finite

BlockTotals = tuple[np.ndarray, np.ndarray, np.ndarray]


def assign_and_total(centres: np.ndarray, block: Block) -> BlockTotals:
    """The totals for each centre, the rows' labels, and the row furthest from its centre."""
    points = as_points(block.points)
    totals, labels, furthest = label_and_add_up(points, block.row_weights(), centres)
    if not totals[:, SCATTER].sum() < LARGEST_VALUE**2 / 4:  # Any unusable value shows here.
        require_finite(points)
    small = labels.astype(np.min_scalar_type(len(centres)))  # They may cross a network.
    return totals, small, points[furthest : furthest + 1]


class KMeansPass(NamedTuple):
    """How all rows fall among `centres`. `remote` has each block's worst-fitted row."""

    centres: np.ndarray
    totals: np.ndarray
    labels: list[np.ndarray]
    remote: np.ndarray

    @property
    def sse(self) -> float:
        return float(self.totals[:, SCATTER].sum())

    def means(self) -> np.ndarray:
        """The next centres: those of the clusters that have any rows."""
        used = self.totals[:, WEIGHT] > 0
        return self.centres[used] + self.totals[used, :WEIGHT] / self.totals[used, WEIGHT, None]

    def gain(self) -> float:
        """How much moving the centres to their means lowers the SSE, beyond rounding."""
        totals = self.totals[self.totals[:, WEIGHT] > 0]
        gain = (totals[:, :WEIGHT] ** 2).sum(axis=1) @ (1 / totals[:, WEIGHT])
        return float(gain - ROUNDING * self.totals[:, WEIGHT] @ (self.centres**2).sum(axis=1))

    def largest_first(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The centres, weights and RMS distances of the clusters with rows, and the labels."""
        weights = self.totals[:, WEIGHT]
        order = np.argsort(-weights, kind="stable")
        positions, order = np.argsort(order).astype(np.int32), order[: np.count_nonzero(weights)]
        spreads = np.sqrt(self.totals[order, SCATTER] / weights[order])
        labels, at = np.empty(sum(map(len, self.labels)), np.int32), 0
        for part in self.labels:
            positions.take(part, out=labels[at : (at := at + len(part))], mode="clip")
        return self.centres[order], weights[order], spreads, labels


def reduce_totals(centres: np.ndarray, parts: list[BlockTotals]) -> KMeansPass:
    totals, labels, remote = zip(*parts, strict=True)
    return KMeansPass(
        centres, np.sum(totals, axis=0), list(labels), np.concatenate(remote, dtype=float)
    )
