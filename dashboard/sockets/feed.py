"""One feed for each watched stream in this process: it builds an update once for all viewers."""

import asyncio
import logging
import time
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import suppress

import msgspec
from channels.layers import get_channel_layer
from redis import RedisError

from dashboard.live.state import LiveState, Parts
from dashboard.sockets.base import in_thread
from metering.models import Stream
from reports.today.following import today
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
        self._listeners: list[asyncio.Event] = []
        # Today has a loop of its own, so that it and the shapes never wait for each other.
        jobs = self._listen(stream), self._repeat(self._show_model), self._repeat(self._show_today)
        self._tasks = [asyncio.create_task(job) for job in jobs]

    def stop(self) -> None:
        for task in self._tasks:
            task.cancel()

    def whole(self) -> str:
        self._whole = self._whole or msgspec.json.encode(self._parts | {"whole": True}).decode()
        return self._whole

    def _publish(self, changed: Parts, parts: Parts) -> None:
        """`changed` is for viewers who are up to date, and `parts` for the whole."""
        if not changed and time.monotonic() - self._published_at < HEARTBEAT_SECONDS:
            return
        self._parts, self._whole = self._parts | parts, ""
        counts = {name: self._parts[name] for name in ("clustered", "batches")}
        self.change = msgspec.json.encode(changed | counts).decode()
        self.version, self._published_at = self.version + 1, time.monotonic()
        self.published.set()
        self.published = asyncio.Event()

    async def _show_model(self) -> None:
        changed = await in_thread(self._state.refresh)()
        self._publish(changed, self._state.parts | self._state.counts)
        if self._state.shares_due:
            self._publish(shares := await in_thread(self._state.refresh_shares)(), shares)

    async def _show_today(self) -> None:
        found = await in_thread(today)(self._state.stream)
        if not self.version:
            await self.published.wait()
        if found != self._parts.get("today"):
            self._publish({"today": found}, {"today": found})

    async def _repeat(self, show: Callable[[], Awaitable[None]]) -> None:
        self._listeners.append(announced := asyncio.Event())
        while True:
            announced.clear()
            began = time.monotonic()
            try:
                await show()
            except Exception as error:
                # Without heartbeats, the pages soon say that they are not up to date.
                log.warning("The live page of %s cannot be read: %r", self._state.stream, error)
                await asyncio.sleep(CHECK_SECONDS)
            # On a busy machine, leave ingest at least as much time as this took.
            await asyncio.sleep(min(max(GAP_SECONDS, time.monotonic() - began), CHECK_SECONDS / 2))
            with suppress(TimeoutError):
                await asyncio.wait_for(announced.wait(), CHECK_SECONDS)

    async def _listen(self, stream: Stream) -> None:
        layer, group, channel = get_channel_layer(), stream_group(stream.pk), None
        try:
            while True:
                with suppress(RedisError, OSError):
                    channel = channel or await layer.new_channel()
                    await layer.group_add(group, channel)
                    while True:
                        await layer.receive(channel)
                        for announced in self._listeners:
                            announced.set()
                await asyncio.sleep(5 * CHECK_SECONDS)
        finally:
            with suppress(RedisError, OSError):
                await layer.group_discard(group, channel)
