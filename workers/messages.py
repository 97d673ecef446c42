"""Nudges to workers and browsers. Any may be lost: a sweep finds the work in Postgres."""

import asyncio
import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from channels.layers import get_channel_layer
from kombu.exceptions import OperationalError
from redis import RedisError

log = logging.getLogger(__name__)
_thread = threading.local()


@contextmanager
def best_effort() -> Iterator[None]:
    """Carry on if Valkey is away."""
    try:
        yield
    except (RedisError, OperationalError, OSError) as error:
        log.warning("Valkey did not take a message: %s", error)


def stream_group(stream_id: int) -> str:
    return f"stream.{stream_id}"


@best_effort()
def announce(stream_id: int) -> None:
    """Tell the pages that watch a stream to read it again."""
    # The layer keeps a connection for each event loop, and async_to_sync makes a loop each call.
    if not hasattr(_thread, "loop"):
        _thread.loop = asyncio.new_event_loop()
    message = {"type": "stream.changed"}
    _thread.loop.run_until_complete(
        get_channel_layer().group_send(stream_group(stream_id), message)
    )
