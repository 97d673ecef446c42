"""Minimum-variance canopies, the seeding phase of MVC-Kmeans."""

from typing import NamedTuple

import numpy as np

from .compiled import kernel
from .kmeans import ROUNDING
from .search import WEIGHT, add_up, label, squared_distance

SHRINK = 0.8


class Canopies(NamedTuple):
    """In order of choice: the points chosen, and their members' means and total weights."""

    centres: np.ndarray
    means: np.ndarray
    weights: np.ndarray


@kernel
def distance_moments(
    points: np.ndarray, weights: np.ndarray, stride: int
) -> tuple[np.ndarray, np.ndarray]:
    """The mean (h) and variance of each point's distances to every `stride`-th other point."""
    means, variances = np.zeros(len(points)), np.zeros(len(points))
    for i in range(len(points)):
        weight = first = second = 0.0
        for j in range(0, len(points), stride):
            if j != i:
                squared = squared_distance(points, i, points, j)
                weight += weights[j]
                first += weights[j] * np.sqrt(squared)
                second += weights[j] * squared
        if weight > 0:
            means[i] = first / weight
            variances[i] = second / weight - means[i] ** 2
    return means, variances


@kernel
def pick_centres(
    points: np.ndarray, candidates: np.ndarray, tight: float, wanted: int, floor: float
) -> tuple[np.ndarray, float]:
    """Take candidates in order, passing over those within T2 (`tight`) of one already taken.

    T2 shrinks until `wanted` have been taken or none is further than `floor` from them.
    Returns their rows, and the last T2.
    """
    chosen, gaps = np.zeros(len(candidates), np.int64), np.zeros(len(candidates))
    compared = np.zeros(len(candidates), np.int64)  # With how many of the chosen, so far
    count, most = 0, len(candidates)
    while True:
        widest = 0.0
        for place in range(len(candidates)):
            gap = gaps[place] if compared[place] else np.inf
            while compared[place] < count and gap >= tight * tight:
                centre = chosen[compared[place]]
                gap = min(gap, squared_distance(points, candidates[place], points, centre))
                compared[place] += 1
            gaps[place] = gap
            if gap >= tight * tight and gap > floor:
                chosen[count] = candidates[place]
                count += 1
                if count == most:
                    return chosen[:count], tight
            else:
                widest = max(widest, gap)
        if count >= wanted or widest <= floor:
            return chosen[:count], tight
        # In many dimensions, one step of T2 can turn nearly every point into a centre.
        tight, most = min(tight, np.sqrt(widest)) * SHRINK, 2 * wanted


class Survey:
    """Points (float64) with the distance statistics from which their canopies follow.

    Two things bound the work. Distances are taken to at most `references` evenly spaced points.
    And with `picked` (rows, and the chances they had), the other points are only members.
    """

    def __init__(
        self,
        points: np.ndarray,
        weights: np.ndarray,
        references: int,
        picked: tuple[np.ndarray, np.ndarray] | None = None,
    ) -> None:
        self.points, self.weights = points, weights
        if picked:
            rows, chances = picked
            points, weights = points[rows], weights[rows] / chances
        self.surveyed = points
        self.means, variances = distance_moments(points, weights, -(-len(points) // references))
        self.order = np.argsort(variances, kind="stable")
        self.average = float(np.average(self.means, weights=weights))  # h_AV

    def canopies(
        self, wanted: int = 1, noise_rule: bool = True, bounded: bool = True, start: float = 1
    ) -> Canopies:
        """At least `wanted` canopies, if there are that many distinct candidates.

        noise_rule : points whose mean distance is above average cannot be centres.
        bounded : points beyond T1 of every centre are in no canopy.
        start : the first T2, as a multiple of h_AV.
        """
        candidates = self.order
        if noise_rule:
            candidates = candidates[self.means[candidates] <= self.average * (1 + 1e-12)]
        floor = ROUNDING * float(self.points[0] @ self.points[0])
        rows, tight = pick_centres(self.surveyed, candidates, start * self.average, wanted, floor)
        centres = self.surveyed[rows]
        labels, distances = label(self.points, centres)
        weights = self.weights * (distances <= (2 * tight) ** 2) if bounded else self.weights
        totals = add_up(self.points, weights, centres, labels, distances)
        masses = totals[:, WEIGHT].copy()
        return Canopies(centres, centres + totals[:, :WEIGHT] / masses[:, None], masses)
