"""The table of meter-days, which is read from the store as it is written."""

import numpy as np
from django import forms

from clustering.live.labels import read_labels
from clustering.naming import clock_time
from clustering.scan import BlockPage, map_pages, pages
from metering.store.days import Days, block_cells, block_keys, distinct
from metering.store.reading import meter_names
from reports.base import Frames, Report, blank_if_zero, table
from reports.parameters import NumbersField, Parameters
from reports.scoring import REASONS, Scored, score_days
from reports.shapes import ShapesReport, shape_positions

_STATUSES = ["clustered", *REASONS]
# Read on several threads, which all end before a row is handed on: a slow download gives its
# connection back between pieces.
PAGES_AT_ONCE = 8


class DaysParameters(Parameters):
    meter = forms.CharField(strip=False)
    shape = NumbersField()
    loads = forms.BooleanField()


class DaysReport(Report):
    name = ShapesReport.name  # whose stored dates and shapes a link may name
    Parameters = DaysParameters
    uses_shapes, scans, analysis_span = True, False, "all"

    @table("days")
    def days(self) -> Frames:
        """A row for each stored meter-day, by date."""
        import polars as pl

        stream, shape_set = self.stream, self.shape_set
        name, shapes, loads = (self.parameters[key] for key in ("meter", "shape", "loads"))
        shape_positions(shape_set, shapes)
        keys, meters = self.shown_blocks(name)
        # A last, empty name stands for any meter that first reports while this runs.
        names = pl.Series([*meter_names(stream), ""])
        named = (names != "").to_numpy()
        numbers = np.array([shape.number for shape in shape_set.shapes] + [0] * len(REASONS))
        statuses = pl.Series(
            _STATUSES[:1] * len(shape_set.shapes) + _STATUSES[1:], dtype=pl.Enum(_STATUSES)
        )
        times = [clock_time(slot, stream.slots).replace(":", "") for slot in range(stream.slots)]

        def frame(page: Scored) -> pl.DataFrame:
            summary = page.days.summary
            blocks = distinct(block_keys(summary))
            labels = read_labels(stream, blocks).take(block_cells(blocks, summary))
            live_shape, live_batch = labels["shape"], labels["batch"]
            columns = {
                "meter": names.gather(np.minimum(summary["meter"], len(names) - 1)),
                "date": pl.Series(summary["date"].copy()).cast(pl.Date),
                "import_kwh": summary["import_kwh"].round(9),  # as the stream's totals count them
                "export_kwh": summary["export_kwh"].round(9),
                "status": statuses.gather(page.group),
                "shape": blank_if_zero(numbers[page.group]),
                "generation_kwh": summary["generation_kwh"].round(9),
                "missing_minutes": summary["missing_minutes"].astype(np.int32),
                "estimated_minutes": summary["estimated_minutes"].astype(np.int32),
                "live_shape": blank_if_zero(live_shape),
                "live_batch": blank_if_zero(np.where(live_shape, live_batch, 0)),
            }
            if loads:
                kw = page.days.kw.reshape(len(page), stream.slots)
                columns |= {f"kw_{time}": kw[:, slot].copy() for slot, time in enumerate(times)}
            rows = pl.DataFrame(columns)
            if not (known := named.take(summary["meter"], mode="clip")).all():
                rows = rows.filter(known)
            return rows.filter(pl.col("shape").is_in(shapes)) if shapes else rows

        def read(page: BlockPage) -> pl.DataFrame:
            return frame(score_days(shape_set, page.days()))

        yield frame(score_days(shape_set, Days.empty(stream.slots)))
        every = pages(stream, keys, meters, "date")
        for at in range(0, len(every), PAGES_AT_ONCE):
            yield from list(map_pages(read, every[at : at + PAGES_AT_ONCE]))
