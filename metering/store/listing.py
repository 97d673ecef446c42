"""Stored readings one by one, with where each came from and what became of it."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime

import numpy as np

from metering.intervals import TOTAL_SECONDS
from metering.localtime import to_datetime
from metering.models import Stream
from metering.readings import CHANNELS
from metering.store import runs as store
from metering.store.days import block_keys, distinct, series_channels, series_registers
from metering.store.reading import meter_keys, read_days, read_runs
from metering.store.runs import Runs
from metering.store.summarise import begin_on_their_date, differences

_STATES = {
    store.STANDS: "stored",
    store.WITHHELD: "withheld",
    store.PARTLY: "partly covered",
    store.CHECK: "check",
    store.REPLACED: "replaced",
}


@dataclass(frozen=True)
class Listed:
    """One reading of a meter."""

    channel: str
    register: str
    start: datetime  # in the stream's zone
    end: datetime
    kwh: float
    estimated: bool
    state: str  # stored, withheld, partly covered, check or replaced
    suspicion: str  # "error code", "impossible", or empty
    released: bool
    supplies_kwh: float  # what is left to a reading that is partly covered
    differs_kwh: float  # by how much a total exceeds its finer readings, if they disagree
    from_file: bool
    source: int  # the id of its import or its token; 0 if not known

    @property
    def is_total(self) -> bool:
        return self.end.timestamp() - self.start.timestamp() > TOTAL_SECONDS


def register_names(stream: Stream) -> list[str]:
    """Each register's name, at the index of its number."""
    return ["", *stream.registers.order_by("number").values_list("name", flat=True)]


def suspicions(runs: Runs) -> np.ndarray:
    """Why each run was withheld on arrival: "error code", "impossible", or empty."""
    kinds = [runs.has(store.ERROR_CODE), runs.has(store.IMPOSSIBLE)]
    return np.select(kinds, ["error code", "impossible"], "")


def list_day(stream: Stream, number: int, day: date) -> list[Listed]:
    """Every reading of a meter that touches this date, by series and time; the latest first."""
    pages = read_runs(stream, meter_keys(stream, number, day, day), np.array([number]))
    runs = Runs.concatenate([Runs.empty(), *pages])
    runs = runs[runs.table["state"] != store.PIECE].singles()
    table = runs.table
    fine = table["seconds"] <= TOTAL_SECONDS
    runs = runs[np.lexsort((-table["arrival"], table["start"], fine, table["series"]))]
    registers = register_names(stream)

    def listed(run: np.void, kwh: float, suspicion: str, difference: float) -> Listed:
        rest = kwh - float(run["covered_kwh"])
        return Listed(
            CHANNELS[series_channels(run["series"])],
            registers[series_registers(run["series"])],
            to_datetime(run["start"], stream.zone),
            to_datetime(run["start"] + run["seconds"], stream.zone),
            kwh,
            bool(run["flags"] & store.ESTIMATED),
            _STATES[int(run["state"])],
            suspicion,
            bool(run["flags"] & store.RELEASED),
            rest if kwh < 0 else max(rest, 0),
            difference,
            bool(run["flags"] & store.FROM_FILE),
            int(run["source"]),
        )

    columns = runs.values().tolist(), suspicions(runs).tolist(), differences(runs).tolist()
    return list(map(listed, runs.table, *columns))


def counting_readings(
    stream: Stream, keys: np.ndarray, meters: np.ndarray | None
) -> Iterator[Runs]:
    """Readings that would give these blocks' energy if they were sent to an empty stream.

    A total comes whole, on its first date. Of a fine reading that is partly covered, the rest
    comes as an estimate.
    """
    for runs in read_runs(stream, keys, meters):
        state, total = runs.table["state"], runs.table["seconds"] > TOTAL_SECONDS
        covered = total & ((state == store.PARTLY) | (state == store.CHECK))
        whole = ((state == store.STANDS) | covered) & begin_on_their_date(runs, stream.zone)
        pieces = runs[(state == store.PIECE) & ~runs.has(store.OF_TOTAL)].clipped(stream.zone)
        yield Runs.concatenate([runs[whole], pieces]).in_order()


def withheld_readings(
    stream: Stream, keys: np.ndarray, meters: np.ndarray | None
) -> Iterator[Runs]:
    """The withheld readings that start in these blocks, as singles, in order."""
    for days in read_days(stream, keys):
        some = distinct(block_keys(days.summary)[days.summary["withheld"] > 0])
        for runs in read_runs(stream, some, meters):
            own = (runs.table["state"] == store.WITHHELD) & begin_on_their_date(runs, stream.zone)
            yield runs[own].singles().in_order()
