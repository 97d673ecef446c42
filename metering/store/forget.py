"""Taking readings away: those of one import, or all of a meter's."""

from collections.abc import Callable

import numpy as np
import zstandard

from metering.models import Import, Stream
from metering.store.days import FORMAT_VERSION, check_format, distinct
from metering.store.editing import writing
from metering.store.reading import meter_keys
from metering.store.runs import Runs
from metering.store.totals import add_to_totals
from metering.store.waiting import latest_days


def pack_keys(keys: np.ndarray) -> bytes:
    """The keys of the blocks that an import wrote to, for `Import.keys`."""
    steps = np.diff(distinct(keys), prepend=0).astype("<i8")
    return bytes([FORMAT_VERSION]) + zstandard.compress(steps.tobytes())


def forget_import(record: Import, progress: Callable[[float], None]) -> None:
    """Under the lock, remove an import's readings from its blocks. What they replaced returns."""
    packed = bytes(record.keys or b"")
    check_format(packed[:1])
    keys = np.frombuffer(zstandard.decompress(packed[1:]), "<i8").cumsum()
    _remove(record.stream, keys, lambda runs: runs.from_import(record.pk), progress)


def forget_readings(stream: Stream, number: int) -> None:
    """Under the lock, remove the meter with this number and all its readings."""
    keys = meter_keys(stream, number)
    _remove(stream, keys, lambda runs: runs.meters == number, lambda done: None)
    with writing(stream) as writer:  # Dead rows of the journal may still hold its values.
        writer.tidy_journal(everything=True)


def _remove(
    stream: Stream,
    keys: np.ndarray,
    unwanted: Callable[[Runs], np.ndarray],
    progress: Callable[[float], None],
) -> None:
    touched = [np.zeros(0, np.int64)]

    def change(runs: Runs) -> Runs:
        touched.append(distinct(runs.meters))
        progress(int(np.searchsorted(keys, runs.block_keys.max(), "right")) / len(keys))
        return runs[~unwanted(runs)]

    with writing(stream) as writer:
        writer.edit(keys, unwanted, change)
    meters = distinct(np.concatenate(touched))
    left = latest_days(stream.spec, meters, lambda days: np.ones(len(days), bool))
    gone = np.setdiff1d(meters, left["meter"])
    for at in range(0, len(gone), 10_000):
        stream.meters.filter(number__in=gone[at : at + 10_000].tolist()).delete()
    add_to_totals(stream.pk, {"meters": -len(gone)})
