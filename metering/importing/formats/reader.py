"""Reads any supported file, or each file in an archive."""

import csv
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from metering.importing.formats.cmep import Cmep
from metering.importing.formats.exported import Exported
from metering.importing.formats.green_button import GreenButton
from metering.importing.formats.layout import Known
from metering.importing.formats.mscons import Mscons
from metering.importing.formats.nem12 import Nem12
from metering.importing.formats.options import FormatError, Options
from metering.importing.formats.parsed import Parsed, ReadProgress
from metering.importing.formats.sources import Source, unpack
from metering.importing.formats.table.detection.proposing import read_table

STANDARDS = (GreenButton, Nem12, Mscons, Cmep)


def read_file(
    source: Source,
    options: Options,
    known: Known,
    scratch: Path,
    progress: ReadProgress,
) -> Iterator[Parsed]:
    """Large files are unpacked and sorted under `scratch`, which must last until their chunks have
    been taken.
    """
    with naming(source.name):
        for file in unpack(source.told(options.encoding), scratch):
            with naming(file.name):
                standards = (Exported, *STANDARDS) if file.kind == "text" else (Exported,)
                if standard := next((s for s in standards if s.recognises(file)), None):
                    parsed = standard(file, options, known.zone, scratch, progress)
                    if options.meter:
                        parsed.give_to(options.meter)
                    elif parsed.spill.meters.keys == [file.stem]:
                        parsed.unsure_meter = file.stem
                    yield parsed
                else:
                    yield read_table(file, options, known, scratch, progress)


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Make what goes wrong with a file a FormatError that names it."""
    try:
        try:
            yield
        except OSError as error:
            raise FormatError(f"{error.strerror or error}.") from error
        except (pl.exceptions.PolarsError, csv.Error) as error:
            cause = str(error).splitlines()[0]
            raise FormatError(f"The file is damaged or cut short ({cause}).") from error
    except FormatError as error:
        error.file = error.file or name
        raise
