"""Helpers for batches of cells: converting each distinct cell once, and reading ahead."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np
import polars as pl
import pyarrow as pa

T = TypeVar("T")

_SAMPLE = 512


def per_distinct(
    cells: pl.DataFrame, convert: Callable[[pl.DataFrame], pl.DataFrame]
) -> pl.DataFrame:
    """`convert(cells as text)`, worked out once for each distinct row: ids and times repeat."""
    codes, distinct = _encode(cells[:, 0])
    if cells.width == 1 and cells.dtypes == [pl.String]:
        return convert(pl.Series(cells.columns[0], distinct).fill_null("").to_frame())[codes]
    for column in cells.get_columns()[1:]:
        more, base = _encode(column)
        codes, distinct = _encode(pl.Series(codes.astype(np.int64) * len(base) + more))
    examples = np.empty(len(distinct), np.int64)
    examples[codes] = np.arange(len(codes))
    return convert(cells[examples].cast(pl.String).fill_null(""))[codes]


def _encode(column: pl.Series) -> tuple[np.ndarray, pa.Array]:
    """Each cell's place among the distinct cells, and those."""
    if len(column) > _SAMPLE and len(column[:_SAMPLE].rle()) < _SAMPLE / 8:  # as a sorted column
        lengths, cells = column.rle().struct.unnest()
        if len(cells) < len(column) / 2:
            codes, distinct = _encode(cells)
            return codes.repeat(lengths.to_numpy()), distinct
    chunks = pa.chunked_array(column.to_physical()).dictionary_encode("encode").chunks
    # Not `to_numpy`, which imports pandas wherever that is installed.
    codes = np.concatenate([np.from_dlpack(chunk.indices) for chunk in chunks])
    return codes.view(np.uint32), chunks[-1].dictionary


def ahead(items: Iterator[T]) -> Iterator[T]:
    """The same items, each made in another thread while the one before it is in use."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = thread.submit(next, items, None)
            yield item
