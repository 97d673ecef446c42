"""Cells to numbers, with either decimal mark."""

import re

import polars as pl

from metering.importing.formats.vocabulary import BLANKS

_UNIT = r"\s*([km]?wh?)$"
_NUMBER = re.compile(rf"[-+−(]?\s*[.,]?\d[\d.,'’\s]*(?:e[-+]?\d+)?[-)]?(?:{_UNIT})?", re.IGNORECASE)
_MARKS = {"point": (r"\.", ","), "comma": (",", r"\.")}


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def unit_in(cell: str) -> str:
    """The unit that follows a number, as in "0.4 kWh"."""
    match = _NUMBER.fullmatch(cell)
    return (match and match[1]) or ""


def _bare(cells: pl.Series, unit: str) -> pl.Series:
    """Without spaces, the expected unit, or an accountant's ways to write a sign."""
    return (
        cells.str.normalize("NFKC")
        .str.to_lowercase()
        .str.strip_chars()
        .str.replace(rf"(\d)\s*{unit}$", "${1}")
        .str.replace_all(r"(\d)[\s'’](\d{3})", "${1}${2}")
        .str.replace(r"^\((.+)\)$|^([\d.,]+)-$|^[−–]\s*(.+)$", "-${1}${2}${3}")
    )


def _written_with(mark: str) -> str:
    decimal, group = _MARKS[mark]
    return rf"^[-+]?(?:\d*|[1-9]\d{{0,2}}(?:{group}\d{{3}})+)(?:{decimal}\d*)?(?:e[-+]?\d+)?$"


def decimal_evidence(cells: pl.Series) -> dict[str, str]:
    """A cell that fits only "point", one that fits only "comma", and one that "either" would
    read differently, as far as there are any."""
    cells = _bare(cells.filter(cells.str.contains("[.,]")).unique(maintain_order=True), "[km]?wh?")
    cells = cells.filter(cells.str.contains(r"\d"))
    point, comma = (cells.str.contains(_written_with(mark)) for mark in _MARKS)
    masks = {"point": point & ~comma, "comma": comma & ~point, "either": point & comma}
    return {name: cells.filter(mask)[0] for name, mask in masks.items() if mask.any()}


def parse_numbers(cells: pl.Series, mark: str, unit: str) -> tuple[pl.Series, pl.Series]:
    """The numbers, null where there is none, and the indexes of the cells that are not blank
    either."""
    if cells.dtype != pl.String:
        return cells.cast(pl.Float64).fill_nan(None), pl.Series(dtype=pl.UInt32)
    plain = cells if mark == "point" else cells.str.replace(",", ".", literal=True)
    numbers = plain.cast(pl.Float64, strict=False)
    if numbers.is_nan().any():
        numbers = numbers.fill_nan(None)
    if mark == "comma":
        numbers = numbers.set(cells.str.contains(".", literal=True).fill_null(False), None)
    odd = (numbers.is_null() & cells.is_not_null()).arg_true()
    if not len(odd):
        return numbers, odd

    def parse(text: pl.Series) -> pl.Series:
        decimal, group = _MARKS[mark]
        digits = text.str.replace_all(group, "").str.replace(decimal, ".")
        return digits.cast(pl.Float64, strict=False).set(
            ~text.str.contains(_written_with(mark)), None
        )

    written = cells.gather(odd)
    distinct = written.unique()
    text = _bare(distinct, unit.lower())
    parsed = written.replace_strict(distinct, parse(text))
    blank = written.is_in(distinct.filter(text.is_in(BLANKS)).implode())
    return numbers.scatter(odd, parsed), odd.filter(parsed.is_null() & ~blank)
