"""Creating a stream, and its settings."""

from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import permission_required
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from dashboard import erasure
from dashboard.access import Role, gate, record
from dashboard.access.roles import set_role
from dashboard.managing.forms import StreamForm, changes
from metering.models import Stream


class SettingsForm(forms.ModelForm):
    class Meta(StreamForm.Meta):
        fields = ["description", "country", "clusters"]


def note_creation(request: Any, stream: Stream) -> None:
    """Whoever makes a stream manages it."""
    record(request, stream, "created", "the stream")
    if not request.user.is_superuser:
        set_role(request, stream, request.user, Role.MANAGER)


def render_settings(
    request: HttpRequest, stream: Stream, section: str, **context: Any
) -> HttpResponse:
    context |= {"stream": stream, "tab": "stream-settings", "section": section}
    return render(request, f"access/{section}.html", context)


@permission_required("metering.add_stream", raise_exception=True)
@transaction.atomic
def create(request: HttpRequest) -> HttpResponse:
    form = StreamForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        note_creation(request, stream := form.save())
        return redirect("live", stream.name)
    return render(request, "access/new_stream.html", {"form": form})


@gate(Role.MANAGER)
@transaction.atomic
def settings(request: HttpRequest, stream: Stream) -> HttpResponse:
    form = SettingsForm(request.POST if request.method == "POST" else None, instance=stream)
    if form.is_valid():
        if form.has_changed():
            stream.save(update_fields=form.changed_data)
            record(request, stream, "changed", changes(form))
        messages.success(request, "The settings are saved.")
        return redirect("stream-settings", stream.name)
    return render_settings(request, stream, "general", form=form)


class MeterForm(forms.Form):
    meter = forms.CharField(strip=False)


@require_POST
@gate(Role.MANAGER)
def delete_meter(request: HttpRequest, stream: Stream) -> HttpResponse:
    """Asks first."""
    form = MeterForm(request.POST)
    meter = form.cleaned_data["meter"] if form.is_valid() else ""
    if "sure" not in request.POST and erasure.knows_meter(stream, meter):
        return render_settings(request, stream, "delete_meter", meter=meter)
    if "sure" in request.POST and erasure.delete_meter(request, stream, meter):
        messages.success(request, f"The meter {meter} is deleted.")
    else:
        messages.error(request, f"This stream has no meter “{meter}”.")
    return redirect("stream-settings", stream.name)
