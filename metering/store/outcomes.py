"""What became of each reading of a file, for its receipt."""

from enum import IntEnum

import numpy as np

from metering.intervals import TOTAL_SECONDS, Intervals
from metering.localtime import EARLIEST
from metering.readings import CHANNELS
from metering.store.days import distinct, series_channels
from metering.store.runs import HELD, PIECE, REPLACED, SUSPECT, WITHHELD, Runs, match
from metering.store.summarise import begin_on_their_date
from metering.stream_spec import StreamSpec


class Outcome(IntEnum):
    """Where several are true, the greatest is given."""

    NEW = 0
    CORRECTED = 1  # it takes the place of a stored reading, or of part of one
    WITHHELD = 2
    OUTRANKED = 3  # kept, but an actual or a later issue is stored for its time
    DUPLICATE = 4


class Outcomes:
    """Follows one merge of an import."""

    def __init__(self, spec: StreamSpec, arriving: Intervals, source: int, arrival: int) -> None:
        self.of_reading = np.zeros(len(arriving), np.uint8)
        self.withheld = np.zeros(len(arriving), bool)  # also where it is a duplicate
        # By channel: the readings that the same import brought earlier and this merge replaced.
        self.superseded = np.zeros(len(CHANNELS), np.int64)
        self.superseded_kwh = np.zeros(len(CHANNELS))
        self._zone, self._arriving, self._source, self._arrival = (
            spec.zone,
            arriving,
            source,
            arrival,
        )

    def counts(self) -> list[int]:
        """How many readings have each outcome."""
        return [int(np.count_nonzero(self.of_reading == outcome.value)) for outcome in Outcome]

    def note(self, before: Runs, added: Runs, after: Runs) -> None:
        """Take account of some days. The values of `added` lie where they do among the arriving."""
        state = before.table["state"]
        if not len(standing := before[(state != PIECE) & (state != REPLACED)]):
            self._mark(added[added.has(SUSPECT | HELD)].places(), Outcome.WITHHELD)
            return
        met = added[added.table["arrival"] != 0]
        stored, new, places = standing.intervals(), met.intervals(), met.places()
        self._mark(places[_displaces(new, stored)], Outcome.CORRECTED)
        same = match([*_interval(new), new.kwh], [*_interval(stored), stored.kwh])
        repeats = (same >= 0) & (new.estimated | ~stored.estimated[same])
        self._mark(places[repeats], Outcome.DUPLICATE)

        alone = (added.table["arrival"] == 0) & added.has(SUSPECT | HELD)
        self._mark(added[alone].places(), Outcome.WITHHELD)
        self._mark_among(after[after.table["state"] == WITHHELD], Outcome.WITHHELD)
        for runs, sign in ((before, -1), (after, 1)):
            runs = runs[runs.table["state"] == REPLACED]
            self.note_replaced(runs[begin_on_their_date(runs, self._zone)], sign)

    def note_replaced(self, runs: Runs, sign: int = 1) -> None:
        self._mark_among(runs, Outcome.OUTRANKED)
        earlier = runs.from_import(self._source) & (runs.table["arrival"] < self._arrival)
        own = runs[earlier & ~runs.has(SUSPECT | HELD)].intervals()
        channels = series_channels(own.series)
        self.superseded += sign * np.bincount(channels, minlength=len(CHANNELS))
        self.superseded_kwh += sign * np.bincount(channels, own.kwh, len(CHANNELS))

    def _mark_among(self, runs: Runs, outcome: Outcome) -> None:
        if len(own := runs[runs.table["arrival"] == self._arrival]):
            self._mark(match(_interval(own.intervals()), _interval(self._arriving)), outcome)

    def _mark(self, places: np.ndarray, outcome: Outcome) -> None:
        self.of_reading[places] = np.maximum(self.of_reading[places], outcome)
        self.withheld[places] |= outcome == Outcome.WITHHELD


def _interval(values: Intervals) -> list[np.ndarray]:
    return [values.series, values.start, values.seconds]


def _displaces(new: Intervals, stored: Intervals) -> np.ndarray:
    """Which fine readings overlap a stored one, and which totals have a stored one's interval."""
    displaces, total = np.zeros(len(new), bool), new.seconds > TOTAL_SECONDS
    totals, fine = (stored[(stored.seconds > TOTAL_SECONDS) == kind] for kind in (True, False))
    displaces[total] = match(_interval(new[total]), _interval(totals)) >= 0
    series = distinct(np.r_[new.series, fine.series])
    line, start = (
        (np.searchsorted(series, v.series) << 34) + v.start - EARLIEST for v in (fine, new)
    )
    order = np.argsort(line, kind="stable")
    reach = np.r_[-1, np.maximum.accumulate((line + fine.seconds)[order])]
    return displaces | ~total & (reach[np.searchsorted(line[order], start + new.seconds)] > start)
