"""Finding where a meter's load steps to a new level, which its shape alone cannot show."""

from collections.abc import Iterator

import numpy as np

from metering.intervals import group_bounds

WINDOW, MIN_WINDOW = 28, 7  # days on each side of a step
STEP = np.log(1.5)  # in level, up or down, beyond the fleet's own
ENERGY_STEP = np.log(1.25)  # in kWh, the same way
STANDARD_ERRORS = 4.0
FLEET_METERS, FLEET_STEP = 20, np.log(1.7)  # the fewest that make a fleet, and its largest step


def levels(kw: np.ndarray) -> np.ndarray:
    """The log of each day's geometric mean |kW|.

    A wrong multiplier moves every slot, and so this by as much. A car's charge moves a few.
    """
    size = np.abs(kw)
    size += (np.einsum("ij->i", size) * (0.05 / kw.shape[1]) + 1e-9)[:, None]  # zeros have no log
    return np.einsum("ij->i", np.log(size, out=size)) / kw.shape[1]


def fleet_steps(meter: np.ndarray, date: np.ndarray, level: np.ndarray, dates: int) -> np.ndarray:
    """For each date, the median meter's step: what the weather or a holiday explains.

    A huge one explains nothing, as a wrong unit can hit a whole fleet too.
    """
    sides = _Sides(level, group_bounds(meter))
    date, step = date[sides.enough], sides.step[sides.enough]
    counts = np.bincount(date, minlength=dates)
    known, medians = counts >= FLEET_METERS, np.zeros(dates)
    medians[known] = step[np.lexsort([step, date])[(np.cumsum(counts) - (counts + 1) // 2)[known]]]
    return np.where(np.abs(medians) < FLEET_STEP, medians, 0)


class _Sides:
    """The days before each day and from it on, up to a window of each, within its meter."""

    def __init__(self, level: np.ndarray, bounds: np.ndarray) -> None:
        at, lengths = np.arange(len(level)), np.diff(bounds)
        self.level = level.astype(float)
        self.start = np.maximum(at - WINDOW, np.repeat(bounds[:-1], lengths))
        self.stop = np.minimum(at + WINDOW, np.repeat(bounds[1:], lengths))
        self.n_before, self.n_after = np.maximum(at - self.start, 1), self.stop - at
        sums = np.r_[0, np.cumsum(self.level)]
        self.before = (sums[:-1] - sums[self.start]) / self.n_before
        self.after = (sums[self.stop] - sums[:-1]) / self.n_after
        self.step = self.after - self.before
        self.enough = np.minimum(self.n_before, self.n_after) >= MIN_WINDOW

    def standard_errors(self, rows: np.ndarray) -> np.ndarray:
        squares = np.r_[0, np.cumsum(self.level**2)]
        n_before, n_after = self.n_before[rows], self.n_after[rows]
        scatter = squares[self.stop[rows]] - squares[self.start[rows]]
        scatter -= n_before * self.before[rows] ** 2 + n_after * self.after[rows] ** 2
        noise = np.sqrt(np.maximum(scatter, 0) / (n_before + n_after - 2)) + 0.01
        return noise * np.sqrt(1 / n_before + 1 / n_after)


def level_changes(
    meter: np.ndarray, level: np.ndarray, kwh: np.ndarray, stuck: np.ndarray, fleet: np.ndarray
) -> tuple[np.ndarray, ...]:
    """For days by meter and date: the first and last rows of each meter's latest episode at a new
    level, and its kWh a day before and after the step. `fleet` is `fleet_steps` for each day."""
    bounds = group_bounds(meter)
    sides = _Sides(level, bounds)
    own = np.abs(sides.step - fleet)
    big = np.flatnonzero(sides.enough & (own >= STEP))
    errors = sides.standard_errors(big)
    strength = np.zeros(len(level))
    strength[big] = np.where(
        own[big] >= STANDARD_ERRORS * errors, np.abs(sides.step[big]) / errors, 0
    )
    found = []
    for index in np.unique(np.searchsorted(bounds, np.flatnonzero(strength), "right") - 1):
        rows = slice(start := bounds[index], bounds[index + 1])
        days = (column[rows] for column in (strength, sides.step, level, kwh, stuck))
        if episodes := list(_episodes(*days)):
            first, last, before, after = max(episodes, key=lambda e: (e[1], e[0]))
            found.append((start + first, start + last, before, after))
    first, last, before, after = np.array(found).reshape(-1, 4).T
    return first.astype(np.int64), last.astype(np.int64), before, after


def _episodes(
    strength: np.ndarray, step: np.ndarray, level: np.ndarray, kwh: np.ndarray, stuck: np.ndarray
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
        direction = np.sign(step[at])
        usual, now = kwh[before].mean(), kwh[after].mean()
        if (
            abs(at - returned) <= MIN_WINDOW
            or direction * (new - old) < abs(step[at]) / 2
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
