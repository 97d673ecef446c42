"""Each value's direction, register and unit, from its column and the labels in its row."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import polars as pl

from metering.importing.formats.batching import per_distinct
from metering.importing.formats.layout import LABEL_ROLES, ColumnRole, Layout
from metering.importing.formats.options import FormatError
from metering.importing.formats.parsed import ValueKind
from metering.importing.formats.spill import Codebook
from metering.importing.formats.vocabulary import BLANKS, Meaning, fold, label_meaning

MAX_KINDS = 10_000
LEFT_OUT, UNKNOWN = -1, -2  # in place of a kind's code


class Labeller:
    def __init__(self, layout: Layout, book: Codebook[ValueKind]) -> None:
        self.layout, self.book = layout, book
        self.columns = layout.having(*LABEL_ROLES)
        self.left_out: set[str] = set()  # the labels of other quantities
        self.produced: set[str] = set()  # those that may mean export or all generation
        self._values = layout.having("value")
        self._alike = Counter(map(_series, self._values))

    def kinds(self, batch: pl.DataFrame, section: str) -> np.ndarray:
        """Codes by row and by column, with a single row or column where they are all alike.

        `section` is the direction that the lines above these rows give, if any.
        """
        keys = [(v.channel, v.register, v.unit, self._part(v)) for v in self._values]
        distinct = dict(zip(keys, self._values, strict=True))

        def encode(cells: pl.DataFrame) -> pl.DataFrame:
            if max(len(cells), len(self.book.keys)) > MAX_KINDS:
                raise FormatError(f"There are over {MAX_KINDS:,} different channels or registers.")
            rows = cells.rows()
            codes = [
                [self.kind(value, row, section) for row in rows] for value in distinct.values()
            ]
            return pl.DataFrame(codes, orient="col").cast(pl.Int32)

        if self.columns:
            codes = per_distinct(batch.select(c.name for c in self.columns), encode).to_numpy()
        else:
            codes = np.array([[self.kind(value, (), section) for value in distinct.values()]])
        if len(distinct) > 1:
            places = {key: i for i, key in enumerate(distinct)}
            codes = codes[:, [places[key] for key in keys]]
        return codes

    def _part(self, value: ColumnRole) -> int:
        return value.number if self._alike[_series(value)] > 1 else 0

    def kind(self, value: ColumnRole, cells: Sequence[str], section: str = "") -> int:
        """The code of a value whose row has these `cells` in the columns of labels."""
        channel, unit, registers, derived = "", value.unit, [], False
        for column, cell in zip(self.columns, map(str.strip, cells), strict=True):
            role, found, told = column.role, label_meaning(cell), told_meaning(column, cell)
            if not told and (fold(cell) in BLANKS or _describes_customer(role, found)):
                continue
            if (direction := told or self._direction(cell, found)) == "ignore":
                self.left_out.add(cell)
                return LEFT_OUT
            if (role == "unit" and not found.unit) or (role == "direction" and not direction):
                return UNKNOWN
            channel, unit = channel or direction, found.unit or unit
            derived |= found.has("net", "total")
            if role == "register" and (not direction or found.unknown):
                registers.append(cell)
            elif direction or self.layout.tariff_registers:
                registers.append(found.tariff)
        if value.channel in ("export", "generation") or not channel:
            channel = section or value.channel or self.layout.channel or "import"
        part = self._part(value)
        register = " ".join(
            dict.fromkeys(filter(None, [*registers, "" if part else value.register]))
        )
        return self.book.code(ValueKind(channel, register, unit or self.layout.unit, part, derived))

    def _direction(self, cell: str, found: Meaning) -> str:
        direction = usual_meaning(cell)
        if direction == "generation" and may_be_export(cell, found):
            self.produced.add(cell)
            return self.layout.production or direction
        return direction


def _series(value: ColumnRole) -> tuple[str, str, int]:
    return value.meter, value.channel or "import", value.interval


def told_meaning(column: ColumnRole, cell: str) -> str:
    return next((means for text, means in column.labels.items() if fold(text) == fold(cell)), "")


def usual_meaning(cell: str) -> str:
    """A channel, "ignore" for another quantity, or nothing."""
    found = label_meaning(cell)
    # "Controlled load (hot water)" is electricity; "Water" and "Q1" are not.
    if found.has("other") and not (found.unit or found.tariff.islower()):
        return "ignore"
    return found.channel or ("import" if found.has("net", "tariff:general") else "")


def may_be_export(text: str, found: Meaning) -> bool:
    """To a grid operator, "production" is what left through the meter. "Solar" never is."""
    named = "generation" in fold(text)  # the channel's own name
    return found.channel == "generation" and not (named or found.has("gross", "tariff:GG"))


def _describes_customer(role: str, found: Meaning) -> bool:
    """Heating type "gas" and category "solar" say nothing about the value beside them."""
    if role == "note" and found.has("other") and not found.has("import", "export", "reactive"):
        return True
    vague = found.has("solar") or (role == "note" and bool(found.strange))
    return role in ("commodity", "note") and vague
