"""Infers from a table's values their interval, start or end stamps, and if they accumulate."""

from collections.abc import Callable
from datetime import tzinfo

import numpy as np
import polars as pl

from metering.importing.formats import registers
from metering.importing.formats.layout import STAMP_ROLES
from metering.importing.formats.numbers import parse_numbers
from metering.importing.formats.options import (
    ENERGY_UNITS,
    POWER_UNITS,
    UNITS,
    AmbiguousError,
    FormatError,
    listed,
    quoted,
)
from metering.importing.formats.parsed import in_order, series_of
from metering.importing.formats.table import timing
from metering.importing.formats.table.detection.clocks import (
    dates_only,
    heading_edge,
    stated_minutes,
)
from metering.importing.formats.table.detection.header import Header
from metering.importing.formats.table.detection.questions import Settler
from metering.importing.formats.table.detection.slots import SLOT_MINUTES
from metering.importing.formats.table.reading import ParsedTable
from metering.importing.formats.table.totals import register_edges
from metering.importing.formats.vocabulary import meaning
from metering.localtime import DAY, to_minute, to_wall
from metering.readings import StoredSeries

SAMPLE = 200_000  # values
NEARBY = 7 * DAY  # how far from a file's times its meters' stored interval is looked for


class LayoutInference:
    """Completes `layout` from the first meters and the whole span of a table that was read."""

    def __init__(
        self,
        table: ParsedTable,
        header: Header,
        settler: Settler,
        stored: Callable[[list[str], int, int], list[StoredSeries]],
        stream_zone: tzinfo,
    ) -> None:
        self.table, self.header, self.settler = table, header, settler
        self.stored, self.stream_zone = stored, stream_zone
        self.layout = table.layout
        self.why = ""  # if the edge was inferred
        self.doubts: list[str] = []  # where the file speaks against the layout that it was given
        self._edge = heading_edge(table.layout)
        if table.spill.size:
            self._infer()

    def _settle(self, **changes: object) -> None:
        self.layout = self.table.layout = self.layout.but(**changes)

    def _infer(self) -> None:
        table, settler = self.table, self.settler
        if any(not kind.unit for kind in table.kinds.keys):
            raise AmbiguousError(unit="Some rows do not give their unit.")
        rows = table.opening
        series, wall = series_of(rows), to_minute(rows["wall"].to_numpy())
        if "slot" in rows:
            if not self.layout.by_day:
                self._infer_numbers()
            self._edge = "start"
            wall += rows["slot"].to_numpy().astype(np.int64) * table.step
            self._settle(values=self._accumulation(rows, series, wall))
            return
        self._settle(minutes=settler.options.minutes)
        by_series = np.argsort(series[:SAMPLE], kind="stable")
        if "until" not in rows and timing.midnight_closes(
            series[by_series], wall[by_series], table.usual_gap
        ):
            self._settle(midnight_ends_date=True)
        self._settle(values=self._accumulation(rows, series, wall))
        if table.cumulative:
            return
        written = rows["wall"].to_numpy()
        if (wall != written).any() and 0 < timing.usual_gap(series, written) < 45:
            raise FormatError("The readings are seconds apart. Sum them to a minute or more first.")
        from_gaps = "until" not in rows and "minutes" not in rows and not self.layout.minutes
        if from_gaps:
            self._infer_length(series, wall)
        step = int(np.median(rows["minutes"]) * 60) if "minutes" in rows else table.step
        self._settle(stamp="start" if "until" in rows else self._infer_edge(rows, step))
        if from_gaps and not table.stored_seconds and step:
            self._infer_long_steps(series, wall, step)

    def _infer_numbers(self) -> None:
        [number] = self.layout.having("interval")
        found, settler = meaning(number.heading), self.settler
        first, last = self.table.spill.extents["slot"]
        count = last + (first == 0)
        hours = found.has("hour") and not found.has("slot")
        minutes = next((m for most, m in SLOT_MINUTES.items() if 1380 / m <= count <= most), 0)
        minutes = settler.options.minutes or minutes or (60 if hours and count <= 25 else 0)
        if not minutes:
            settler.open("minutes", f"{quoted(number.label)} does not count a whole day.", "")
        if "minutes" in settler.from_layout:
            first = self.layout.first_interval
        elif first and (not hours or last >= 23 or found.has("end")):
            first = 1
        elif first:
            problem = f"{quoted(number.heading)} could give the start or the end of each hour."
            first = int(settler.open("stamp", problem, "end") == "end")
        elif hours:  # from 0, which ends the day before if hours are named by their end
            first = int("end" in (settler.options.stamp, *found.tags))
        self._settle(minutes=minutes or None, first_interval=first)

    def _accumulation(self, rows: pl.DataFrame, series: np.ndarray, wall: np.ndarray) -> str:
        """interval, cumulative or daily."""
        settler, kinds = self.settler, self.table.kinds.keys
        if any(kinds[code].unit not in ENERGY_UNITS for code in self.table.spill.filled_kinds):
            return settler.stated("values", "interval", "The values are power")
        found = settler.options.values or self._trend(rows, series, wall)
        if found == "interval" and "values" in settler.from_layout:
            trends = self._trends(rows, series, wall)
            if any(trend.high and trend.verdict == "cumulative" for trend in trends):
                problem = "The layout has values per interval, but these rise as a register's do."
                raise AmbiguousError(values=problem)
        if found == "cumulative" and self._restarts_daily(rows, series, wall):
            return "daily"
        return found

    def _trends(
        self, rows: pl.DataFrame, series: np.ndarray, wall: np.ndarray
    ) -> list[registers.ValueTrend]:
        """Of each kind of value."""
        kinds, kind, value = (
            self.table.kinds.keys,
            rows["kind"].to_numpy()[:SAMPLE],
            rows["value"].to_numpy(),
        )
        return [
            registers.ValueTrend.of(series[at], wall[at], value[at] * UNITS[kinds[code].unit])
            for code in np.unique(kind)
            for at in [np.flatnonzero(kind == code)]
        ]

    def _trend(self, rows: pl.DataFrame, series: np.ndarray, wall: np.ndarray) -> str:
        settler, edge, trends = self.settler, self._edge, self._trends(rows, series, wall)
        verdicts = {trend.verdict for trend in trends} - {""}
        headings = [meaning(value.heading) for value in self.layout.having("value")]
        headed = all(heading.has("cumulative") for heading in headings)
        if all(heading.has("reading", "total") for heading in headings):
            headed |= any(trend.high for trend in trends) and not edge
        if verdicts == {"interval"} or (not verdicts and not headed):
            return "interval"
        as_intervals = edge == "start" or (
            (edge or settler.options.stamp) and "cumulative" not in verdicts
        )
        if "interval" not in verdicts and (
            headed or ("cumulative" in verdicts and not as_intervals)
        ):
            return "daily" if all(heading.has("daily") for heading in headings) else "cumulative"
        if as_intervals and not any(t.high and t.rises >= 24 and not t.falls for t in trends):
            return "interval"
        problem = "The values mostly rise, so they could be cumulative or per interval."
        return settler.open("values", problem, "interval")

    def _restarts_daily(self, rows: pl.DataFrame, series: np.ndarray, wall: np.ndarray) -> bool:
        """Whether the counts fall at nearly every midnight, and hardly ever else."""
        if "offset" in rows:
            wall = to_wall(wall - rows["offset"].fill_null(0).to_numpy(), self.table.zone)
        order = in_order(series, wall)
        wall, level = wall[order], rows["value"].to_numpy()[order]
        joined = (np.diff(series[order]) == 0) & (level[:-1] > 0)
        falls = joined & (np.diff(level) < 0)
        at_midnight = (wall[:-1] - 1) // DAY < wall[1:] // DAY
        nights = (joined & (np.diff(wall // DAY) > 0) & np.r_[joined[1:], False]).sum()
        one_day = level[:-1][falls].max(initial=0) < 200 * np.abs(
            np.diff(level)[joined & ~falls]
        ).max(initial=0)
        restarts = (falls & at_midnight).sum()
        return bool(restarts and one_day and restarts >= 0.8 * max(nights, falls.sum()))

    def _infer_length(self, series: np.ndarray, wall: np.ndarray) -> None:
        table = self.table
        stamp = [self.header.of(column) for column in self.layout.having(*STAMP_ROLES)]
        if not dates_only(stamp):
            self._take_stored_lengths(series, wall)
        elif (
            ":" in stamp[-1].cells[0]
            and np.unique(series, return_counts=True)[1].max() < timing.STEADY_RUN
        ):
            self._take_stored_lengths(series, wall)
            if table.stored_seconds:
                problem = "Every time is midnight: these may be days, or corrected intervals."
                self.settler.open("minutes", problem, "")
        if not table.step:
            self._settle(minutes=stated_minutes(self.header))
        if table.step > 27 * DAY:
            raise FormatError("The readings are a month or more apart, so they hold no daily load.")
        if not table.step:
            self.settler.open(
                "minutes", "No meter has two readings to show how long one lasts.", ""
            )

    def _take_stored_lengths(self, series: np.ndarray, wall: np.ndarray) -> None:
        """A few scattered rows are corrections, as long as the meter's stored readings."""
        order = in_order(series, wall)
        times = pl.DataFrame({"series": series[order], "wall": wall[order]})
        gap = pl.col("wall").diff()
        gap = gap.filter(gap > 0)
        usual = (gap == self.table.usual_gap) & (gap < DAY)
        sparse = (
            times.group_by("series")
            .agg(
                shortest=gap.min(),
                steady=usual.sum() >= pl.max_horizontal(timing.STEADY_RUN, pl.len() // 2),
            )
            .filter(~pl.col("steady"))
        )
        if sparse.is_empty():
            return
        meters, kinds = self.table.spill.meters.keys, self.table.kinds.keys
        names = sorted({meters[key >> 16] for key in sparse["series"]})
        lengths: dict[tuple[str, str], int] = {}
        for found in self.stored(names, int(wall.min()) - NEARBY, int(wall.max()) + NEARBY):
            lengths[found.meter, found.channel] = found.seconds
        for key, shortest, _ in sparse.rows():
            seconds = lengths.get((meters[key >> 16], kinds[key & 0xFFFF].channel), 0)
            if 0 < seconds <= 3600 and not (shortest or 0) % seconds and shortest != seconds:
                self.table.stored_seconds[key] = seconds

    def _infer_long_steps(self, series: np.ndarray, wall: np.ndarray, step: int) -> None:
        """With power, whether a longer step is a gap or a longer interval changes the energy."""
        self._settle(long_steps=self.settler.options.long_steps)
        if (
            not any(kind.unit in POWER_UNITS for kind in self.table.kinds.keys)
            or self.layout.long_steps
        ):
            return
        series, wall = series[:SAMPLE], wall[:SAMPLE]
        order = in_order(series, wall)
        steps = timing.steps(series, wall, self.layout.stamp)[order]
        taken = timing.infer_seconds(series, wall, step, self.layout.stamp)[order]
        longer = (steps > taken) & (steps <= 3600)
        in_a_row = (longer[2:] & longer[1:-1] & longer[:-2] & (steps[2:] == steps[:-2])).any()
        if in_a_row or (longer.any() and (steps == taken).sum() < timing.STEADY_RUN):
            problem = (
                f"The values are power, mostly {step // 60} minutes apart, but some steps take "
                f"{steps[longer][0] // 60}. Readings may be missing there, or last longer."
            )
            self._settle(long_steps=self.settler.open("long_steps", problem, "gaps"))

    def _infer_edge(self, rows: pl.DataFrame, step: int) -> str:
        settler = self.settler
        headings = listed([column.label for column in self.layout.having(*STAMP_ROLES)])
        if self.layout.midnight_ends_date:
            self.why = ", and 00:00 the end of its date"
            return settler.stated("stamp", "end", "00:00 comes last on each date")
        if "stamp" in settler.from_layout:
            others = {"start", "end"} - {settler.options.stamp}
            if not self._edge and self._edges_of_whole_days(rows, step) == others:
                self.doubts.append(
                    f"The layout has times at the {settler.options.stamp} of each interval, "
                    "but the file covers whole days only the other way."
                )
            return settler.options.stamp
        if edge := self._edge_by_counter():
            self.why = ", as the register beside the values shows"
            return settler.stated("stamp", edge, f"The register shows that times mark the {edge}")
        if self._edge:
            return settler.stated(
                "stamp", self._edge, f"{headings} gives each interval's {self._edge}"
            )
        shown = self._edges_of_whole_days(rows, step)
        if not settler.options.stamp and len(shown) == 1:
            edge = shown.pop()
            if settler.remembered.get("stamp", edge) == edge:
                self.why = ", as the file then covers whole days"
                return edge
            settler.remembered = {}  # it was told otherwise of the last file, so ask again
        problem = f"The times under {headings} could mark the start or the end of each interval."
        return settler.open("stamp", problem, "start")

    def _edge_by_counter(self) -> str:
        """A register read at each stamp has risen by the interval that ends there."""
        layout = self.layout
        counter = layout.one("counter")
        if not counter or self._edge or self.settler.options.stamp:
            return ""
        own = [
            v
            for v in layout.having("value")
            if (v.channel or "import") == (counter.channel or "import")
        ]
        levels, *values = (
            parse_numbers(pl.Series(self.header.of(c).rows), layout.decimal, "[km]?wh?")[
                0
            ].to_numpy()
            * UNITS[c.unit or layout.unit or "kWh"]
            for c in (counter, *own)
        )
        if not values or np.isnan(np.diff(levels)).all():
            return ""
        order = slice(None, None, -1 if np.nanmedian(np.diff(levels)) < 0 else 1)
        ends, starts = (
            fit.mean() for fit in register_edges(levels[order], np.sum(values, axis=0)[order])
        )
        return (
            ""
            if max(ends, starts) < 0.9 or abs(ends - starts) < 0.2
            else "end"
            if ends > starts
            else "start"
        )

    def _edges_of_whole_days(self, rows: pl.DataFrame, step: int) -> set[str]:
        first, last = map(int, to_minute(np.array(self.table.spill.extents["wall"])))
        if step >= DAY:
            return {"start"}
        if step >= 300 and (first + 60) % step == (last + 60) % step == 0:
            return {"end"}  # 00:14, 00:29...
        if self.table.stored_seconds:
            return set()
        shown = {timing.edge_shown(first, last, step)}
        if "offset" in rows or self.table.zone is not self.stream_zone:  # they may be the stream's
            ends = np.array([first, last])
            if "offset" not in rows:
                ends = timing.to_instants(ends, self.table.zone)
            elif rows["offset"].n_unique() == 1 and not rows["offset"].has_nulls():
                ends -= rows["offset"][0]
            else:
                ends = ends[:0]
            if len(ends):
                begin, finish = to_wall(ends, self.stream_zone)
                shown.add(timing.edge_shown(begin, finish, step))
        return shown - {""}
