"""The first pass over a table: each batch of cells becomes values, with their times as written."""

import re
from collections.abc import Callable
from itertools import pairwise

import numpy as np
import polars as pl

from metering.importing.formats.batching import Conversions, per_distinct
from metering.importing.formats.layout import END_ROLES, STAMP_ROLES, ColumnRole, Layout
from metering.importing.formats.numbers import parse_numbers
from metering.importing.formats.options import quoted
from metering.importing.formats.parsed import Parsed
from metering.importing.formats.table import datetimes
from metering.importing.formats.table.labels import LEFT_OUT, UNKNOWN, Labeller
from metering.importing.formats.table.preamble import Sections
from metering.importing.formats.table.totals import TotalChecks
from metering.importing.formats.vocabulary import meaning, says_estimated, says_missing, says_yes

MAX_ASIDES = 20_000  # rows of totals or headings in a batch; any more are rejected
ROUNDED_ID = re.compile(r"^\d[.,]\d+E\+\d\d$")

Reason = tuple[list[ColumnRole], str]  # {} stands for the cells in these columns


class RowReader:
    """Turns batches of a table's cells into values for `into.spill`, and reports the rest.

    `unnamed` is the meter of values for which the table names none.
    """

    def __init__(self, layout: Layout, sections: Sections, unnamed: str, into: Parsed) -> None:
        self.layout, self.sections, self.unnamed, self.into = layout, sections, unnamed, into
        self.labeller, self.totals = Labeller(layout, into.kinds), TotalChecks(layout)
        self.left_out = 0  # rows of totals, headings or other quantities
        self.zone = ""  # the first in a column of zones
        self._values, self._stamp = layout.having("value"), layout.having(*STAMP_ROLES)
        self._above: dict[str, str | None] = {}  # the last cell of each carried column
        self._has_ids = False
        self._ids, self._stamps = Conversions(), Conversions()

    @property
    def named_after_file(self) -> bool:
        named = self._has_ids or self.sections.meter or any(value.meter for value in self._values)
        return not (named or self.into.meter)

    def read(self, batch: pl.DataFrame) -> pl.DataFrame:
        if batch.is_empty():
            return batch
        rows = self._times(batch).with_columns(line=batch["line"])
        timed = pl.all_horizontal(pl.col("^(wall|slot)$").is_not_null())
        dated = rows.select(timed).to_series().to_numpy()
        asides, totals, sections = self._follow_undated(batch, dated)
        batch = self._carried_down(batch, dated)
        numbers, unreadable = self._numbers(batch)
        meters, kinds = self._series(batch, dated, sections)
        estimated = self._apply_quality(batch, numbers)

        keep = np.ones(numbers.shape, bool)
        keep[asides] = False
        for bad, reason in self._row_faults(batch, rows, dated, meters, kinds):
            if len(chosen := np.flatnonzero(bad & keep[:, 0])):
                keep[chosen] = False
                counts = (~np.isnan(numbers[chosen]) | unreadable[chosen]).sum(axis=1)
                rejected = batch[np.repeat(chosen, counts)]
                self.into.reject(rejected["line"], _reasons(rejected, *reason))
        self.left_out += len(asides) + int((keep[:, 0] & (kinds[:, 0] == LEFT_OUT)).sum())
        keep &= kinds != LEFT_OUT
        for i in np.flatnonzero((unreadable & keep).any(axis=0)).tolist():
            bad_rows, column = batch.filter(unreadable[:, i] & keep[:, i]), self._values[i]
            text = f"{{}} under {quoted(column.label)} is not a number"
            self.into.reject(bad_rows["line"], _reasons(bad_rows, [column], text))
        keep &= ~unreadable
        self.totals.add(batch, numbers, keep, totals)

        if len(self._values) > 1:
            rows = rows[np.repeat(np.arange(len(rows)), len(self._values))]
        if self.layout.by_day:
            slots = np.array([value.interval - 1 for value in self._values], np.int16)
            rows = rows.with_columns(slot=np.tile(slots, len(batch)))

        def flat(array: np.ndarray, dtype: type) -> np.ndarray:
            return np.broadcast_to(array.astype(dtype, copy=False), numbers.shape).ravel()

        rows = rows.with_columns(
            meter=flat(meters, np.uint32),
            kind=flat(kinds, np.uint16),
            value=numbers.ravel(),
            estimated=flat(estimated, bool),
        )
        return rows if keep.all() else rows.filter(keep.ravel())

    def _times(self, batch: pl.DataFrame) -> pl.DataFrame:
        """wall, and where the file has them: offset, until, minutes and slot."""
        layout, order = self.layout, self.layout.date_order
        ends = layout.having(*END_ROLES)

        def parse(cells: pl.DataFrame) -> pl.DataFrame:
            if cells.width == 1 and (iso := datetimes.parse_iso(cells.to_series())) is not None:
                return iso
            text = datetimes.tidy(cells[:, : len(self._stamp)])
            if ends:
                end = datetimes.tidy(cells[:, len(self._stamp) :])
            elif layout.ranges:
                text, end = datetimes.split_ranges(text)
            else:
                return datetimes.parse_datetimes(text, order)
            return datetimes.with_end(datetimes.parse_datetimes(text, order), end, order)

        times = self._stamps.of(batch[[c.name for c in (*self._stamp, *ends)]], parse)
        if times["offset"].null_count() == len(times):
            times = times.drop("offset")
        if length := layout.one("length"):
            heading = length.heading
            minutes = _by_cell(
                batch, length, lambda c: datetimes.minutes_in(c, heading), pl.Float32
            )
            times = times.with_columns(minutes=minutes)
        if number := layout.one("interval"):
            times = times.with_columns(slot=_by_cell(batch, number, _interval_number, pl.Int16))
        return times

    def _follow_undated(
        self, batch: pl.DataFrame, dated: np.ndarray
    ) -> tuple[list[int], list[int], dict[int, tuple[str, str]]]:
        """The rows that are no readings, those of them that hold sums, and the meter and
        direction from each row at which these change."""
        asides: list[int] = []
        totals: list[int] = []
        sections = {0: (self.sections.meter, self.sections.channel)}
        if dated.all():
            return asides, totals, sections
        names = [column.name for column in self.layout.columns]
        text = batch.select(pl.col(names).cast(pl.String).fill_null(""), "line")
        text = text.with_row_index().filter(~dated).filter(pl.any_horizontal(pl.col(names) != ""))
        times = [column.number - 1 for column in self.layout.having(*STAMP_ROLES, "interval")]
        for at, *row, line in text.head(MAX_ASIDES).iter_rows():
            if all(row[i].lstrip()[:1].isdigit() for i in times) and datetimes.is_date(
                row[times[0]]
            ):
                continue  # a reading with a faulty time
            if self.sections.follow(row, line):
                asides.append(at)
                sections[at] = self.sections.meter, self.sections.channel
            elif words := [found for cell in row if (found := meaning(cell)).has("total")]:
                asides.append(at)
                totals += [at] * all(not word.has("statistic") for word in words)
        return asides, totals, sections

    def _carried_down(self, batch: pl.DataFrame, dated: np.ndarray) -> pl.DataFrame:
        for name in (column.name for column in self.layout.columns if column.carried):
            cells = batch[name].cast(pl.String).str.strip_chars()
            cells = cells.set(
                (cells == "").fill_null(True) | pl.Series(~dated), None
            ).forward_fill()
            if above := self._above.get(name):
                cells = cells.fill_null(above)
            batch, self._above[name] = batch.with_columns(cells), cells[-1]
        return batch

    def _numbers(self, batch: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """By row and column of values: the numbers, NaN if none, and which cells are not blank
        either."""
        parsed = [
            parse_numbers(
                batch[value.name], self.layout.decimal or "point", value.unit or "[km]?wh?"
            )
            for value in self._values
        ]
        numbers = np.column_stack([column.to_numpy() for column, _ in parsed])
        unreadable = np.zeros(numbers.shape, bool)
        for i, (_, indexes) in enumerate(parsed):
            unreadable[indexes.to_numpy(), i] = True
        return numbers, unreadable

    def _series(
        self, batch: pl.DataFrame, dated: np.ndarray, sections: dict[int, tuple[str, str]]
    ) -> tuple[np.ndarray, np.ndarray]:
        """The codes of the meters and of the kinds, each by row or by column or by both."""
        if len(set(sections.values())) == 1:
            meter, channel = sections[0]
            return self._meters(batch, dated, meter), self.labeller.kinds(batch, channel)
        parts = []
        for (low, high), section in zip(
            pairwise([*sections, len(batch)]), sections.values(), strict=True
        ):
            codes = self._series(batch[low:high], dated[low:high], {0: section})
            parts.append([np.broadcast_to(c, (high - low, len(self._values))) for c in codes])
        meters, kinds = map(np.concatenate, zip(*parts, strict=True))
        return meters, kinds

    def _meters(self, batch: pl.DataFrame, dated: np.ndarray, stated: str) -> np.ndarray:
        """Negative for an id that a spreadsheet has rounded."""
        book, unnamed = self.into.spill.meters, stated or self.unnamed
        if self.into.meter or not (column := self.layout.one("meter")):
            return np.array([[book.code(value.meter or unnamed) for value in self._values]])

        def encode(cells: pl.DataFrame) -> pl.DataFrame:
            ids = clean_ids(cells.to_series())
            if not self._has_ids:  # a portal that leaves the id out
                ids = ids.replace("", unnamed)
            codes = pl.Series(book.codes(ids.to_list()), dtype=pl.Int32)
            return codes.set(ids.str.contains(ROUNDED_ID.pattern), -1).to_frame()

        if not self._has_ids:
            written = batch[column.name].filter(dated).cast(pl.String).str.strip_chars()
            self._has_ids, self._ids = bool((written != "").any()), Conversions()
        return self._ids.of(batch[[column.name]], encode).to_series().to_numpy()[:, None]

    def _apply_quality(self, batch: pl.DataFrame, numbers: np.ndarray) -> np.ndarray:
        """Which values are estimates. A zero that is marked as missing becomes a blank."""
        if not (
            columns := sorted(self.layout.having("quality", "estimated"), key=lambda c: c.number)
        ):
            return np.zeros((1, 1), bool)

        def flags(column: ColumnRole) -> np.ndarray:
            says = says_yes if column.role == "estimated" else says_estimated
            return _by_cell(
                batch, column, lambda c: says(c) + 2 * says_missing(c), pl.Int8
            ).to_numpy()

        # A value's quality is in the next such column to its right, or else in the last one.
        own = [next((c for c in columns if c.number > v.number), columns[-1]) for v in self._values]
        found = {column.number: flags(column) for column in columns if column in own}
        marks = np.column_stack([found[column.number] for column in own])
        numbers[(marks >= 2) & (numbers == 0)] = np.nan
        return marks > 0

    def _row_faults(
        self,
        batch: pl.DataFrame,
        rows: pl.DataFrame,
        dated: np.ndarray,
        meters: np.ndarray,
        kinds: np.ndarray,
    ) -> list[tuple[np.ndarray, Reason]]:
        layout = self.layout
        faults: list[tuple[pl.Series | np.ndarray, Reason]]
        faults = [(rows["wall"].is_null(), (self._stamp, "{} is not a date and time"))]
        if time := layout.one("time"):  # without one, the row may be a day's total
            untimed = _by_cell(batch, time, lambda cell: not cell, pl.Boolean)
            faults.append((untimed, (self._stamp, "{} has no time of day")))
        if "extra" in batch:
            faults.append(
                (self._overflows(batch), ([], "the line has more cells than there are headings"))
            )
        for name, columns, what in (
            ("until", layout.having(*END_ROLES) or self._stamp, "an end time"),
            ("minutes", layout.having("length"), "a length of time"),
            ("slot", layout.having("interval"), "the number of an interval"),
        ):
            if name in rows:
                faults.append((rows[name].is_null(), (columns, f"{{}} is not {what}")))
        if column := layout.one("zone"):
            zones = _by_cell(batch, column, str, pl.String)
            self.zone = self.zone or next(
                iter(zones.filter((zones != "") & pl.Series(dated))[:1]), ""
            )
            reason = f"the zone {{}} is not the first row's, {self.zone}"
            faults.append((~zones.is_in(["", self.zone]), ([column], reason)))
        rounded = "the meter id {} was rounded by a spreadsheet"
        faults.append((meters[:, 0] < 0, (layout.having("meter"), rounded)))
        unknown = "{} is not a known direction (import, export, generation) or unit"
        faults.append((kinds[:, 0] == UNKNOWN, (layout.having("direction", "unit"), unknown)))
        return [(np.asarray(bad), reason) for bad, reason in faults]

    def _overflows(self, batch: pl.DataFrame) -> pl.Series:
        """Where a line goes on past the headings. A note may stand under an empty heading, but
        digits there are what a decimal comma split off."""
        headed = max((c.number for c in self.layout.columns if c.heading), default=0)
        spare = [c for c in self.layout.columns[headed:] if c.role == "ignore"]
        if not (headed and spare and self.layout.separator == ","):
            return batch["extra"]
        return batch["extra"] | batch[spare[0].name].str.contains(r"^\d+$").fill_null(False)


def clean_ids(cells: pl.Series) -> pl.Series:
    """Meter ids without the padding, or the ="..." that shields them from a spreadsheet."""
    return (
        cells.str.replace_all(r"[\xa0\x00]", " ")
        .str.strip_chars()
        .str.replace(r"""^="(.*)"$|^'(\d+)$""", "${1}${2}")
        .str.normalize()
    )


def _reasons(rows: pl.DataFrame, columns: list[ColumnRole], reason: str) -> pl.Series | str:
    if not columns or rows.is_empty():
        return reason

    def word(cells: pl.DataFrame) -> pl.DataFrame:
        reasons = [reason.replace("{}", quoted(" ".join(row)), 1) for row in cells.rows()]
        return pl.DataFrame({"reason": reasons})

    return per_distinct(rows.select(column.name for column in columns), word).to_series()


def _by_cell(
    batch: pl.DataFrame,
    column: ColumnRole,
    convert: Callable[[str], object],
    dtype: type[pl.DataType],
) -> pl.Series:
    def each(cells: pl.DataFrame) -> pl.DataFrame:
        converted = [convert(cell.strip()) for cell in cells.to_series().to_list()]
        return pl.Series("converted", converted, dtype, strict=False).to_frame()

    return per_distinct(batch[[column.name]], each).to_series()


def _interval_number(cell: str) -> int | None:
    return int(float(cell)) if re.fullmatch(r"\d{1,3}(?:\.0+)?", cell) else None
