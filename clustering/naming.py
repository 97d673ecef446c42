"""Names that say what a shape looks like."""

from collections.abc import Mapping
from itertools import chain, count

import numpy as np

_PERIODS = ((5, "Night"), (10, "Morning"), (16, "Midday"), (22, "Evening"), (24, "Night"))


def clock_time(slot: int, slots: int) -> str:
    return "{:02}:{:02}".format(*divmod(slot % slots * 1440 // slots, 60))


def describe(centre: np.ndarray, *, signed: bool = True) -> str:
    """`signed` says that a value below zero is export, which is not so for z-scores.

    >>> describe(np.array([1.0] * 18 + [2, 5, 2, 1, 1, 1]))
    'Evening peak, 19:00'
    """
    slots = len(centre)

    def clock(slot: int) -> str:
        return clock_time(slot, slots)

    def period(slot: int) -> str:
        return next(name for end, name in _PERIODS if slot * 24 / slots < end)

    low, high, peak = centre.min(), centre.max(), int(centre.argmax())
    if signed and low < -0.2 * abs(high):
        trough = int(centre.argmin())
        if high > -0.2 * low and high > 2.5 * np.median(centre[centre > 0]):
            return f"{period(trough)} export, {period(peak).lower()} peak at {clock(peak)}"
        return f"{period(trough)} export, {clock(trough)}"
    if high - low <= 0.15 * np.abs(centre).mean():
        return "Flat"
    if high - low <= 0.65 * np.abs(centre).mean():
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


def name(centre: np.ndarray, normalisation: str, taken: Mapping[str, np.ndarray]) -> str:
    """A description that says how it differs from a shape that has the same one, if any has."""
    plain = describe(centre, signed=normalisation != "zscore")
    if plain not in taken:
        return plain
    pair = np.array([centre, taken[plain]])
    sizes = np.abs(pair).mean(axis=1) + 1e-12
    measures = [(np.ptp(pair, axis=1) / sizes, "sharper", "flatter")]
    if normalisation == "none":
        measures.insert(0, (sizes, "larger", "smaller"))
    words = [
        more if own > other else less
        for (own, other), more, less in measures
        if abs(own - other) > 0.15 * max(own, other)
    ]
    options = (f"{plain} ({word})" for word in chain(words, count(2)))
    return next(option for option in options if option not in taken)


def still_fits(named_centre: np.ndarray, centre: np.ndarray) -> bool:
    """A name stays while its shape drifts, until it would mislead."""
    contrast = np.linalg.norm(named_centre - named_centre.mean())
    return bool(np.linalg.norm(centre - named_centre) <= 0.6 * contrast)
