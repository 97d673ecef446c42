"""The days that an analysis reads, and whether they have changed since."""

import hashlib

import numpy as np

from clustering.engine import Engine, count_chosen
from clustering.models import Analysis
from clustering.ready import Selection, ready_days
from clustering.scan import scanning_on
from clustering.scope import Scope
from metering.localtime import to_date
from metering.models import Totals
from metering.progress import StepProgress
from metering.store.days import Status, key_buckets, key_dates
from metering.store.reading import revisions

SELECTED = 0.1  # how much of the progress bar goes to finding the days


class CannotAnalyse(Exception):
    """Says in plain words why there is no result."""


def select(analysis: Analysis, engine: Engine, progress: StepProgress) -> Selection:
    """The ready days in scope. Notes on `analysis` what they were."""
    stream, scope = analysis.stream, Scope.from_json(analysis.scope)
    totals = Totals.objects.get(stream=stream)  # first, so that any change from now on is reported
    keys, meters = scope.keys(stream), scope.meters(stream)
    with scanning_on(engine, lambda done: progress("Finding the days in scope", done * SELECTED)):
        days = ready_days(stream, keys, meters)
    if not days.masks.any():
        raise CannotAnalyse(_why_nothing(totals, days.statuses))

    dates = key_dates(days.keys[count_chosen(days.masks) > 0])
    analysis.first_date, analysis.last_date = to_date(dates[0]), to_date(dates[-1])
    analysis.profiles = int(days.statuses[Status.CLUSTERED])
    buckets = key_buckets(days.keys)
    seen = np.zeros(buckets.max() + 1, np.uint64)  # a bit for each of a block's meters
    np.bitwise_or.at(seen, buckets, np.packbits(days.masks).view(np.uint64))
    analysis.meters = int(np.unpackbits(seen.view(np.uint8)).sum())
    analysis.data_version, analysis.fingerprint = totals.version, _fingerprint(keys, meters)
    return days


def _why_nothing(totals: Totals, statuses: np.ndarray) -> str:
    if not totals.days:
        return "This stream has no readings yet, so there is nothing to analyse."
    if not statuses.any():
        return "No stored day is in this scope. Widen its dates, months, day type or attributes."
    counts = enumerate(statuses.tolist())
    reasons = ", ".join(f"{count:,} {Status(status).label}" for status, count in counts if count)
    return f"No day in scope is ready to be clustered ({reasons})."


def _fingerprint(keys: np.ndarray, meters: np.ndarray | None) -> str:
    chosen_meters = b"" if meters is None else np.sort(meters).tobytes()
    return hashlib.sha256(keys.tobytes() + chosen_meters).hexdigest()


def changes_since(analysis: Analysis) -> str:
    """A sentence on what has changed in a finished analysis's scope; empty if nothing has."""
    stream, scope = analysis.stream, Scope.from_json(analysis.scope)
    unchanged = Totals.objects.filter(stream=stream, version=analysis.data_version).exists()
    if analysis.state != Analysis.State.DONE or (unchanged and not scope.attributes):
        return ""
    keys = scope.keys(stream)
    stored, versions = revisions(stream, scope.first, scope.last)
    newer = stored[versions > (analysis.data_version or 0)]
    if dates := len(np.unique(key_dates(newer[np.isin(newer, keys)]))):
        # A block is shared with meters that the attributes may leave out.
        have = "may have" if scope.attributes else "have"
        on = f"{dates:,} date{'s' * (dates > 1)}"
        return f"Since this ran, readings in its scope {have} arrived or changed on {on}."
    if _fingerprint(keys, scope.meters(stream)) != analysis.fingerprint:
        return "Since this ran, meters have entered or left its scope."
    return ""
