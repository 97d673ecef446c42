"""From a file to a table that has been read with a complete layout, or to a question."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from metering.importing.formats.layout import SHARED, Known, Layout, Sample
from metering.importing.formats.options import (
    REMEMBERED,
    AmbiguousError,
    FormatError,
    Options,
    quoted,
)
from metering.importing.formats.parsed import ReadProgress
from metering.importing.formats.sources import Source
from metering.importing.formats.table.describe import describe, doubts
from metering.importing.formats.table.detection import identity
from metering.importing.formats.table.detection.clocks import settle_clock
from metering.importing.formats.table.detection.columns import (
    Proposal,
    production_question,
    with_production,
    with_told_roles,
)
from metering.importing.formats.table.detection.header import Header
from metering.importing.formats.table.detection.inference import LayoutInference
from metering.importing.formats.table.detection.locating import Located, locate
from metering.importing.formats.table.detection.questions import (
    Settler,
    settle_spelling,
    settle_unit,
)
from metering.importing.formats.table.detection.series import require_known_labels, settle_series
from metering.importing.formats.table.reading import ParsedTable

SAMPLE_ROWS, SAMPLE_LABELS, SAMPLE_TEXT = 8, 12, 128


def read_table(
    source: Source, options: Options, known: Known, folder: Path, progress: ReadProgress
) -> ParsedTable:
    """The table, or the error, has a `sample` with the layout as far as it was settled."""
    detection = _Detection(locate(source, options, known.layouts), options, known)
    try:
        table = detection.read(folder, progress)
    except FormatError as error:
        error.sample = detection.sample()
        raise
    table.sample = detection.sample()
    return table


class _Detection:
    def __init__(self, found: Located, options: Options, known: Known) -> None:
        self.found, self.known, self.layout = found, known, found.layout
        self.given = bool(found.layout.columns)
        # A layout answers as options do, for a file that leaves the same things open.
        said = {name: getattr(options, name) or getattr(found.layout, name) for name in SHARED}
        earlier = {} if self.given else known.answers.get(found.signature, {})
        self.settler = Settler(
            replace(options, **said),
            earlier,
            from_layout={n for n in SHARED if said[n] and not getattr(options, n)},
        )

    def read(self, folder: Path, progress: ReadProgress) -> ParsedTable:
        found, settler = self.found, self.settler
        header, options = found.header, settler.options
        self._assign_roles()
        self.layout = settle_clock(self.layout, header, settler)
        self.layout = settle_series(
            self.layout.but(channel=options.channel), header, options
        ).check()
        self.layout = settle_spelling(found.grid, self.layout, header, settler)
        self.layout = settle_unit(self.layout, header, settler)
        require_known_labels(self.layout, header)

        zone = self.known.zone
        table = ParsedTable(
            found.source, found.grid, self.layout, zone, options.meter, folder, progress
        )
        inferred = LayoutInference(table, header, settler, self.known.stored, zone)
        self.layout = table.layout = inferred.layout
        channels = {kind.channel for kind in table.kinds.keys}
        produced = sorted(table.reader.labeller.produced)
        if produced and not self.layout.production and channels == {"import", "generation"}:
            settler.open("production", production_question(produced), "")
        told = (
            options.meter
            or settler.told("meter_column")
            or (options.roles and table.layout.one("meter"))
        )
        if not (self.given or told):
            identity.question_ids(table, header, settler)
        settler.ask()
        identity.note_ids(table, header, found.source, options, given=self.given)
        self.layout = table.layout = identity.with_stored_registers(table, self.known.stored)
        table.notes = describe(table, found.grid.description, inferred.why)
        table.notes += self._provenance()
        table.warnings = [*_multipliers(header), *doubts(table), *inferred.doubts]
        table.__dict__.pop("opening", None)
        return table

    def _assign_roles(self) -> None:
        header, settler = self.found.header, self.settler
        production = settler.options.production or settler.remembered.get("production", "")
        if self.given:
            self.layout = with_told_roles(self.layout, header, settler.options)
            if settler.options.production and "production" not in settler.from_layout:
                self.layout = with_production(self.layout, header, settler.options)
            if not self.layout.having("value"):
                raise AmbiguousError(columns="No column is set to hold the values.")
        else:
            told = replace(
                settler.options, meter_column=settler.told("meter_column"), production=production
            )
            proposal = Proposal(header, self.layout, told)
            try:
                proposal.assign()
            finally:
                self.layout = proposal.layout
        self.layout = self.layout.but(production=production and settler.told("production"))

    def _provenance(self) -> list[str]:
        if self.found.kept_as:
            return [f"Read with the stream's layout “{self.found.kept_as}”."]
        said = [
            f"{name.replace('_', ' ')} {value}" for name, value in self.settler.recalled.items()
        ]
        return [f"Remembered from the last file with these headings: {', '.join(said)}."] * bool(
            said
        )

    def sample(self) -> Sample:
        found, header = self.found, self.found.header

        def shortened(rows: list[list[str]]) -> list[list[str]]:
            return [[cell[:SAMPLE_TEXT] for cell in row[: len(header.columns)]] for row in rows]

        texts = {c.index + 1: [*dict.fromkeys(c.cells)] for c in header.columns if c.cells}
        rows = [row for row in found.grid.top[header.skip :] if any(row)]
        options = self.settler.options
        given = {name: getattr(options, name) for name in REMEMBERED if getattr(options, name)}
        unanswered = {
            name: getattr(Layout(), name) for name in {*SHARED} & {*self.settler.questions}
        }
        return Sample(
            file=found.source.name,
            signature=found.signature,
            layout=self.layout.but(**unanswered),
            above=shortened(header.preamble[-SAMPLE_ROWS:]),
            rows=shortened(rows[:SAMPLE_ROWS]),
            cells={
                number: cells
                for number, cells in texts.items()
                if len(cells) <= SAMPLE_LABELS
                and max(map(len, cells)) <= SAMPLE_TEXT
                and not header.columns[number - 1].holds_fractions
            },
            kept_as=found.kept_as,
            recalled=self.settler.recalled,
            answers={}
            if found.kept_as or not header.headed or not given
            else {**self.settler.remembered, **given},
        )


def _multipliers(header: Header) -> Iterator[str]:
    for column in header.columns:
        ones = all(re.fullmatch(r"1(?:[.,]0*)?", cell) for cell in column.cells)
        if column.meaning.has("multiplier") and not ones:
            yield f"The values are stored as written, not multiplied by {quoted(column.heading)}."
