"""Weighted k-means on points that fit in memory: micro-clusters, canopies and samples."""

import numpy as np

from .compiled import helper, kernel
from .search import SCATTER, WEIGHT, add_point, add_up, all_rows, label, search, squared_distance

MAX_ITERATIONS = 300
# Squared distances below this share of a squared length are rounding, not a difference.
ROUNDING = 1e-26


def add_seeds(
    points: np.ndarray, weights: np.ndarray, centres: np.ndarray, k: int, rng: np.random.Generator
) -> np.ndarray:
    """Extend `centres` to k rows by k-means++, or to as many as there are distinct points."""
    seeds = list(centres) or [points[_draw(weights, rng)]]
    floor = ROUNDING * np.einsum("ij,ij->i", points, points)
    distances = label(points, np.array(seeds))[1]
    while len(seeds) < k and (odds := weights * distances * (distances > floor)).any():
        seeds.append(points[_draw(odds, rng)])
        np.minimum(distances, label(points, seeds[-1][None])[1], out=distances)
    return np.array(seeds)


def _draw(odds: np.ndarray, rng: np.random.Generator) -> int:
    running = np.cumsum(odds)
    return int(np.searchsorted(running, (1 - rng.random()) * running[-1]))


def kmeans(points: np.ndarray, weights: np.ndarray, k: int, seed: int, starts: int) -> np.ndarray:
    """At most k centres: the best of several starts, each improved by moving centres."""
    rng = np.random.default_rng(seed)
    results = []
    for start in range(starts):
        centres = add_seeds(points, weights, points[:0], k, rng)
        cost, masses, _ = improve(points, weights, centres, k, 1e-3, 0.0, 1e-4, seed + start)
        results.append((cost, centres[masses > 0]))
    return min(results, key=lambda result: result[0])[1]


@kernel
def lloyd(
    points: np.ndarray,
    weights: np.ndarray,
    centres: np.ndarray,
    labels: np.ndarray,
    tolerance: float,
) -> tuple[float, np.ndarray]:
    """Move `centres` in place until a step gains at most `tolerance` of the cost.

    Returns the cost and each centre's weight, both for the `labels` that it fills in.
    """
    distances, masses = np.zeros(len(points)), np.zeros(len(centres))
    rows, cost = all_rows(len(points)), 0.0
    for _ in range(MAX_ITERATIONS):
        search(points, rows, centres, labels, distances, np.bool_(True))
        totals = add_up(points, weights, centres, labels, distances)
        cost = gain = 0.0
        for j in range(len(centres)):
            masses[j] = totals[j, WEIGHT]
            cost += totals[j, SCATTER]
            if masses[j] > 0:
                for axis in range(points.shape[1]):
                    step = totals[j, axis] / masses[j]
                    centres[j, axis] += step
                    gain += step * totals[j, axis]
        if gain <= tolerance * cost:
            return cost - gain, masses
    return cost, masses


@helper
def _uniform(state: np.ndarray) -> float:
    """The next number in (0, 1) from a Lehmer generator, whose state is one whole number."""
    state[0] = state[0] * 48271 % 2147483647
    return state[0] / 2147483647


@helper
def _split_each(
    points: np.ndarray,
    weights: np.ndarray,
    centres: np.ndarray,
    labels: np.ndarray,
    state: np.ndarray,
    halves: np.ndarray,
    totals: np.ndarray,
    gains: np.ndarray,
) -> None:
    """Try 2-means in every cluster j: rows 2j and 2j + 1 of `halves`, and the cost it saves."""
    for j in range(len(centres)):
        gains[j] = 0
        _copy_row(centres, j, halves, 2 * j)
        _copy_row(centres, j, halves, 2 * j + 1)
    for i in range(len(points)):  # Draw the second seed as k-means++ would, in one pass.
        j = labels[i]
        odds = weights[i] * squared_distance(points, i, centres, j)
        gains[j] += odds
        if _uniform(state) * gains[j] < odds:
            _copy_row(points, i, halves, 2 * j + 1)
    for _ in range(2):
        for half in range(len(totals)):
            for column in range(totals.shape[1]):
                totals[half, column] = 0
        for i in range(len(points)):
            half = 2 * labels[i]
            first = squared_distance(points, i, halves, half)
            half += squared_distance(points, i, halves, half + 1) < first
            add_point(totals, points, i, halves, half, weights[i])
        for half in range(len(totals)):
            if totals[half, WEIGHT] > 0:
                for axis in range(points.shape[1]):
                    halves[half, axis] += totals[half, axis] / totals[half, WEIGHT]
    for j in range(len(centres)):
        gap = squared_distance(halves, 2 * j, halves, 2 * j + 1)
        gains[j] = ward_cost(totals[2 * j, WEIGHT], totals[2 * j + 1, WEIGHT], gap)


@helper
def ward_cost(first: float, second: float, squared_gap: float) -> float:
    """What merging two clusters of these weights adds to the sum of squares."""
    return first * second / (first + second) * squared_gap if first > 0 and second > 0 else 0.0


@helper
def _copy_row(source: np.ndarray, i: int, target: np.ndarray, j: int) -> None:
    for axis in range(source.shape[1]):
        target[j, axis] = source[i, axis]


@helper
def _choose_move(
    centres: np.ndarray, masses: np.ndarray, gains: np.ndarray, state: np.ndarray, noise: float
) -> tuple[int, int]:
    """The centre that is cheapest to do without, and the cluster that gains most by a split."""
    spare, lowest = 0, np.inf
    for j in range(len(centres)):
        luck = 1 - noise * _uniform(state)
        for other in range(len(centres)):
            if other != j and masses[j] <= masses[other]:
                gap = squared_distance(centres, j, centres, other)
                loss = luck * ward_cost(masses[j], masses[other], gap)
                if loss < lowest:
                    spare, lowest = j, loss
    crowded, highest = -1, 0.0
    for j in range(len(centres)):
        gain = gains[j] * (1 - noise * _uniform(state))
        if j != spare and gain > highest:
            crowded, highest = j, gain
    return spare, crowded


@kernel
def improve(
    points: np.ndarray,
    weights: np.ndarray,
    centres: np.ndarray,
    patience: int,
    margin: float,
    within: float,
    tolerance: float,
    seed: int,
) -> tuple[float, np.ndarray, np.ndarray]:
    """Run Lloyd's algorithm in place, then escape its local optimum by moving single centres.

    A move takes a centre from where it is least needed and splits another cluster with it. It
    stands if the centre had no points, or if it saves `margin` times an average cluster's sum of
    squares, counting that `within` the points themselves. The search ends after `patience`
    failures in a row. Returns the cost, each centre's weight, and for each 0 if it was moved or
    1 if it has only drifted.
    """
    k, dimensions = centres.shape
    labels, trial_labels = np.zeros(len(points), np.int32), np.zeros(len(points), np.int32)
    halves, totals = np.zeros((2 * k, dimensions)), np.zeros((2 * k, dimensions + 3))
    trial, gains, stayed = np.zeros((k, dimensions)), np.zeros(k), np.zeros(k, np.int64)
    state = np.zeros(1, np.int64)
    state[0] = 1 + seed % 2147483646 * 1103515245 % 2147483646
    cost, masses = lloyd(points, weights, centres, labels, tolerance)
    floor = 0.0
    for j in range(k):
        stayed[j] = 1
        floor += ROUNDING * masses[j] * squared_distance(centres, j, trial, j)
    failures = 0
    while failures < patience and cost > floor:
        _split_each(points, weights, centres, labels, state, halves, totals, gains)
        noise = 0.5 if failures == 0 else 1.0
        spare, crowded = _choose_move(centres, masses, gains, state, noise)
        failures += 1
        needed = floor + (margin * (cost + within) / k if masses[spare] > 0 else 0)
        if crowded < 0 or gains[crowded] <= needed:
            continue
        for j in range(k):
            _copy_row(centres, j, trial, j)
        heavier = 2 * crowded + (totals[2 * crowded + 1, WEIGHT] > totals[2 * crowded, WEIGHT])
        _copy_row(halves, heavier, trial, crowded)
        _copy_row(halves, heavier ^ 1, trial, spare)
        trial_cost, trial_masses = lloyd(points, weights, trial, trial_labels, tolerance)
        if trial_cost < cost - needed:
            cost, masses, failures = trial_cost, trial_masses, 0
            labels, trial_labels = trial_labels, labels
            stayed[spare] = 0
            for j in range(k):
                _copy_row(trial, j, centres, j)
    return cost, masses, stayed
