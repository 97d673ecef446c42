"""Finding where a meter's load steps to a new level, which its shape alone cannot show."""

from collections.abc import Iterator

import numpy as np

from metering.intervals import group_bounds

WINDOW, MIN_WINDOW = 28, 7  # days on each side of a step
STEP = np.log(1.5)  # in level, up or down
ENERGY_STEP = np.log(1.25)  # the same way
STANDARD_ERRORS = 4.0


def levels(kw: np.ndarray) -> np.ndarray:
    """The log of each day's geometric mean |kW|.

    A wrong multiplier moves every slot, and so this by as much. A car's charge moves a few.
    """
    size = np.abs(kw)
    size += (np.einsum("ij->i", size) * (0.05 / kw.shape[1]) + 1e-9)[:, None]  # zeros have no log
    return np.einsum("ij->i", np.log(size, out=size)) / kw.shape[1]


def level_changes(
    meter: np.ndarray, level: np.ndarray, kwh: np.ndarray, stuck: np.ndarray
) -> tuple[np.ndarray, ...]:
    """For days by meter and date: the first and last rows of each meter's latest episode at a new
    level, and its kWh a day before and after the step."""
    bounds = group_bounds(meter)
    strength = _step_strengths(level.astype(float), bounds)
    found = []
    for index in np.unique(np.searchsorted(bounds, np.flatnonzero(strength), "right") - 1):
        rows = slice(start := bounds[index], bounds[index + 1])
        if episodes := list(_episodes(strength[rows], level[rows], kwh[rows], stuck[rows])):
            first, last, before, after = max(episodes, key=lambda e: (e[1], e[0]))
            found.append((start + first, start + last, before, after))
    first, last, before, after = np.array(found).reshape(-1, 4).T
    return first.astype(np.int64), last.astype(np.int64), before, after


def _step_strengths(level: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """How well a step just before each day explains the days around it; 0 if not well enough."""
    at, lengths = np.arange(len(level)), np.diff(bounds)
    start = np.maximum(at - WINDOW, np.repeat(bounds[:-1], lengths))
    stop = np.minimum(at + WINDOW, np.repeat(bounds[1:], lengths))
    sums, squares = (np.r_[0, np.cumsum(x)] for x in (level, level**2))
    n_before, n_after = np.maximum(at - start, 1), stop - at
    before, after = (sums[:-1] - sums[start]) / n_before, (sums[stop] - sums[:-1]) / n_after

    strength = np.zeros(len(level))
    big = (np.abs(after - before) >= STEP) & (np.minimum(n_before, n_after) >= MIN_WINDOW)
    start, stop, n_before, n_after = start[big], stop[big], n_before[big], n_after[big]
    before, after = before[big], after[big]
    scatter = squares[stop] - squares[start] - n_before * before**2 - n_after * after**2
    noise = np.sqrt(np.maximum(scatter, 0) / (stop - start - 2)) + 0.01
    errors = np.abs(after - before) / np.sqrt(1 / n_before + 1 / n_after) / noise
    strength[big] = np.where(errors >= STANDARD_ERRORS, errors, 0)
    return strength


def _episodes(
    strength: np.ndarray, level: np.ndarray, kwh: np.ndarray, stuck: np.ndarray
) -> Iterator[tuple[int, int, float, float]]:
    steps, strength = [], strength.copy()
    while strength[at := int(strength.argmax())]:
        steps.append(at)
        strength[max(at - WINDOW + 1, 0) : at + WINDOW] = 0
    returned = -np.inf
    for at in sorted(steps):
        before, after = slice(max(at - WINDOW, 0), at), slice(at, at + WINDOW)
        # Medians see through a short absence, which moves a mean.
        old, new = np.median(level[before]), np.median(level[after])
        direction = np.sign(new - old)
        usual, now = kwh[before].mean(), kwh[after].mean()
        if (
            abs(at - returned) <= MIN_WINDOW
            or abs(new - old) < 0.8 * STEP
            or direction * np.log(now / usual) < ENERGY_STEP
            or stuck[after].mean() > 0.5 > stuck[before].mean()  # which says more
        ):
            continue
        last = at + int(np.cumsum(direction * (level[at:] - (old + new) / 2)).argmax())
        if last >= len(level) - MIN_WINDOW:
            last = len(level) - 1
        else:
            returned = last + 1
        yield at, last, usual, now
