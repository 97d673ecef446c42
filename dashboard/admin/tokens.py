"""Issuing and revoking tokens."""

from typing import Any

from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse

from metering.models import Token


@admin.register(Token)
class TokenAdmin(admin.ModelAdmin):
    list_display = ["__str__", "stream", "created_at", "expires_at"]
    list_filter = ["stream"]
    list_select_related = ["stream"]
    fields = ["stream", "label", "expires_at"]

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        return ["stream"] if obj else []

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        if not change:
            issued, obj.secret = Token.objects.issue(obj.stream)
            obj.pk, obj.digest, obj.created_at = issued.pk, issued.digest, issued.created_at
        obj.save(force_update=True)

    def response_add(
        self, request: HttpRequest, obj: Any, post_url_continue: Any = None
    ) -> HttpResponse:
        # In the reply itself: a message would put the secret in a cookie or in the session.
        context = {"title": "New token", "token": obj, "secret": obj.secret, "opts": self.opts}
        return TemplateResponse(
            request, "admin/token_secret.html", self.admin_site.each_context(request) | context
        )
