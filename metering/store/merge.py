"""Adding checked readings to a stream. Everything here runs under the stream's lock."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC
from functools import cache, partial
from itertools import compress, pairwise

import numpy as np

from metering.intervals import TOTAL_SECONDS, Intervals, group_bounds
from metering.localtime import DAY
from metering.models import Stream
from metering.readings import Origin, Readings
from metering.store import resends
from metering.store.crossing import settle_crossings
from metering.store.days import SUMMARY, distinct
from metering.store.editing import writing
from metering.store.holds import hold_arrivals
from metering.store.numbering import series_keys
from metering.store.outcomes import Outcomes
from metering.store.packing import pack_records, pack_runs, unpack_records, unpack_runs
from metering.store.plausibility import withhold_suspects
from metering.store.precedence import resolve
from metering.store.repeated_hour import Doubt, place_repeated
from metering.store.runs import CROSSING, FROM_FILE, PIECE, STANDS, Runs, match
from metering.store.summarise import summarise
from metering.store.writer import OpenBlocks, Writer
from metering.stream_spec import StreamSpec

RUNS_AT_ONCE = 250_000  # bounds memory: a total is kept on each of its dates
_FRAME_BITS = 16


@dataclass(frozen=True)
class Merged:
    outcomes: Outcomes
    keys: np.ndarray  # of the blocks that got readings


def merge_file(stream: Stream, readings: Readings, import_id: int) -> Merged:
    """Store validated readings from a file."""
    with writing(stream) as writer:
        values = _numbered(stream, [readings])
        outcomes = Outcomes(writer.spec, values, import_id, _first_arrival(writer))
        issues = np.zeros(0, np.int64) if readings.issued is None else group_bounds(readings.issued)
        runs = Runs.of(values, issues)
        runs.table["arrival"], runs.table["source"] = _first_arrival(writer), import_id
        runs.table["flags"] |= FROM_FILE
        if readings.issued is not None:
            runs.table["issued"] = readings.issued[runs.table["first"]].clip(0, 2**32 - 1)
        keys = [np.zeros(0, np.int64)]
        for batch, added in _by_batch(writer, runs):
            keys.append(batch.keys)
            days = distinct(added.day_keys)
            before = batch.resolved(days)
            added = _with_arrivals(added, _meets(added, before))
            after = resolve(Runs.concatenate([added, before]))
            writer.write(batch, days, before, after)
            outcomes.note(before, added, after)
        outcomes.note_replaced(settle_crossings(writer))
    return Merged(outcomes, distinct(np.concatenate(keys)))


def merge(stream: Stream, *frames: Readings, origins: Sequence[Origin] = ()) -> None:
    """Store validated frames, each later than the one before it. There may be up to 65,536."""
    origins = origins or [Origin()] * len(frames)
    digests = np.array([origin.digest for origin in origins], resends.DIGEST)
    fresh = digests == 0
    fresh[np.unique(digests, return_index=True)[1]] = True
    if not fresh.all():
        return merge(stream, *compress(frames, fresh), origins=list(compress(origins, fresh)))

    with writing(stream) as writer:
        writer.digests, first = digests[digests != 0].tobytes(), _first_arrival(writer)
        resent = cache(partial(resends.were_merged, stream.pk, digests, writer.revision))
        values, bounds = _numbered(stream, frames), np.cumsum([0, *map(len, frames)])
        doubts = [
            Doubt(bounds[n] + low, bounds[n] + high, resent()[n])
            for n, origin in enumerate(origins)
            for low, high in origin.unsure
        ]
        runs = Runs.of(place_repeated(writer.spec, values, doubts) if doubts else values, bounds)
        of_run = np.searchsorted(bounds, runs.table["first"], "right") - 1
        runs.table["arrival"] = first + of_run
        runs.table["source"] = np.array([origin.token for origin in origins])[of_run]

        for batch, added in _by_batch(writer, runs):
            before = batch.resolved(distinct(added.day_keys))
            if (met := _meets(added, before)).any() and len(before):
                added = _without_repeats(added, met, before, lambda at: resent()[at - first])
                before = before[before.on(distinct(added.day_keys))]
                met = _meets(added, before)
            if len(added):
                added = _with_arrivals(added, met).joined()
                after = resolve(Runs.concatenate([added, before]))
                writer.write(batch, distinct(added.day_keys), before, after, added)


def _first_arrival(writer: Writer) -> int:
    return writer.revision + 1 << _FRAME_BITS


def _numbered(stream: Stream, frames: Sequence[Readings]) -> Intervals:
    """All the values, with their series as the store names them."""
    keys = series_keys(stream, [name for frame in frames for name in frame.names])
    first_name = np.cumsum([0] + [len(frame.names) for frame in frames[:-1]])
    if len(frames) == 1:
        return replace(frames[0].values, series=keys[frames[0].values.series])
    values = Intervals.concatenate([frame.values for frame in frames])
    offsets = np.repeat(first_name, [len(frame) for frame in frames])
    return replace(values, series=keys[values.series + offsets])


def _by_batch(writer: Writer, runs: Runs) -> Iterator[tuple[OpenBlocks, Runs]]:
    """Open blocks and the runs for them, in order. A series' earlier frames come first."""
    copies = 1 + (runs.end - runs.table["start"]) // DAY
    if copies.sum() > RUNS_AT_ONCE:
        order = np.argsort(runs.table["series"], kind="stable")
        runs, copies = runs[order], copies[order]
    for low, high in pairwise(group_bounds((copies.cumsum() - copies) // RUNS_AT_ONCE).tolist()):
        part = withhold_suspects(writer.spec, runs[low:high].dated(writer.spec.zone))
        part = hold_arrivals(writer.spec.id, part).in_order()
        of_run = part.block_keys
        bounds = group_bounds(of_run)
        for batch in writer.open(
            of_run[bounds[:-1]], np.add.reduceat(part.table["count"], bounds[:-1])
        ):
            low, high = np.searchsorted(of_run, [batch.keys[0], batch.keys[-1] + 1])
            yield batch, part[low:high]


def _meets(added: Runs, before: Runs) -> np.ndarray:
    """Which of the added runs, which are in order, may share time with another reading."""
    if not len(before):
        return added.overlapping()
    both = Runs.concatenate([added, before])
    order = both.order()
    met = np.empty(len(both), bool)
    met[order] = both[order].overlapping()
    return met[: len(added)]


def _with_arrivals(added: Runs, met: np.ndarray) -> Runs:
    """Whatever comes later ranks above a reading that met no other, so it needs no arrival.
    Without one it joins its neighbours' run."""
    alone = ~met & ~added.has(CROSSING) & (added.table["seconds"] <= TOTAL_SECONDS)
    added.table["arrival"][alone] = 0
    return added


def _without_repeats(
    added: Runs, met: np.ndarray, before: Runs, resent: Callable[[np.ndarray], np.ndarray]
) -> Runs:
    """Leave out each repeat of a stored reading that could change nothing, now or after any undo.
    Leave out too what has `met` another reading, if its arrival is of a frame that is `resent`."""
    new, stored = added.intervals(), before[before.table["state"] != PIECE].intervals()
    repeats = match(list(vars(new).values()), list(vars(stored).values())) >= 0
    eventful = before.has(FROM_FILE) | (before.table["state"] != STANDS)
    matters = added.on(distinct(before.day_keys[eventful])) | added.has(CROSSING)
    count = added.table["count"]
    repeats &= ~(matters | added.overlapping()).repeat(count)
    if (doubtful := ~repeats & (met & added.on(distinct(before.day_keys))).repeat(count)).any():
        repeats[doubtful] = resent(added.table["arrival"].repeat(count)[doubtful])
    dropped = np.add.reduceat(repeats, count.cumsum() - count, dtype=np.int64)
    mixed = (dropped > 0) & (dropped < count)
    rest = added[mixed].singles()[~repeats[mixed.repeat(count)]]
    return Runs.concatenate([added[dropped == 0], rest]).in_order()


def warm() -> None:
    """Compile the kernels, or load them from Numba's cache."""
    hour = np.full(2, 3600, np.int32)
    twice = Intervals(np.zeros(2, np.int64), np.zeros(2, np.int64), hour, np.ones(2), hour == 0)
    runs = resolve(Runs.of(twice, np.zeros(1, np.int64))).in_order().joined()
    unpack_runs(pack_runs(runs, np.array([0, len(runs)])))
    summary = summarise(runs, StreamSpec(0, UTC, 24)).summary
    unpack_records(pack_records(summary, np.array([0, 1])), SUMMARY)
