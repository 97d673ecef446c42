"""The page of a stream's tokens, which gives a working sender with each new one."""

import json
from datetime import datetime, time, timedelta

from django import forms
from django.conf import settings
from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from dashboard.access import Role, gate, record
from dashboard.managing.forms import TokenForm
from dashboard.managing.streams import render_settings
from metering.models import Stream, Token

# Made up: a day with a small morning peak and a larger one in the evening.
EXAMPLE_KWH = [0.2] * 7 + [0.6] * 2 + [0.3] * 8 + [1.1] * 4 + [0.4] * 3


@never_cache
@gate(Role.MANAGER)
@transaction.atomic
def tokens(request: HttpRequest, stream: Stream) -> HttpResponse:
    posted = request.POST if request.method == "POST" else None
    form = TokenForm(posted, instance=Token(stream=stream))
    form.fields["expires_at"].widget = forms.DateTimeInput({"type": "datetime-local"})
    with timezone.override(stream.zone):
        if not form.is_valid():
            listed = stream.tokens.order_by("-pk")
            return render_settings(
                request, stream, "tokens", form=form, tokens=listed, now=timezone.now()
            )
    token, secret = form.issue()
    record(request, stream, "created", f"{token.title}, which {token.uses}")
    site = settings.PUBLIC_URL or f"{request.scheme}://{request.get_host()}"
    # In the reply itself: a redirect would put the secret in a cookie or in the session.
    return render_settings(
        request,
        stream,
        "new_token",
        token=token,
        secret=secret,
        site=site,
        socket_site="ws" + site.removeprefix("http"),
        reading=json.dumps(_example_reading(stream)),
    )


def _example_reading(stream: Stream) -> dict[str, object]:
    # Two days back, so that it is over even where a day has 23 hours.
    day = timezone.localdate(timezone=stream.zone) - timedelta(2)
    start = datetime.combine(day, time(), stream.zone).isoformat(timespec="minutes")
    return {"meter": "example", "start": start, "minutes": 60, "kwh": EXAMPLE_KWH}


@require_POST
@gate(Role.MANAGER)
@transaction.atomic
def revoke(request: HttpRequest, stream: Stream, pk: int) -> HttpResponse:
    if token := stream.tokens.select_for_update().filter(pk=pk).first():
        record(request, stream, "revoked", token.title)
        token.delete()
    messages.success(request, f"Token {pk} is revoked.")
    return redirect("tokens", stream.name)
