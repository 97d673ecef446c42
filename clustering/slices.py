"""A slice says which stored days make one block of profiles, so an executor can read it itself."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import wraps
from typing import TYPE_CHECKING, ParamSpec, TypeVar

import numpy as np
import psycopg

from metering.store.days import block_cells
from metering.store.fetching import fetch_days
from metering.stream_spec import StreamSpec

if TYPE_CHECKING:
    from clustering.algorithms.blocks import Block

P = ParamSpec("P")
T = TypeVar("T")

_connections: dict[str, psycopg.Connection] = {}  # an executor's, kept between tasks


def normalise(profiles_kw: np.ndarray, method: str) -> np.ndarray:
    """Scale each row by `sum` (x / Σ|x|), `peak`, `zscore` or `none`.

    >>> normalise(np.array([[1.0, -3.0]]), "sum").tolist()
    [[0.25, -0.75]]
    """
    x = profiles_kw
    if method == "none":
        return x
    if method == "zscore":
        # Rounding must not give a flat day a spread, which scaling would then blow up.
        x = np.where(np.ptp(x, axis=1, keepdims=True) > 0, x - x.mean(axis=1, keepdims=True), 0)
        scale = x.std(axis=1)
    elif method == "peak":
        scale = np.abs(x).max(axis=1)
    else:
        scale = np.einsum("ij->i", np.abs(x))
    return x / np.where(scale > 0, scale, 1)[:, None]


class DaysGone(Exception):
    """Days were deleted between the planning of a slice and its reading."""


def replanning(work: Callable[P, T]) -> Callable[P, T]:
    """Make work that plans and reads slices start again, twice at most, if its days go."""

    @wraps(work)
    def attempt(*args: P.args, **kwargs: P.kwargs) -> T:
        for _ in range(2):
            with suppress(DaysGone):
                return work(*args, **kwargs)
        return work(*args, **kwargs)

    return attempt


@dataclass(frozen=True)
class Slice:
    """The stored days that make one block of profiles, and where to read them.

    It names its days by date and meter, so it needs no snapshot to find them again.
    """

    database_url: str = field(repr=False)  # empty in process, where `read` is handed a cursor
    stream: StreamSpec
    keys: np.ndarray  # of blocks
    meters: np.ndarray  # (keys, BLOCK_METERS) bool: whose days in each block are in the slice
    learn: np.ndarray | None  # which of the slice's days are new to the model
    normalisation: str

    @property
    def dimensions(self) -> int:
        return self.stream.slots

    @property
    def size(self) -> int:
        return int(np.count_nonzero(self.meters))

    def read(self, cursor: psycopg.Cursor) -> "Block":
        from clustering.algorithms.blocks import Block

        days = fetch_days(cursor, self.stream, self.keys, "profile")
        days = days[self.meters.take(block_cells(self.keys, days.summary))]
        if len(days) < self.size or not np.isfinite(days.kw[~days.ready]).all():
            raise DaysGone("Days in its scope were removed while it was reading them.")
        times = days.summary["date"].astype(float)
        return Block(normalise(days.kw, self.normalisation), times, self.learn)

    def load(self) -> "Block":
        assert self.database_url, "only a slice planned for executors has a database"
        try:
            return self._load(self.database_url)
        except psycopg.OperationalError:
            _connections.pop(self.database_url, None)  # the database may have restarted since
            return self._load(self.database_url)

    def _load(self, url: str) -> "Block":
        if url not in _connections:
            _connections[url] = psycopg.connect(url, autocommit=True, prepare_threshold=None)
        return self.read(_connections[url].cursor())
