"""A new stream, members, tokens and the audit trail, in the dashboard and by command."""

import csv
import html
import io
import re
import shlex
from datetime import timedelta

import pytest
from django.contrib.auth.models import Group, Permission, User
from django.core.management import CommandError, call_command
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from clustering.models import Analysis
from dashboard.access import Role, record
from dashboard.access.gates import role_on
from dashboard.managing import trail
from metering.models import Stream, Token
from tests.access import client_for, member
from tests.sending import merge_inbox, new_stream

pytestmark = pytest.mark.django_db

NEW = {"clusters": 8, "slots": 24, "normalisation": "sum", "half_life_days": 14}


@pytest.fixture
def stream():
    return new_stream("Europe/Zurich")


@pytest.fixture
def manager(stream):
    return client_for(stream, Role.MANAGER, username="manager")


def url(stream, rest=""):
    return f"/streams/{stream.name}/settings/{rest}"


def audited(stream):
    return [str(entry) for entry in stream.audit_trail.order_by("pk")]


def bearer(secret):
    return {"Authorization": f"Bearer {secret}"}


def test_a_first_login_is_led_to_its_first_readings(client):
    first = client_for(None, None, username="first")
    assert "no role on any stream" in first.get("/").text
    assert first.get("/new-stream/").status_code == 403
    first.user.user_permissions.add(Permission.objects.get(codename="add_stream"))
    assert 'href="/new-stream/"' in first.get("/").text
    page = first.post("/new-stream/", NEW | {"name": "homes", "timezone": "UTC"}, follow=True).text
    stream = Stream.objects.get()
    assert f'href="{url(stream, "tokens/")}"' in page and 'href="/streams/homes/import/"' in page

    page = first.post(url(stream, "tokens/"), {"label": "gateway"}).text
    command = html.unescape(re.search(r'id="curl">(.*?)<', page, re.S)[1])
    _, address, _, header, _, body = shlex.split(command.replace("\\\n", ""))
    reply = client.post(address, body, "application/json", headers=dict([header.split(": ")]))
    assert (reply.json()["accepted"], reply.json()["rejected"]) == (24, [])
    merge_inbox(stream)

    delete = url(stream, "delete-meter/")
    assert "Delete the meter example?" in first.post(delete, {"meter": "example"}).text
    assert stream.meters.exists()
    first.post(delete, {"meter": "example", "sure": "yes"})
    assert "has no meter" in first.post(delete, {"meter": "example"}, follow=True).text
    assert audited(stream) == [
        "first created the stream",
        "first granted manager to first",
        f"first created token {Token.objects.get().pk} (gateway), which sends",
        "first deleted meter example",
    ]


def test_a_name_with_a_space_is_refused_with_one_that_would_do(admin_client):
    form = NEW | {"name": "North Feeder 2", "timezone": "UTC"}
    for address in ("/new-stream/", "/admin/metering/stream/add/"):
        page = admin_client.post(address, form).text
        assert "as in north-feeder-2." in page and "slug" not in page
    with pytest.raises(CommandError, match="as in north-feeder-2"):
        call_command("createstream", form["name"], timezone="UTC")


def test_the_name_and_the_fixed_settings_stay_as_they_are(manager, stream):
    manager.post(url(stream), {"description": "Homes", "clusters": 5, "slots": 96, "name": "x"})
    kept = Stream.objects.values_list("name", "description", "clusters", "slots").get()
    assert kept == (stream.name, "Homes", 5, 24)
    assert "clusters from “8” to “5”" in audited(stream)[0]


def test_members_are_added_changed_and_removed(manager, stream):
    user = member(None, None, username="newcomer")
    group = user.groups.create(name="research")

    def give(holder, role):
        form = {"holder": f"{holder._meta.model_name}-{holder.pk}", "role": role}
        return manager.post(url(stream, "members/change/"), form, follow=True).text

    assert role_on(user, stream) is None
    for holder, role, held in [(user, 2, 2), (user, 2, 2), (group, 1, 2), (user, "", 1)]:
        page = give(holder, role)
        assert role_on(user, stream) == held
    assert "still have that of viewer, through a group" in page
    assert "Nothing was changed" in give(user, 4) and "Nothing was changed" in give(Group(0), 1)
    assert "only manager" in give(manager.user, 1)
    give(group, 3)
    assert "no role on any stream" in give(manager.user, "")
    assert audited(stream) == [
        "manager granted analyst to newcomer",
        "manager granted viewer to the group research",
        "manager revoked the role of newcomer",
        "manager granted manager to the group research",
        "manager revoked the role of manager",
    ]


def test_a_new_account_takes_the_permission_to_add_users(manager, admin_client, stream):
    form = {"username": "new", "password1": "kettle-9-feeder", "password2": "kettle-9-feeder"}
    address = url(stream, "members/new-account/")
    assert manager.post(address, form | {"role": 1}).status_code == 403
    admin_client.post(address, form | {"role": 2})
    assert role_on(User.objects.get(username="new"), stream) == Role.ANALYST


def test_grant_sets_a_role_and_names_what_it_cannot_find(stream):
    user = member(None, None, username="analyst")
    for word, role in [("manager", 3), ("Viewer", 1), ("none", None)]:
        call_command("grant", stream.name, "analyst", word)
        assert role_on(user, stream) == role
    user.groups.create(name="load research")
    call_command("grant", stream.name, "load research", "analyst", "--group")
    assert role_on(user, stream) == Role.ANALYST
    assert "(command line) granted manager to analyst" in audited(stream)[0]
    with pytest.raises(CommandError, match="no user named 'nobody'"):
        call_command("grant", stream.name, "nobody", "viewer")


def test_reloading_the_page_of_a_new_token_makes_no_other(admin_client, stream):
    for address in (url(stream, "tokens/"), "/admin/metering/token/add/"):
        form = {"stream": stream.pk, "label": address, "use": "read"}
        first, again = (admin_client.post(address, form) for _ in range(2))
        assert "gc_" in first.text and "no-store" in first["Cache-Control"]
        assert "gc_" not in again.text and "already a token" in again.text
    assert list(stream.tokens.values_list("sends", "reads")) == [(False, True)] * 2


def test_a_token_expires_on_the_streams_clock_and_can_be_revoked(manager, stream):
    address = url(stream, "tokens/")
    assert "has passed" in manager.post(address, {"label": "a", "expires_at": "2020-01-01"}).text
    manager.post(address, {"label": "a", "expires_at": "2090-01-01T12:00"})
    token, foreign = stream.tokens.get(), Token.objects.issue(new_stream())[0]
    assert token.expires_at.hour == 11 and "1 Jan 2090, 12:00" in manager.get(address).text
    for each in (token, token, foreign):
        manager.post(f"{address}{each.pk}/revoke/")
    assert list(Token.objects.all()) == [foreign]


def test_a_tokens_last_use_is_written_once_a_minute(client, stream):
    secret = Token.objects.issue(stream)[1]

    def writes():
        with CaptureQueriesContext(connection) as queries:
            client.get(f"/api/streams/{stream.name}/", headers=bearer(secret))
        return sum(query["sql"].startswith("UPDATE") for query in queries)

    assert [writes(), writes()] == [1, 0]
    Token.objects.update(last_used_at=(earlier := timezone.now() - timedelta(seconds=61)))
    assert writes() == 1 and stream.tokens.get().last_used_at > earlier


def test_the_trail_has_exports_and_can_be_searched_and_exported(manager, stream, monkeypatch):
    monkeypatch.setattr(trail, "EXPORT_ROWS_AT_ONCE", 2)
    token, secret = Token.objects.issue(stream, "notebook", read=True)
    days = f"/api/streams/{stream.name}/days"
    manager.get(f"{days}/?first=2025-01-01", headers=bearer(secret))
    manager.get(f"{days}.csv")
    manager.get(f"{days}.csv?first=unreadable")
    record(None, stream, "imported", "=SUM(A1)\0<b>\udcff.csv")
    record(None, new_stream(), "imported", "elsewhere")
    assert "&lt;b&gt;" in manager.get(url(stream, "audit/")).text
    found = manager.get(url(stream, "audit/"), {"action": "exported", "search": "NOTE"})
    assert [str(entry) for entry in found.context["shown"]] == [
        f"token {token.pk} (notebook) exported days/?first=2025-01-01"
    ]
    text = b"".join(manager.get(url(stream, "audit.csv"))).decode("utf-8-sig")
    assert [row["what"] for row in csv.DictReader(io.StringIO(text))] == [
        "settings/audit.csv",
        "'=SUM(A1)<b>?.csv",
        "days.csv",
        "days/?first=2025-01-01",
    ]


def test_an_analyst_who_is_not_staff_starts_an_analysis_of_their_own_stream(stream):
    analyst, address = client_for(stream, Role.ANALYST), f"/streams/{stream.name}/analyses/new/"
    foreign = Analysis.objects.create(stream=new_stream())
    analyst.post(address, {"clusters": 3, "stream": foreign.stream_id})
    run = stream.analyses.get()
    assert (run.clusters, run.created_by) == (3, analyst.user)
    assert analyst.get(address, {"like": run.pk}).context["form"]["clusters"].value() == 3
    assert analyst.get(address, {"like": foreign.pk}).status_code == 404
