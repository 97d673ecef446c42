"""A table as bytes, a piece at a time."""

import io
import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import TYPE_CHECKING

import polars as pl

from metering.spreadsheets import escape_formulas
from reports.catalogue import Table

if TYPE_CHECKING:
    import pyarrow as pa

_GROUP_ROWS = 100_000


def _frames(table: Table) -> Iterator[pl.DataFrame]:
    for frame in table.frames:
        has_nan = any(column.is_nan().any() for column in frame if column.dtype.is_float())
        yield frame.fill_nan(None) if has_nan else frame


def to_csv(table: Table) -> Iterator[bytes]:
    for place, frame in enumerate(_frames(table)):
        piece, first = io.BytesIO(), not place
        escape_formulas(frame).write_csv(
            piece, include_header=first, include_bom=first and table.bom
        )
        yield piece.getvalue()


def to_json(table: Table) -> Iterator[bytes]:
    yield json.dumps(table.about | {"rows": []}).encode().removesuffix(b"]}")
    comma = b""
    for frame in _frames(table):
        if frame.height:
            yield comma + frame.write_json().encode()[1:-1]
            comma = b","
    yield b"]}\n"


def _row_groups(frames: Iterator[pl.DataFrame]) -> Iterator[list[pl.DataFrame]]:
    group = []
    for frame in frames:
        group.append(frame)
        if sum(map(len, group)) >= _GROUP_ROWS:
            yield group
            group = []
    if group:
        yield group


def to_parquet(table: Table) -> Iterator[bytes]:
    import pyarrow.parquet as pq

    frames, sink = _frames(table), io.BytesIO()
    first = next(frames)

    def taken() -> bytes:
        piece = sink.getvalue()
        sink.seek(0)  # the writer keeps its own count of bytes
        sink.truncate()
        return piece

    def to_arrow(frames: list[pl.DataFrame]) -> "pa.Table":
        return pl.concat(frames).cast({pl.Enum: pl.String}).to_arrow()

    def write(group: list[pl.DataFrame]) -> bytes:
        writer.write_table(to_arrow(group))
        return taken()

    with (
        pq.ParquetWriter(sink, to_arrow([first]).schema, compression="zstd") as writer,
        ThreadPoolExecutor(1) as thread,  # encodes one group while the next is read
    ):
        writer.add_key_value_metadata({"gridclust": json.dumps(table.about)})
        written = thread.submit(taken)
        for group in _row_groups(chain([first], frames)):
            piece, written = written.result(), thread.submit(write, group)
            yield piece
        yield written.result()
    yield taken()


FORMATS = {
    "csv": (to_csv, "text/csv; charset=utf-8"),
    "parquet": (to_parquet, "application/vnd.apache.parquet"),
    "json": (to_json, "application/json"),
}
