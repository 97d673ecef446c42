"""Decides what a table could leave open: from the file, the options, or the last such file."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

import polars as pl

from metering.importing.formats.layout import LABEL_ROLES, STAMP_ROLES, Layout
from metering.importing.formats.numbers import decimal_evidence
from metering.importing.formats.options import (
    SETTINGS,
    AmbiguousError,
    FormatError,
    Options,
    listed,
    quoted,
)
from metering.importing.formats.table import preamble
from metering.importing.formats.table.datetimes import is_date, order_evidence, split_ranges, tidy
from metering.importing.formats.table.detection.header import Header
from metering.importing.formats.table.grids import Grid
from metering.importing.formats.vocabulary import meaning


@dataclass
class Settler:
    """Gathers every open question, so that the user hears of them all at once."""

    options: Options
    remembered: Mapping[str, str]
    from_layout: set[str] = field(default_factory=set)  # the options that a layout supplied
    questions: dict[str, str] = field(default_factory=dict)
    recalled: dict[str, str] = field(default_factory=dict)

    def told(self, name: str) -> str:
        """What the user says now, or said of the last file with these headings."""
        if given := getattr(self.options, name):
            return given
        if name in self.remembered:
            self.recalled[name] = self.remembered[name]
        return self.remembered.get(name, "")

    def stated(self, name: str, value: str, evidence: str) -> str:
        """The file's own word, which an option may not contradict."""
        if (given := getattr(self.options, name)) and given != value:
            source = "the layout" if name in self.from_layout else SETTINGS[name].spelled(given)
            raise FormatError(f"{evidence}, which contradicts {source}.")
        return value

    def open(self, name: str, problem: str, meanwhile: str) -> str:
        if answer := self.told(name):
            return answer
        self.questions[name] = problem
        return meanwhile

    def ask(self) -> None:
        if self.questions:
            raise AmbiguousError(**self.questions)


def settle_spelling(grid: Grid, layout: Layout, header: Header, settler: Settler) -> Layout:
    """The date order and the decimal mark, reading on until the file has shown both."""
    stamp = layout.having(*STAMP_ROLES)
    dates: dict[str, str] = {}
    numbers: dict[str, str] = {}
    year_first = all(re.match(r"\d{4}", cell) for cell in header.of(stamp[0]).cells)
    for batch, _ in grid.batches(header.skip, len(header.columns)):
        if not year_first:
            dates = _order_evidence(batch.select(c.name for c in stamp)) | dates
        cells = [batch[value.name] for value in layout.having("value")]
        if text := [column for column in cells if column.dtype == pl.String]:
            for size in (2_000, None):  # most files show their mark in the first lines
                if not {"point", "comma"} & {*numbers}:
                    sample = pl.concat([column[:size] for column in text])
                    numbers = decimal_evidence(sample) | numbers
        if (year_first or {"day", "month"} & {*dates}) and (not text or {*numbers} - {"either"}):
            break
    if {*dates} == {"either"}:
        above = [cell for row in header.preamble for cell in row if is_date(cell)]
        dates = _order_evidence(pl.DataFrame({"0": above}, {"0": pl.String})) | dates
    return layout.but(
        date_order=_date_order(dates, settler),
        decimal=_decimal_mark(numbers, grid.separator, settler),
    )


def _order_evidence(cells: pl.DataFrame) -> dict[str, str]:
    return order_evidence(split_ranges(tidy(cells.unique().cast(pl.String).fill_null("")))[0])


def _date_order(dates: dict[str, str], settler: Settler) -> str:
    if "year" in dates:
        raise FormatError(
            f"Dates such as {quoted(dates['year'])} seem to begin with a two-digit year. "
            "Write years with four digits."
        )
    shown = [order for order in ("day", "month") if order in dates]
    if len(shown) == 2:
        raise FormatError(
            f"{quoted(dates['day'])} has the day first but {quoted(dates['month'])} the month. "
            "Write all dates one way."
        )
    if shown:
        return settler.stated(
            "date_order", shown[0], f"{quoted(dates[shown[0]])} has the {shown[0]} first"
        )
    if "either" in dates:
        problem = (
            f"The dates are ambiguous: {quoted(dates['either'])} could have the day or the month "
            "first, and no date in the file settles it."
        )
        return settler.open("date_order", problem, "day")
    return settler.options.date_order


def _decimal_mark(numbers: dict[str, str], separator: str, settler: Settler) -> str:
    shown = [mark for mark in ("point", "comma") if mark in numbers]
    if len(shown) == 1:
        return settler.stated(
            "decimal", shown[0], f"{quoted(numbers[shown[0]])} has a decimal {shown[0]}"
        )
    if shown:
        problem = "{} has a decimal point but {} a comma.".format(
            *(quoted(numbers[m]) for m in shown)
        )
        return settler.open("decimal", problem, "point")
    usual = "comma" if separator == ";" else "point"
    if "either" not in numbers or ("," in numbers["either"]) == (usual == "comma"):
        return settler.options.decimal or usual
    problem = f"In {quoted(numbers['either'])} the mark could set off decimals or thousands."
    return settler.open("decimal", problem, usual)


def settle_unit(layout: Layout, header: Header, settler: Settler) -> Layout:
    """Add the unit of the values whose own heading or label gives none."""
    values = layout.having("value")
    cells = (
        cell for column in layout.having(*LABEL_ROLES) for cell in set(header.of(column).cells)
    )
    labelled = {meaning(cell).unit for cell in cells} - {""}
    stated = {value.unit for value in values if value.unit} | labelled
    bare = [value.label for value in values if not value.unit]
    if stated and settler.options.unit not in stated and (labelled or not bare):
        settler.stated("unit", min(stated), f"The file gives its unit as {min(stated)}")
    if not bare or labelled:
        return layout.but(
            unit=settler.options.unit or (min(stated) if len(stated) == 1 and bare else "")
        )
    if not stated and len(above := _preamble_units(header.preamble)) == 1:
        unit = above.pop()
        return layout.but(unit=settler.stated("unit", unit, f"The file gives its unit as {unit}"))
    problem = f"The file does not give the unit of {listed(bare, 3)}."
    return layout.but(unit=settler.open("unit", problem, "kWh"))


def _preamble_units(rows: list[list[str]]) -> set[str]:
    if labelled := {meaning(cell).unit for cell in preamble.stated(rows, "unit")} - {""}:
        return labelled
    # "Values in kWh" and "kWh" say so, but "Total: 312 kWh" and "Contracted power (kW), 6" do not.
    notes = [filled.pop() for row in rows if len(filled := {*filter(None, row)}) == 1]
    written = r"(?i)(?:\b(?:in|en|em|i) |[(\[]|^(?=\w+$))([km]?wh?)\b(?!\W*\d)"
    return {meaning(match[1]).unit for note in notes if (match := re.search(written, note))}
