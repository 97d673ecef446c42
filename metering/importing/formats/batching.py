"""Helpers for batches of cells: converting each distinct cell once, and reading ahead."""

from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np
import polars as pl
import pyarrow as pa

T = TypeVar("T")

_SAMPLE = 512


Convert = Callable[[pl.DataFrame], pl.DataFrame]


def per_distinct(cells: pl.DataFrame, convert: Convert) -> pl.DataFrame:
    """`convert(cells as text)`, worked out once for each distinct row: ids and times repeat."""
    return Conversions().of(cells, convert)


class Conversions:
    """As `per_distinct`, for batch after batch. A lone column's cells are not converted again."""

    def __init__(self) -> None:
        self._cells: pa.Array | None = None
        self._converted = pl.DataFrame()

    def of(self, cells: pl.DataFrame, convert: Convert) -> pl.DataFrame:
        if cells.dtypes != [pl.String]:
            return _per_distinct_row(cells, convert)
        if len(self._converted) > len(cells) / 2:  # They would cost more to look up than they save.
            self._cells, self._converted = None, pl.DataFrame()
        codes, self._cells = _encode(cells[:, 0].fill_null(""), self._cells)
        if len(fresh := pl.Series(cells.columns[0], self._cells[len(self._converted) :])):
            parts = [self._converted, convert(fresh.to_frame())]
            self._converted = pl.concat(parts, how="diagonal_relaxed").rechunk()
        return self._converted[codes]


def _per_distinct_row(cells: pl.DataFrame, convert: Convert) -> pl.DataFrame:
    codes, distinct = _encode(cells[:, 0])
    for column in cells.get_columns()[1:]:
        more, base = _encode(column)
        codes, distinct = _encode(pl.Series(codes.astype(np.int64) * len(base) + more))
    examples = np.empty(len(distinct), np.int64)
    examples[codes] = np.arange(len(codes))
    return convert(cells[examples].cast(pl.String).fill_null(""))[codes]


def _encode(column: pl.Series, known: pa.Array | None = None) -> tuple[np.ndarray, pa.Array]:
    """Each cell's place among the distinct cells, and those. The `known` ones come first."""
    if len(column) > _SAMPLE and len(column[:_SAMPLE].rle()) < _SAMPLE / 8:  # as a sorted column
        lengths, cells = column.rle().struct.unnest()
        if len(cells) < len(column) / 2:
            codes, distinct = _encode(cells, known)
            return codes.repeat(lengths.to_numpy()), distinct
    parts = [*([known] if known else []), *pa.chunked_array(column.to_physical()).chunks]
    chunks = pa.chunked_array(parts).dictionary_encode("encode").chunks
    # Not `to_numpy`, which imports pandas wherever that is installed.
    codes = np.concatenate([np.from_dlpack(chunk.indices) for chunk in chunks])
    return codes[len(codes) - len(column) :].view(np.uint32), chunks[-1].dictionary


def ahead(items: Iterator[T]) -> Generator[T, None, None]:
    """The same items, each made in another thread while the one before it is in use."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = thread.submit(next, items, None)
            yield item
