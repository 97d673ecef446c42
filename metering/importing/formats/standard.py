"""What the readers of the four standards share. docs/standards.md gives their rules."""

import math
import re
from datetime import datetime, timedelta, tzinfo
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

import numpy as np
import polars as pl

from metering.importing.formats import registers
from metering.importing.formats.options import UNITS, FormatError, Options, listed, quoted
from metering.importing.formats.overlaps import Quantity, finest_series, latest_versions
from metering.importing.formats.parsed import Parsed, ReadProgress, ValueKind
from metering.importing.formats.sources import Source
from metering.importing.formats.spill import Codebook

Times = TypeVar("Times", int, np.ndarray)

BATCH_VALUES = 200_000
# `issued` is when the source issued the value, in seconds since 1970, or 0 if it does not say.
ROWS = pl.Schema(
    {
        "meter": pl.UInt32(),
        "kind": pl.UInt16(),
        "start": pl.Int64(),
        "seconds": pl.Int64(),
        "value": pl.Float64(),
        "estimated": pl.Boolean(),
        "issued": pl.Int64(),
        "line": pl.Int64(),
    }
)
_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?", re.IGNORECASE)


class UnreadableError(Exception):
    """A value or a record is rejected, for this reason. The rest of the file is read."""


class Standard(Parsed):
    """A file that states each value's meter, interval and quantity. `zone` is the stream's."""

    def __init__(
        self, source: Source, options: Options, zone: tzinfo, folder: Path, progress: ReadProgress
    ) -> None:
        super().__init__(source.name, folder)
        self.options, self.zone = options, zone
        self.left_out: dict[str, None] = {}  # the series that are not read, by the file's names
        self._quantities: Codebook[Quantity] = Codebook()
        self._values: list[tuple] = []
        self.read(source, progress)
        self._flush()
        if self.left_out:
            self.notes.append(f"Not read: {listed(list(self.left_out), 12)}.")
            if not self.spill.size and not self._unreadable:
                self.skipped = f"it holds no electrical energy, only {listed(list(self.left_out))}"

    @staticmethod
    def recognises(source: Source) -> bool:
        raise NotImplementedError

    def read(self, source: Source, progress: ReadProgress) -> None:
        """Pass the file's values to `add` or `add_rows`, and describe it in `notes`."""
        raise NotImplementedError

    def kind(self, quantity: Quantity) -> int:
        code = self._quantities.code(quantity)
        if code >= 1000:
            raise FormatError("The file has over 1,000 kinds of series.")
        return self.kinds.code(ValueKind(quantity.channel, quantity.register, quantity.unit, code))

    def add(self, *row: float) -> None:
        """One value, as the columns of `ROWS`. A cumulative one is read at `start`."""
        self._values.append(row)
        if len(self._values) >= BATCH_VALUES:
            self._flush()

    def add_rows(self, rows: pl.DataFrame) -> None:
        self.spill.add(rows.select(ROWS.names()).cast(ROWS))

    def _flush(self) -> None:
        self.add_rows(pl.DataFrame(self._values, ROWS, orient="row"))
        self._values = []

    def place(self, rows: pl.DataFrame) -> pl.DataFrame:
        quantities, count = self._quantities.keys, len(rows)
        rows = latest_versions(rows)
        self.count_duplicates(count - len(rows))
        cumulative = pl.col("kind").is_in([i for i, q in enumerate(quantities) if q.cumulative])
        if len(levels := rows.filter(cumulative)):
            per_unit = np.array([UNITS[quantity.unit] for quantity in quantities])
            rises = registers.to_intervals(levels, per_unit, self).cast(ROWS)
            rows = pl.concat([rows.filter(~cumulative), rises]).sort("meter", maintain_order=True)
        rows = finest_series(rows, quantities) if len(rows) else rows
        return rows.with_columns(pl.col("seconds").clip(-1, 2**31 - 1))


def parse_number(text: str) -> float:
    """With either decimal mark, as none of the standards groups digits. Empty is NaN."""
    if _NUMBER.fullmatch(digits := text.replace(",", ".")):
        return float(digits)
    if text:
        raise UnreadableError(f"{quoted(text)} is not a number")
    return math.nan


def parse_stamp(text: str, zone: tzinfo, after: float = -math.inf) -> int:
    """The instant of CCYYMMDD[HHMM[SS]]. A time that the clocks repeat is the first, unless that
    does not lie `after` a given instant."""
    first, second = _instants(text, zone)
    return first if first > after else max(first, second)


def issue_time(text: str, zone: tzinfo) -> int:
    """When a record was issued, or 0 if that cannot be read: the values are good without it."""
    try:
        return max(0, parse_stamp(text, zone))
    except UnreadableError:
        return 0


def forecast_issue(issued: Times) -> Times:
    """A forecast's time of issue, moved to before 1990. Forecasts keep their order, to 8 seconds,
    and none replaces a measurement."""
    return issued // 8


@lru_cache(maxsize=65_536)
def _instants(text: str, zone: tzinfo) -> tuple[int, int]:
    try:
        if not re.fullmatch(r"(?:19|20)\d{6}(?:\d{4}|\d{6})?", text):
            raise ValueError
        ends_day = text[8:].rstrip("0") == "24"
        wall = datetime.fromisoformat(f"{text[:8]}T{'00' if ends_day else text[8:] or '00'}")
    except ValueError:
        raise UnreadableError(f"{quoted(text)} is not a time as YYYYMMDDHHMM") from None
    wall = (wall + timedelta(days=ends_day)).replace(tzinfo=zone)
    return int(wall.timestamp()), int(wall.replace(fold=1).timestamp())
