"""Finding each point's micro-cluster by way of its shape."""

import numpy as np

from .compiled import kernel
from .search import all_rows, search


@kernel
def route(
    points: np.ndarray, shapes: np.ndarray, centres: np.ndarray, reach: np.ndarray, scoring: bool
) -> tuple[np.ndarray, np.ndarray, float, float]:
    """Each point's micro-cluster and squared distance to it, and two sums of squares.

    A point first tries the nearest micro-cluster of its own shape, and all the others only if that
    one does not reach it. This is several times less work than a full search. It also keeps
    micro-clusters from straddling the border of two shapes, which blurs both.

    The sums are that to the shapes, if `scoring`, and that of the points which were not reached.
    """
    n, k = len(points), len(shapes)
    measure = np.bool_(True)  # Numba would compile the search again for a literal.
    owners = np.zeros(len(centres), np.int32)
    search(centres, all_rows(len(centres)), shapes, owners, np.zeros(len(centres)), not measure)
    labels, distances, missed = np.zeros(n, np.int32), np.zeros(n), all_rows(n)
    ssq = search(points, missed, shapes, labels, distances, scoring)

    ends, by_shape = np.zeros(k + 1, np.uint32), np.zeros(n, np.uint32)
    for i in range(n):
        ends[labels[i] + 1] += 1
    for shape in range(k):
        ends[shape + 1] += ends[shape]
    for i in range(n):
        by_shape[ends[labels[i]]] = i
        ends[labels[i]] += 1

    slots, members = np.zeros(len(centres), np.int32), np.zeros(centres.shape)
    misses = 0
    for shape in range(k):
        rows, size = by_shape[ends[shape - 1] if shape else 0 : ends[shape]], 0
        for slot in range(len(centres)):
            if owners[slot] == shape:
                slots[size] = slot
                for axis in range(centres.shape[1]):
                    members[size, axis] = centres[slot, axis]
                size += 1
        if size:
            search(points, rows, members[:size], labels, distances, measure)
        for i in rows:
            if size and distances[i] <= reach[slots[labels[i]]]:
                labels[i] = slots[labels[i]]
            else:
                missed[misses] = i
                misses += 1
    remote = search(points, missed[:misses], centres, labels, distances, measure)
    return labels, distances, ssq, remote


@kernel
def set_aside(
    points: np.ndarray,
    weights: np.ndarray,
    labels: np.ndarray,
    distances: np.ndarray,
    reach: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The points beyond their micro-cluster's reach, and their weights, which become 0."""
    rows, count = np.zeros(len(points), np.uint32), 0
    for i in range(len(points)):
        rows[count] = i
        count += distances[i] > reach[labels[i]]
    outliers, taken = np.zeros((count, points.shape[1])), np.zeros(count)
    for place in range(count):
        taken[place], weights[rows[place]] = weights[rows[place]], 0
        for axis in range(points.shape[1]):
            outliers[place, axis] = points[rows[place], axis]
    return outliers, taken
