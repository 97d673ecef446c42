"""Finds the table in a file, and the layout that was given or kept for it."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from metering.importing.formats.layout import END_ROLES, Layout
from metering.importing.formats.options import AmbiguousError, FormatError, Options, listed, quoted
from metering.importing.formats.sources import Source
from metering.importing.formats.table.detection.columns import Proposal
from metering.importing.formats.table.detection.header import Header, find_header, header_at
from metering.importing.formats.table.grids import Grid, grids
from metering.importing.formats.table.preamble import ID_IN_HEADING, VALUE_HEADING
from metering.importing.formats.table.reshaping import reshaped
from metering.importing.formats.vocabulary import fold


@dataclass(frozen=True)
class Located:
    source: Source
    grid: Grid
    header: Header
    layout: Layout  # with no columns, unless one was given or kept
    kept_as: str = ""

    @property
    def signature(self) -> str:
        """The same for files with the same headings."""
        headings = [fold(column.heading) for column in self.header.columns]
        while self.header.headed and not headings[-1]:
            headings.pop()
        return hashlib.sha256(repr(headings).encode()).hexdigest()


def locate(source: Source, options: Options, kept: Mapping[str, Layout]) -> Located:
    """A layout in the options goes before one that the stream keeps, and that before detection."""
    if options.layout and not options.layouts and options.layout not in kept:
        names = f"It has {listed(sorted(kept))}." if kept else "It has none."
        raise FormatError(
            f"No file, and no layout of this stream, is named {quoted(options.layout)}. {names}"
        )
    given = [("", layout) for layout in options.layouts]
    given += [(options.layout, kept[options.layout])] if options.layout in kept else []
    misfit = ""
    for name, layout in given:
        for found in _places(source, options, layout):
            if not (why := _misfit(layout, found.header)):
                return _fitted(found, layout, name)
            misfit = misfit or why
    if options.layout:
        raise FormatError(
            f"The file does not fit the layout {quoted(options.layout)}: "
            f"{misfit or 'it has no such table'}."
        )
    detected = _detect(source, options, kept)
    fitting = {}
    for name, layout in kept.items():
        elsewhere = layout.headings_line not in (0, detected.header.line)
        for header in (
            detected.header,
            elsewhere and header_at(detected.grid, layout.headings_line),
        ):
            if header and name not in fitting and not _misfit(layout, header):
                fitting[name] = _fitted(
                    _located(detected.source, detected.grid, header), layout, name
                )
    if len({found.layout.as_text() for found in fitting.values()}) > 1:
        raise AmbiguousError(layout=f"The layouts {listed(sorted(fitting))} all fit the file.")
    return next(iter(fitting.values()), detected)


def _located(source: Source, grid: Grid, header: Header) -> Located:
    layout = Layout(
        separator=grid.separator,  # type: ignore[arg-type]
        headings_line=header.line,
        first_line=header.skip + 1,
        sheet=grid.sheet,
        encoding=source.told_encoding,
    )
    return Located(source, grid, header, layout)


def _places(source: Source, options: Options, layout: Layout) -> Iterator[Located]:
    """Where a layout's table may be: under headings that are found, or else on its own line."""
    source = source.told(options.encoding or layout.encoding)
    wanted = options.sheet or layout.sheet
    found = sorted(
        grids(source), key=lambda g: (g.sheet != wanted, g.separator != layout.separator)
    )
    for grid in map(reshaped, found):
        if grid.sheet and options.sheet not in ("", grid.sheet):
            continue
        if detected := find_header(grid):
            yield _located(source, grid, detected)
        # Any table fits a layout with no headings, once its own are taken for a preamble.
        meant = layout.headings_line or options.layout or options.headings_line == 0
        if meant and (header := header_at(grid, layout.headings_line)):
            yield _located(source, grid, header)


def _misfit(layout: Layout, header: Header) -> str:
    """Why the layout is not this table's, or nothing."""

    def plain(heading: str) -> str:
        return fold(
            ID_IN_HEADING.sub("", heading) if layout.meter_from == VALUE_HEADING else heading
        )

    for column, found in zip(layout.columns, header.columns, strict=False):
        if plain(column.heading) != plain(found.heading):
            headings = f"{quoted(found.heading)}, not {quoted(column.heading)}"
            return f"column {column.number} is headed {headings}"
    wanted, written = layout.columns[len(header.columns) :], header.columns[len(layout.columns) :]
    if any(c.heading or c.role != "ignore" for c in wanted) or any(
        c.heading or c.cells for c in written
    ):
        return f"it has {len(header.columns)} columns, not {len(layout.columns)}"
    if not header.headed:
        for roles, kinds in ((("date", END_ROLES[0]), "date number"), (("value",), "number")):
            for column in layout.having(*roles):
                if header.of(column).holds not in (*kinds.split(), ""):
                    return f"{column.label} holds no {kinds.split()[0]}s"
    return ""


def _fitted(found: Located, layout: Layout, name: str) -> Located:
    """The layout with this file's lines and spelling of the headings."""
    header, place = found.header, found.layout
    columns = (
        c.but(heading=h.heading) for c, h in zip(layout.columns, header.columns, strict=False)
    )
    fitted = layout.but(
        columns=tuple(columns),
        **{
            key: getattr(place, key)
            for key in ("separator", "headings_line", "first_line", "sheet")
        },
    )
    return replace(found, layout=fitted, kept_as=name)


def _detect(source: Source, options: Options, kept: Mapping[str, Layout]) -> Located:
    source = source.told(options.encoding)
    found, sheets = [], []
    for grid in map(reshaped, grids(source)):
        sheets.append(grid.sheet)
        if grid.sheet and options.sheet not in ("", grid.sheet):
            continue
        line = options.headings_line
        if header := find_header(grid) if line is None else header_at(grid, line):
            found.append(_located(source, grid, header))
            if grid.separator and header.headed and line is None:
                break
    if source.kind == "workbook":
        if options.sheet and options.sheet not in sheets:
            raise FormatError(f"No sheet is named {quoted(options.sheet)}, only {listed(sheets)}.")
        found = [table for table in found if table.header.headed] or found
        usual = [
            table
            for table in found
            if table.grid.sheet in {k.sheet for k in kept.values() if not _misfit(k, table.header)}
        ]
        found = usual or [table for table in found if _has_values(table, options)] or found[:1]
        if len(found) > 1:
            names = listed([table.grid.sheet for table in found])
            raise AmbiguousError(sheet=f"The sheets {names} all hold readings.")
    if not found:
        raise FormatError(
            "No readings were found: a table needs rows with a date and a value, "
            "under headings such as “meter,start,kWh”."
        )

    def plausibility(table: Located) -> tuple[bool, ...]:
        holds = [column.holds for column in table.header.columns]
        return (
            table.header.headed and options.headings_line is None,
            "date" in holds,
            "number" in holds,
        )

    return max(found, key=plausibility)


def _has_values(table: Located, options: Options) -> bool:
    try:
        layout = Proposal(table.header, table.layout, options).assign()
    except FormatError as error:
        return isinstance(error, AmbiguousError)
    return any(table.header.of(value).cells for value in layout.having("value"))
