"""Names that say what a shape looks like."""

from collections.abc import Collection
from itertools import count

import numpy as np

_PERIODS = ((5, "Night"), (10, "Morning"), (16, "Midday"), (22, "Evening"), (24, "Night"))


def describe(centre: np.ndarray, *, signed: bool = True) -> str:
    """`signed` says that a value below zero is export, which is not so for z-scores.

    >>> describe(np.array([1.0] * 18 + [2, 5, 2, 1, 1, 1]))
    'Evening peak, 19:00'
    """
    slots = len(centre)

    def clock(slot: int) -> str:
        return "{:02}:{:02}".format(*divmod(slot % slots * 1440 // slots, 60))

    def period(slot: int) -> str:
        return next(name for end, name in _PERIODS if slot * 24 / slots < end)

    low, high, peak = centre.min(), centre.max(), int(centre.argmax())
    if signed and low < -0.2 * abs(high):
        trough = int(centre.argmin())
        return f"{period(trough)} export, {clock(trough)}"
    if high - low <= 0.15 * np.abs(centre).mean():
        return "Flat"
    if high - low <= 0.55 * np.abs(centre).mean():
        return f"Nearly flat, highest at {clock(peak)}"

    # Seen from the lowest slot, no stretch of high load wraps around the end.
    start = int(centre.argmin())
    level = (np.roll(centre, -start) - low) / (high - low)
    edges = np.flatnonzero(np.diff(np.r_[False, level > 0.6, False])).reshape(-1, 2)
    stretches = sorted(edges.tolist(), key=lambda edge: -level[edge[0] : edge[1]].max())
    first, last = stretches[0]
    if (last - first) * 24 / slots >= 7:
        middle = period((start + (first + last) // 2) % slots)
        part = "Daytime" if middle == "Midday" else middle
        return f"{part} plateau, {clock(start + first)}–{clock(start + last)}"
    for first, last in stretches[1:]:
        other = (start + first + int(level[first:last].argmax())) % slots
        if period(other) != period(peak):
            a, b = sorted((peak, other))
            return f"{period(a)} and {period(b).lower()} peaks, {clock(a)} and {clock(b)}"
    return f"{period(peak)} peak, {clock(peak)}"


def distinct(name: str, taken: Collection[str]) -> str:
    options = (name if n == 1 else f"{name} ({n})" for n in count(1))
    return next(option for option in options if option not in taken)


def still_fits(named_centre: np.ndarray, centre: np.ndarray) -> bool:
    """A name stays while its shape drifts, until it would mislead."""
    contrast = np.linalg.norm(named_centre - named_centre.mean())
    return bool(np.linalg.norm(centre - named_centre) <= 0.6 * contrast)
