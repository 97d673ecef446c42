"""Regroups a file's values by meter, on disk when there are many, so that memory stays flat."""

import os
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np
import polars as pl

from metering.importing.formats.options import FormatError, quoted
from metering.intervals import group_bounds, places
from metering.store.days import BLOCK_METERS, distinct

CHUNK_VALUES = 1_000_000
WHOLE_BLOCK_VALUES = 2_300_000  # a year of quarter-hours for each of a block's meters
IN_MEMORY_VALUES = 25_000_000
MAX_METER_VALUES = 10_000_000  # nine years of minutes in two directions
_SCALE = 1000
_NULL = -(2**31)  # stands for a null in a column of integers

Key = TypeVar("Key")


class Codebook(Generic[Key]):
    """Numbers things in the order they are first seen."""

    def __init__(self) -> None:
        self._codes: dict[Key, int] = {}

    def code(self, key: Key) -> int:
        return self._codes.setdefault(key, len(self._codes))

    def codes(self, keys: list[Key]) -> list[int]:
        known = self._codes
        return [known.setdefault(key, len(known)) for key in keys]

    @property
    def keys(self) -> list[Key]:
        return list(self._codes)


@dataclass
class _SortedBatch:
    """One batch, sorted by meter id, in few bytes.

    An integer is its column's `lowest` plus its field of `records`, and a column whose values are
    all the same has no field. Floats are kept as integer thousandths where that loses nothing.
    """

    meters: np.ndarray  # codes
    bounds: np.ndarray  # of each meter's rows
    lowest: dict[str, int]
    dtype: np.dtype
    records: np.ndarray | int  # or the byte of the spill's file at which they begin

    @classmethod
    def of(cls, rows: pl.DataFrame, by_id: Callable[[np.ndarray], np.ndarray]) -> "_SortedBatch":
        """`by_id` sorts meter codes by their ids."""
        codes = rows["meter"].to_numpy()
        counts = np.bincount(codes)
        meters = by_id(np.flatnonzero(counts))
        rank = np.empty(len(counts), np.min_scalar_type(len(meters)))
        rank[meters] = np.arange(len(meters))

        lowest, fields = {}, {}
        for column in rows.drop("meter"):
            if column.dtype.is_float():
                if (whole := _thousandths(column.to_numpy())) is None:
                    lowest[column.name], fields[column.name] = 0, column.to_numpy()
                    continue
                column = pl.Series(column.name, whole)
            low, high = (int(end or 0) for end in (column.min(), column.max()))  # type: ignore[arg-type]
            if column.has_nulls():
                low, column = _NULL, column.fill_null(_NULL)
            lowest[column.name] = low
            if low < high or not fields:  # Records of no bytes could not be read back.
                fields[column.name] = column.to_numpy().astype(np.min_scalar_type(high - low))
                fields[column.name] -= np.array(low).astype(fields[column.name].dtype)  # both wrap
        records = np.empty(len(rows), [(name, column.dtype) for name, column in fields.items()])
        for name, values in fields.items():
            records[name] = values
        if ((ranks := rank.take(codes))[1:] < ranks[:-1]).any():
            records = records.take(np.argsort(ranks, kind="stable"))
        bounds = np.r_[0, counts[meters].cumsum()].astype(np.int32)
        return cls(meters.astype(np.uint32), bounds, lowest, records.dtype, records)

    def read(self, first: int, last: int, file: int) -> np.ndarray:
        """The records of its meters from the `first` until the `last`."""
        low, high, size = int(self.bounds[first]), int(self.bounds[last]), self.dtype.itemsize
        if isinstance(self.records, np.ndarray):
            return self.records[low:high]
        data = os.pread(file, (high - low) * size, self.records + low * size)
        return np.frombuffer(data, self.dtype)


def _thousandths(values: np.ndarray) -> np.ndarray | None:
    """None unless they give back every bit of the values."""
    with np.errstate(all="ignore"):
        whole = np.rint(values * _SCALE).astype(np.int32)
    return whole if (whole / _SCALE).tobytes() == values.tobytes() else None


@dataclass
class Spill:
    """A file's values, held in memory or on disk until they are read back meter by meter.

    Takes frames whose `meter` column holds codes from `meters`. A column of signed integers may
    have nulls, and is null in a frame that lacks it.
    """

    folder: Path
    meters: Codebook[str] = field(default_factory=Codebook)
    size: int = 0
    filled_kinds: set[int] = field(default_factory=set)  # those with a value that is not blank
    extents: dict[str, tuple[int, int]] = field(default_factory=dict)  # of `wall` and `slot`
    _batches: list[_SortedBatch] = field(default_factory=list)
    _dtypes: dict[str, np.dtype] = field(default_factory=dict)
    _with_nulls: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        self._path = self.folder / f"{uuid.uuid4()}.spill"
        self._last_sorted = (np.zeros(0, np.int64),) * 2

    def add(self, rows: pl.DataFrame) -> None:
        if rows.is_empty():
            return
        filled = rows["kind"].filter(rows["value"].is_not_nan())
        self.filled_kinds.update(distinct(filled.to_numpy()).tolist())
        for name in {"wall", "slot"} & {*rows.columns}:
            ends = [rows[name].min(), rows[name].max(), *self.extents.get(name, ())]
            self.extents[name] = min(ends), max(ends)  # type: ignore[type-var, assignment]
        self._with_nulls |= {column.name for column in rows if column.has_nulls()}
        dtypes = {column.name: column.to_numpy().dtype for column in rows.drop("meter").clear()}
        self._with_nulls |= self._dtypes.keys() ^ dtypes.keys() if self._batches else set()
        self._dtypes |= dtypes
        self._batches.append(_SortedBatch.of(rows, self._by_id))
        self.size += len(rows)
        if self.size > IN_MEMORY_VALUES:
            self.to_disk()

    def to_disk(self) -> None:
        with self._path.open("ab") as file:
            for batch in self._batches:
                if isinstance(records := batch.records, np.ndarray):
                    batch.records = file.tell()
                    file.write(records.view(np.uint8).data)

    def _by_id(self, codes: np.ndarray) -> np.ndarray:
        """In a file sorted by time, batch after batch has the same meters."""
        if not np.array_equal(codes, self._last_sorted[0]):
            keys = self.meters.keys
            names = pl.Series([keys[code] for code in codes.tolist()], dtype=pl.String)
            self._last_sorted = codes, codes[names.arg_sort().to_numpy()]
        return self._last_sorted[1]

    def chunks(self) -> Iterator[pl.DataFrame]:
        """All the values of some meters at a time, by meter id and then in the order added."""
        names = self.meters.keys
        order = self._by_id(np.arange(len(names)))
        rank = np.argsort(order).astype(np.uint32)
        counts = np.zeros(len(names), np.int64)
        for batch in self._batches:
            counts[rank[batch.meters]] += np.diff(batch.bounds)
        if counts.max(initial=0) > MAX_METER_VALUES:
            name = quoted(names[order[counts.argmax()]])
            raise FormatError(f"Meter {name} has over {MAX_METER_VALUES:,} values. Split the file.")
        edges = _chunk_edges(np.r_[0, counts.cumsum()])
        cuts = [np.searchsorted(rank[batch.meters], edges).tolist() for batch in self._batches]
        for i in range(len(edges) - 1):
            spans = (
                (batch, at[i], at[i + 1]) for batch, at in zip(self._batches, cuts, strict=True)
            )
            if pieces := [(batch, first, last) for batch, first, last in spans if first < last]:
                yield self._read(pieces, rank)

    def _read(self, pieces: list[tuple[_SortedBatch, int, int]], rank: np.ndarray) -> pl.DataFrame:
        """The rows of each batch's meters from a first until a last, by those meters' `rank`."""
        with self._path.open("a+b") as file:
            records = [batch.read(first, last, file.fileno()) for batch, first, last in pieces]
        meters = np.concatenate([batch.meters[first:last] for batch, first, last in pieces])
        sizes = np.concatenate([np.diff(batch.bounds[a : b + 1]) for batch, a, b in pieces])
        order = np.argsort(rank[meters], kind="stable")
        rows = places((sizes.cumsum() - sizes)[order], sizes[order])
        columns = [pl.Series("meter", meters[order].repeat(sizes[order]))]
        for name, dtype in self._dtypes.items():
            lowest = np.array([batch.lowest.get(name, _NULL) for batch, _, _ in pieces])
            stored = any(name in (each.dtype.names or ()) for each in records)
            if stored or np.ptp(lowest) or dtype.kind == "f":
                values = _widened(records, name, lowest.astype(dtype)).take(rows)
            else:
                values = lowest[:1].astype(dtype).repeat(len(rows))
            column = pl.Series(name, values)
            columns.append(column.replace(_NULL, None) if name in self._with_nulls else column)
        return pl.DataFrame([column for column in columns if column.null_count() < len(rows)])


def _widened(records: list[np.ndarray], name: str, lowest: np.ndarray) -> np.ndarray:
    """A column of all the batches' records, in the type of `lowest`."""
    column, at = np.empty(sum(map(len, records)), lowest.dtype), 0
    for each, low in zip(records, lowest, strict=True):
        own = column[at : (at := at + len(each))]
        stored = each[name] if name in (each.dtype.names or ()) else np.zeros(1, bool)
        own[:] = stored
        if low:
            own += low
        if own.dtype.kind == "f" and stored.dtype.kind != "f":
            own /= _SCALE
    return column


def _chunk_edges(before: np.ndarray) -> np.ndarray:
    """Where chunks begin and end among the meters, given how many values come before each.

    The store merges fastest when its blocks of meters arrive whole, so only a large one is cut.
    """
    meters = np.arange(len(before) - 1)
    block = meters // BLOCK_METERS * BLOCK_METERS
    within = (before[meters] - before[block]) // WHOLE_BLOCK_VALUES
    return np.union1d(group_bounds(before[block] // CHUNK_VALUES), group_bounds(within))
