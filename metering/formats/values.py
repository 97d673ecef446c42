"""Chooses the columns that hold readings, so that no energy is left out or counted twice."""

import re
from dataclasses import dataclass, replace

from metering.formats.header import Column, Header
from metering.formats.numbers import unit_in
from metering.formats.options import ENERGY_UNITS, AmbiguousError, FormatError, listed
from metering.formats.roles import QUANTITY
from metering.formats.vocabulary import meaning
from metering.readings import CHANNELS

_TIMES = ("date", "time", "hour", "slot", "year", "month", "minutes", "zone")


@dataclass(frozen=True)
class Value:
    """A column of readings, with what its heading says about them."""

    column: Column
    channel: str = ""
    unit: str = ""
    part: str = ""  # set on the tariff or phase columns that add up to one reading
    meter: str = ""  # in a table with a column per meter


def unit_of(column: Column) -> str:
    in_cells = {meaning(unit_in(cell)).unit for cell in column.cells[:20]} - {""}
    return column.meaning.unit or (in_cells.pop() if len(in_cells) == 1 else "")


def choose_values(
    columns: list[Column], header: Header, *, meter_column: bool, picked: bool
) -> list[Value]:
    """The readings among the numeric `columns`; all of them if the user `picked` them."""
    named = [c for c in columns if picked or not c.meaning.has("other", "year", "month")]
    known = [c for c in named if picked or unit_of(c) or c.meaning.has(*QUANTITY)]
    if not meter_column and not picked and (meters := _meter_columns(columns, known)):
        return meters
    if not known:
        known = [c for c in named if c.cells and not c.meaning.has("date", "time", "hour", "slot")]
    if not known:
        headings = listed([column.heading for column in header.columns], 12)
        raise FormatError(
            f"No column holds electrical energy or power. The headings are {headings}."
        )

    values = [Value(c, c.meaning.channel, unit_of(c)) for c in known]
    if not picked:
        energy = [value.column for value in values if value.unit in ENERGY_UNITS]
        strange = [c for c in energy if c.meaning.unknown and not c.meaning.has(*QUANTITY)]
        if strange and len(energy) > 1:
            headings = listed([column.heading for column in energy])
            raise AmbiguousError(columns=f"It is not clear which of {headings} hold the readings.")
        values = _without_derived(values)
    chosen = []
    for channel in CHANNELS:
        rivals = [value for value in values if (value.channel or "import") == channel]
        if not picked:
            best = _best(rivals)
            # A word that the vocabulary lacks may be the one that names another direction.
            units = {value.unit for value in best}
            rivals = [v for v in rivals if v in best or (v.unit in units and _is_strange(v.column))]
        tariffs = [value.column.meaning.tariff for value in rivals]
        parts = all(tariffs) and len(set(tariffs)) == len(rivals)
        if len(rivals) > 1 and (parts or (picked and meter_column)):
            rivals = [replace(value, part=value.column.heading) for value in rivals]
        elif len(rivals) > 1 and picked:
            rivals = [replace(value, meter=value.column.heading) for value in rivals]
        elif len(rivals) > 1:
            headings = listed([value.column.heading for value in rivals])
            raise AmbiguousError(columns=f"Any of {headings} could hold the {channel} readings.")
        chosen += rivals
    return chosen


def _meter_columns(columns: list[Column], known: list[Column]) -> list[Value]:
    """The values of a table with a column per meter, or nothing if this is no such table."""
    coded = [c for c in columns if re.fullmatch(r"[A-Za-z]\d", c.heading)]
    if all(c.meaning.has("import", "export", "other") for c in coded) and any(
        c.meaning.has("import") for c in coded
    ):
        return []  # E1, B1 and Q1 are one meter's registers; A1, B1 and C1 are three meters

    def is_name(column: Column) -> bool:
        found = column.meaning
        return bool(found.unknown) or not (found.unit or found.has(*QUANTITY, *_TIMES, "other"))

    names = [column for column in columns if column in coded or is_name(column)]
    # "Water works" among other names is a meter; "Water (m3)" is not.
    measures = [c for c in names if c.meaning.has("other") and c not in coded]
    few = len(measures) * 2 < len(names)
    names = [
        c
        for c in names
        if c not in measures or (few and c.meaning.has("namelike") and not _foreign(c))
    ]
    if any(column not in names and not column.meaning.has("total") for column in known):
        return []
    with_units = [column for column in names if unit_of(column)]
    if with_units and len(with_units) * 2 <= len(names) + (len(with_units) == 1):
        return []  # one quantity among other numbers
    channels = [column.meaning.channel or "import" for column in names]
    if all(column in known for column in names) and len(set(channels)) == len(channels):
        return []
    own = [_meter_name(column.heading) for column in names]
    tariffs = all(column.meaning.tariff for column in names) and (with_units or not coded)
    # Two energy columns may well be two directions in a language that the vocabulary lacks.
    pair = len(with_units) == 2 and not any(re.search(r"\d|\b\w\b", name) for name in own)
    if tariffs or pair:
        return []
    # A direction in a heading is the meter's name ("Solar farm") unless it tells two columns apart.
    short = [_meter_name(column.heading, directions=True) for column in names]
    paired = len(set(short)) < len(short) and all(short)
    directed = paired or sum(c.meaning.has("import", "export") for c in names if c not in coded) > 1
    return [
        Value(column, column.meaning.channel if directed else "", unit_of(column), meter=name)
        for column, name in zip(names, short if paired else own, strict=True)
    ]


def _foreign(column: Column) -> bool:
    return bool(re.search(r"[(\[°%€$£]", column.heading))


def _meter_name(heading: str, *, directions: bool = False) -> str:
    def keep(match: re.Match[str]) -> str:
        found = meaning(match[1])
        return (
            "" if not found.unknown and (found.unit or (directions and found.channel)) else match[0]
        )

    return re.sub(r"[ _(\[]*(?<![^\W_])([^\W\d_]{2,})(?![^\W_])[)\]]?", keep, heading).strip(" _-")


def _without_derived(values: list[Value]) -> list[Value]:
    """Leave out the net, and the totals, of directions that have columns of their own."""
    net = [value for value in values if value.column.meaning.has("net")]
    channels = {value.channel for value in values if value not in net}
    if net and {"import", "generation"} == channels - {""}:
        # Beside consumption and their net, "generation" is what passed through the meter.
        values = [replace(v, channel="export") if v.channel == "generation" else v for v in values]
    elif net and not {"import", "export"} <= channels and channels - {""}:
        return net if "export" in channels else values
    if any(value.channel == "import" and value not in net for value in values):
        values = [value for value in values if value.channel and value not in net]
    return values


def _is_strange(column: Column) -> bool:
    found = column.meaning
    return bool(found.unknown) and not found.has("net", "total", "cumulative", "estimated")


def _best(rivals: list[Value]) -> list[Value]:
    """Of columns for one direction, those that state it most directly."""
    parts = sum(bool(value.column.meaning.tariff) for value in rivals) > 1
    for is_better in (
        lambda v, found: v.unit,
        lambda v, found: v.unit in ENERGY_UNITS,
        lambda v, found: found.has("import") and (parts or not found.tariff),
        lambda v, found: not found.has("cumulative"),
        lambda v, found: not found.has("net", "estimated"),
        lambda v, found: parts and not found.tariff and not found.unknown,  # their total
    ):
        rivals = [value for value in rivals if is_better(value, value.column.meaning)] or rivals
    return rivals
