"""The live page's socket, which relays its stream's feed to someone who is logged in."""

import asyncio
from contextlib import aclosing
from importlib import import_module

from django.conf import settings
from django.contrib.auth import get_user
from django.http import HttpRequest, parse_cookie

from dashboard.live.feed import updates
from dashboard.sockets.base import StreamConsumer
from metering.models import Stream


class LiveConsumer(StreamConsumer):
    channel_layer_alias = None  # type: ignore[assignment]  # the feed listens, once for all
    relay: asyncio.Task[None] | None = None

    def authorise(self, name: str) -> Stream | None:
        # A new session object each time: one that is kept would not notice a logout.
        key = parse_cookie(self.header("cookie")).get(settings.SESSION_COOKIE_NAME)
        request = HttpRequest()
        request.session = import_module(settings.SESSION_ENGINE).SessionStore(key)
        if not get_user(request).is_authenticated:
            return None
        streams = Stream.objects.filter(name=name)
        # A stream that is deleted and made again under the same name is another stream.
        return (streams.filter(pk=self.stream.pk) if self.relay else streams).first()

    async def opened(self) -> None:
        self.relay = asyncio.create_task(self.send_updates())

    async def send_updates(self) -> None:
        async with aclosing(updates(self.stream)) as messages:
            async for message in messages:
                if self.closed:
                    return
                await self.send(message)

    async def disconnect(self, code: int) -> None:
        if self.relay:
            self.relay.cancel()
