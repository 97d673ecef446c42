"""What every format's reader fills in, and how that becomes readings."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl

from metering.importing.formats.layout import Sample
from metering.importing.formats.options import POWER_UNITS, UNITS, FormatError, listed, quoted
from metering.importing.formats.spill import Codebook, Spill
from metering.intervals import Intervals, group_bounds
from metering.readings import Readings

MAX_UNREADABLE = 1_000_000

ReadProgress = Callable[[float], None]  # the share of a file that has been read
REJECTS = pl.Schema({"line": pl.Int64(), "reason": pl.String()})


@dataclass(frozen=True)
class ValueKind:
    """All that a file says about a value, apart from its meter and time."""

    channel: str
    register: str = ""
    unit: str = "kWh"
    part: int = 0  # the number of a column that is added to others
    derived: bool = False  # a net or a total

    @property
    def rank(self) -> int:
        """Of several values for one meter, direction and time, only the lowest ranked count."""
        return 2 * (self.unit in POWER_UNITS) + self.derived


@dataclass(frozen=True)
class Chunk:
    """All the readings of some meters. A reading's position is its index here."""

    readings: Readings
    lines: np.ndarray
    # How many of the file's values each reading stands for. Not 1 only where fixed columns meet
    # a clock change: 2 where they are added together, 0 for the second half of a split one.
    weights: np.ndarray
    rejected: pl.DataFrame  # a row for each value that gave no reading
    duplicates: int
    done: float


@dataclass(frozen=True)
class Verdict:
    """How a file's values compare with its own totals or registers."""

    sentence: str
    failed_share: float = 0.0  # of the comparisons


@dataclass
class Parsed:
    """A file that has been read through once.

    Rows in `spill` have meter, kind, value (NaN if blank), estimated and line, and either start
    and seconds or whatever a subclass's `place` needs to work those out.
    """

    name: str
    folder: Path
    notes: list[str] = field(default_factory=list)  # the interpretation, in sentences
    warnings: list[str] = field(default_factory=list)
    skipped: str = ""  # why a sound file gives no readings, such as having only reactive energy
    meter: str = ""  # that all the readings are given to, whatever the file says
    sample: Sample | None = None  # of a table
    unsure_meter: str = ""  # an id that another file may have too, such as the file's name
    other_ids: dict[str, str] = field(default_factory=dict)  # what else the file calls a meter
    kinds: Codebook[ValueKind] = field(default_factory=Codebook)

    def __post_init__(self) -> None:
        self.spill = Spill(self.folder)
        self._rejects: list[pl.DataFrame] = []
        self._unreadable = self._duplicates = 0

    def reject(self, lines: np.ndarray | pl.Series, reason: str | pl.Series) -> None:
        """Report a value on each of these lines."""
        if len(lines):
            self._rejects.append(pl.DataFrame({"line": lines, "reason": reason}, REJECTS))
            self._unreadable += len(lines)
        if self._unreadable > MAX_UNREADABLE:
            line, first = self._rejects[0].row(0)
            raise FormatError(
                f"Over {MAX_UNREADABLE:,} values cannot be read. "
                f"The first is on line {line:,}: {first}."
            )

    def count_duplicates(self, count: int) -> None:
        self._duplicates += count

    def give_to(self, meter: str) -> None:
        """Make all the readings this meter's, whatever the file calls it."""
        if len(named := self.spill.meters.keys) > 1:
            raise FormatError(f"The file holds the meters {listed(named, 3)}, so omit --meter.")
        self.meter = meter
        self.notes.append(f"All readings belong to {quoted(meter)}, as was given.")

    def verdicts(self) -> Iterator[Verdict]:
        """Complete once the chunks have been taken."""
        return iter(())

    def place(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The rows with `start` and `seconds`, and with `weight` if any is not 1."""
        return rows

    def chunks(self) -> Iterator[Chunk]:
        done = 0
        for rows in self.spill.chunks():
            done += len(rows)
            yield self._chunk(self.place(rows), done / self.spill.size)
        if not done:
            columns = ["meter", "kind", "start", "seconds", "value", "estimated", "line"]
            yield self._chunk(pl.DataFrame(schema=dict.fromkeys(columns, pl.UInt32)), 1.0)

    def _chunk(self, rows: pl.DataFrame, done: float) -> Chunk:
        kinds, meters = self.kinds.keys, self.spill.meters.keys
        kind, seconds = rows["kind"].to_numpy(), rows["seconds"].to_numpy().astype(np.int32)
        kwh = rows["value"].to_numpy().astype(float)
        for code, found in enumerate(kinds):
            if found.unit != "kWh":
                # Dividing, unlike multiplying by 0.001, turns 450 Wh into exactly 0.45.
                chosen = kind == code
                hours = seconds[chosen] / 3600 if found.unit in POWER_UNITS else 1
                kwh[chosen] = kwh[chosen] * hours / (1 / UNITS[found.unit])

        names: Codebook[tuple[str, str, str]] = Codebook()
        pairs = series_of(rows)
        bounds = group_bounds(pairs)
        distinct, of_run = np.unique(pairs[bounds[:-1]], return_inverse=True)
        named = [(meters[pair >> 16], kinds[pair & 0xFFFF]) for pair in distinct.tolist()]
        codes = np.array(
            [names.code((self.meter or m, k.channel, k.register)) for m, k in named], np.int64
        )
        start = rows["start"].to_numpy().astype(np.int64, copy=False)
        estimated = rows["estimated"].to_numpy().astype(bool, copy=False)
        values = Intervals(codes[of_run].repeat(np.diff(bounds)), start, seconds, kwh, estimated)
        weights = rows["weight"].to_numpy() if "weight" in rows else np.ones(len(rows), np.uint8)
        issued = rows["issued"].to_numpy() if "issued" in rows else None
        chunk = Chunk(
            Readings(names.keys, values, np.arange(len(rows)), issued),
            rows["line"].to_numpy(),
            weights,
            pl.concat([pl.DataFrame(schema=REJECTS), *self._rejects]),
            self._duplicates,
            done,
        )
        self._rejects, self._unreadable, self._duplicates = [], 0, 0
        return chunk


def series_of(rows: pl.DataFrame) -> np.ndarray:
    return rows["meter"].to_numpy().astype(np.int64) << 16 | rows["kind"].to_numpy()


def in_order(series: np.ndarray, times: np.ndarray) -> np.ndarray | slice:
    """What sorts by series and then by time."""
    step = np.diff(series)
    if ((step == 0) & (times[1:] < times[:-1])).any() or _scattered(series, step):
        _, dense = np.unique(series, return_inverse=True)
        return np.argsort(dense << 39 | times - times.min(), kind="stable")
    return slice(None)


def _scattered(series: np.ndarray, step: np.ndarray) -> bool:
    heads = series[np.r_[0, np.flatnonzero(step != 0) + 1]]
    return len(np.unique(heads)) < len(heads)
