"""MVC-Kmeans: k-means seeded from minimum-variance canopies, as maps over blocks.

After a paper in Chinese from Yangtze University's School of Electronics and Information. The steps
are numbered as in docs/algorithms.md. `estimators.MVCKMeans` is this model as a scikit-learn
estimator.
"""

from collections.abc import Callable
from functools import partial
from typing import Self

import numpy as np

from ._kernels.lloyd import MAX_ITERATIONS, lloyd
from .blocks import Blocks
from .checks import Seed, as_seed, choose_preset, whole_number
from .kmeans import STRIDE, TOLERANCE, add_seeds, best_centres
from .offline.canopy import Canopies
from .offline.passes import KMeansPass, assign_and_total, reduce_totals
from .offline.presets import CanopyPreset
from .offline.seeding import WeightedSample, count_canopies, global_canopies, local_canopies
from .offline.sweep import MOST_SWEPT, Candidate, recommend, sweep

FitProgress = Callable[[float, str], None]

PAPER = CanopyPreset(
    noise_rule=True,
    all_pairs=True,
    favour_remote=False,
    subdivide=False,
    merge_canopies=False,
    refine_on_sample=False,
    sweep=False,
    tolerance=1e-6,
)
DEFAULT = CanopyPreset(
    noise_rule=False,
    all_pairs=False,
    favour_remote=True,
    subdivide=True,
    merge_canopies=True,
    refine_on_sample=True,
    sweep=True,
    tolerance=1e-3,
)
PRESETS = {"default": DEFAULT, "paper": PAPER}
# To be merged into seeds: this many canopies, or this many a seed if that is more.
CANOPIES, CANOPIES_PER_SEED = 24, 2
# The search for seeds ends after this many failed swaps in a row. It may cost more as the rows, and
# so the rest of the work, grow.
LEAST_PATIENCE, MOST_PATIENCE, ROWS_PER_SWAP = 12, 60, 500


class MVCKMeansModel:
    """MVC-Kmeans over blocks, without scikit-learn's estimator interface.

    The parameters and results are those of `estimators.MVCKMeans`.
    """

    def __init__(
        self,
        n_clusters: int | None = None,
        random_state: Seed = 0,
        *,
        preset: str | CanopyPreset = "default",
    ) -> None:
        self.n_clusters = n_clusters
        self.random_state = random_state
        self.preset = preset

    @classmethod
    def paper(cls, n_clusters: int | None = None, random_state: Seed = 0) -> Self:
        """The algorithm as published: canopy means are the seeds, and their number is k."""
        return cls(n_clusters, random_state, preset="paper")

    def fit_blocks(self, blocks: Blocks, progress: FitProgress | None = None) -> Self:
        """Fit every row of the blocks. `progress(fraction, message)` may raise to cancel."""
        report = progress or (lambda fraction, message: None)
        rules, seed = choose_preset(self.preset, PRESETS), as_seed(self.random_state) % 2**31
        k = None if self.n_clusters is None else whole_number("n_clusters", self.n_clusters, 1)
        if not sum(blocks.sizes):
            raise ValueError("There are no rows to cluster.")

        # Step 1, the map: canopies in each partition of a sample.
        report(0.0, "Finding local canopies")
        wanted = _canopies_wanted(k or (MOST_SWEPT if rules.sweep else 1), rules)
        sample = local_canopies(blocks, k or 1, wanted, rules, seed)

        # Step 2, the reduce: canopies of the local canopies. Their number is the paper's k.
        report(0.1, "Finding global canopies")
        paper_k, candidates = count_canopies(sample), list[Candidate]()
        if k is None and rules.sweep:
            candidates = sweep(sample, seed, lambda done, text: report(0.1 + done / 2, text))
            k = recommend(candidates)
        canopies = global_canopies(sample, _canopies_wanted(k or 1, rules), rules, seed)
        k = k or paper_k

        # Step 3: the canopies' means give the seeds.
        report(0.6, f"Seeding {k} clusters")
        seeds = _seeds(canopies, sample, k, rules, seed)

        # Step 4: k-means over all rows.
        result, self.n_iter_ = _kmeans(blocks, seeds, k, rules.tolerance, seed, report)

        self.cluster_centers_, self.cluster_weights_, self.cluster_spreads_, self.labels_ = (
            result.largest_first()
        )
        self.inertia_, self.n_clusters_ = result.sse, len(self.cluster_centers_)
        self.sweep_, self.paper_k_, self.n_features_in_ = candidates, paper_k, blocks.dimensions
        return self


def _canopies_wanted(k: int, rules: CanopyPreset) -> int:
    return max(CANOPIES, CANOPIES_PER_SEED * k) if rules.merge_canopies else k


def _seeds(
    canopies: Canopies, sample: WeightedSample, k: int, rules: CanopyPreset, seed: int
) -> np.ndarray:
    if rules.merge_canopies:
        patience = min(LEAST_PATIENCE + len(sample.points) // ROWS_PER_SWAP, MOST_PATIENCE)
        seeds = best_centres(canopies.means, canopies.weights, k, seed, patience)
    else:
        seeds = canopies.means[:k].copy()
    if len(seeds) < k:
        points = sample.points.astype(np.float64)
        seeds = add_seeds(points, sample.weights, seeds, k, np.random.default_rng(seed))
    if rules.refine_on_sample:
        lloyd(sample.points, sample.weights, seeds, TOLERANCE, STRIDE)
    return seeds


def _kmeans(
    blocks: Blocks, centres: np.ndarray, k: int, tolerance: float, seed: int, report: FitProgress
) -> tuple[KMeansPass, int]:
    """Lloyd's algorithm as map, combine and reduce. Returns the last pass, and their number."""
    for number in range(1, MAX_ITERATIONS + 1):
        report(0.95 - 0.3 / number**0.5, f"K-means, pass {number}")
        result = reduce_totals(centres, blocks.map(partial(assign_and_total, centres)))
        centres = means = result.means()
        if len(means) < k:  # A cluster has emptied, or the sample missed a rare point.
            remote, rng = result.remote, np.random.default_rng([seed, number])
            centres = add_seeds(remote, np.ones(len(remote)), means, k, rng)
        if result.gain() <= tolerance * result.sse and len(centres) == len(means):
            break
    return result, number
