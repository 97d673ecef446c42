"""Decides the meter of each value, and what the labels beside it mean."""

from itertools import pairwise

from metering.importing.formats.layout import (
    END_ROLES,
    LABEL_MEANINGS,
    LABEL_ROLES,
    STAMP_ROLES,
    ColumnRole,
    Layout,
)
from metering.importing.formats.options import AmbiguousError, FormatError, Options, listed, quoted
from metering.importing.formats.spill import Codebook
from metering.importing.formats.table import preamble
from metering.importing.formats.table.detection.header import Column, Header
from metering.importing.formats.table.detection.roles import require_none_telling_apart
from metering.importing.formats.table.labels import Labeller, told_meaning, usual_meaning
from metering.importing.formats.vocabulary import (
    BLANKS,
    direction_codes,
    fold,
    label_meaning,
    meaning,
)


def settle_series(layout: Layout, header: Header, options: Options) -> Layout:
    layout = _with_told_labels(layout, header, options.labels)
    for column in layout.having("meter", *LABEL_ROLES):
        if _written_once(header.of(column), column.role):
            layout = layout.with_columns(column.but(carried=True))
    layout = _with_label_habits(layout, header)
    if not (layout.one("meter") or layout.meter_from or any(c.meter for c in layout.columns)):
        layout = layout.but(meter_from=_meter_source(layout, header))
    values = layout.having("value")
    # "Consumption" heads the values of both directions where the lines above tell them apart.
    vague = not any(meaning(v.heading).has("import", "export", "generation") for v in values)
    if vague and {value.channel for value in values} <= {"", "import"} and not layout.channel:
        layout = layout.but(direction_above=bool(preamble.stated_channel(header.preamble)))
    return layout


def _meter_source(layout: Layout, header: Header) -> str:
    """Where the lines above the table name its meter. A metering point goes before a serial."""

    def names_meter(label: str) -> bool:
        found = meaning(label)
        return found.has("meter", "point") and preamble.names_owner(found) and not found.unknown

    labels = [label for label, _ in preamble.labelled(header.preamble, names_meter)]
    labels.sort(key=lambda label: not meaning(label).has("point"))
    sources = (*labels, preamble.OWN_LINE, preamble.VALUE_HEADING)
    stated = (
        s for s in sources if preamble.stated_meter(header.preamble, layout.but(meter_from=s))
    )
    return next(stated, "")


def _written_once(column: Column, role: str) -> bool:
    """Whether the first row has a cell, and the later ones have one only where it changes."""
    rows, cells = column.rows, column.cells
    if not (rows and rows[0]) or len(cells) > len(rows) / 2:
        return False
    repeated = any(a and a == b for a, b in pairwise(rows))
    return not repeated and role in ("meter", "direction", "register", "unit")


def _with_told_labels(layout: Layout, header: Header, labels: tuple[str, ...]) -> Layout:
    for said in labels:
        text, _, means = said.rpartition("=")
        if not text or means.lower() not in LABEL_MEANINGS:
            raise FormatError(f"{quoted(said)} is not TEXT={'|'.join(LABEL_MEANINGS)}.")
        columns = layout.having(*LABEL_ROLES, "ignore")
        holding = [c for c in columns if fold(text) in map(fold, set(header.of(c).cells))]
        if not (column := next(iter(holding or layout.having(*LABEL_ROLES)), None)):
            raise FormatError(f"No column of labels holds {quoted(text)}.")
        role = "direction" if column.role == "ignore" else column.role
        layout = layout.with_columns(
            column.but(role=role, labels=column.labels | {text: means.lower()})
        )
    return layout


def _with_label_habits(layout: Layout, header: Header) -> Layout:
    labels = layout.having(*LABEL_ROLES)
    shared = _repeats(layout, header, [])
    for column in labels:
        cells = set(header.of(column).cells)
        if column.role == "direction":
            codes = direction_codes([*cells]).items()
            unsaid = {
                code.upper(): means for code, means in codes if not told_meaning(column, code)
            }
            layout = layout.with_columns(column.but(labels=unsaid | column.labels))
        elif column.role in ("commodity", "note") and (shared or any(map(_says_import, cells))):
            layout = layout.with_columns(column.but(role="label"))
    others = [
        column
        for column in labels
        if column.role in ("direction", "register")
        or not any(label_meaning(cell).tariff for cell in header.of(column).cells)
    ]
    tariffs = len(others) < len(labels) and _repeats(layout, header, others)
    return layout.but(tariff_registers=layout.tariff_registers or tariffs)


def _says_import(cell: str) -> bool:
    return label_meaning(cell).channel == "import" and not label_meaning(cell).strange


def _rows(layout: Layout, header: Header, columns: list[ColumnRole]) -> list[tuple[str, ...]]:
    """The first rows' times and meters, followed by their cells in these columns."""
    keys = [*layout.having(*STAMP_ROLES, *END_ROLES, "interval", "meter"), *columns]
    return list(
        zip(*(header.of(c).filled if c.carried else header.of(c).rows for c in keys), strict=True)
    )


def _repeats(layout: Layout, header: Header, columns: list[ColumnRole]) -> bool:
    rows = _rows(layout, header, columns)
    return len(set(rows)) < 0.75 * len(rows)


def require_known_labels(layout: Layout, header: Header) -> None:
    """Ask about labels that would be rejected wholesale, or that make two series into one."""
    labels = layout.having(*LABEL_ROLES)
    unread = [header.of(column) for column in layout.having("ignore")]
    require_none_telling_apart(unread, _rows(layout, header, labels), "roles")
    if not labels:
        return
    labeller, value = Labeller(layout, Codebook()), layout.having("value")[0]
    rows = set(_rows(layout, header, labels))
    kinds = [(row[: -len(labels)], labeller.kind(value, row[-len(labels) :])) for row in rows]
    read = [kind for kind in kinds if kind[1] >= 0]
    merged = len(set(read)) < 0.8 * len(read)
    for column in labels:
        cells = [cell for cell in header.of(column).cells if fold(cell) not in BLANKS]
        untold = [cell for cell in cells if not told_meaning(column, cell)]
        unknown = [cell for cell in untold if not usual_meaning(cell)]
        if column.role == "direction" and len(unknown) > len(cells) / 4:
            names = listed(sorted(set(unknown)))
            raise AmbiguousError(
                labels=f"{names} under {quoted(column.label)} name no known direction."
            )
        if merged and len(set(cells)) > 1 and column.role != "unit":
            names = listed(sorted(set(cells)))
            raise AmbiguousError(
                labels=f"{names} under {quoted(column.label)} have values for the same times, "
                "and some of them would be read as one series."
            )
