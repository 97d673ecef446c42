"""Creating, editing and deleting streams."""

from collections.abc import Iterable
from typing import Any

from django.contrib import admin
from django.db import transaction
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html

from dashboard.access import Role
from dashboard.admin.gated import GatedAdmin
from dashboard.managing.forms import StreamForm
from dashboard.managing.streams import note_creation
from metering.ingest import inbox
from metering.models import Stream


@admin.register(Stream)
class StreamAdmin(GatedAdmin):
    least, stream_field = Role.MANAGER, "pk"
    form = StreamForm
    list_display = ["name", "description", "timezone", "meters", "days", "links"]
    list_select_related = ["totals"]
    fieldsets = [
        (None, {"fields": ["name", "description", "country", "clusters"]}),
        (
            "Fixed once the stream exists",
            {
                "description": "Stored days and the live model are built on these.",
                "fields": Stream.FIXED_FIELDS,
            },
        ),
    ]

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> tuple[str, ...]:
        return Stream.FIXED_FIELDS if obj else ()

    def save_model(self, request: HttpRequest, obj: Stream, form: Any, change: bool) -> None:
        obj.save()
        if not change:
            note_creation(request, obj)

    def audited_as(self, obj: Stream) -> str:
        return "the stream"

    def view_on_site(self, obj: Stream) -> str:
        return reverse("live", args=[obj.name])

    @admin.display(ordering="totals__meters")
    def meters(self, stream: Stream) -> str:
        return f"{stream.totals.meters:,}"

    @admin.display(description="Meter-days", ordering="totals__days")
    def days(self, stream: Stream) -> str:
        return f"{stream.totals.days:,}"

    @admin.display(description="Go to")
    def links(self, stream: Stream) -> str:
        return format_html(
            '<a href="{0}">Dashboard</a> · <a href="{1}?stream={3}">New analysis</a>'
            ' · <a href="{2}?stream={3}">New token</a>',
            self.view_on_site(stream),
            reverse("admin:clustering_analysis_add"),
            reverse("admin:metering_token_add"),
            stream.pk,
        )

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """Counts, where Django would load every block to list it."""
        described = [
            f"{stream}, with {stream.totals.readings:,} readings, {self.meters(stream)} meters, "
            f"{stream.analyses.count():,} analyses and {stream.tokens.count():,} tokens"
            for stream in objs
        ]
        return described, {"streams": len(described)}, set(), []

    @transaction.atomic
    def delete_model(self, request: HttpRequest, obj: Stream) -> None:
        # Wait for a merge or a batch to end, and keep senders from adding rows meanwhile.
        inbox.lock(obj)
        Stream.objects.select_for_update().get(pk=obj.pk).delete()

    def delete_queryset(self, request: HttpRequest, queryset: Iterable[Stream]) -> None:
        for stream in queryset:
            self.delete_model(request, stream)
