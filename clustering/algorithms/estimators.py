"""The three algorithms as scikit-learn estimators.

Only this module imports scikit-learn, which takes most of a second. gridclust's own processes use
the models beneath it.
"""

import warnings
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted, validate_data

from .blocks import Block, LocalBlocks
from .checks import as_points, as_times, require_finite, unmasked
from .clock import in_steps
from .clustream import CluStreamModel
from .daclustream import DACluStreamModel
from .distances import label
from .mvc_kmeans import MVCKMeansModel
from .online.model import StreamModel


class _Clusterer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):
    """What follows from `cluster_centers_` alone."""

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The position in `cluster_centers_` of each row's nearest centre."""
        return label(self._new_points(X), self.cluster_centers_)[0]

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Each row's Euclidean distance to each centre: (n_samples, centres)."""
        points = self._new_points(X)
        require_finite(points)
        return cdist(points, self.cluster_centers_)

    def score(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> float:
        """Minus the weighted sum of squared distances to the nearest centre. `y` is ignored."""
        distances = label(self._new_points(X), self.cluster_centers_)[1]
        weights = _as_weights(sample_weight, len(distances))
        return -float(distances.sum() if weights is None else distances @ weights)

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def _new_points(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return self._points(X, reset=False, least_rows=0)

    def _points(self, X: ArrayLike, *, reset: bool, least_rows: int) -> np.ndarray:
        """X as the kernels want it. They find NaN and infinity themselves, and name the row."""
        # `validate_data` takes as long as learning a small batch, so a plain array goes round it
        # when there is nothing for it to convert, refuse or warn of.
        plain = type(X) is np.ndarray and X.dtype.kind == "f" and X.ndim == 2 and X.size > 0
        if plain and "feature_names_in_" not in vars(self):
            points = as_points(X)
            if reset or points.shape[1] == self.n_features_in_:
                return points
        X = validate_data(
            self, unmasked(X), reset=reset, ensure_all_finite=False, ensure_min_samples=least_rows
        )
        return as_points(X)


def _as_weights(sample_weight: ArrayLike | None, rows: int) -> np.ndarray | None:
    if sample_weight is None:
        return None
    if np.isscalar(sample_weight):
        sample_weight = np.full(rows, sample_weight)
    weights = check_array(
        unmasked(sample_weight),
        dtype=np.float64,
        copy=True,
        ensure_2d=False,
        ensure_non_negative=True,
        ensure_min_samples=0,
        input_name="sample_weight",
    )
    if weights.shape != (rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}; expected ({rows},).")
    return weights


def _weighted(block: Block, sample_weight: ArrayLike | None) -> Block:
    """The block's rows that have any weight."""
    weights = _as_weights(sample_weight, len(block.points))
    if weights is None:
        return block
    require_finite(block.points)
    return block._replace(weights=weights).take(weights > 0)


def _require_weight(block: Block) -> Block:
    if not len(block.points):
        raise ValueError("WeightedSample weights must contain at least one non-zero number.")
    return block


class _StreamClusterer(StreamModel, _Clusterer):
    def fit(
        self,
        X: ArrayLike,
        y: object = None,
        sample_weight: ArrayLike | None = None,
        *,
        times: ArrayLike | None = None,
    ) -> Self:
        """Forget everything, learn X as `partial_fit` would, and set `labels_` and `inertia_`."""
        self._forget()
        points = self._points(X, reset=True, least_rows=1)
        self._learn_rows(_require_weight(self._rows(points, sample_weight, times)))
        self.labels_, distances = label(points, self.cluster_centers_)
        weights = _as_weights(sample_weight, len(points))
        self.inertia_ = float(distances.sum() if weights is None else distances @ weights)
        return self

    def partial_fit(
        self,
        X: ArrayLike,
        y: object = None,
        sample_weight: ArrayLike | None = None,
        *,
        times: ArrayLike | None = None,
    ) -> Self:
        """Learn one batch, and update the shapes.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
        y : ignored
        sample_weight : array-like of shape (n_samples,), optional
            Each row's weight before it fades. A row of weight 0 is left out.
        times : number, date or duration, or an array-like (n_samples,) of them, optional
            Numbers are in the unit of `half_life`; dates and durations count in days. Without
            them, each call is one tick. Rows that span several half-lives are learned oldest
            first, as several batches.
        """
        if y is not None and times is None:
            warnings.warn(
                "The second argument, y, is ignored. KMeansPass times as times=.", stacklevel=2
            )
        points = self._points(X, reset=not self._seen, least_rows=0)
        if len((rows := self._rows(points, sample_weight, times)).points):
            self._learn_rows(rows)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return self._seen > 0

    def _rows(
        self, points: np.ndarray, weights: ArrayLike | None, times: ArrayLike | None
    ) -> Block:
        dated = Block(points, None if times is None else as_times(times, len(points)))
        return _weighted(dated, weights)

    def _learn_rows(self, rows: Block) -> None:
        steps = [rows]
        if rows.times is not None:
            self._check_parameters()
            steps = list(in_steps(rows, self.half_life))
        if len(steps) > 1:
            require_finite(rows.points)  # Or an error would come with some steps learned.
        try:
            for step in steps:
                median = None if step.times is None else float(np.median(step.times))
                self._update(LocalBlocks.cut(step), median, trusted=False, scoring=False)
        except ValueError:
            require_finite(rows.points)  # To name the row in X, not in its block.
            raise
        for stale in ("labels_", "inertia_"):
            self.__dict__.pop(stale, None)


class DACluStream(DACluStreamModel, _StreamClusterer):
    """Clusters a stream into shapes that follow its recent data.

    Parameters
    ----------
    n_clusters : int, default=8
        How many shapes, k. There are fewer while there are fewer distinct points. It can be
        changed between batches.
    n_micro_clusters : int, default=100
        The size of the summary, q, which can grow to θ × q. Set it before the first batch.
    half_life : float, default=1.0
        The time in which a point's weight halves: in the unit of `times`, or else in batches.
    random_state : int, RandomState, Generator or None, default=0
    preset : {"default", "paper"} or StreamPreset, default="default"

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (shapes, n_features)
    cluster_ids_ : ndarray of shape (shapes,)
        A shape keeps its id while it drifts, and no id is used twice.
    cluster_weights_ : ndarray of shape (shapes,)
        The faded weight of each shape's points.
    cluster_spreads_ : ndarray of shape (shapes,)
        The RMS distance of each shape's points from its centre.
    micro_clusters_ : MicroClusters
    provisional_ : bool
        True until 3,000 rows have come. The shapes are then found from those rows themselves.
    clock_ : float or None
        The model's present time.
    n_seen_ : int
        Rows learned.
    labels_, inertia_ : ndarray of shape (n_samples,), float
        The rows' shapes and weighted sum of squared distances. Only `fit` sets them.
    n_features_in_, feature_names_in_ : as in scikit-learn

    References
    ----------
    Chen Yuzhong, Guo Songrong, Guo Kun, Li Guohui and Lin Weichao, "Improved data stream
    clustering algorithm based on temporal density features" (in Chinese).

    Examples
    --------
    >>> model = DACluStream(2).partial_fit([[0, 0], [0, 2], [9, 9]])
    >>> model.cluster_centers_.tolist()
    [[0.0, 1.0], [9.0, 9.0]]
    """


class CluStream(CluStreamModel, _StreamClusterer):
    """A fixed number of micro-clusters that never fade: the baseline for `DACluStream`.

    It has the same parameters and attributes. Room is made by deleting a micro-cluster whose last
    points are over two half-lives old, or else by merging the closest pair.

    References
    ----------
    Aggarwal, Han, Wang and Yu, "A framework for clustering evolving data streams", VLDB 2003.
    """


class MVCKMeans(MVCKMeansModel, _Clusterer):
    """Offline k-means, seeded from minimum-variance canopies.

    Parameters
    ----------
    n_clusters : int or None, default=None
        With None, it tries a range and takes the one that it recommends.
    random_state : int, RandomState, Generator or None, default=0
    preset : {"default", "paper"} or CanopyPreset, default="default"

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters_, n_features)
        Largest cluster first.
    cluster_weights_ : ndarray of shape (n_clusters_,)
        The total weight of each cluster's points: without `sample_weight`, their number.
    cluster_spreads_ : ndarray of shape (n_clusters_,)
        The RMS distance of each cluster's points from its centre.
    labels_ : ndarray of shape (n_samples,)
    inertia_ : float
        The weighted sum of squared distances to the nearest centre (SSE).
    n_clusters_ : int
        Fewer than asked for if there are fewer distinct points.
    n_iter_ : int
        Passes of k-means over all rows.
    sweep_ : list of Candidate
        How each k that was tried fits. Empty if `n_clusters` was given.
    paper_k_ : int
        The number of canopies that the published rule finds.
    n_features_in_, feature_names_in_ : as in scikit-learn

    References
    ----------
    A paper in Chinese from Yangtze University's School of Electronics and Information, on k-means
    seeded from minimum-variance canopies.

    Examples
    --------
    >>> MVCKMeans(2).fit([[0, 0], [0, 2], [9, 9]]).cluster_centers_.tolist()
    [[0.0, 1.0], [9.0, 9.0]]
    """

    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Cluster X, (n_samples, n_features). A row of weight 0 is only labelled."""
        points = self._points(X, reset=True, least_rows=1)
        rows = _require_weight(_weighted(Block(points), sample_weight))
        try:
            self.fit_blocks(LocalBlocks.cut(rows))
        except ValueError:
            require_finite(points)  # To name the row in X, not in its block.
            raise
        if len(rows.points) < len(points):
            self.labels_ = label(points, self.cluster_centers_)[0]
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "cluster_centers_")
