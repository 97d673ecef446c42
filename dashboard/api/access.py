"""Who may call the API: a login reads every stream, and a token reaches only its own."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib.auth.decorators import login_not_required
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, JsonResponse
from django.http.response import HttpResponseBase

from metering.models import Stream, Token

View = Callable[..., HttpResponseBase]


def refusal(status: int, message: str) -> JsonResponse:
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else {}
    return JsonResponse({"error": message}, status=status, headers=headers)


def reachable_streams(request: HttpRequest, *, login: bool = True) -> QuerySet[Stream] | None:
    """None if the request has neither a valid token nor, where that will do, a login."""
    if token := Token.objects.from_header(request.headers.get("Authorization", "")):
        return Stream.objects.filter(pk=token.stream_id)
    return Stream.objects.all() if login and request.user.is_authenticated else None


def stream_api(*, login: bool = True) -> Callable[[View], View]:
    """Turn a view's `name` argument into `stream`, for a caller who may reach that stream."""

    def decorate(view: View) -> View:
        @login_not_required
        @wraps(view)
        def guarded(request: HttpRequest, name: str, **kwargs: Any) -> HttpResponseBase:
            if (streams := reachable_streams(request, login=login)) is None:
                return refusal(401, "Send a valid token, as in Authorization: Bearer TOKEN.")
            if stream := streams.filter(name=name).first():
                try:
                    return view(request, stream, **kwargs)
                except Http404 as error:
                    return refusal(404, str(error))
            if login and request.user.is_authenticated:
                return refusal(404, f"There is no stream named {name}.")
            return refusal(403, f"This token is not for the stream {name}.")

        return guarded

    return decorate
