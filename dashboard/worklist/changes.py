"""Changing entries: one from its own page, or those ticked in the list."""

from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.auth.models import User
from django.core.exceptions import BadRequest
from django.db import transaction
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_POST

from dashboard.access import Role, gate, record
from dashboard.models import Membership
from dashboard.worklist.withholding import withhold_or_release
from metering.models import Stream
from reports import cache
from reports.models import Entry
from reports.worklist import entries
from reports.worklist.findings import FindingKind
from reports.worklist.report import ExceptionsReport

MAX_NOTE = 4_000
NOBODY = "-"
ACTIONS = ("retire", "reinstate", "withhold", "release")


def possible_owners(stream: Stream) -> dict[str, User]:
    """Those who may change this stream's entries, by primary key."""
    held = Membership.objects.filter(stream=stream, role__gte=Role.ANALYST)
    able = Q(is_superuser=True) | Q(memberships__in=held) | Q(groups__memberships__in=held)
    users = User.objects.filter(able, is_active=True).distinct().order_by("username")
    return {str(user.pk): user for user in users}


class EntriesField(forms.Field):
    """Each value is a kind, a colon and a meter's id."""

    widget = forms.MultipleHiddenInput

    def to_python(self, value: Any) -> list[tuple[str, FindingKind]]:
        pairs = [each.partition(":")[::2] for each in dict.fromkeys(value or ())]
        labels = [kind.label for kind in FindingKind]
        if any(label not in labels or "\0" in meter for label, meter in pairs):
            raise forms.ValidationError("These are not entries.")
        return [(meter, FindingKind.of(label)) for label, meter in pairs]


class ChangeForm(forms.Form):
    """What is left blank stays as it is, so two people undo nothing of each other's."""

    entry = EntriesField(error_messages={"required": "Tick some entries first."})
    report = forms.IntegerField(min_value=1, max_value=2**62)  # whose findings were on screen
    status = forms.ChoiceField(choices={"": "As it is"} | dict(Entry.Status.choices))
    owner = forms.ChoiceField()
    note = forms.CharField(max_length=MAX_NOTE)
    action = forms.ChoiceField(choices=[(each, each) for each in ACTIONS])
    back = forms.ChoiceField(choices=[(each, each) for each in ("entry", "exceptions")])

    def __init__(self, stream: Stream, data: Any = None) -> None:
        super().__init__(data)
        self.owners = possible_owners(stream)
        named = {key: user.get_username() for key, user in self.owners.items()}
        self.fields["owner"] = forms.ChoiceField(choices={"": "As it is", NOBODY: "Nobody"} | named)
        for name, field in self.fields.items():
            field.required = name in ("entry", "report")


@gate(Role.ANALYST)
@require_POST
def change(request: HttpRequest, stream: Stream) -> HttpResponse:
    form = ChangeForm(stream, request.POST)
    try:
        if not form.is_valid():
            raise BadRequest(" ".join(str(errors[0]) for errors in form.errors.values()))
        messages.success(request, _apply(request, stream, form))
    except BadRequest as error:
        messages.error(request, f"Nothing was changed. {error}")
    back = reverse(form.cleaned_data.get("back") or "exceptions", args=[stream.name])
    return redirect(f"{back}?{request.GET.urlencode()}".removesuffix("?"))


def _seen(stream: Stream, number: int) -> ExceptionsReport:
    """The worklist that the person was looking at, so that no later evidence is closed unseen."""
    report = ExceptionsReport(stream)
    stored = cache.readable(stream).filter(pk=number, name=report.name).first()
    return report.use(stored) if stored else cache.fill(report)


def _apply(request: HttpRequest, stream: Stream, form: ChangeForm) -> str:
    given, who = form.cleaned_data, request.user.get_username()
    if not any(given[name] for name in ("status", "owner", "note", "action")):
        raise BadRequest("Choose a status or an owner, or write a note.")
    report, chosen = _seen(stream, given["report"]), list[tuple[str, int]]()
    named = stream.meters.filter(name__in=[meter for meter, _ in given["entry"]])
    numbers = dict(named.values_list("name", "number"))
    for meter, kind in given["entry"]:
        if (row := report.worklist.row_of(numbers.get(meter, -1), kind)) is None:
            raise BadRequest(f"Meter {meter} no longer has an entry of the kind “{kind.label}”.")
        chosen.append((meter, row))
    owner = (form.owners.get(given["owner"]),) if given["owner"] else None
    retiring = {"retire": True, "reinstate": False}.get(given["action"])
    with transaction.atomic():
        said = ""
        if given["action"] in ("withhold", "release"):
            if len(chosen) > 1:
                raise BadRequest("Readings are withheld or released one entry at a time.")
            said = withhold_or_release(request, report, *chosen[0], given["action"])
        for meter, row in chosen:
            finding, done = report.worklist.findings[row], []
            if retiring is not None and entries.set_retired(stream, meter, retiring):
                done.append("Meter retired" if retiring else "Meter reinstated")
                record(request, stream, "retired" if retiring else "reinstated", f"meter {meter}")
            entries.change(
                stream,
                meter,
                finding,
                int(report["as_of"]),
                who,
                status=given["status"],
                owner=owner,
                text=given["note"],
                done=done,
            )
            if given["status"]:
                what = (
                    f"{FindingKind(finding['kind']).label}, of meter {meter}, as {given['status']}"
                )
                record(request, stream, "marked", what)
    if retiring is not None:
        meters = len(numbers)
        return f"{'Retired' if retiring else 'Reinstated'} {meters} meter{'s' * (meters > 1)}."
    return said or (f"Saved {len(chosen)} entries." if len(chosen) > 1 else "Saved.")
