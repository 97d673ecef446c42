"""From blocks to k-means seeds: local canopies on the engine, then global ones."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .blocks import Block
from .canopy import Canopies, Survey
from .checks import as_points, require_finite
from .kmeans import add_seeds, improve
from .pairs import ward
from .search import label

PARTITION_ROWS = 2048
REFERENCES = 64
CANOPIES_PER_SEED = 4
LEAST_LOCAL_CANOPIES, LEAST_GLOBAL_CANOPIES = 128, 40
# From T2 = h_AV, each of thousands of odd days would be a global canopy of its own.
WIDE_START = 3.0


class Partition(NamedTuple):
    """A bounded part of one block's sample, and its local canopies."""

    points: np.ndarray
    weights: np.ndarray  # How many rows each point stands for
    paper: Canopies
    fine: Canopies


@dataclass
class LocalCanopies:
    """The map step. A partition has `wanted` canopies or more."""

    fraction: float
    seed: int
    wanted: int
    references: int
    as_paper: bool

    def __call__(self, block: Block) -> list[Partition]:
        points = as_points(block.points)
        require_finite(points)
        chances = self._chances(points)
        rows = block.draw(chances, self.seed)
        if len(rows) > self.references:
            np.random.default_rng(self.seed).shuffle(rows)
        parts = np.array_split(rows, -(-len(rows) // PARTITION_ROWS)) if len(rows) else []
        return [self._survey(points[part], 1 / chances[part]) for part in parts]

    def _chances(self, points: np.ndarray) -> np.ndarray:
        """Each row's chance of being sampled: half of it even, and half by remoteness.

        A few odd days can hold much of the SSE, and an even sample misjudges how much.
        """
        chances = np.full(len(points), self.fraction)
        if self.fraction < 1 and len(points) and not self.as_paper:
            middle = points[:: 1 + len(points) // 256].mean(axis=0, dtype=np.float64)
            distances = label(points, middle[None])[1]
            if distances.any():
                chances *= (1 + distances / distances.mean()) / 2
        return np.minimum(chances, 1)

    def _survey(self, points: np.ndarray, weights: np.ndarray) -> Partition:
        survey = Survey(points.astype(np.float64), weights, self.references)
        fine = survey.canopies(self.wanted, noise_rule=self.as_paper, bounded=self.as_paper)
        return Partition(points, weights, survey.canopies(), fine)


def paper_seeds(local: list[Canopies], k: int | None) -> np.ndarray:
    """The reduce step as published: canopies of the local centres, or the first k of them."""
    if len(local) == 1:
        return local[0].means[:k].copy()
    centres = np.concatenate([canopies.centres for canopies in local])
    return Survey(centres, np.ones(len(centres)), PARTITION_ROWS).canopies(k or 1).means[:k].copy()


def global_survey(local: list[Canopies]) -> Survey:
    means = np.concatenate([canopies.means for canopies in local])
    return Survey(means, np.concatenate([canopies.weights for canopies in local]), 4 * REFERENCES)


def seeds(survey: Survey, k: int, seed: int, patience: int) -> np.ndarray:
    """Ward-merge 4k or more canopies to k, with and without the noise rule; keep the better."""
    results, wanted = [], max(CANOPIES_PER_SEED * k, LEAST_GLOBAL_CANOPIES)
    for noise_rule in (True, False):
        _, means, weights = survey.canopies(wanted, noise_rule, False, WIDE_START)
        ward(means, weights, k)
        centres = means[weights > 0]
        if len(centres) < k:
            rng = np.random.default_rng(seed)
            centres = add_seeds(survey.points, survey.weights, centres, k, rng)
        cost, _, _ = improve(
            survey.points, survey.weights, centres, patience, 1e-2, 0.0, 1e-3, seed
        )
        results.append((cost, centres))
    return min(results, key=lambda result: result[0])[1]
