"""Limits on request bodies. Django writes a whole body to disk before it asks who sent it."""

import json
from collections.abc import Awaitable, Callable
from typing import Any

from channels.db import database_sync_to_async
from django.conf import settings
from django.contrib.auth import SESSION_KEY
from django.contrib.sessions.backends.db import SessionStore
from django.http import parse_cookie

Application = Callable[[Any, Any, Any], Awaitable[None]]

# Above the views' own limits, whose messages say what to do instead.
MAX_LOGGED_IN_BYTES = 4 * 2**30


def limit_bodies(application: Application) -> Application:
    async def limited(scope: Any, receive: Any, send: Any) -> None:
        received, limit = 0, settings.MAX_FRAME_BYTES

        async def counted_receive() -> dict[str, Any]:
            nonlocal received, limit
            message = await receive()
            received += len(message.get("body", b""))
            if limit < received <= MAX_LOGGED_IN_BYTES and await _is_logged_in(scope):
                limit = MAX_LOGGED_IN_BYTES
            if received <= limit:
                return message
            reply = {"id": None, "error": f"the request is larger than {limit >> 20} MiB"}
            headers = [(b"content-type", b"application/json")]
            await send({"type": "http.response.start", "status": 413, "headers": headers})
            await send({"type": "http.response.body", "body": json.dumps(reply).encode()})
            return {"type": "http.disconnect"}

        await application(scope, counted_receive, send)

    return limited


@database_sync_to_async
def _is_logged_in(scope: Any) -> bool:
    cookies = parse_cookie(dict(scope["headers"]).get(b"cookie", b"").decode("latin-1"))
    return SESSION_KEY in SessionStore(cookies.get(settings.SESSION_COOKIE_NAME))
