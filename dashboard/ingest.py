"""Taking frames from a sender, over the socket or by POST."""

import logging
from collections.abc import Sequence
from typing import Any

from dashboard import metrics
from metering import inbox
from metering.frames import Received, receive
from metering.models import Stream
from workers.tasks.live import nudge

log = logging.getLogger(__name__)

Frame = tuple[bytes, bool]  # its bytes, and whether it is binary


def accept(stream: Stream, frames: Sequence[Frame]) -> list[dict[str, Any]]:
    """Check the frames, commit their readings to the inbox, and return a reply for each."""
    received = [_receive(stream, frame) for frame in frames]
    if to_store := [frame.to_store for frame in received if frame.to_store]:
        inbox.put(stream, to_store)
        nudge(stream.pk)
    metrics.count(stream, received)
    return [frame.reply for frame in received]


def _receive(stream: Stream, frame: Frame) -> Received:
    data, binary = frame
    try:
        return receive(data, binary=binary, zone=stream.zone)
    except Exception as error:
        # Closing the socket instead would have the sender offer the same frame for ever.
        log.exception("A frame for stream %s could not be read", stream)
        return Received({"id": None, "error": f"the frame could not be read: {error}"})
