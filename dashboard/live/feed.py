"""One feed for each watched stream in this process: it builds an update once for all viewers."""

import asyncio
import logging
import time
from collections.abc import AsyncGenerator
from contextlib import suppress

import msgspec
from channels.layers import get_channel_layer
from redis import RedisError

from dashboard.live.state import LiveState, Parts
from dashboard.sockets.base import in_thread
from metering.models import Stream
from workers.messages import stream_group

log = logging.getLogger(__name__)

CHECK_SECONDS = 1.0  # announcements can be lost, and a growing backlog makes none
HEARTBEAT_SECONDS = 5.0  # lets a page tell a quiet stream from a dead connection
GAP_SECONDS = 0.1  # the announcements within it make one update

_feeds: dict[int, "Feed"] = {}


async def updates(stream: Stream) -> AsyncGenerator[str, None]:
    """The whole page, and then its changes. A viewer who falls behind gets the whole again."""
    if stream.pk not in _feeds:
        _feeds[stream.pk] = Feed(stream)
    feed, seen = _feeds[stream.pk], 0
    feed.viewers += 1
    try:
        while True:
            if seen == feed.version:
                await feed.published.wait()
            message = feed.change if seen and seen == feed.version - 1 else feed.whole()
            seen = feed.version
            yield message
    finally:
        feed.viewers -= 1
        if not feed.viewers:
            del _feeds[stream.pk]
            feed.stop()


class Feed:
    def __init__(self, stream: Stream) -> None:
        self.viewers = self.version = 0
        self.change = self._whole = ""
        self.published = asyncio.Event()
        self._state = LiveState(stream)
        self._parts: Parts = {}
        self._published_at = 0.0
        self._announced = asyncio.Event()
        self._tasks = [asyncio.create_task(job) for job in (self._listen(stream), self._run())]

    def stop(self) -> None:
        for task in self._tasks:
            task.cancel()

    def whole(self) -> str:
        self._whole = self._whole or msgspec.json.encode(self._parts | {"whole": True}).decode()
        return self._whole

    def _publish(self, changed: Parts) -> None:
        if not changed and time.monotonic() - self._published_at < HEARTBEAT_SECONDS:
            return
        self.change = msgspec.json.encode(changed | self._state.counts).decode()
        self._parts, self._whole = self._state.parts | self._state.counts, ""
        self.version, self._published_at = self.version + 1, time.monotonic()
        self.published.set()
        self.published = asyncio.Event()

    async def _run(self) -> None:
        while True:
            self._announced.clear()
            began = time.monotonic()
            try:
                self._publish(await in_thread(self._state.refresh)())
                if self._state.shares_due:
                    self._publish(await in_thread(self._state.refresh_shares)())
            except Exception as error:
                # Without heartbeats, the pages soon say that they are not up to date.
                log.warning("The live page of %s cannot be read: %r", self._state.stream, error)
                await asyncio.sleep(CHECK_SECONDS)
            # On a busy machine, leave ingest at least as much time as this took.
            await asyncio.sleep(min(max(GAP_SECONDS, time.monotonic() - began), CHECK_SECONDS / 2))
            with suppress(TimeoutError):
                await asyncio.wait_for(self._announced.wait(), CHECK_SECONDS)

    async def _listen(self, stream: Stream) -> None:
        layer, group, channel = get_channel_layer(), stream_group(stream.pk), None
        try:
            while True:
                with suppress(RedisError, OSError):
                    channel = channel or await layer.new_channel()
                    await layer.group_add(group, channel)
                    while True:
                        await layer.receive(channel)
                        self._announced.set()
                await asyncio.sleep(5 * CHECK_SECONDS)
        finally:
            with suppress(RedisError, OSError):
                await layer.group_discard(group, channel)
