"""A stream's settings as plain data, which can be sent to a Spark executor."""

from datetime import tzinfo
from typing import NamedTuple


class StreamSpec(NamedTuple):
    """What it takes to read a stream's days without Django."""

    id: int
    zone: tzinfo
    slots: int
