"""Regroups a file's values by meter, on disk when there are many, so that memory stays flat."""

import os
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np
import polars as pl

from metering.importing.formats.options import FormatError, quoted
from metering.intervals import group_bounds, places
from metering.store.days import BLOCK_METERS

CHUNK_VALUES = 300_000  # few enough to stay in the processor's cache while they are worked on
LOADED_VALUES = 2_300_000  # read back together; a block's year of quarter-hours
IN_MEMORY_VALUES = 25_000_000
MAX_METER_VALUES = 10_000_000  # nine years of minutes in two directions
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
class _Part:
    """One batch, sorted by meter id, in few bytes.

    An integer is its column's `lowest` plus its field of `records`. A column whose values are all
    the same has no field.
    """

    meters: np.ndarray  # codes
    bounds: np.ndarray  # of each meter's rows
    lowest: dict[str, int]
    dtype: np.dtype
    records: np.ndarray | int  # or the byte of the spill's file at which they begin

    @classmethod
    def of(cls, rows: pl.DataFrame, by_id: Callable[[np.ndarray], np.ndarray]) -> "_Part":
        """`by_id` sorts meter codes by their ids."""
        codes = rows["meter"].to_numpy()
        counts = np.bincount(codes)
        meters = by_id(np.flatnonzero(counts))
        rank = np.empty(len(counts), np.min_scalar_type(len(meters)))
        rank[meters] = np.arange(len(meters))

        lowest, fields = {}, {}
        for column in rows.drop("meter"):
            if column.dtype.is_float():
                fields[column.name] = column.to_numpy()
                continue
            low, high = (int(end or 0) for end in (column.min(), column.max()))  # type: ignore[arg-type]
            if column.has_nulls():
                low, column = _NULL, column.fill_null(_NULL)
            lowest[column.name] = low
            if low < high:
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
    _parts: list[_Part] = field(default_factory=list)
    _dtypes: dict[str, np.dtype] = field(default_factory=dict)
    _with_nulls: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        self._path = self.folder / f"{uuid.uuid4()}.spill"
        self._last_sorted = (np.zeros(0, np.int64),) * 2

    def add(self, rows: pl.DataFrame) -> None:
        if rows.is_empty():
            return
        filled = rows["kind"].filter(rows["value"].is_not_nan())
        self.filled_kinds.update((filled[:1] if filled.min() == filled.max() else filled).unique())
        for name in {"wall", "slot"} & {*rows.columns}:
            ends = [rows[name].min(), rows[name].max(), *self.extents.get(name, ())]
            self.extents[name] = min(ends), max(ends)  # type: ignore[type-var, assignment]
        self._with_nulls |= {column.name for column in rows if column.has_nulls()}
        self._with_nulls |= self._dtypes.keys() ^ rows.columns if self._parts else set()
        self._dtypes |= {column.name: column.to_numpy().dtype for column in rows.clear()}
        self._parts.append(_Part.of(rows, self._by_id))
        self.size += len(rows)
        if self.size > IN_MEMORY_VALUES:
            self.to_disk()

    def to_disk(self) -> None:
        with self._path.open("ab") as file:
            for part in self._parts:
                if isinstance(records := part.records, np.ndarray):
                    part.records = file.tell()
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
        order = self._by_id(np.arange(len(names))).astype(np.uint32)
        rank = np.argsort(order).astype(np.uint32)
        counts = np.zeros(len(names), np.int64)
        for part in self._parts:
            counts[rank[part.meters]] += np.diff(part.bounds)
        if counts.max(initial=0) > MAX_METER_VALUES:
            name = quoted(names[order[counts.argmax()]])
            raise FormatError(f"Meter {name} has over {MAX_METER_VALUES:,} values. Split the file.")
        before = np.r_[0, counts.cumsum()]
        edges = _chunk_edges(before)
        loads = group_bounds(before[edges[:-1]] // LOADED_VALUES)
        cuts = [np.searchsorted(rank[part.meters], edges[loads]) for part in self._parts]
        with self._path.open("a+b") as file:
            for i, (first, last) in enumerate(pairwise(loads)):
                spans = ((p, c[i], c[i + 1]) for p, c in zip(self._parts, cuts, strict=True))
                pieces = [(part, a, b) for part, a, b in spans if a < b]
                if not pieces:
                    continue
                columns = self._load(pieces, file.fileno())
                # A segment is the rows of one meter in one part.
                ranks = np.concatenate([rank[part.meters[a:b]] for part, a, b in pieces])
                sizes = np.concatenate([np.diff(part.bounds[a : b + 1]) for part, a, b in pieces])
                by_meter, starts = np.argsort(ranks, kind="stable"), sizes.cumsum() - sizes
                bounds = np.searchsorted(ranks[by_meter], edges[first : last + 1])
                for low, high in pairwise(bounds):
                    if len(own := by_meter[low:high]):
                        meters = order[ranks[own]].repeat(sizes[own])
                        yield self._frame(meters, columns, places(starts[own], sizes[own]))

    def _load(self, pieces: list[tuple[_Part, int, int]], file: int) -> dict[str, np.ndarray]:
        """The columns of these parts' meters, part after part. A constant one has one value."""
        records = [part.read(first, last, file) for part, first, last in pieces]
        bounds, columns = np.cumsum([0, *map(len, records)]).tolist(), {}
        for name in self._dtypes.keys() - {"meter"}:
            dtype, lowest = self._dtypes[name], [p.lowest.get(name, _NULL) for p, _, _ in pieces]
            bases = np.array(lowest).astype(dtype) * (dtype.kind != "f")
            varies = [name in (each.dtype.names or ()) for each in records]
            if not any(varies) and len(set(lowest)) == 1:
                columns[name] = bases[:1]
                continue
            columns[name] = column = np.empty(bounds[-1], dtype)
            for i, (low, high) in enumerate(pairwise(bounds)):
                column[low:high] = records[i][name] if varies[i] else 0
                if bases[i]:
                    column[low:high] += bases[i]
        return columns

    def _frame(
        self, meters: np.ndarray, columns: dict[str, np.ndarray], rows: np.ndarray
    ) -> pl.DataFrame:
        frame = {"meter": pl.Series(meters)}
        for name, column in columns.items():
            values = column.take(rows) if len(column) > 1 else column.repeat(len(rows))
            frame[name] = pl.Series(values)
            if name in self._with_nulls:
                frame[name] = frame[name].replace(_NULL, None)
                if frame[name].null_count() == len(rows):
                    del frame[name]
        return pl.DataFrame(frame)


def _chunk_edges(before: np.ndarray) -> np.ndarray:
    """Where chunks begin and end among the meters, given how many values come before each.

    The store merges fastest when its blocks of meters arrive whole, so only a large one is cut.
    """
    meters = np.arange(len(before) - 1)
    block = meters // BLOCK_METERS * BLOCK_METERS
    within = (before[meters] - before[block]) // LOADED_VALUES
    return np.union1d(group_bounds(before[block] // CHUNK_VALUES), group_bounds(within))
