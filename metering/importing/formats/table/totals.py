"""Checks a table's values against its own totals and cumulative registers."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from metering.importing.formats.layout import ColumnRole, Layout
from metering.importing.formats.numbers import parse_numbers
from metering.importing.formats.options import POWER_UNITS, UNITS, counted, quoted
from metering.importing.formats.parsed import ValueKind, Verdict, series_of

MAX_LENGTHS = 50  # of long rows that are looked at; days, weeks and months have about twenty


def agree(stated: np.ndarray | float, found: np.ndarray | float) -> np.ndarray:
    """Equal but for rounding: within 0.5%, or 0.05, or 0.5 of a whole number."""
    whole = np.equal(stated, np.round(stated)) & np.greater_equal(np.abs(stated), 5)
    return np.abs(np.subtract(stated, found)) <= np.where(whole, 0.5, 0.05) + 0.005 * np.abs(stated)


def register_edges(levels: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each pair of rows, whether a register's rise is the later value, and the earlier one."""
    rise = np.diff(levels)
    slack = 0.0021 + 0.001 * np.abs(rise)
    return np.abs(rise - values[1:]) <= slack, np.abs(rise - values[:-1]) <= slack


@dataclass
class _Check:
    made: int = 0
    failed: int = 0
    first: str = ""  # failure

    def add(
        self, lines: np.ndarray, stated: np.ndarray, found: np.ndarray, good: np.ndarray
    ) -> None:
        self.made += len(lines)
        self.failed += len(bad := np.flatnonzero(~good))
        if len(bad) and not self.first:
            at = bad[0]
            self.first = (
                f"line {lines[at]:,} gives {stated[at]:,.3f} "
                f"where the values read give {found[at]:,.3f}"
            )


@dataclass
class TotalChecks:
    """Compares the values read with the totals and cumulative registers in the same table."""

    layout: Layout
    _checks: dict[str, _Check] = field(default_factory=dict)  # by what the file offers
    # Of each number in a row of totals: its line, its column, itself and the column's sum so far.
    _marks: list[tuple[int, int, float, float]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._values = self.layout.having("value")
        self._sums = np.zeros(len(self._values))

    def add(
        self, batch: pl.DataFrame, numbers: np.ndarray, keep: np.ndarray, totals: list[int]
    ) -> None:
        """`numbers` has a column for each of values, and `totals` lists the rows of totals."""
        read, lines = keep & ~np.isnan(numbers), batch["line"].to_numpy()
        if totals:
            running = self._sums + np.where(read, numbers, 0).cumsum(axis=0)
            for row, i in np.argwhere(~np.isnan(numbers[totals])).tolist():
                at = totals[row]
                self._marks.append((lines[at], i, numbers[at, i], running[at, i]))
        self._sums += numbers.sum(axis=0, where=read)
        if self.layout.having("total", "counter"):
            kept = np.where(read, numbers, np.nan)
            self._check_row_totals(batch, lines, kept)
            self._check_counters(batch, lines, kept)

    def _numbers(self, batch: pl.DataFrame, column: ColumnRole) -> np.ndarray:
        """In the unit of the values."""
        numbers, _ = parse_numbers(batch[column.name], self.layout.decimal, "[km]?wh?")
        unit = self._values[0].unit or self.layout.unit
        return numbers.to_numpy() * (
            UNITS[column.unit] / UNITS[unit] if unit and column.unit else 1
        )

    def _check_row_totals(self, batch: pl.DataFrame, lines: np.ndarray, kept: np.ndarray) -> None:
        if not (columns := self.layout.having("total")):
            return
        stated = np.column_stack([self._numbers(batch, column) for column in columns])
        rows = ~np.isnan(stated).all(axis=1) & ~np.isnan(kept).all(axis=1)
        channels = np.array([value.channel for value in self._values])
        sums = [np.nansum(kept[rows][:, channels == channel], axis=1) for channel in set(channels)]
        if self.layout.by_day:  # the total of mean power may be given as energy
            sums += [each * (self.layout.minutes or 60) / 60 for each in sums]
        offered = [np.nansum(stated[rows], axis=1), *stated[rows].T]  # tiers add up to the total
        whole = np.nansum(kept[rows], axis=1)
        good = np.any(
            [agree(total, found) for total in offered for found in (whole, *sums)], axis=0
        )
        check = self._checks.setdefault(f"totals under {quoted(columns[0].label)}", _Check())
        check.add(lines[rows], offered[0], whole, good)

    def _check_counters(self, batch: pl.DataFrame, lines: np.ndarray, kept: np.ndarray) -> None:
        for counter in self.layout.having("counter"):
            own = [(v.channel or "import") == (counter.channel or "import") for v in self._values]
            values, levels = kept[:, own].sum(axis=1), self._numbers(batch, counter)
            pairs = ~np.isnan(np.diff(levels) + values[1:] + values[:-1])
            if meter := self.layout.one("meter"):
                pairs &= batch[meter.name].eq_missing(batch[meter.name].shift()).to_numpy()[1:]
            if not any(own) or not pairs.any():
                continue
            if np.median(np.diff(levels)[pairs]) < 0:  # newest first
                levels = -levels
            rise, (later, earlier) = np.diff(levels), register_edges(levels, values)
            found = values[1:] if later.sum() >= earlier.sum() else values[:-1]
            check = self._checks.setdefault(f"rises of {quoted(counter.label)}", _Check())
            check.add(lines[1:][pairs], rise[pairs], found[pairs], agree(rise, found)[pairs])

    def _check_total_rows(self) -> _Check:
        """A total may stand below or above its rows, and be of them or of the whole column."""
        check = _Check()
        for i, value in enumerate(self._values):
            marks = [mark for mark in self._marks if mark[1] == i]
            if not marks or (value.unit or self.layout.unit) in POWER_UNITS:
                continue
            lines, _, stated, running = map(np.array, zip(*marks, strict=True))
            since = np.diff([0, *running, self._sums[i]])
            sums = since[:-1], since[1:], running, self._sums[i]
            check.add(lines, stated, since[:-1], np.any([agree(stated, s) for s in sums], axis=0))
        return check

    def without_sums(self, rows: pl.DataFrame, kinds: list[ValueKind]) -> pl.DataFrame:
        """Without each row of over an hour that finer rows of its series fill, which is checked
        against them. One that they leave partly empty stays, to supply the rest."""
        seconds = rows["seconds"].to_numpy().astype(np.int64)
        if not len(rows) or seconds.max() <= max(3600, seconds.min()):
            return rows
        _, series = np.unique(series_of(rows), return_inverse=True)
        start = (series << 36) + rows["start"].to_numpy()
        power = np.array([kind.unit in POWER_UNITS for kind in kinds])[rows["kind"].to_numpy()]
        energy = rows["value"].to_numpy() * np.where(power, seconds / 3600, 1)
        keep = np.ones(len(rows), bool)
        for length in np.unique(seconds[seconds > 3600])[:MAX_LENGTHS]:
            finer = np.flatnonzero(keep & (seconds < length) & np.isfinite(energy))
            finer, long = finer[np.argsort(start[finer])], np.flatnonzero(seconds == length)
            low, high = np.searchsorted(start[finer], [start[long], start[long] + length])
            sums, spans = (np.r_[0, np.cumsum(each[finer])] for each in (energy, seconds))
            full = (spans[high] - spans[low] == length) & np.isfinite(energy[long])
            keep[long[full]] = False
            stated, found = energy[long][full], (sums[high] - sums[low])[full]
            check = self._checks.setdefault("totals over several rows", _Check())
            check.add(rows["line"].to_numpy()[long][full], stated, found, agree(stated, found))
        return rows.filter(keep)

    def verdicts(self, cumulative: bool) -> Iterator[Verdict]:
        checks = dict(self._checks)
        labels = self.layout.having("direction", "register", "label")
        if not cumulative:
            rows = self._check_total_rows()
            if not (rows.failed and labels):  # whose total each is cannot be told
                checks["rows of totals"] = rows
        for what, check in checks.items():
            if check.failed:
                failed = f"{check.failed:,} of {counted(check.made, 'check')}"
                sentence = f"The file's own {what} differ in {failed}: {check.first}."
                yield Verdict(sentence, check.failed / check.made)
            elif check.made:
                yield Verdict(f"The values agree with the file's own {what}.")
