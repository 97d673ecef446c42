"""Where map steps run, and how stored days are handed to the algorithms."""

import os
import tempfile
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING, Protocol, TypeVar

import numpy as np
from django.conf import settings
from django.db import DEFAULT_DB_ALIAS, connections
from threadpoolctl import threadpool_limits

from clustering.slices import Slice
from metering.intervals import group_bounds
from metering.models import Stream
from metering.store.days import BLOCK_METERS, block_cells, block_keys, distinct
from metering.store.sql import cursor

if TYPE_CHECKING:
    from clustering.algorithms.blocks import Blocks

Item = TypeVar("Item")
Result = TypeVar("Result")

# Slices depend on the data alone, so that every engine adds up the same partial sums.
SLICES_WANTED, SMALLEST_SLICE, LARGEST_SLICE = 4, 1_536, 16_384
HELD_VALUES = 160_000_000  # in process, more profiles than this (640 MB) are kept on disk
THREADS = min(os.cpu_count() or 1, 4)  # they share one connection, which feeds no more


class Engine(Protocol):
    name: str

    def blocks(self, slices: Sequence[Slice]) -> AbstractContextManager["Blocks"]:
        """Profiles for an algorithm that passes over them many times."""

    def map(self, func: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        """One pass, in order, holding few results at a time. `func` may read the database."""

    def warm(self, func: Callable[[], object]) -> None:
        """Run `func` wherever the map step runs."""


class LocalEngine:
    name = "local"

    @contextmanager
    def blocks(self, slices: Sequence[Slice]) -> Iterator["Blocks"]:
        from clustering.algorithms.blocks import LocalBlocks  # Numba is slow to import
        from clustering.spilling import SpilledBlocks

        blocks = self.map(lambda piece: piece.read(cursor()), slices)
        if sum(piece.size * piece.dimensions for piece in slices) <= HELD_VALUES:
            yield LocalBlocks(list(blocks))
            return
        with tempfile.TemporaryFile() as file:
            yield SpilledBlocks(blocks, file, os.cpu_count() or 1)

    def map(self, func: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        """The threads borrow the caller's connection, so they see what its transaction does."""
        _limit_blas()
        if len(items) <= SLICES_WANTED or THREADS == 1:
            yield from map(func, items)
            return
        shared, running = connections[DEFAULT_DB_ALIAS], deque[Future[Result]]()
        shared.ensure_connection()
        shared.inc_thread_sharing()
        pool = ThreadPoolExecutor(THREADS, "map", connections.__setitem__, (shared.alias, shared))
        try:
            for item in items:
                running.append(pool.submit(func, item))
                if len(running) > THREADS:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)
            shared.dec_thread_sharing()

    def warm(self, func: Callable[[], object]) -> None:
        func()


@cache
def _limit_blas() -> None:
    """Its own threads would spin against the map's, which makes the weather's fits four times as
    costly. The limit is the whole process's, so it is set once and stays."""
    threadpool_limits(1, "blas")


def as_masks(summary: np.ndarray, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Some days as their blocks' keys, and (keys, BLOCK_METERS) bool: whose days are chosen."""
    keys = distinct(block_keys(summary))
    masks = np.zeros((len(keys), BLOCK_METERS), bool)
    masks.put(block_cells(keys, summary), chosen)
    return keys, masks


def count_chosen(masks: np.ndarray) -> np.ndarray:
    """How many days each block's mask chooses."""
    return np.bitwise_count(np.packbits(masks).view(np.uint64)).astype(np.int64)


def plan_slices(
    engine: Engine,
    stream: Stream,
    keys: np.ndarray,
    masks: np.ndarray,
    normalisation: str,
    learn: np.ndarray | None = None,
) -> list[Slice]:
    """Slices for `engine.blocks` that hold the days in `masks` (see `as_masks`), in order.

    `learn` has a flag for each of those days. No transaction need stay open. Unless the stream's
    lock is held, each day is read as it is by then, and one that has gone raises `DaysGone`.
    """
    database_url = "" if isinstance(engine, LocalEngine) else settings.DATABASE_URL
    counts = count_chosen(masks)
    before = np.r_[0, np.cumsum(counts)]
    size = np.clip(before[-1] // SLICES_WANTED + 1, SMALLEST_SLICE, LARGEST_SLICE)
    slices = []
    for first, last in pairwise(group_bounds(before[:-1] // size)):
        if len(rows := first + np.flatnonzero(counts[first:last])):
            new = None if learn is None else learn[before[first] : before[last]]
            own = keys[rows], masks[rows]
            slices.append(Slice(database_url, stream.spec, *own, new, normalisation))
    return slices
