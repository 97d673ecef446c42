from channels.routing import URLRouter
from channels.security.websocket import WebsocketDenier
from django.urls import path, re_path

from dashboard.sockets.ingest import IngestConsumer
from dashboard.sockets.live import LiveConsumer

application = URLRouter(
    [
        path("ws/ingest/<slug:name>/", IngestConsumer.as_asgi()),
        path("ws/live/<slug:name>/", LiveConsumer.as_asgi()),
        re_path("", WebsocketDenier.as_asgi()),
    ]
)
