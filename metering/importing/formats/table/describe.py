"""How a table was read, in sentences that let its owner spot a wrong reading."""

from collections import defaultdict
from collections.abc import Iterator

from metering.importing.formats.layout import END_ROLES, LABEL_ROLES, STAMP_ROLES, ColumnRole
from metering.importing.formats.options import POWER_UNITS, listed, quoted
from metering.importing.formats.table.reading import ParsedTable
from metering.importing.formats.vocabulary import meaning


def describe(table: ParsedTable, container: str, why_edge: str) -> list[str]:
    layout = table.layout
    wide = list(dict.fromkeys(value.meter for value in layout.having("value") if value.meter))
    shape = (
        "a row per meter-day"
        if layout.by_day
        else "a column per meter"
        if wide
        else "a row per reading"
    )
    headings = f"headings on line {layout.headings_line}" if layout.headings_line else "no headings"
    notes = [f"{container}, {headings}, {shape}."]
    if table.meter:
        notes.append(f"All readings belong to {quoted(table.meter)}, as was given.")
    elif column := layout.one("meter"):
        carried = ", each written once for the rows below it" * column.carried
        notes.append(f"Meter ids are under {quoted(column.label)}{carried}.")
    elif wide:
        notes.append(f"The meters are {listed(wide, 4)}.")
    elif table.stated_meter:
        notes.append("The meter's id is taken from above the readings.")
    else:
        notes.append(
            f"No column names a meter, so all readings belong to {quoted(table.reader.unnamed)}."
        )
    notes += [*_times(table, why_edge), *_values(table)]
    if qualities := layout.having("quality", "estimated"):
        notes.append(f"{_labels(qualities)} marks estimated values.")
    if unread := [column for column in layout.having("ignore") if column.heading]:
        notes.append(f"Columns not read: {_labels(unread, 12)}.")
    if table.reader.left_out:
        notes.append(
            f"Rows of totals, headings or other quantities left out: {table.reader.left_out:,}."
        )
    return notes


def doubts(table: ParsedTable) -> Iterator[str]:
    """What was read in the one way that the file allows, but may not be what its owner expects."""
    if others := table.reader.labeller.left_out:
        yield f"Rows labelled {listed(sorted(others))} are not read as electricity."
    registers = [kind.register for kind in table.kinds.keys if kind.channel == "import"]
    if len(bare := sorted({name for name in registers if name and not meaning(name).tags})) > 1:
        yield f"The registers {listed(bare)} name no direction, so all are added up as import."


def _labels(columns: list[ColumnRole], most: int = 6) -> str:
    return listed([column.label for column in columns], most)


def _times(table: ParsedTable, why_edge: str) -> list[str]:
    layout = table.layout
    stamp, end = (
        " and ".join(quoted(c.label) for c in layout.having(*roles))
        for roles in (STAMP_ROLES, END_ROLES)
    )
    if layout.by_day:
        values = layout.having("value")
        first, minutes = min(values, key=lambda value: value.interval), table.step // 60
        hour, minute = divmod((first.interval - 1) * minutes % 1440, 60)
        when = (
            f"Dates are under {stamp}; each of {len(values)} columns holds {minutes} minutes, "
            f"and {quoted(first.label)} starts at {hour:02}:{minute:02}."
        )
    elif number := layout.one("interval"):
        when = f"Dates are under {stamp}; {quoted(number.label)} numbers their intervals."
    elif table.cumulative:
        when = f"The register was read at the times under {stamp}."
    elif end:
        when = f"Intervals run from {stamp} to {end}."
    else:
        when = f"Times under {stamp} mark the {layout.stamp or 'start'} of each interval{why_edge}."
    offsets = table.spill.size and "offset" in table.opening
    zone = "Times carry their own offset" if offsets else f"Times are in {table.zone}"
    order = f", and dates have the {layout.date_order} first." if layout.date_order else "."
    notes = [when, zone + order]
    if table.stored_seconds:
        lengths = " or ".join(str(s // 60) for s in sorted(set(table.stored_seconds.values())))
        notes.append(
            f"Scattered rows last {lengths} minutes each, as their meter's stored readings do."
        )
    return notes


def _values(table: ParsedTable) -> list[str]:
    layout, kinds = table.layout, table.kinds.keys
    values, notes = layout.having("value"), []
    groups: dict[tuple[str, str], list[ColumnRole]] = defaultdict(list)
    for value in values:
        groups[value.channel or layout.channel or "import", value.unit or layout.unit].append(value)
    if {(kind.channel, kind.unit) for kind in kinds} - {*groups} or any(
        kind.register for kind in kinds
    ):
        units = " and ".join(sorted({kind.unit for kind in kinds}))
        series = dict.fromkeys(f"{kind.channel} {kind.register}".strip() for kind in kinds)
        labels = layout.having(*LABEL_ROLES)
        source = f"labels under {_labels(labels)}" if labels else "lines above them"
        notes.append(f"Values under {_labels(values, 3)} are in {units}.")
        notes.append(f"By the {source} they are {listed(list(series))}.")
    else:
        parts = {kind.part for kind in kinds}
        for (channel, unit), columns in groups.items():
            apart = any(column.register for column in columns)
            added = ", as registers" if apart else ", added together" * (columns[0].number in parts)
            notes.append(f"{channel.capitalize()}, in {unit}: {_labels(columns, 3)}{added}.")
    if any(kind.unit in POWER_UNITS for kind in kinds):
        notes.append("Power is taken as the mean over its interval, and turned into energy.")
    if table.has_derived:
        notes.append("Power, nets and totals count only at times that have no plainer value.")
    if table.cumulative:
        daily = " from zero each midnight" * (layout.values == "daily")
        notes.append(
            f"The values are cumulative{daily}: each reading is the rise since the one before."
        )
    if layout.decimal == "comma":
        notes.append("Numbers have a decimal comma.")
    return notes
