"""The live page's socket, which relays its stream's feed to a viewer of that stream."""

import asyncio
from contextlib import aclosing
from typing import Any

from django.conf import settings
from django.contrib.auth import get_user
from django.contrib.auth.models import User
from django.contrib.sessions.backends.db import SessionStore
from django.contrib.sessions.models import Session
from django.db import connection
from django.db.models import Exists
from django.db.models.functions import Now
from django.http import HttpRequest, parse_cookie

from dashboard.access import streams_for
from dashboard.sockets.base import StreamConsumer, in_thread
from dashboard.sockets.feed import updates
from metering.models import Stream


class LiveConsumer(StreamConsumer):
    channel_layer_alias = None  # the feed listens, once for all
    relay: asyncio.Task[None] | None = None
    _recheck: tuple[str, Any]  # SQL and its parameters

    def authorise(self, name: str) -> Stream | None:
        key = parse_cookie(self.header("cookie")).get(settings.SESSION_COOKIE_NAME)
        request = HttpRequest()
        request.session = SessionStore(key)
        user = get_user(request)
        visible = streams_for(user).filter(name=name)
        if not isinstance(user, User) or not (stream := visible.first()):
            return None
        # Logging out deletes the session, and a new password ends every other login.
        session = Session.objects.filter(session_key=key, expire_date__gt=Now())
        account = User.objects.filter(
            pk=user.pk, password=user.password, is_active=True, is_superuser__gte=user.is_superuser
        )
        # Every viewer is checked every second, and building a query costs more than running it.
        still = visible.filter(Exists(session), Exists(account), pk=stream.pk)
        self._recheck = still.values("pk").query.sql_with_params()
        return stream

    def _still_visible(self) -> bool:
        with connection.cursor() as cursor:
            cursor.execute(*self._recheck)
            return bool(cursor.fetchone())

    async def still_allowed(self) -> bool:
        return await in_thread(self._still_visible)()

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
