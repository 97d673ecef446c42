"""What 8 segments, fitted on the first half of the dates, explain in the second."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.decisions.homes import COUNTRIES, load, loads, segment, table

# A kWh's price in each hour, as a multiple of the flat rate.
TIME_OF_USE = np.array([0.5] * 7 + [1.0] * 10 + [2.0] * 4 + [1.0] * 2 + [0.5])
HIGHEST_HOURS, LEAST_KW, SEEDS = 20, 0.01, 5


def r_squared(values: np.ndarray, groups: np.ndarray) -> float:
    means = np.bincount(groups, values) / np.maximum(np.bincount(groups), 1)
    return 1 - np.var(values - means[groups]) / np.var(values)


def score(kw: np.ndarray, groups: np.ndarray) -> tuple[float, float, float]:
    """R² of bill change, R² of log kW at the peaks, and the largest segment's share of homes.

    A home counts if it has a segment, uses energy, and has a reading in the highest hours.
    """
    by_hour, flat = np.nansum(kw, axis=1), kw.reshape(len(kw), -1)
    at_peaks = flat[:, np.argsort(-np.nansum(flat, axis=0))[:HIGHEST_HOURS]]
    kept = (groups > 0) & (by_hour.sum(axis=1) > 0) & np.isfinite(at_peaks).any(axis=1)
    change = by_hour[kept] @ TIME_OF_USE / by_hour[kept].sum(axis=1) - 1
    log_kw = np.log(np.nanmean(at_peaks[kept], axis=1).clip(min=LEAST_KW))
    largest = np.bincount(groups)[1:].max() / np.count_nonzero(groups)
    return r_squared(change, groups[kept]), r_squared(log_kw, groups[kept]), largest


def rows(data: Path) -> Iterator[tuple[str, str, str]]:
    for name in COUNTRIES:
        stream, homes, scores = load(data, name), loads(data, name), []
        for seed in range(SEEDS):
            meters = table(stream, "meters", analysis=segment(stream, homes.last_fitted, seed).pk)
            found = dict(meters.select("meter", "segment").iter_rows())
            groups = np.array([found.get(meter) or 0 for meter in homes.meters])
            scores.append(score(homes.held_out_kw, groups))
        measures = {
            "R² of bill change under time of use": "0.72",
            f"R² of log kW in the {HIGHEST_HOURS} highest hours": "0.55",
            "the largest one's share of homes": "0.35 at most",
        }
        for (measure, target), values in zip(measures.items(), np.transpose(scores), strict=True):
            spread = (
                f"{values[0]:.2f} ({values.min():.2f} to {values.max():.2f} over {SEEDS} seeds)"
            )
            yield f"8 segments, {name.title()}: {measure}", target, spread
