"""The page of a stream's members."""

from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import permission_required
from django.contrib.auth.forms import UserCreationForm
from django.contrib.auth.models import Group, User
from django.db import transaction
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from dashboard.access import Role, gate
from dashboard.access.gates import role_on
from dashboard.access.roles import outcome, set_role
from dashboard.managing.streams import render_settings
from metering.models import Stream


def _role_field(**more: Any) -> forms.Field:
    return forms.TypedChoiceField(
        choices=Role, coerce=lambda value: Role(int(value)), empty_value=None, **more
    )


class RoleForm(forms.Form):
    """`holder` is `user-ID` or `group-ID`. No role takes the holder's away."""

    holder = forms.RegexField(r"^(user|group)-[0-9]{1,9}\Z")
    role = _role_field(required=False)

    def clean_holder(self) -> User | Group:
        kind, pk = self.cleaned_data["holder"].split("-")
        if holder := (User if kind == "user" else Group).objects.filter(pk=pk).first():
            return holder
        raise forms.ValidationError(f"That {kind} has been deleted.")


class AccountForm(UserCreationForm):
    role = _role_field()


@gate(Role.MANAGER)
def members(request: HttpRequest, stream: Stream) -> HttpResponse:
    held = stream.memberships.select_related("user", "group").prefetch_related("group__user_set")
    active = User.objects.filter(is_active=True).order_by("username")
    return render_settings(
        request,
        stream,
        "members",
        memberships=held.order_by("-role", "user__username", "group__name"),
        superusers=active.filter(is_superuser=True),
        users=active.exclude(Q(is_superuser=True) | Q(memberships__stream=stream)),
        groups=Group.objects.exclude(memberships__stream=stream).order_by("name"),
        roles=Role.choices,
    )


@require_POST
@gate(Role.MANAGER)
def change(request: HttpRequest, stream: Stream) -> HttpResponse:
    if not (form := RoleForm(request.POST)).is_valid():
        messages.error(request, "Nothing was changed. Choose an account or a group, and a role.")
        return redirect("members", stream.name)
    holder, role = form.cleaned_data["holder"], form.cleaned_data["role"]
    with transaction.atomic():
        set_role(request, stream, holder, role)
        still_manages = role_on(request.user, stream) == Role.MANAGER
        if not still_manages and not _has_manager(stream):
            transaction.set_rollback(True)
            messages.error(request, "You are the only manager. Make someone else one first.")
            return redirect("members", stream.name)
    messages.success(request, outcome(stream, holder, role))
    return redirect("members", stream.name) if still_manages else redirect("streams")


def _has_manager(stream: Stream) -> bool:
    active = Q(user__is_active=True) | Q(group__user__is_active=True)
    return stream.memberships.filter(active, role=Role.MANAGER).exists()


@gate(Role.MANAGER)
@permission_required("auth.add_user", raise_exception=True)
@transaction.atomic
def new_account(request: HttpRequest, stream: Stream) -> HttpResponse:
    form = AccountForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        user, role = form.save(), form.cleaned_data["role"]
        set_role(request, stream, user, role)
        messages.success(request, outcome(stream, user, role))
        return redirect("members", stream.name)
    return render_settings(request, stream, "new_account", form=form)
