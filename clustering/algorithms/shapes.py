"""The macro step: from weighted micro-clusters to shapes that keep their identity."""

from typing import NamedTuple

import numpy as np

from .kmeans import add_seeds, improve, kmeans, lloyd
from .pairs import ward
from .search import label

# A shape is only given up for another that saves this share of an average shape's SSQ.
MARGIN = 0.15
# Scatter inside micro-clusters counts for little in that SSQ, since no choice of shapes can lower
# it; but enough that noise alone does not move a shape.
WITHIN_SHARE = 0.05
TOLERANCE = 1e-2
FIRST_STARTS = 5
FIRST_WORK = 30_000  # Distances per step, over all starts
PAPER_DRAWS = 3000


class Shapes(NamedTuple):
    centres: np.ndarray
    weights: np.ndarray
    ids: np.ndarray
    issued: int  # The highest id so far

    @classmethod
    def none(cls, dimensions: int) -> "Shapes":
        return cls(np.zeros((0, dimensions)), np.zeros(0), np.zeros(0, np.int64), 0)

    def followed_by(self, centres: np.ndarray, weights: np.ndarray, ids: np.ndarray) -> "Shapes":
        """The next shapes. Those of no weight are dropped, and those with id 0 get a new one."""
        if np.count_nonzero(weights) < len(weights):
            centres, weights, ids = centres[weights > 0], weights[weights > 0], ids[weights > 0]
        issued = self.issued + len(ids) - int(np.count_nonzero(ids))
        if issued > self.issued:
            ids = ids.copy()
            ids[ids == 0] = range(self.issued + 1, issued + 1)
        return Shapes(centres, weights, ids, issued)


def follow(
    shapes: Shapes,
    points: np.ndarray,
    weights: np.ndarray,
    within: float,
    k: int,
    seed: int,
    retire: bool,
) -> Shapes:
    """Let the shapes drift to fit the points, and replace one where that is clearly better.

    `within` is the sum of squares inside the points, when they are micro-clusters.
    The replacement takes the old shape's position, and a new id unless `retire` is false.
    """
    centres, ids, patience = shapes.centres.copy(), shapes.ids, 1
    if len(centres) != k:
        centres, ids = _resize(shapes, points, weights, k, seed)
        patience = k if len(centres) != len(shapes.centres) else 1
    _, masses, stayed = improve(
        points, weights, centres, patience, MARGIN, WITHIN_SHARE * within, TOLERANCE, seed
    )
    return shapes.followed_by(centres, masses, ids * stayed if retire else ids)


def _resize(
    shapes: Shapes, points: np.ndarray, weights: np.ndarray, k: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    centres, masses = shapes.centres.copy(), shapes.weights.copy()
    if len(centres) > k:
        ward(centres, masses, k)
        return centres[masses > 0], shapes.ids[masses > 0]
    old, rng = len(centres), np.random.default_rng(seed)
    if not old:
        starts = min(1 + FIRST_WORK // (len(points) * k), FIRST_STARTS)
        centres = heaviest_first(kmeans(points, weights, k, seed, starts), points, weights)[0]
    while True:
        centres = add_seeds(points, weights, centres, k, rng)
        # A shape that would lose all its points to new ones becomes the nearest of them.
        idle = np.setdiff1d(np.arange(old), label(points, centres)[0])
        if not len(idle) or len(centres) == old:
            return centres, np.pad(shapes.ids, (0, len(centres) - old))
        heir = old + label(centres[idle[:1]], centres[old:])[0][0]
        centres[idle[0]] = centres[heir]
        centres = np.delete(centres, heir, axis=0)


def heaviest_first(
    centres: np.ndarray, points: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The centres in that order, and the weight of the points nearest to each."""
    masses = np.bincount(label(points, centres)[0], weights, len(centres))
    order = np.argsort(-masses, kind="stable")
    return centres[order], masses[order]


def redraw(
    shapes: Shapes, points: np.ndarray, counts: np.ndarray, weights: np.ndarray, k: int, seed: int
) -> Shapes:
    """The paper's macro step: k-means on draws by count, from random seeds. All shapes are new."""
    rng, odds = np.random.default_rng(seed), counts / counts.sum()
    draws = rng.multinomial(PAPER_DRAWS, odds).astype(np.float64)
    centres = points[rng.choice(len(points), min(k, len(points)), replace=False, p=odds)]
    lloyd(points, draws, centres, np.zeros(len(points), np.int32), 0.0)
    centres, masses = heaviest_first(centres, points, weights)
    return shapes.followed_by(centres, masses, np.zeros(len(centres), np.int64))
