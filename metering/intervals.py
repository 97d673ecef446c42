"""Energy over intervals, as columns, and the form in which they wait in the inbox."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

TOTAL_SECONDS = 3600  # a longer reading is a total: it says how much, but not when

# Back-to-back intervals of one series, length and quality share a run.
_RUN = np.dtype(
    [("series", "<i8"), ("start", "<i8"), ("seconds", "<i4"), ("count", "<i4"), ("estimated", "?")]
)


@dataclass(frozen=True)
class Intervals:
    """Equal-length columns with one entry per value."""

    series: np.ndarray  # int64; what it refers to is up to the holder
    start: np.ndarray  # int64, seconds since 1970 UTC
    seconds: np.ndarray  # int32
    kwh: np.ndarray  # float64; NaN is a blank
    estimated: np.ndarray  # bool

    def __len__(self) -> int:
        return len(self.start)

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        return type(self)(*(column[rows] for column in vars(self).values()))

    @property
    def end(self) -> np.ndarray:
        return self.start + self.seconds

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*(vars(p).values() for p in parts), strict=True)))

    def run_edges(self, bounds: np.ndarray) -> np.ndarray:
        """Where each run begins, and where the last ends. No run crosses one of `bounds`."""
        begins = np.ones(len(self) + 1, bool)
        begins[1:-1] = (
            (self.series[1:] != self.series[:-1])
            | (self.start[1:] != self.end[:-1])
            | (self.seconds[1:] != self.seconds[:-1])
            | (self.estimated[1:] != self.estimated[:-1])
        )
        begins[bounds] = True
        return np.flatnonzero(begins)

    def pack(self, bounds: np.ndarray) -> list[tuple[bytes, bytes]]:
        """The runs and the values of each part; part i is rows bounds[i] to bounds[i + 1]."""
        edges = self.run_edges(bounds)
        runs = np.empty(len(edges) - 1, _RUN)
        runs["count"] = np.diff(edges)
        for name in ("series", "start", "seconds", "estimated"):
            runs[name] = getattr(self, name)[edges[:-1]]
        run_bounds = np.searchsorted(edges, bounds).tolist()
        packed, kwh, size = runs.tobytes(), self.kwh.astype("<f8", copy=False), _RUN.itemsize
        return [
            (packed[r0 * size : r1 * size], kwh[v0:v1].tobytes())
            for (r0, r1), (v0, v1) in zip(
                pairwise(run_bounds), pairwise(bounds.tolist()), strict=True
            )
        ]

    @classmethod
    def unpack(cls, packed_runs: bytes, values: bytes) -> Self:
        """Undo `pack`, for one part or for several joined together."""
        runs = np.frombuffer(packed_runs, _RUN)
        count = runs["count"]
        seconds = np.repeat(runs["seconds"], count)
        return cls(
            np.repeat(runs["series"], count),
            np.repeat(runs["start"], count) + ordinals(count) * seconds,
            seconds,
            np.frombuffer(values, "<f8"),
            np.repeat(runs["estimated"], count),
        )


def ordinals(counts: np.ndarray) -> np.ndarray:
    """Each item's place in its group, for groups of the given sizes.

    >>> ordinals(np.array([2, 0, 3])).tolist()
    [0, 1, 0, 1, 2]
    """
    return places(np.zeros(len(counts), np.int64), counts)


def places(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The rows of these spans, one span after another.

    >>> places(np.array([7, 2]), np.array([2, 3])).tolist()
    [7, 8, 2, 3, 4]
    """
    rows = np.repeat(starts + counts - counts.cumsum(), counts)
    rows += np.arange(len(rows))
    return rows


def group_bounds(keys: np.ndarray) -> np.ndarray:
    """Where each group of equal neighbours begins, and where the last one ends.

    >>> group_bounds(np.array([7, 7, 9])).tolist()
    [0, 2, 3]
    """
    begins = np.ones(len(keys) + 1, bool)
    begins[1:-1] = keys[1:] != keys[:-1]
    return np.flatnonzero(begins)
