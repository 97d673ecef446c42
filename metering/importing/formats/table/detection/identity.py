"""Checks a table's meter ids once all have been read, and asks about doubtful ones."""

from collections.abc import Callable

from metering.importing.formats.layout import Layout
from metering.importing.formats.options import Options, listed, quoted
from metering.importing.formats.sources import Source
from metering.importing.formats.table.detection.header import Header
from metering.importing.formats.table.detection.questions import Settler
from metering.importing.formats.table.detection.roles import (
    identifies,
    names_direction,
    unlabelled_ids,
)
from metering.importing.formats.table.reading import ParsedTable
from metering.importing.formats.vocabulary import meaning
from metering.readings import StoredSeries

FIRST_METERS = 1_000
SHORT_ID = 5  # characters; other customers' files would share a shorter one


def question_ids(table: ParsedTable, header: Header, settler: Settler) -> None:
    """Ask where an unread column may hold ids, or where ids such as a logger's
    "sensor.grid_export" name a quantity, which would be stored as a meter's import."""
    column = table.layout.one("meter")
    unread = [header.of(each) for each in table.layout.having("ignore")]
    unsure = table.reader.named_after_file and not settler.options.meter_from_name
    if unsure and (found := unlabelled_ids(unread)):
        shown = ", ".join(f"{each.label} ({quoted(each.cells[0])})" for each in found[:4])
        settler.open("meter_column", f"The meter's id may be in {shown}.", "")
    if not column or meaning(column.heading).has("meter", "point") or table.layout.one("direction"):
        return
    ids = table.spill.meters.keys[:FIRST_METERS]
    if directed := [name for name in ids if names_direction(name) in ("export", "generation")]:
        problem = f"{listed(directed, 3)} under {quoted(column.label)} may be meters or directions."
        settler.open("meter_column", problem, "")


def note_ids(
    table: ParsedTable, header: Header, source: Source, options: Options, *, given: bool
) -> None:
    """Tell the checks against the store which id is unsure, and what else each meter is called.

    `given` says that the layout was, rather than detected.
    """
    layout, meters = table.layout, table.spill.meters.keys
    if options.meter:
        return
    if table.reader.named_after_file:
        table.unsure_meter = source.stem
    elif column := layout.one("meter"):
        told = options.meter_column or options.roles or given
        for other in header.columns if not told else ():
            if (
                other.index + 1 != column.number
                and identifies(other)
                and other.meaning.has("meter")
            ):
                pairs = zip(header.of(column).filled, other.filled, strict=True)
                table.other_ids |= {name.strip("=\"'"): alias for name, alias in pairs if alias}
    elif table.stated_meter:
        table.other_ids = {table.stated_meter: source.stem}
        table.unsure_meter = table.stated_meter * (len(table.stated_meter) < SHORT_ID)
    elif len(meters) == 1 and not any(letter.isdigit() for letter in meters[0]):
        table.unsure_meter = meters[0]  # a lone heading may be a word for energy


def with_stored_registers(
    table: ParsedTable, stored: Callable[[list[str], int, int], list[StoredSeries]]
) -> Layout:
    """Columns for tariffs are kept apart, and not added up, if the meter has them as registers."""
    layout = table.layout
    parts = [layout.columns[kind.part - 1] for kind in table.kinds.keys if kind.part]
    if not parts or not table.spill.size or any(part.register for part in parts):
        return layout
    series = stored(table.spill.meters.keys[:FIRST_METERS], *table.spill.extents["wall"])
    for channel in {part.channel or "import" for part in parts}:
        names = {meaning(s.register).tariff: s.register for s in series if s.channel == channel}
        own = [part for part in parts if (part.channel or "import") == channel]
        if "" not in names and all(meaning(part.heading).tariff in names for part in own):
            layout = layout.with_columns(
                *(p.but(register=names[meaning(p.heading).tariff]) for p in own)
            )
    return layout
