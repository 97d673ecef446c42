"""The role of each column of a table: meter, label, quality or value."""

import hashlib
import re
from dataclasses import dataclass, field

from metering.formats.clocks import Clock, find_clock
from metering.formats.header import Column, Header
from metering.formats.options import (
    FormatError,
    Options,
    listed,
    quoted,
)
from metering.formats.roles import find_meter_column, identifies, is_quality, label_role
from metering.formats.values import Value, choose_values, unit_of
from metering.formats.vocabulary import fold


@dataclass
class Layout:
    header: Header
    clock: Clock
    meter: Column | None = None
    values: list[Value] = field(default_factory=list)
    labels: dict[Column, str] = field(default_factory=dict)  # see `label_role`
    qualities: list[Column] = field(default_factory=list)

    @property
    def unread(self) -> list[str]:
        used = {self.meter, *self.labels, *self.qualities, *(value.column for value in self.values)}
        timed = self.clock.columns
        rest = (c for c in self.header.columns if c not in used and c.index not in timed)
        return [column.heading for column in rest if column.heading]

    def quality_of(self, value: Value) -> Column:
        """The next quality column to the right, or else the last one."""
        after = [column for column in self.qualities if column.index > value.column.index]
        return after[0] if after else self.qualities[-1]


def signature(header: Header) -> str:
    """The same for files with the same headings."""
    return hashlib.sha256(repr([fold(c.heading) for c in header.columns]).encode()).hexdigest()


def find_layout(header: Header, options: Options) -> Layout:
    layout = Layout(header, find_clock(header, options.stamp))
    taken = layout.clock.columns | set(layout.clock.slots)
    chosen = [_named(header, heading) for heading in options.columns]
    free = [c for c in header.columns if c.index not in taken and c not in chosen]
    if options.meter_column:
        layout.meter = _named(header, options.meter_column)
    else:
        layout.meter = find_meter_column(free, layout.clock)
    free = [column for column in free if column is not layout.meter]
    numeric = []
    for column in free:
        if is_quality(column):
            layout.qualities.append(column)
        elif role := label_role(column, free):
            if role != "unit" or role not in layout.labels.values():
                layout.labels[column] = role
        elif column.meaning.unit or (
            column.holds in ("number", "") and column.heading and not identifies(column)
        ):
            numeric.append(column)
    if layout.clock.slots:
        days = [column for column in header.columns if column.index in layout.clock.slots]
        own = [
            column.heading.lower() for column in days if re.fullmatch(r"(?i)h\d\d", column.heading)
        ]
        unit = "kWh" if "h00" in own and "unit" not in layout.labels.values() else ""
        layout.values = [Value(c, c.meaning.channel, unit_of(c) or unit) for c in days]
    else:
        layout.values = choose_values(
            chosen or numeric, header, meter_column=bool(layout.meter), picked=bool(chosen)
        )
    return layout


def _named(header: Header, heading: str) -> Column:
    for column in header.columns:
        if fold(column.heading) == fold(heading):
            return column
    headings = listed([column.heading for column in header.columns], 12)
    raise FormatError(f"No column is headed {quoted(heading)}. The headings are {headings}.")
