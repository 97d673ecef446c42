"""The admin: analyses, streams, tokens and set-aside frames, and who may use each."""

import json
import re

import pytest
from django.contrib import admin
from django.db import connection
from django.test.utils import CaptureQueriesContext

from clustering.models import Analysis, Shape
from clustering.scope import Scope
from dashboard.access import Role
from metering.models import DayBlock, InboxFrame, Stream, Token
from tests.access import EveryStreamClient
from tests.analysing import days_of, on, small_fleet
from tests.sending import EVENING, learn_all, merge_inbox, new_stream, offer

pytestmark = pytest.mark.django_db

ANALYSES, STREAMS = "/admin/clustering/analysis/", "/admin/metering/stream/"
TOKENS, FRAMES = "/admin/metering/token/", "/admin/metering/inboxframe/"


@pytest.fixture
def staff():
    """A client of a staff analyst who has been given no permission."""
    return EveryStreamClient(Role.ANALYST, username="ada", is_staff=True)


def act(client, url, action, rows, **more):
    chosen = [row.pk for row in rows]
    return client.post(url, {"action": action, "_selected_action": chosen, **more})


def test_a_stream_is_all_that_any_staff_user_needs_to_start_an_analysis(staff):
    stream = new_stream(normalisation="peak")
    response = staff.post(f"{ANALYSES}add/", {"stream": stream.pk}, follow=True)
    run = Analysis.objects.get()
    assert (run.state, run.kind, run.clusters, run.seed) == ("queued", "shapes", None, 0)
    assert (run.scope, run.normalisation, run.created_by.username) == ({}, "peak", "ada")
    assert "Waiting for the analyses worker" in response.text


def test_the_form_records_every_setting_and_offers_them_for_another_run(staff):
    stream = small_fleet()
    groups = staff.get(f"{ANALYSES}add/attributes/{stream.pk}/").json()["groups"]
    [(name, choices)] = groups
    given = {"stream": stream.pk, "kind": "comparison", "clusters": 4, "seed": 9}
    given |= {"normalisation": "zscore", "first": on(0), "last": on(3), "months": (1, 12)}
    given |= {"day_type": "weekday", "attributes": [value for value, _ in choices]}
    staff.post(f"{ANALYSES}add/", given)
    run = Analysis.objects.get()
    scope = Scope(on(0), on(3), (1, 12), "weekday", {name: ("flat", "night")})
    assert Scope.from_json(run.scope) == scope
    form = staff.get(f"{ANALYSES}add/?like={run.pk}").context["adminform"].form
    assert {field: form[field].value() for field in given} == given


@pytest.mark.parametrize(
    "fault",
    [
        {"stream": ""},
        {"stream": "x"},
        {"clusters": 51},
        {"clusters": 0},
        {"seed": -1},
        {"first": "01/02/2025"},
        {"first": "2025-02-01", "last": "2025-01-01"},
        {"attributes": json.dumps(["tariff", "unheard of"])},
    ],
)
def test_a_bad_setting_is_refused_at_its_field(staff, fault):
    response = staff.post(f"{ANALYSES}add/", {"stream": small_fleet().pk} | fault)
    assert list(response.context["adminform"].form.errors) == list(fault)[-1:]
    assert not Analysis.objects.exists()


def test_only_an_analysiss_name_can_change(staff):
    run = Analysis.objects.create(stream=new_stream(), state="failed", message="<i>why</i>")
    staff.post(f"{ANALYSES}{run.pk}/change/", {"name": "winter", "seed": 5, "state": "done"})
    run.refresh_from_db()
    assert (run.name, run.seed, run.state) == ("winter", 0, "failed")
    for url in (ANALYSES, f"{ANALYSES}{run.pk}/change/"):
        assert "Failed. &lt;i&gt;why" in staff.get(url).text


def test_analyses_are_cancelled_repeated_and_deleted_from_the_list(staff):
    stream = new_stream()
    runs = [Analysis.objects.create(stream=stream, state=s, seed=3) for s in ("running", "failed")]
    act(staff, ANALYSES, "cancel", runs)
    act(staff, ANALYSES, "repeat", runs[:1])
    found = Analysis.objects.order_by("pk").values_list("state", "seed")
    assert list(found) == [("cancelled", 3), ("failed", 3), ("queued", 3)]
    act(staff, ANALYSES, "delete_selected", runs, post="yes")
    assert Analysis.objects.get().state == "queued"


def test_staff_need_permissions_for_the_rest_and_viewers_are_kept_out(staff, django_user_model):
    assert [staff.get(url).status_code for url in (STREAMS, TOKENS, FRAMES)] == [403] * 3
    django_user_model.objects.update(is_staff=False)
    assert (
        staff.post(f"{ANALYSES}add/", {"stream": new_stream().pk}, follow=True).status_code == 403
    )
    assert not Analysis.objects.exists()


def test_what_stored_days_are_built_on_is_fixed_once_a_stream_exists(admin_client):
    form = {"name": "homes", "clusters": 8, "normalisation": "sum", "half_life_days": 14}
    admin_client.post(f"{STREAMS}add/", form | {"timezone": "Europe/Zurich", "slots": 48})
    stream = Stream.objects.get(totals__days=0)
    changed = {"clusters": 5, "timezone": "UTC", "slots": 24, "normalisation": "peak"}
    admin_client.post(f"{STREAMS}{stream.pk}/change/", form | changed)
    assert Stream.objects.values_list(*changed).get() == (5, "Europe/Zurich", 48, "sum")
    assert 'href="/streams/homes/"' in admin_client.get(STREAMS).text


@pytest.mark.parametrize("from_list", [False, True])
def test_deleting_a_stream_reads_none_of_its_blocks(admin_client, from_list):
    stream, other = small_fleet(), small_fleet()
    learn_all(stream)
    with CaptureQueriesContext(connection) as queries:
        for answer in ({}, {"post": "yes"}):
            if from_list:
                response = act(admin_client, STREAMS, "delete_selected", [stream], **answer)
            else:
                response = admin_client.post(f"{STREAMS}{stream.pk}/delete/", answer)
            assert answer or "with 528 readings, 4 meters" in response.text
    bulky = r'SELECT .* FROM "\w+_(dayblock|labelblock|inboxframe|meter|snapshot|scoreddate)"'
    assert not [query for query in queries if re.match(bulky, query["sql"])]
    assert set(DayBlock.objects.values_list("stream", flat=True)) == {other.pk}
    assert not Shape.objects.exists()


def test_a_tokens_secret_is_shown_once_and_deleting_it_revokes_it(admin_client, client):
    stream = new_stream()
    response = admin_client.post(f"{TOKENS}add/", {"stream": stream.pk, "label": "head end"})
    [secret] = re.findall(r"gc_[-\w]+", response.text)
    assert "no-store" in response["Cache-Control"]
    token = Token.objects.get(label="head end")
    admin_client.post(f"{TOKENS}{token.pk}/change/", {"label": "renamed"})
    for url in (TOKENS, f"{TOKENS}{token.pk}/change/", f"{TOKENS}{token.pk}/history/", "/admin/"):
        assert secret not in admin_client.get(url).text

    def status():
        headers = {"Authorization": f"Bearer {secret}"}
        return client.get(f"/api/streams/{stream.name}/", headers=headers).status_code

    assert status() == 200
    admin_client.post(f"{TOKENS}{token.pk}/delete/", {"post": "yes"})
    assert status() == 401


def test_frames_set_aside_are_retried_or_discarded_and_others_are_out_of_reach(admin_client):
    stream = new_stream()
    for meter in ("retried", "discarded", "waiting"):
        offer(stream, *days_of(meter, EVENING))
    retried, discarded, waiting = InboxFrame.objects.order_by("pk")
    InboxFrame.objects.exclude(pk=waiting.pk).update(error="ValueError: odd")
    assert admin_client.get(FRAMES).text.count("ValueError: odd") == 2
    assert admin_client.get(f"{FRAMES}{retried.pk}/change/").status_code == 200
    act(admin_client, FRAMES, "retry", [retried])
    act(admin_client, FRAMES, "delete_selected", [discarded, waiting], post="yes")
    merge_inbox(stream)
    assert {meter.name for meter in stream.meters.all()} == {"retried", "waiting"}


def test_the_admin_passes_djangos_checks():
    """It is loaded with the URLs, so `check` may come before it."""
    admin.autodiscover()
    assert admin.site.is_registered(Analysis) and admin.site.check(None) == []
