"""Replaying stored days through CluStream and DACluStream, batch by batch."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from clustering.algorithms.clustream import CluStreamModel
from clustering.algorithms.daclustream import DACluStreamModel
from clustering.algorithms.online.start import START_ROWS
from clustering.analyses.selection import CannotAnalyse
from clustering.engine import Engine, plan_slices
from clustering.live.batching import BATCH_PROFILES
from clustering.models import Analysis
from clustering.ready import Selection
from metering.localtime import to_date
from metering.progress import StepProgress
from metering.store.days import key_dates

# A large stream gets larger batches, so that its curves stay readable and its jobs few.
FULL_BATCHES = 300


def compare(
    analysis: Analysis, days: Selection, engine: Engine, progress: StepProgress
) -> dict[str, Any]:
    """Each algorithm's SSQ per profile, before and after learning each of the same batches."""
    stream = analysis.stream
    k = analysis.clusters or stream.clusters
    models = {
        kind.NAME: kind(k, half_life=stream.half_life_days, random_state=analysis.seed)
        for kind in (CluStreamModel, DACluStreamModel)
    }
    curves: dict[str, dict[str, list[float | None]]] = {
        name: {"before": [], "after": []} for name in models
    }
    dates, sizes, started, told_apart = [], [], False, False
    for rows in _batches(days, stream.half_life_days):
        keys, masks = days.keys[rows], days.masks[rows]
        median = float(np.median(key_dates(keys).repeat(masks.sum(axis=1))))
        dates.append(to_date(int(median // 1)).isoformat())
        sizes.append(int(masks.sum()))
        progress(f"Replaying {dates[-1]}", rows.start / len(days.keys))
        slices = plan_slices(engine, stream, keys, masks, analysis.normalisation)
        with engine.blocks(slices) as blocks:
            for name, model in models.items():
                batch = model.learn(blocks, median)
                for when, ssq in (("before", batch.ssq_before), ("after", batch.ssq_after)):
                    mean = None if ssq is None or not batch.learned else ssq / batch.learned
                    curves[name][when].append(mean)
        told_apart |= started
        started = not any(model.provisional_ for model in models.values())
    if not told_apart:
        raise CannotAnalyse(
            f"Too few days: the scope has {sum(sizes):,}. Both algorithms start in the same way "
            f"from the first {START_ROWS:,} or more, and differ only on the batches after those."
        )
    return {"clusters": k, "dates": dates, "profiles": sizes, "curves": curves}


def _batches(days: Selection, half_life: int) -> Iterator[slice]:
    """Runs of blocks. As in the live stream, a batch closes when full or at a half-life."""
    dates, before = key_dates(days.keys), np.r_[0, days.masks.sum(axis=1).cumsum()]
    size = max(BATCH_PROFILES, before[-1] // FULL_BATCHES)
    end = 0
    while before[end] < before[-1]:
        start = int(np.searchsorted(before, before[end], "right")) - 1  # past unchosen blocks
        full = np.searchsorted(before, before[start] + size)
        end = int(min(full, np.searchsorted(dates, dates[start] + half_life)))
        yield slice(start, end)
