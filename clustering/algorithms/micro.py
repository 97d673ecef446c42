"""Micro-clusters: fading them, adding a batch's totals, and making room for its outliers."""

from typing import NamedTuple

import numpy as np

from . import search
from .compiled import helper, kernel
from .kmeans import ROUNDING, ward_cost
from .lanes import load, store
from .pairs import (
    WIDTH,
    Pairs,
    cheapest_pair,
    choose_partner,
    lowest,
    measure,
    new_pairs,
    place,
    vacate,
)
from .search import squared_distance

# Rows of `Summary.table`. Those from COUNT on add up when two micro-clusters merge.
ID, CELL, REACH, COUNT, DENSITY, MASS, SCATTER, TIME_SUM, TIME_SQUARES = range(9)
FIELDS = 9
RADIUS_FACTOR = 2.0
# Fading stops here, so that no gap is long enough to make a weight underflow.
LEAST_WEIGHT = 1e-20


class Summary(NamedTuple):
    """All micro-clusters, in arrays with room for as many as there can ever be.

    means : (capacity + 1, dimensions). The extra slot holds an outlier while room is made.
    table : (FIELDS, capacity + 1). MASS is the weight behind the mean and SCATTER, the weighted sum of
        squared deviations: it equals DENSITY if those fade, or else COUNT. REACH is the squared
        radius. CELL is the row of the ledger that the micro-cluster writes to.
    ledger : (2 × capacity, dimensions + 1). Sums and counts of points, which never fade or move
        to another row, so that a later ledger less an earlier one describes the time between.
    """

    means: np.ndarray
    table: np.ndarray
    ledger: np.ndarray

    @classmethod
    def around(cls, centres: np.ndarray, capacity: int) -> "Summary":
        """Empty micro-clusters at these centres, which reach any distance."""
        size, dimensions = centres.shape
        means, table = np.zeros((capacity + 1, dimensions)), np.zeros((FIELDS, capacity + 1))
        means[:size] = centres
        table[ID, :size], table[CELL, :size] = np.arange(1, size + 1), np.arange(size)
        table[REACH] = np.inf
        return cls(means, table, np.zeros((2 * capacity, dimensions + 1)))


@helper
def _pool(
    means: np.ndarray, table: np.ndarray, slot: int, other: np.ndarray, i: int, mass: float
) -> None:
    """Move a micro-cluster's mean and scatter to take in `mass` at row i of `other`."""
    gap = squared_distance(other, i, means, slot)
    table[SCATTER, slot] += ward_cost(table[MASS, slot], mass, gap)
    table[MASS, slot] += mass
    share = mass / table[MASS, slot]
    for axis in range(means.shape[1]):
        means[slot, axis] += (other[i, axis] - means[slot, axis]) * share


@helper
def _take_in(
    summary: Summary,
    fresh: np.ndarray,
    slot: int,
    points: np.ndarray,
    i: int,
    weight: float,
    count: float,
    stamp: float,
) -> None:
    """Add `count` new points, whose mean is row i of `points`."""
    table = summary.table
    _pool(summary.means, table, slot, points, i, weight)
    table[COUNT, slot] += count
    table[DENSITY, slot] += weight
    table[TIME_SUM, slot] += count * stamp
    table[TIME_SQUARES, slot] += count * stamp * stamp
    for axis in range(points.shape[1]):
        fresh[slot, axis] += count * points[i, axis]
    fresh[slot, -1] += count


@helper
def _move_row(source: np.ndarray, i: int, target: np.ndarray, j: int) -> None:
    for column in range(source.shape[1]):
        target[j, column] += source[i, column]
        source[i, column] = 0


@helper
def _spread_reach(summary: Summary, slot: int) -> float:
    reach = RADIUS_FACTOR**2 * summary.table[SCATTER, slot] / summary.table[MASS, slot]
    return max(reach, ROUNDING * summary.means[slot, 0] ** 2)


@helper
def _reach(summary: Summary, pairs: Pairs, slot: int, size: int) -> float:
    """The squared radius: twice the RMS deviation, or for one point its neighbour's distance."""
    means, table = summary.means, summary.table
    if table[COUNT, slot] > 1:
        return _spread_reach(summary, slot)
    measure(pairs, slot, size)
    neighbour = lowest(pairs, pairs.gaps, size)
    if pairs.gaps[neighbour] == np.inf:
        return 0.0
    return squared_distance(means, slot, means, neighbour)


@helper
def _place(summary: Summary, pairs: Pairs, slot: int, by_ward: bool) -> None:
    place(pairs, slot, summary.means, slot, summary.table[MASS, slot] if by_ward else 1.0)


@kernel
def absorb(
    means: np.ndarray,
    table: np.ndarray,
    size: int,
    totals: np.ndarray,
    density_fade: float,
    mass_fade: float,
    stamp: float,
) -> np.ndarray:
    """Fade the micro-clusters and add the totals of the points within their reach.

    Returns what each has gained, in the ledger's columns.
    """
    dimensions = means.shape[1]
    fresh, arrival = np.zeros((len(means), dimensions + 1)), np.zeros((1, dimensions))
    summary = Summary(means, table, fresh)
    for slot in range(size):
        if table[DENSITY, slot] > LEAST_WEIGHT:
            table[DENSITY, slot] *= density_fade
            table[MASS, slot] *= mass_fade
            table[SCATTER, slot] *= mass_fade
        weight = totals[slot, search.WEIGHT]
        if weight > 0:
            for axis in range(dimensions):
                arrival[0, axis] = means[slot, axis] + totals[slot, axis] / weight
            shift = weight * squared_distance(arrival, 0, means, slot)
            table[SCATTER, slot] += max(totals[slot, search.SCATTER] - shift, 0.0)
            _take_in(summary, fresh, slot, arrival, 0, weight, totals[slot, search.COUNT], stamp)
    return fresh


@helper
def _merge(summary: Summary, fresh: np.ndarray, kept: int, lost: int) -> None:
    table = summary.table
    _pool(summary.means, table, kept, summary.means, lost, table[MASS, lost])
    for field in range(COUNT, FIELDS):
        if field != MASS:
            table[field, kept] += table[field, lost]
    _move_row(fresh, lost, fresh, kept)


@helper
def _refresh(summary: Summary, pairs: Pairs, slot: int, by_ward: bool) -> None:
    summary.table[REACH, slot] = _spread_reach(summary, slot)
    _place(summary, pairs, slot, by_ward)


@helper
def _found(summary: Summary, slot: int, points: np.ndarray, i: int, identity: int) -> None:
    """Start an empty micro-cluster at a point."""
    for field in range(FIELDS):
        summary.table[field, slot] = 0
    summary.table[ID, slot], summary.table[CELL, slot] = identity, -1
    for axis in range(points.shape[1]):
        summary.means[slot, axis] = points[i, axis]


@helper
def _relocate(summary: Summary, fresh: np.ndarray, source: int, target: int) -> None:
    for field in range(FIELDS):
        summary.table[field, target] = summary.table[field, source]
    for axis in range(summary.means.shape[1]):
        summary.means[target, axis] = summary.means[source, axis]
    _move_row(fresh, source, fresh, target)


@helper
def _post(summary: Summary, fresh: np.ndarray, size: int, counts: np.ndarray) -> None:
    """Write the batch to the ledger. New micro-clusters take the emptiest free rows."""
    table, ledger = summary.table, summary.ledger
    for cell in range(len(ledger)):
        counts[cell] = ledger[cell, -1]
    for slot in range(size):
        if table[CELL, slot] >= 0:
            counts[int(table[CELL, slot])] = np.inf
    for slot in range(size):
        if table[CELL, slot] < 0:
            emptiest, lightest = 0, np.inf
            for cell in range(len(ledger)):
                if counts[cell] < lightest:
                    emptiest, lightest = cell, counts[cell]
            table[CELL, slot], counts[emptiest] = emptiest, np.inf
        _move_row(fresh, slot, ledger, int(table[CELL, slot]))


@kernel
def settle(
    means: np.ndarray,
    table: np.ndarray,
    ledger: np.ndarray,
    size: int,
    fresh: np.ndarray,
    outliers: np.ndarray,
    weights: np.ndarray,
    stale: np.ndarray,
    next_id: int,
    stamp: float,
    target: int,
    by_ward: bool,
) -> tuple[int, int, int, int]:
    """Place the outliers in order, then bring the radii and the ledger up to date.

    An outlier joins a micro-cluster made in this batch, or starts one. Room comes from the `stale`
    slots, or else from merging the cheapest pair if the two overlap, or else from growing while
    there is capacity. Returns the new size and the numbers created, merged and deleted.
    """
    summary, pairs, capacity = Summary(means, table, ledger), new_pairs(means), len(means) - 1
    for slot in range(size):
        _place(summary, pairs, slot, by_ward)
    old = np.zeros(len(pairs.gaps), np.float32)  # 0 in slots filled by this batch
    for slot in range(len(old)):
        old[slot] = np.inf
    created = merged = deleted = 0
    for i in range(len(outliers)):
        new = size  # The outlier waits in the first free slot.
        place(pairs, new, outliers, i, weights[i] if by_ward else 1.0)
        measure(pairs, new, size + 1)
        for slot in range(0, size, WIDTH):
            store(pairs.scratch, slot, load(pairs.gaps, slot, WIDTH) + load(old, slot, WIDTH))
        host = lowest(pairs, pairs.scratch, size)
        if old[host] == 0 and squared_distance(outliers, i, means, host) <= table[REACH, host]:
            vacate(pairs, new)
            _take_in(summary, fresh, host, outliers, i, weights[i], 1.0, stamp)
            _refresh(summary, pairs, host, by_ward)
            continue

        _found(summary, new, outliers, i, next_id + created)
        _take_in(summary, fresh, new, outliers, i, weights[i], 1.0, stamp)
        table[REACH, new] = squared_distance(means, new, means, lowest(pairs, pairs.gaps, size))
        choose_partner(pairs, new, size + 1)
        created += 1
        free = new
        if size < target:
            size += 1
        elif deleted < len(stale):
            free = stale[deleted]
            _move_row(fresh, free, ledger, int(table[CELL, free]))
            deleted += 1
        else:
            if not by_ward:
                vacate(pairs, new)  # In both papers, the pair is two of the others.
            kept, lost = cheapest_pair(pairs, size + 1)
            if lost != new and (kept == new or table[MASS, lost] > table[MASS, kept]):
                kept, lost = lost, kept
            radii = np.sqrt(table[REACH, kept]) + np.sqrt(table[REACH, lost])
            if size == capacity or radii**2 > squared_distance(means, kept, means, lost):
                _merge(summary, fresh, kept, lost)
                _refresh(summary, pairs, kept, by_ward)
                merged += 1
                free = lost
                if lost == new:
                    vacate(pairs, new)
                    continue
            else:
                size += 1
        if free != new:
            _relocate(summary, fresh, new, free)
            vacate(pairs, new)
        _place(summary, pairs, free, by_ward)
        old[free] = 0

    for slot in range(size):
        table[REACH, slot] = _reach(summary, pairs, slot, size)
    _post(summary, fresh, size, np.zeros(len(ledger)))
    return size, created, merged, deleted
