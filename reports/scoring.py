"""Stored days, each put in one group: a shape, or the reason why it has none."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from clustering.scan import pages
from clustering.shapes import ShapeSet
from metering.store.days import Days, Status

# The groups that follow the shapes. A ready day lacks a shape only while the stream has none.
REASONS = ("not clustered yet", *(status.label for status in Status if status != Status.CLUSTERED))


@dataclass(frozen=True)
class Scored:
    days: Days  # with their measured loads
    profile_kw: np.ndarray
    group: np.ndarray  # a shape's position, or the number of shapes plus a place in REASONS
    distance: np.ndarray  # squared, from the shape's centre; NaN without a shape

    def __len__(self) -> int:
        return len(self.days)


def score_blocks(
    shape_set: ShapeSet, keys: np.ndarray, meters: np.ndarray | None = None
) -> Iterator[Scored]:
    """The days in these blocks, of these meters or of all, a page at a time."""
    for page in pages(shape_set.stream, keys, meters, "date"):
        if len(days := page.days()):
            yield score_days(shape_set, days)


def score_days(shape_set: ShapeSet, days: Days) -> Scored:
    profiles = days.filled()
    group = days.summary["status"].astype(np.int32) + len(shape_set.shapes)
    distance = np.full(len(days), np.nan)
    ready = days.ready
    if shape_set.shapes and ready.any():
        group[ready], distance[ready] = shape_set.score(profiles.kw.compress(ready, axis=0))
    return Scored(days, profiles.kw, group, distance)


def mean_of_measured(kw: np.ndarray) -> np.ndarray:
    """Each slot's mean over the rows that have it; NaN, with no warning, if none has."""
    measured = np.isfinite(kw)
    counts = measured.sum(axis=0)
    return kw.sum(axis=0, dtype=float, where=measured) / np.where(counts, counts, np.nan)


def entropy_bits(shape_days: np.ndarray) -> np.ndarray:
    """How spread each row's days are over the shapes: 0 for one shape, NaN for no days.

    >>> entropy_bits(np.array([[5, 0], [3, 3], [0, 0]])).tolist()
    [0.0, 1.0, nan]
    """
    total = shape_days.sum(axis=1)
    bits = np.where(total > 0, 0.0, np.nan)
    # Sorted, so that equal spreads over different shapes tie exactly.
    for days in np.sort(shape_days, axis=1).T:
        some = np.flatnonzero(days)
        bits[some] += days[some] / total[some] * np.log2(total[some] / days[some])
    return bits
