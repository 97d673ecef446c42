"""What keeps the admin behind the gate."""

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from dashboard.access import Role, record, streams_for
from dashboard.managing.forms import changes
from metering.models import Stream

STREAM_FILTER = ("stream", admin.RelatedOnlyFieldListFilter)


class GatedAdmin(admin.ModelAdmin):
    """Lists and offers only the streams on which one has the `least` role, and audits changes."""

    least: Role
    stream_field = "stream"

    def streams(self, request: HttpRequest) -> QuerySet[Stream]:
        return streams_for(request.user, self.least)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        reachable = {f"{self.stream_field}__in": self.streams(request).values("pk")}
        return super().get_queryset(request).filter(**reachable)

    def formfield_for_foreignkey(self, db_field: Any, request: Any, **kwargs: Any) -> Any:
        if db_field.related_model is Stream:
            kwargs["queryset"] = self.streams(request)
        return super().formfield_for_foreignkey(db_field, request, **kwargs)

    def audit(self, request: HttpRequest, obj: Any, action: str, detail: str = "") -> None:
        stream = obj if isinstance(obj, Stream) else obj.stream
        record(request, stream, action, self.audited_as(obj) + (detail and f": {detail}"))

    def audited_as(self, obj: Any) -> str:
        return f"{self.opts.verbose_name} {obj.pk}"

    def save_form(self, request: HttpRequest, form: Any, change: bool) -> Any:
        if change and form.has_changed():
            self.audit(request, form.instance, "changed", changes(form))
        return super().save_form(request, form, change)

    def log_deletions(self, request: HttpRequest, queryset: Any) -> Any:
        for obj in queryset:
            self.audit(request, obj, "deleted")
        return super().log_deletions(request, queryset)
