"""Tables laid out for the eye, turned into grids whose every row has its own date."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import polars as pl

from metering.formats.batching import per_distinct
from metering.formats.grids import TOP_ROWS, Batch, Grid, padded
from metering.formats.numbers import is_number
from metering.formats.stamps import clock_minutes, is_date
from metering.formats.vocabulary import meaning

_MIN_ROWS = 12  # fewer could be a preamble's


def reshaped(grid: Grid) -> Grid:
    return _dates_across(grid) or _dates_once(grid) or grid


def _dates_across(grid: Grid) -> Grid | None:
    """Dates as headings, and times of day down the side."""
    for r, row in enumerate(grid.top[:-_MIN_ROWS]):
        side = next((i for i, cell in enumerate(row[:5]) if is_date(cell)), 0)
        below = grid.top[r + 1 : r + 1 + _MIN_ROWS]
        if (
            side
            and clock_minutes(row[side - 1]) is None
            and not any(is_date(cell) for cells in below for cell in cells[:5])
            and all(_is_time_of_day(cells[side - 1], row[side - 1]) for cells in below)
        ):
            return _unpivoted(grid, r, side)
    return None


def _is_time_of_day(cell: str, heading: str) -> bool:
    return clock_minutes(cell) is not None or (
        cell.isdecimal() and meaning(heading).has("hour", "slot")
    )


def _unpivoted(grid: Grid, row: int, side: int) -> Grid:
    dates = {str(i): cell for i, cell in enumerate(grid.top[row]) if is_date(cell)}
    kept = [str(i) for i in range(side)]

    def batches(skip: int, width: int) -> Iterator[Batch]:
        for batch, done in grid.batches(row + 1, max(map(int, dates)) + 1):
            cells = batch.with_columns(pl.col(*dates).cast(pl.String))
            long = cells.unpivot(list(dates), index=[*kept, "line"])
            long = long.with_columns(pl.col("variable").replace_strict(dates))
            yield long.rename({"variable": str(side), "value": str(side + 1)}), done

    rows = (
        [*cells[:side], day, cells[int(i)]]
        for i, day in dates.items()
        for cells in grid.top[row + 1 :]
        if any(cells)
    )
    corner = grid.top[row][:side]
    unit = meaning(corner[-1]).unit  # the corner cell may name the values, not the times
    headings = [*corner[:-1], "Time" if unit else corner[-1], "Date", f"Value {unit}"]
    top = [*grid.top[:row], headings, *islice(rows, TOP_ROWS)]
    return replace(
        grid, top=padded(top), batches=batches, description=f"{grid.description}, a column per date"
    )


def _dates_once(grid: Grid) -> Grid | None:
    """A date that holds for the rows below it, whose own cell is empty or has only the time."""
    for at in range(min(3, len(grid.top[0]) if grid.top else 0)):
        first = next(
            (
                r
                for r in range(len(grid.top) - _MIN_ROWS)
                if is_date(grid.top[r][at])
                and all(_continues(row, at) for row in grid.top[r + 1 : r + 1 + _MIN_ROWS])
            ),
            None,
        )
        if first is not None:
            return _filled(grid, first, at)
    return None


def _continues(row: list[str], at: int) -> bool:
    undated = not row[at] or clock_minutes(row[at]) is not None
    return undated and any(map(is_number, row)) and not any(map(is_date, row))


def _filled(grid: Grid, first: int, at: int) -> Grid:
    def kinds(cells: pl.DataFrame) -> pl.DataFrame:
        texts = [cell.strip() for cell in cells.to_series()]
        goes_on = [not text or clock_minutes(text) is not None for text in texts]
        return pl.DataFrame({"text": texts, "goes_on": goes_on})

    def fill(rows: pl.DataFrame, date: str) -> tuple[pl.DataFrame, str]:
        """`date` is the one above these rows. A row that holds nothing but a date is dropped."""
        cells = per_distinct(rows.select(str(at)), kinds)
        dates = cells["text"].set(cells["goes_on"], None).forward_fill().fill_null(date)
        stamps = (dates + " " + cells["text"]).str.strip_chars().zip_with(cells["goes_on"], dates)
        others = pl.col(name for name in rows.columns if name.isdigit() and name != str(at))
        filled = pl.any_horizontal(others.cast(pl.String).str.strip_chars() != "")
        return rows.with_columns(stamps.alias(str(at))).filter(filled), dates[-1]

    def batches(skip: int, width: int) -> Iterator[Batch]:
        date = ""
        for batch, done in grid.batches(skip, width):
            batch, date = fill(batch, date)
            yield batch, done

    names = [str(i) for i in range(len(grid.top[0]))]
    body, _ = fill(pl.DataFrame(grid.top[first:], names, orient="row"), "")
    return replace(grid, top=padded([*grid.top[:first], *body.rows()]), batches=batches)
