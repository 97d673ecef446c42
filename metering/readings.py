"""Readings as a sender names them: what every frame and file becomes before it is checked."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from metering.intervals import Intervals, group_bounds

CHANNELS = ("import", "export", "generation")

SeriesName = tuple[str, str, str]  # meter, channel, register


class Origin(NamedTuple):
    """What is known of a frame beside its readings."""

    token: int = 0  # the id of the token that sent it
    digest: int = 0  # the same for a resend; 0 if nothing would mark one
    unsure: Sequence[tuple[int, int]] = ()  # rows, from and to, that follow a repeated local time


@dataclass(frozen=True)
class StoredSeries:
    """A series that a stream already holds, and how long its readings usually last."""

    meter: str
    channel: str
    register: str
    seconds: int


@dataclass(frozen=True)
class Readings:
    names: list[SeriesName]  # distinct; `values.series` indexes it
    values: Intervals
    position: np.ndarray  # where the sender can find each value: a line, or an index in a frame
    # When the source issued each value, in seconds since 1970; 0 if unknown. Of two values for
    # one interval that both say, the later issued counts, in whatever order they arrive.
    issued: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        issued = None if self.issued is None else self.issued[rows]
        return type(self)(self.names, self.values[rows], self.position[rows], issued)

    def used(self) -> Self:
        """The same readings, without the names that none of them refers to."""
        series, used = self.values.series, np.zeros(len(self.names), bool)
        used[series[group_bounds(series)[:-1]]] = True
        if used.all():
            return self
        v = self.values
        return type(self)(
            [self.names[i] for i in np.flatnonzero(used).tolist()],
            Intervals((np.cumsum(used) - 1)[v.series], v.start, v.seconds, v.kwh, v.estimated),
            self.position,
            self.issued,
        )
