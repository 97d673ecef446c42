"""The `readings` table as it is exported, in CSV or Parquet. Its ids and registers are the store's
own, so they are taken as written, where those of any other table are interpreted."""

import re

import polars as pl

from metering.importing.formats.batching import per_distinct
from metering.importing.formats.options import SETTINGS, FormatError
from metering.importing.formats.parsed import ReadProgress, ValueKind
from metering.importing.formats.sources import Source
from metering.importing.formats.standard import Standard
from metering.importing.formats.table.grids import Grid, grids
from metering.importing.formats.table.labels import MAX_KINDS
from metering.localtime import to_minute
from metering.spreadsheets import unescape_formulas

HEADINGS = ["meter", "start", "minutes", "kwh", "channel", "register", "estimated"]
STAMP = "%Y-%m-%dT%H:%M:%S%:z"
_STATED = {"unit": "kWh", "stamp": "start", "values": "interval"}
# From `start` to `estimated`, as they are exported.
_ROW = re.compile(
    r"[\d-]{10}T[\d:]{8}[+-]\d\d:\d\d,\d+,[-+.\de]*,(import|export|generation),.*,([Tt]rue|[Ff]alse)"
)


def _grid(source: Source) -> Grid | None:
    """None for another table, or for one that has been saved in another way since."""
    if source.kind == "parquet":
        headed = pl.scan_parquet(source.path, glob=False).collect_schema().names() == HEADINGS
    else:
        headed = source.kind == "text" and source.opening.startswith(",".join(HEADINGS))
    for grid in grids(source) if headed else ():
        if len(grid.top) > 1 and grid.top[0] == HEADINGS:
            rows = grid.top[1 : max(2, len(grid.top) - 1)]  # the last may be cut short
            return grid if all(_ROW.fullmatch(",".join(row[1:])) for row in rows) else None
    return None


class Exported(Standard):
    @staticmethod
    def recognises(source: Source) -> bool:
        return _grid(source) is not None

    def read(self, source: Source, progress: ReadProgress) -> None:
        for name, stated in _STATED.items():
            if (given := getattr(self.options, name)) not in ("", stated):
                option = SETTINGS[name].spelled(given)
                raise FormatError(f"This is an export of readings, which contradicts {option}.")
        grid, self._escaped = _grid(source), source.kind == "text"
        assert grid
        for batch, done in grid.batches(1, len(HEADINGS)):
            self._add(batch.rename({str(place): name for place, name in enumerate(HEADINGS)}))
            progress(done)
        self.notes = ["An export of readings. Its meters, registers and kWh are read as written."]

    def _add(self, batch: pl.DataFrame) -> None:
        rows = batch.filter(pl.any_horizontal(pl.col(HEADINGS).is_not_null())).with_columns(
            pl.col("meter", "channel", "register").cast(pl.String).fill_null(""),
            start=pl.col("start")
            .str.to_datetime(STAMP, time_zone="UTC", strict=False)
            .dt.epoch("s"),
            seconds=pl.col("minutes").cast(pl.Int32, strict=False).clip(-1, 2**24) * 60,
            value=pl.when(pl.col("kwh").is_null())
            .then(float("nan"))
            .otherwise(pl.col("kwh").cast(pl.Float64, strict=False)),
            estimated=pl.col("estimated")
            .cast(pl.String)
            .str.to_lowercase()
            .replace_strict({"true": True, "false": False}, default=None),
        )
        unread = pl.any_horizontal(pl.col("start", "seconds", "value", "estimated").is_null())
        unread |= pl.col("extra") if "extra" in rows else False
        self.reject(rows.filter(unread)["line"], "the line is not written as the export's others")
        if len(rows := rows.filter(~unread)):
            self.add_rows(
                rows.with_columns(
                    meter=per_distinct(rows.select("meter"), self._meters).to_series(),
                    kind=per_distinct(rows.select("channel", "register"), self._kinds).to_series(),
                    start=to_minute(rows["start"].to_numpy()),
                    issued=0,
                )
            )

    def _texts(self, cells: pl.DataFrame) -> pl.DataFrame:
        return unescape_formulas(cells) if self._escaped else cells

    def _meters(self, cells: pl.DataFrame) -> pl.DataFrame:
        return pl.DataFrame([self.spill.meters.codes(self._texts(cells)["meter"].to_list())])

    def _kinds(self, cells: pl.DataFrame) -> pl.DataFrame:
        codes = self.kinds.codes([ValueKind(*row) for row in self._texts(cells).rows()])
        if max(codes) >= MAX_KINDS:
            raise FormatError(f"There are over {MAX_KINDS:,} different channels or registers.")
        return pl.DataFrame([codes])

    def place(self, rows: pl.DataFrame) -> pl.DataFrame:
        return rows
