"""Issuing and revoking tokens."""

from typing import Any

from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse

from dashboard.access import Role, record
from dashboard.admin.gated import STREAM_FILTER, GatedAdmin
from dashboard.managing.forms import TokenForm
from metering.models import Token


@admin.register(Token)
class TokenAdmin(GatedAdmin):
    least = Role.MANAGER
    list_display = ["__str__", "stream", "uses", "created_at", "last_used_at", "expires_at"]
    list_filter = [STREAM_FILTER]
    list_select_related = ["stream"]

    def get_form(
        self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any
    ) -> Any:
        return super().get_form(
            request, obj, change, **kwargs | ({} if obj else {"form": TokenForm})
        )

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return ["stream", "label", "uses" if obj else "use", "expires_at"]

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        return ["stream", "uses"] if obj else []

    def audited_as(self, obj: Token) -> str:
        return obj.title

    def save_form(self, request: HttpRequest, form: Any, change: bool) -> Any:
        unsaved = super().save_form(request, form, change)
        if change:
            return unsaved
        token, secret = form.issue()
        token.secret = secret
        record(request, token.stream, "created", f"{token.title}, which {token.uses}")
        return token

    def response_add(
        self, request: HttpRequest, obj: Any, post_url_continue: Any = None
    ) -> HttpResponse:
        # In the reply itself: a message would put the secret in a cookie or in the session.
        context = {"title": "New token", "token": obj, "secret": obj.secret, "opts": self.opts}
        return TemplateResponse(
            request, "admin/token_secret.html", self.admin_site.each_context(request) | context
        )
