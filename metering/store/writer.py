"""Changing a stream's readings, with all that follows from them. Use it under the stream's lock.

Whatever changes readings gives the writer some meter-days before and after. From those it keeps the
blocks or the journal, the totals, the learner's queue and the waiting days in step.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import Decimal

import numpy as np

from metering.models import Stream
from metering.store import blocks, journal, waiting
from metering.store.changes import changed_profiles, queue_days
from metering.store.days import NEXT_DAY, Days, block_keys, blocks_of, distinct, find
from metering.store.fetching import Stored, fetch_blocks
from metering.store.precedence import resolve, revive, tangled_crossings
from metering.store.runs import Runs
from metering.store.sql import cursor
from metering.store.summarise import summarise
from metering.store.totals import add_to_totals, sum_days


@dataclass(frozen=True)
class OpenBlocks:
    """Blocks that are open for change."""

    keys: np.ndarray  # in order; some may not exist yet
    sizes: np.ndarray  # the readings folded into each
    followed: np.ndarray  # whether the same meters have a block for the next date
    stored: Stored

    def resolved(self, days: np.ndarray) -> Runs:
        """The readings of these meter-days, given as sorted keys."""
        return resolve(self.stored.runs[self.stored.runs.on(days)])


class Writer:
    def __init__(self, stream: Stream) -> None:
        self.spec = stream.spec
        query = "SELECT version FROM metering_totals WHERE stream_id = %s"
        [(self.revision,)] = cursor().execute(query, (stream.pk,))
        self.digests = b""  # of the frames being merged, until a journal row takes them
        self.tangled: list[Runs] = []  # for `crossing.settle_crossings`
        self._change: dict[str, int | Decimal] = defaultdict(int)
        self._meters_to_review: list[np.ndarray] = []

    def open(self, keys: np.ndarray, coming: np.ndarray | int = 0) -> Iterator[OpenBlocks]:
        """The blocks with these sorted keys, to each of which so many readings are `coming`."""
        sizes, next_sizes = np.split(
            blocks.block_sizes(self.spec.id, np.r_[keys, keys + NEXT_DAY]), 2
        )
        for rows in blocks.batches(sizes + coming):
            stored = fetch_blocks(cursor(), self.spec.id, keys[rows][sizes[rows] > 0])
            yield OpenBlocks(keys[rows], sizes[rows], next_sizes[rows] > 0, stored)

    def edit(
        self,
        keys: np.ndarray,
        concerns: Callable[[Runs], np.ndarray],
        change: Callable[[Runs], Runs],
    ) -> None:
        """In these blocks, `change` the resolved runs of each day with one that it `concerns`."""
        for batch in self.open(keys):
            runs = batch.stored.runs
            if len(days := distinct(runs.day_keys[concerns(runs)])):
                before = batch.resolved(days)
                self.write(batch, days, before, resolve(revive(change(before))))

    def write(
        self,
        batch: OpenBlocks,
        days: np.ndarray,
        before: Runs,
        after: Runs,
        added: Runs | None = None,
    ) -> None:
        """Store these meter-days. If readings were only `added`, they may go to the journal."""
        old, new = summarise(before, self.spec), summarise(after, self.spec)
        for name, value in sum_days(new.summary).items():
            self._change[name] += value
        for name, value in sum_days(old.summary).items():
            self._change[name] -= value
        queue_days(self.spec.id, changed_profiles(old, new))
        self._meters_to_review.append(waiting.concerned(old, new, batch.keys[batch.followed]))
        self.tangled.append(tangled_crossings(after))

        keys = distinct(blocks_of(days))
        if added is not None:
            pending = np.zeros(len(batch.keys), np.int64)
            segments = batch.stored.segments
            np.add.at(pending, np.searchsorted(batch.keys, segments["key"]), segments["size"])
            np.add.at(pending, np.searchsorted(batch.keys, added.block_keys), added.table["count"])
            keys = keys[journal.is_due(batch.keys, batch.sizes, pending)[find(batch.keys, keys)[1]]]
            if len(rest := added[~find(keys, added.block_keys)[0]]):
                self._append(rest)
        if len(keys):
            self._fold(batch.stored, keys, days, after, new)

    def _next_revision(self) -> int:
        self.revision += 1
        self._change["version"] += 1
        return self.revision

    def _append(self, runs: Runs) -> None:
        journal.append(self.spec.id, runs, self._next_revision(), self.digests)
        self.digests = b""

    def _fold(
        self, stored: Stored, keys: np.ndarray, days: np.ndarray, runs: Runs, new: Days
    ) -> None:
        """Write the blocks `keys` whole, with these `runs` and summaries for these `days`."""
        runs, new = (
            runs[find(keys, runs.block_keys)[0]],
            new[find(keys, block_keys(new.summary))[0]],
        )
        others = stored.runs[find(keys, stored.runs.block_keys)[0] & ~stored.runs.on(days)]
        if len(others):
            others = resolve(others)
            runs = Runs.concatenate([runs, others])
            new = Days.merged([new, summarise(others, self.spec)])
        blocks.delete_blocks(self.spec.id, keys[find(stored.keys, keys)[0]])
        blocks.insert_blocks(self.spec, runs, new, self._next_revision())

    def tidy_journal(self, *, everything: bool = False) -> None:
        """Fold what is overdue, and compact the rest. No day changes."""
        for batch in self.open(journal.overdue(self.spec.id, everything=everything)):
            runs = resolve(batch.stored.runs)
            blocks.refold(self.spec, runs, summarise(runs, self.spec), batch.stored.segments)
        journal.compact(self.spec.id, self.revision, everything=everything)

    def close(self) -> None:
        if self.digests:
            journal.append(self.spec.id, Runs.empty(), self.revision, self.digests)
        meters = distinct(np.concatenate([np.zeros(0, np.int64), *self._meters_to_review]))
        if len(meters):
            self._change["waiting"] += waiting.review(self.spec, meters, self.revision)
        if self._change:
            add_to_totals(self.spec.id, self._change)
        if journal.is_crowded(self.spec.id):
            self.tidy_journal()
