"""CSV, workbooks and Parquet as one thing: a grid of cells that is read in batches.

A batch has the columns "0", "1"... and `line`. Those of a CSV also have `extra`, which is true
where a line has more cells than were asked for.
"""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any, BinaryIO, TextIO

import numpy as np
import polars as pl

from metering.importing.formats.options import FormatError, quoted
from metering.importing.formats.sources import MIB, Source

TOP_ROWS = 300  # the headings must be among these
BATCH_CELLS = 2_000_000
BATCH_BYTES = 8 * MIB
MAX_PARQUET_CELLS = 2_000_000_000
_SPARE = 2  # cells past the headings that are looked at

RowBatch = tuple[pl.DataFrame, float]  # with the share of the file read so far


@dataclass(frozen=True)
class Grid:
    top: list[list[str]]  # the first rows as stripped text, all of one width
    batches: Callable[[int, int], Iterator[RowBatch]]  # given the rows to skip and the width
    description: str
    separator: str = ""
    sheet: str = ""
    widths: Sequence[int] = ()  # how many cells each of the first lines of a text has


def grids(source: Source) -> Iterator[Grid]:
    """Each sheet of a workbook, or each way to split a text into cells."""
    if source.kind == "parquet":
        yield _parquet(source)
    elif source.kind == "workbook":
        yield from _sheets(source)
    else:
        for separator, name in (
            ("\t", "tabs"),
            (";", "semicolons"),
            ("|", "bars"),
            (",", "commas"),
        ):
            if separator in source.opening:
                plain = source.encoding.lower().startswith("utf")
                text = "Text" if plain else f"Text in {source.encoding},"
                yield _delimited(source, separator, f"{text} separated by {name}")


def padded(rows: list) -> list[list[str]]:
    width = max(map(len, rows), default=0)
    return [
        ["" if cell is None else re.sub("[\xa0\0]", " ", str(cell)).strip() for cell in row]
        + [""] * (width - len(row))
        for row in rows
    ]


def _numbered(frame: pl.DataFrame, first_line: int) -> pl.DataFrame:
    frame.columns = [str(i) for i in range(frame.width)]
    return frame.hstack([pl.Series("line", np.arange(first_line, first_line + len(frame)))])


def _parquet(source: Source) -> Grid:
    scan = pl.scan_parquet(source.path, glob=False)
    head, rows = scan.head(TOP_ROWS).collect(), scan.select(pl.len()).collect().item()
    if rows * head.width > MAX_PARQUET_CELLS:
        raise FormatError(f"The file is over the limit of {MAX_PARQUET_CELLS:,} cells. Split it.")

    def batches(skip: int, width: int) -> Iterator[RowBatch]:
        size = BATCH_CELLS // width + 1
        for first in range(skip - 1, rows, size):
            yield (
                _numbered(scan.slice(first, size).collect(), first + 1),
                min(1, (first + size) / rows),
            )

    return Grid(padded([head.columns, *head.rows()]), batches, "Parquet")


def _sheets(source: Source) -> Iterator[Grid]:
    import fastexcel

    def grid(name: str, cells: pl.DataFrame) -> Grid:
        def batches(skip: int, width: int) -> Iterator[RowBatch]:
            yield _numbered(cells[skip:, :width], skip + 1), 1.0

        return Grid(padded(cells.head(TOP_ROWS).rows()), batches, f"Sheet {quoted(name)}", "", name)

    try:
        workbook = fastexcel.read_excel(source.path.read_bytes())
        for name in workbook.sheet_names:
            sheet = workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            yield grid(name, sheet.to_polars())
    except fastexcel.FastExcelError as error:
        cause = str(error).splitlines()[0]
        raise FormatError(f"The workbook is damaged or has a password ({cause}).") from error


def _rows(text: TextIO, separator: str) -> Iterator[list[str]]:
    # An endless cell means the wrong separator, or an open quote that a batch will report.
    with suppress(csv.Error):
        yield from csv.reader(text, delimiter=separator, skipinitialspace=True)


def _delimited(source: Source, separator: str, description: str) -> Grid:
    top = list(islice(_rows(io.StringIO(source.opening), separator), TOP_ROWS))

    def batches(skip: int, width: int) -> Iterator[RowBatch]:
        with source.utf8() as (file, done):
            texts = (row.decode(errors="replace") for row in iter(file.readline, b""))
            heading = csv.reader(texts, delimiter=separator, skipinitialspace=True)
            for _ in range(skip):
                next(heading)
            line, size = heading.line_num + 1, BATCH_BYTES // 16  # detection may want no more
            while block := _whole_rows(file, size, line):
                cells, lines = _cells(block, separator, width, line)
                yield cells, done()
                line, size = line + lines, BATCH_BYTES

    return Grid(padded(top), batches, description, separator, widths=[*map(len, top)])


def _whole_rows(file: BinaryIO, size: int, line: int) -> bytes:
    block, rest = file.read(size), file.readline(BATCH_BYTES)
    if len(rest) == BATCH_BYTES:
        raise FormatError(f"A line from line {line:,} on is over {BATCH_BYTES // MIB} MiB long.")
    if b'"' in block and (block.count(b'"') + rest.count(b'"')) % 2:  # in a cell of several lines
        for _ in range(100):
            rest += (more := file.readline(MIB))
            if more.count(b'"') % 2:
                break
    return block + rest


def _check_last_line(text: str, separator: str, width: int, line: int) -> None:
    *before, last = text.rsplit("\n", 2)[-2:]
    cells = last.count(separator)
    short = cells < min([width - 1, *(row.count(separator) for row in before)])
    is_note = last.lstrip('" #*')[:1].isalpha() and before and last[:1] != before[0][:1]
    if (short and last.strip(" \x1a") and not is_note) or last.count('"') % 2:
        raise FormatError(f"The file is cut short: it ends in the middle of line {line:,}.")


def _cells(block: bytes, separator: str, width: int, line: int) -> tuple[pl.DataFrame, int]:
    """A block's rows, and the number of its lines."""
    lines = int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
    if not block.endswith(b"\n"):
        _check_last_line(block[-MIB:].decode(errors="replace"), separator, width, line + lines)
        lines += 1
    frame = _strict_rows(block, separator, width)
    if frame is not None and len(frame) == lines:
        frame = _numbered(frame, line)
    else:
        text, schema = block.decode().replace("\r\n", "\n"), _as_text(width + _SPARE)
        rows = _lenient_rows(text, separator, len(schema), line)
        frame = pl.DataFrame(list(rows), schema=schema | {"line": pl.Int64}, orient="row")
    columns, extra = frame.get_columns(), pl.Series("extra", np.zeros(len(frame), bool))
    for cells in columns[width:-1]:
        extra |= (cells.str.strip_chars() != "").fill_null(False)
    return pl.DataFrame([*columns[:width], columns[-1], extra]), lines


def _as_text(width: int) -> dict[str, Any]:
    return {str(i): pl.String for i in range(width)}


def _strict_rows(block: bytes, separator: str, width: int) -> pl.DataFrame | None:
    """With spare columns if any line is too wide. None if only the lenient reader can read it."""
    quotes = b'"' in block
    if quotes and f'{separator} "'.encode() in block:
        return None
    for spare in (0, _SPARE):
        with suppress(pl.exceptions.ComputeError, pl.exceptions.SchemaError):
            return pl.read_csv(
                block,
                has_header=False,
                separator=separator,
                quote_char='"' if quotes else None,
                schema=_as_text(width + spare),
                truncate_ragged_lines=bool(spare),
                missing_columns="insert",
                extra_columns="ignore" if spare else "raise",
            )
    return None


def _lenient_rows(text: str, separator: str, width: int, first_line: int) -> Iterator[list]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    line = first_line
    try:
        for row in reader:
            if any("\n" in cell and cell.count(separator) >= max(1, width - 3) for cell in row):
                raise csv.Error  # the cell has swallowed whole rows
            yield [*(cell or None for cell in row[:width]), *[None] * (width - len(row)), line]
            line = first_line + reader.line_num
    except csv.Error as error:
        raise FormatError(f"A quotation mark on line {line:,} is never closed.") from error
