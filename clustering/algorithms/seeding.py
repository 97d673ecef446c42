"""From blocks to k-means seeds: local canopies on the engine, then global ones."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .blocks import Block
from .canopy import Canopies, Survey
from .checks import require_finite
from .kmeans import add_seeds, improve
from .pairs import ward

PARTITION_ROWS = 2048
REFERENCES = 64
CANOPIES_PER_SEED = 4


class Partition(NamedTuple):
    """A bounded part of one block's sample, and its local canopies."""

    points: np.ndarray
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
        require_finite(block.points)
        sample = Block(block.points).sample(self.fraction, self.seed).points
        if not len(sample):
            return []
        if len(sample) <= self.references:
            return [self._survey(sample)]
        rows = np.random.default_rng(self.seed).permutation(len(sample))
        parts = np.array_split(sample[rows], -(-len(sample) // PARTITION_ROWS))
        return [self._survey(part) for part in parts]

    def _survey(self, points: np.ndarray) -> Partition:
        survey = Survey(points.astype(np.float64), np.ones(len(points)), self.references)
        fine = survey.canopies(self.wanted, noise_rule=self.as_paper, bounded=self.as_paper)
        return Partition(points, survey.canopies(), fine)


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
    results = []
    for noise_rule in (True, False):
        _, means, weights = survey.canopies(CANOPIES_PER_SEED * k, noise_rule, bounded=False)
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
