"""Reads a table as its layout says, and guesses nothing."""

from collections.abc import Iterator
from contextlib import closing
from datetime import tzinfo
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from metering.importing.formats import registers
from metering.importing.formats.batching import ahead
from metering.importing.formats.layout import LABEL_ROLES, Layout
from metering.importing.formats.options import ENERGY_UNITS, UNITS
from metering.importing.formats.parsed import Parsed, ReadProgress, ValueKind, Verdict, series_of
from metering.importing.formats.sources import Source
from metering.importing.formats.table import timing
from metering.importing.formats.table.grids import Grid
from metering.importing.formats.table.preamble import Sections
from metering.importing.formats.table.rows import RowReader
from metering.importing.formats.zones import zone_for
from metering.localtime import DAY, SKIPPED_REASON, to_minute


class ParsedTable(Parsed):
    """A table whose cells have been read by its layout.

    The cells are read at once. What the layout says of times and of cumulative values is needed
    only when chunks are taken, so that detection can settle it from the whole file.

    `zone` is the stream's, and `meter`, if given, that of all the readings.
    """

    def __init__(
        self,
        source: Source,
        grid: Grid,
        layout: Layout,
        zone: tzinfo,
        meter: str,
        folder: Path,
        progress: ReadProgress,
    ) -> None:
        super().__init__(source.name, folder, meter=meter)
        self.layout = layout
        self.stored_seconds: dict[int, int] = {}  # by series, where its stamps are too few to say
        sections = Sections(layout, grid.top[: layout.first_line - 1])
        self.stated_meter = sections.meter
        self.reader = RowReader(layout, sections, meter or source.stem, self)
        batches = ahead(grid.batches(layout.first_line - 1, len(layout.columns)))
        values = ahead((self.reader.read(batch), done) for batch, done in batches)
        with closing(batches), closing(values):
            for rows, done in values:
                self.spill.add(rows)
                progress(done)
        named = layout.timezone or self.reader.zone
        self.zone = zone_for(named) if named else zone

    @cached_property
    def opening(self) -> pl.DataFrame:
        """All the values of the first meters."""
        return next(self.spill.chunks())

    @cached_property
    def usual_gap(self) -> int:
        """Between the stamps of a series, in seconds; 0 if none has two."""
        rows = self.opening
        return timing.usual_gap(series_of(rows), to_minute(rows["wall"].to_numpy()))

    @property
    def step(self) -> int:
        """The usual interval, in seconds."""
        if self.layout.minutes:
            return self.layout.minutes * 60
        stored = min(self.stored_seconds.values(), default=0)
        return min(filter(None, (self.usual_gap, stored)), default=0)

    @property
    def cumulative(self) -> bool:
        return self.layout.values in ("cumulative", "daily")

    def verdicts(self) -> Iterator[Verdict]:
        return self.reader.totals.verdicts(self.cumulative)

    def place(self, rows: pl.DataFrame) -> pl.DataFrame:
        kinds, layout = self.kinds.keys, self.layout
        filled = sorted(self.spill.filled_kinds)
        if len(filled) < len(kinds) and not layout.having(*LABEL_ROLES):
            rows = rows.filter(pl.col("kind").is_in(filled or [0]))  # drops an empty column
        if rows.is_empty():
            return rows.with_columns(start=0, seconds=0)
        if self.has_derived:
            rows = self._without_derived(rows)
        rows = self._place_slots(rows) if "slot" in rows else self._place_stamps(rows)
        # A row that states its own length is a reading, and the store checks it if it is a total.
        if not self.cumulative and "until" in rows:
            rows = self.reader.totals.without_sums(rows, kinds)
        if layout.values == "daily" and len(rows):
            rows = registers.daily_to_intervals(rows, self.zone, self)
        elif self.cumulative and len(rows):
            per_unit = np.array([UNITS[kind.unit] for kind in kinds])
            rows = registers.to_intervals(rows, per_unit, self)
        return self._add_parts(rows) if any(kind.part for kind in kinds) else rows

    @property
    def has_derived(self) -> bool:
        """Whether some labels may repeat others' energy: as power, as a net, or as a total."""
        ranks = {(kind.channel, kind.rank) for kind in self.kinds.keys}
        labelled = bool(self.layout.having(*LABEL_ROLES))
        return labelled and len(ranks) > len({channel for channel, _ in ranks})

    def _without_derived(self, rows: pl.DataFrame) -> pl.DataFrame:
        rank, channel = (
            pl.lit(pl.Series([getattr(kind, name) for kind in self.kinds.keys])[rows["kind"]])
            for name in ("rank", "channel")
        )
        time = [name for name in ("wall", "slot") if name in rows]
        best = (
            pl.col("rank")
            .filter(pl.col("value").is_not_nan())
            .min()
            .over("meter", "channel", *time)
        )
        ranked = rows.with_columns(rank=rank, channel=channel)
        return ranked.filter((pl.col("rank") <= best).fill_null(True)).drop("rank", "channel")

    def _place_slots(self, rows: pl.DataFrame) -> pl.DataFrame:
        layout, step = self.layout, self.step
        if not layout.by_day:
            rows = rows.with_columns(pl.col("slot") - layout.first_interval)
        fixed = layout.by_day and not self.cumulative
        rows = timing.place_slots(rows, step, self.zone, fixed_columns=fixed)
        # Spare columns for the long day hold blanks or zeros on all others.
        lost = rows.filter(pl.col("start").is_null(), pl.col("value").fill_nan(0) != 0)
        self.reject(lost["line"], "the day has no interval of this number")
        read_at = step if self.cumulative and layout.stamp != "start" else 0
        return rows.drop_nulls("start").with_columns(pl.col("start") + read_at, seconds=step)

    def _place_stamps(self, rows: pl.DataFrame) -> pl.DataFrame:
        layout, wall = self.layout, to_minute(rows["wall"].to_numpy())
        if layout.midnight_ends_date:
            wall += DAY * (wall % DAY == 0)
        if self.cumulative:
            if self.step >= 900:  # polled a minute or two off the quarter-hour
                nearest = (wall + 450) // 900 * 900
                wall = np.where(np.abs(wall - nearest) <= 120, nearest, wall)
            rows, wall = registers.nearest_only(rows, wall, self)
            seconds = np.zeros(len(rows), np.int64)
        elif "until" in rows:
            seconds = to_minute(rows["until"].to_numpy().astype(np.int64))
            seconds += 60 * (seconds % 300 == 240)  # 0:00 to 0:14 includes its last minute
            if "offset" not in rows:
                timing.turn_clocks_back(wall, seconds, self.zone)
        elif "minutes" in rows:
            seconds = (rows["minutes"].to_numpy() * 60).round().clip(0, 2**30).astype(np.int64)
        elif layout.minutes:
            seconds = np.full(len(rows), self.step)
        else:
            seconds = self._seconds_from_gaps(series_of(rows), wall)

        if layout.stamp == "end" and "until" not in rows and not self.cumulative:
            wall += 60 * ((seconds >= 300) & (wall % 300 == 240))
            start, skipped = timing.starts_from_ends(rows, wall, seconds, self.zone)
        else:
            start, skipped = timing.instants(rows, wall, self.zone)
        if "offset" not in rows and "minutes" not in rows and not self.cumulative:
            on_wall = seconds >= DAY if "until" not in rows else slice(None)
            seconds[on_wall] = timing.true_seconds(start[on_wall], seconds[on_wall], self.zone)
        rows = rows.with_columns(start=start, seconds=seconds)
        if (skipped := skipped & ~np.isnan(rows["value"].to_numpy())).any():
            self.reject(rows["line"].filter(skipped), SKIPPED_REASON)
            rows = rows.filter(~skipped)
        return rows

    def _seconds_from_gaps(self, series: np.ndarray, wall: np.ndarray) -> np.ndarray:
        seconds = timing.infer_seconds(series, wall, self.usual_gap or self.step, self.layout.stamp)
        if self.layout.long_steps == "intervals":
            steps = timing.steps(series, wall, self.layout.stamp)
            seconds = np.where((steps > 0) & (steps <= 3600), steps, seconds)
        if self.stored_seconds:
            stored = pl.Series(series).replace_strict(self.stored_seconds, default=0).to_numpy()
            seconds = np.where(stored > 0, stored, seconds)
        return seconds

    def _add_parts(self, rows: pl.DataFrame) -> pl.DataFrame:
        """One reading for each series from a row's tariff columns; blank if they all are."""

        def whole(kind: ValueKind) -> ValueKind:
            own = self.layout.columns[kind.part - 1].register if kind.part else ""
            unit = "kWh" if kind.unit in ENERGY_UNITS else "kW"
            return ValueKind(kind.channel, f"{kind.register} {own}".strip(), unit)

        kinds = self.kinds.keys
        scale = pl.Series([UNITS[kind.unit] for kind in kinds])
        codes = pl.Series([self.kinds.code(whole(kind)) for kind in kinds], dtype=pl.UInt16)
        value = pl.col("value").fill_nan(None)
        return (
            rows.with_columns(kind=codes[rows["kind"]], value=rows["value"] * scale[rows["kind"]])
            .group_by("meter", "kind", "line", "start", "seconds", maintain_order=True)
            .agg(
                pl.col("estimated").any(),
                value=pl.when(value.count() > 0).then(value.sum().round(9)).otherwise(np.nan),
            )
        )
