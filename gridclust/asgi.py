"""The web server's entry point: pages and the API over HTTP, and both WebSockets."""

import os

from channels.routing import ProtocolTypeRouter
from django.core.asgi import get_asgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "gridclust.settings")
http = get_asgi_application()

from dashboard.sockets import routing  # noqa: E402 (its models need Django to be set up)

application = ProtocolTypeRouter({"http": http, "websocket": routing.application})
