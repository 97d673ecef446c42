"""The load above base that targets, chosen on the first half of the dates, have in the second."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.decisions.homes import load, loads, table

WANTED = {"swiss": (50, "180 kW"), "london": (15, "12 kW")}


def above_base_kw(kw: np.ndarray) -> float:
    """A home's mean load from 17:00 to 22:00, less the median of its days' lowest hours."""
    days = kw[np.isfinite(kw).all(axis=1)]
    return days[:, 17:22].mean() - np.median(days.min(axis=1)) if len(days) else 0.0


def rows(data: Path) -> Iterator[tuple[str, str, str]]:
    for name, (top, target) in WANTED.items():
        homes = loads(data, name)
        chosen = table(load(data, name), "targets", last=homes.last_fitted, top=top)["meter"]
        kw = np.array([above_base_kw(home) for home in homes.held_out_kw])
        found, best = kw[np.isin(homes.meters, chosen)].sum(), np.sort(kw)[-top:].sum()
        yield (
            f"Load above base from 17:00 to 22:00 of {top} targets, {name.title()}",
            target,
            f"{found:.1f} kW (at random {top * kw.mean():.1f}; with hindsight {best:.1f})",
        )
