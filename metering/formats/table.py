"""The reader for tables: a row per reading, a row per meter-day, or a column per meter."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import tzinfo
from pathlib import Path

import numpy as np
import polars as pl

from metering.formats import registers, timing
from metering.formats.batching import ahead
from metering.formats.clocks import SLOT_MINUTES, zone_for
from metering.formats.describe import describe
from metering.formats.grids import Grid, grids
from metering.formats.header import Header, find_header
from metering.formats.layout import find_layout, signature
from metering.formats.options import (
    ENERGY_UNITS,
    REMEMBERED,
    UNITS,
    AmbiguousError,
    FormatError,
    Options,
    listed,
    quoted,
)
from metering.formats.parsed import Kind, Parsed, Progress, series_of
from metering.formats.rows import RowReader
from metering.formats.settling import Settler, preamble_channel, settle_spelling, settle_unit
from metering.formats.sources import Source
from metering.localtime import DAY, SKIPPED_REASON, to_wall

Remembered = Mapping[str, Mapping[str, str]]  # options, by the signature of a table's headings


def find_table(source: Source, options: Options) -> tuple[Grid, Header]:
    found, sheets = [], []
    for grid in grids(source):
        sheets.append(grid.sheet)
        if grid.sheet and options.sheet not in ("", grid.sheet):
            continue
        if header := find_header(grid):
            found.append((grid, header))
            if grid.separator:
                break
    if source.kind == "workbook":
        if options.sheet and options.sheet not in sheets:
            raise FormatError(f"No sheet is named {quoted(options.sheet)}, only {listed(sheets)}.")
        found = [table for table in found if _has_values(table[1], options)] or found[:1]
        if len(found) > 1:
            names = listed([grid.sheet for grid, _ in found])
            raise AmbiguousError(sheet=f"The sheets {names} all hold readings.")
    if not found:
        raise FormatError(
            "No readings were found: a table needs a row of headings, and under it rows with a "
            "date and a value."
        )
    return found[0]


def _has_values(header: Header, options: Options) -> bool:
    try:
        return any(value.column.cells for value in find_layout(header, options).values)
    except FormatError as error:
        return isinstance(error, AmbiguousError)


class Table(Parsed):
    def __init__(
        self,
        source: Source,
        options: Options,
        zone: tzinfo,
        remembered: Remembered,
        folder: Path,
        progress: Progress,
    ) -> None:
        super().__init__(source.name, folder)
        self.grid, header = find_table(source, options)
        earlier = remembered.get(headings := signature(header), {})
        given = {name: getattr(options, name) for name in REMEMBERED if getattr(options, name)}
        self.remember = {headings: {**earlier, **given}} if given else {}
        self.settler = settler = Settler(options, earlier)
        self.layout = layout = find_layout(
            header, replace(options, meter_column=settler.told("meter_column"))
        )
        self.stream_zone, stated = zone, layout.clock.zone
        named = options.timezone or stated or settler.told("timezone")
        self.zone = zone_for(named) if named else zone
        self.options = replace(
            settle_spelling(self.grid, layout, settler),
            unit=settle_unit(layout, settler),
            meter=options.meter or source.stem,
            channel=options.channel or preamble_channel(layout),
        )
        self.reader = RowReader(layout, self.options, self)
        for batch, done in ahead(self.grid.batches(header.skip, len(header.columns))):
            self.reader.read(batch)
            progress(done)
        self.step = 0  # the usual interval, in seconds
        self.cumulative = self.has_offsets = False
        self.edge, self.why = layout.clock.edge, ""
        if self.spill.size:
            self._survey()
        settler.ask()
        self.notes = describe(self)

    def _survey(self) -> None:
        """Settle what only the values can: their interval, and whether they are cumulative."""
        clock, settler = self.layout.clock, self.settler
        if any(not kind.unit for kind in self.kinds.keys):
            raise AmbiguousError(unit="Some rows do not give their unit.")
        self.filled = sorted(self.spill.filled_kinds)
        rows = next(self.spill.chunks())
        self.has_offsets = "offset" in rows
        if clock.slots:
            self.step = (clock.minutes or 60) * 60
            if clock.edge:
                settler.stated(
                    "stamp", clock.edge, f"The headings give each interval's {clock.edge}"
                )
            return
        if clock.number:
            self._survey_numbers()
            return
        series, wall = series_of(rows), timing.to_minute(rows["wall"].to_numpy())
        self.step = timing.usual_gap(series, wall)
        self.cumulative = self._is_cumulative(rows, series, wall)
        if self.cumulative:
            return
        if "until" not in rows and "minutes" not in rows:
            self.step = (self.options.minutes or 0) * 60 or self.step or (clock.minutes or 0) * 60
            if self.step > 27 * DAY:
                raise FormatError(
                    "The readings are a month or more apart, so they hold no daily load."
                )
            if not self.step:
                settler.open("minutes", "No meter has two readings to show how long one lasts.", "")
        elif "minutes" in rows:
            self.step = int(rows["minutes"].mode().min() * 60)  # type: ignore[operator]
        self._survey_edge(rows)

    def _survey_numbers(self) -> None:
        number = self.layout.clock.number
        assert number
        self.first_slot, last = self.spill.extents["slot"]
        count = last + (self.first_slot == 0)
        hours = number.meaning.has("hour") and not number.meaning.has("slot")
        minutes = next((m for most, m in SLOT_MINUTES.items() if 1380 / m <= count <= most), 0)
        minutes = self.options.minutes or minutes or (60 if hours and count <= 25 else 0)
        if not minutes:
            self.settler.open(
                "minutes", f"{quoted(number.heading)} does not count a whole day.", ""
            )
        self.step = minutes * 60
        if self.first_slot and (not hours or last >= 23 or number.meaning.has("end")):
            self.first_slot = 1
        elif self.first_slot:
            problem = f"{quoted(number.heading)} could give the start or the end of each hour."
            self.first_slot = int(self.settler.open("stamp", problem, "end") == "end")

    def _is_cumulative(self, rows: pl.DataFrame, series: np.ndarray, wall: np.ndarray) -> bool:
        settler, kinds = self.settler, self.kinds.keys
        if any(kinds[code].unit not in ENERGY_UNITS for code in self.filled):
            return settler.stated("values", "interval", "The values are power") != "interval"
        if settler.options.values:
            return settler.options.values == "cumulative"
        kind, value = rows["kind"].to_numpy()[:200_000], rows["value"].to_numpy()
        trends = [
            registers.Trend.of(series[at], wall[at], value[at] * UNITS[kinds[code].unit])
            for code in np.unique(kind)
            for at in [np.flatnonzero(kind == code)]
        ]
        verdicts = {trend.verdict for trend in trends} - {""}
        headed = all(value.column.meaning.has("cumulative") for value in self.layout.values)
        if verdicts == {"interval"} or (not verdicts and not headed):
            return False
        as_intervals = self.edge == "start" or (
            (self.edge or settler.options.stamp) and "cumulative" not in verdicts
        )
        if "interval" not in verdicts and (
            headed or ("cumulative" in verdicts and not as_intervals)
        ):
            return True
        if as_intervals and not any(t.high and t.rises >= 24 and not t.falls for t in trends):
            return False
        problem = (
            "The values mostly rise, so they could be a cumulative register or energy per interval."
        )
        return settler.open("values", problem, "interval") == "cumulative"

    def _survey_edge(self, rows: pl.DataFrame) -> None:
        settler, clock = self.settler, self.layout.clock
        headings = listed([column.label for column in clock.stamp])
        if "until" in rows:
            return
        if self.edge:
            settler.stated("stamp", self.edge, f"{headings} gives each interval's {self.edge}")
            return
        first, last = map(int, timing.to_minute(np.array(self.spill.extents["wall"])))
        shown = {timing.edge_shown(first, last, self.step)}
        if self.has_offsets or self.zone is not self.stream_zone:  # whole days may be the stream's
            ends = np.array([first, last])
            if not self.has_offsets:
                ends = timing.to_instants(ends, self.zone)
            elif rows["offset"].n_unique() == 1:
                ends -= rows["offset"][0]
            else:
                ends = ends[:0]
            if len(ends):
                shown.add(timing.edge_shown(*to_wall(ends, self.stream_zone), self.step))
        if self.step >= DAY:
            shown = {"start"}
        elif self.step >= 300 and (first + 60) % self.step == (last + 60) % self.step == 0:
            shown = {"end"}  # 00:14, 00:29...
        shown -= {""}
        if not settler.options.stamp and len(shown) == 1:
            self.edge = shown.pop()
            if settler.remembered.get("stamp", self.edge) == self.edge:
                self.why = ", as the file then covers whole days"
                return
            settler.remembered = {}  # it was told otherwise of the last file, so ask again
        problem = f"The times under {headings} could mark the start or the end of each interval."
        self.edge = settler.open("stamp", problem, "start")

    def place(self, rows: pl.DataFrame) -> pl.DataFrame:
        kinds, clock = self.kinds.keys, self.layout.clock
        if len(self.filled) < len(kinds) and not self.layout.labels:
            rows = rows.filter(pl.col("kind").is_in(self.filled or [0]))  # drops an empty column
        if rows.is_empty():
            return rows.with_columns(start=0, seconds=0)
        if self.has_derived:
            rows = self._without_derived(rows)
        if clock.slots or clock.number:
            if clock.number:
                rows = rows.with_columns(pl.col("slot") - self.first_slot)
            rows = timing.place_slots(rows, self.step, self.zone, fixed_columns=bool(clock.slots))
            lost = rows.filter(pl.col("start").is_null(), pl.col("value").is_not_nan())
            self.reject(lost["line"], "the day has no interval of this number")
            rows = rows.drop_nulls("start").with_columns(seconds=self.step)
        else:
            rows = self._place_stamps(rows)
        if self.cumulative and len(rows):
            per_unit = np.array([UNITS[kind.unit] for kind in kinds])
            rows = registers.to_intervals(rows, per_unit, self)
        return self._add_parts(rows) if any(kind.part for kind in kinds) else rows

    @property
    def has_derived(self) -> bool:
        """Whether some labels may repeat others' energy: as power, as a net, or as a total."""
        ranks = {(kind.channel, kind.rank) for kind in self.kinds.keys}
        return bool(self.layout.labels) and len(ranks) > len({channel for channel, _ in ranks})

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

    def _place_stamps(self, rows: pl.DataFrame) -> pl.DataFrame:
        wall = timing.to_minute(rows["wall"].to_numpy())
        if self.cumulative:
            seconds = np.zeros(len(rows), np.int64)
            if self.step >= 900:  # polled a minute or two off the quarter-hour
                nearest = (wall + 450) // 900 * 900
                wall = np.where(np.abs(wall - nearest) <= 120, nearest, wall)
        elif "until" in rows:
            seconds = timing.to_minute(rows["until"].to_numpy().astype(np.int64))
            seconds += 60 * (seconds % 300 == 240)  # 0:00 to 0:14 includes its last minute
        elif "minutes" in rows:
            seconds = (rows["minutes"].to_numpy() * 60).round().clip(0, 2**30).astype(np.int64)
        elif self.options.minutes:
            seconds = np.full(len(rows), self.step)
        else:
            seconds = timing.infer_seconds(series_of(rows), wall, self.step, self.edge)

        if self.edge == "end" and not self.cumulative:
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

    def _add_parts(self, rows: pl.DataFrame) -> pl.DataFrame:
        """One reading for each direction from a row's tariff columns; blank if they all are."""
        kinds = self.kinds.keys
        scale = [UNITS[kind.unit] for kind in kinds]
        base = [
            Kind(k.channel, k.register, "kWh" if k.unit in ENERGY_UNITS else "kW") for k in kinds
        ]
        value = pl.col("value").fill_nan(None)
        return (
            rows.with_columns(
                pl.Series("kind", [self.kinds.code(kind) for kind in base], pl.UInt16)[
                    rows["kind"]
                ],
                pl.col("value") * pl.Series(scale)[rows["kind"]],
            )
            .group_by("meter", "kind", "line", "start", "seconds", maintain_order=True)
            .agg(
                pl.col("estimated").any(),
                value=pl.when(value.count() > 0).then(value.sum().round(9)).otherwise(np.nan),
            )
        )
