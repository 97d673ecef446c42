"""The live socket on a running stack, and the feed behind it."""

import asyncio
import json
import time
from contextlib import aclosing
from datetime import timedelta
from urllib.parse import urlencode

import psycopg
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from benchmarks.sending import FIRST_DAY, send_all
from dashboard.sockets import feed
from dashboard.sockets.base import in_thread
from metering.ingest.frames import encode
from metering.simulation import Fleet
from tests.analysing import days_of, small_fleet
from tests.sending import EVENING, learn_all, send
from workers.messages import announce


def watch(stack, stream, cookies=None, **more):
    headers = {"Cookie": f"sessionid={cookies['sessionid']}"} if cookies else {}
    headers |= more.pop("headers", {})
    url = f"{stack.socket_url}/ws/live/{stream}/"
    return connect(url, additional_headers=headers, proxy=None, **more)


def follow(socket, state, condition):
    """Add messages to the state, as the page does, until it meets the condition."""
    deadline = time.monotonic() + 60
    while not (state and condition()):
        message = json.loads(socket.recv(deadline - time.monotonic()))
        assert "clustered" in message
        earlier = [] if message.get("whole") else state["history"]
        state.update(message, history=earlier + message.get("history", []))


def test_only_a_login_opens_it_and_logging_out_closes_it(stack):
    token = stack.create_stream("watched")
    client, cookies = stack.log_in()
    for stream, refused in [
        ("watched", {}),
        ("watched", {"cookies": {"sessionid": "x" * 32}}),
        ("watched", {"headers": {"Authorization": f"Bearer {token}"}}),
        ("watched", {"cookies": cookies, "origin": "http://elsewhere.example"}),
        ("unknown", {"cookies": cookies}),
    ]:
        with pytest.raises(InvalidStatus):
            watch(stack, stream, **refused)
    with watch(stack, "watched", cookies) as socket:
        assert json.loads(socket.recv(30))["whole"]
        form = urlencode({"csrfmiddlewaretoken": cookies["csrftoken"]}).encode()
        client.open(f"{stack.url}/logout/", form).close()
        with pytest.raises(ConnectionClosed, match="1008"):
            for _ in range(5):
                socket.recv(30)


def test_changes_add_up_to_what_a_later_viewer_gets_whole(stack):
    stack.create_stream("growing")
    _, cookies = stack.log_in()
    fleet, merged = Fleet(1100, minutes=60), {}
    with watch(stack, "growing", cookies) as early:
        follow(early, merged, lambda: True)
        for day in range(4):
            send_all(
                stack, "growing", [encode(fleet.readings(FIRST_DAY + timedelta(day)), str(day))]
            )
            follow(early, merged, lambda day=day: merged["batches"] > day)
        follow(early, merged, lambda: len(merged.get("shares", {}).get("dates", [])) == 4)
        with watch(stack, "growing", cookies) as late:
            whole = json.loads(late.recv(30))
    assert (whole["clustered"], whole["batches"], len(whole["dates"])) == (4400, 4, 1)
    for part in ("shapes", "micro", "shares", "dates", "history"):
        assert merged[part] == whole[part]
    assert sum(map(sum, whole["shares"]["counts"])) == 4400

    # No worker announces this one.
    with watch(stack, "growing", cookies) as socket:
        follow(socket, state := {}, lambda: True)
        with psycopg.connect(stack.home.addresses()["DATABASE_URL"]) as database:
            database.execute(
                "UPDATE clustering_livemodel SET error = 'stuck' FROM metering_stream s"
                " WHERE s.id = stream_id AND name = 'growing'"
            )
        follow(socket, state, lambda: state["status"]["errors"] == ["stuck"])


@pytest.mark.django_db(transaction=True)
def test_viewers_share_one_update_and_one_who_falls_behind_gets_the_whole(monkeypatch):
    monkeypatch.setattr(feed, "CHECK_SECONDS", 3600)  # so only announcements bring updates
    learn_all(stream := small_fleet())

    @in_thread
    def add_day(day):
        send(stream, *days_of("a", EVENING, first=day))
        learn_all(stream)
        announce(stream.pk)

    async def reach(viewer, clustered):
        async for message in viewer:
            if json.loads(message)["clustered"] == clustered:
                return message

    async def scenario():
        one, other, slow = viewers = [feed.updates(stream) for _ in range(3)]
        async with aclosing(one), aclosing(other), aclosing(slow), asyncio.timeout(20):
            for viewer in viewers:
                await reach(viewer, 21)
            for day in (7, 8):
                waiting = asyncio.gather(reach(one, day + 15), reach(other, day + 15))
                await add_day(day)
                first, second = await waiting
                assert first is second
                assert "whole" not in json.loads(first)
            caught_up = json.loads(await anext(slow))
        assert (caught_up["whole"], len(caught_up["history"])) == (True, 3)
        assert not feed._feeds

    asyncio.run(scenario())


@pytest.mark.django_db
def test_the_time_slider_refuses_what_it_cannot_draw(admin_client):
    stream = small_fleet()
    url = f"/streams/{stream.name}/horizon/"
    assert "No day has a shape" in admin_client.get(url).json()["error"]
    for name, value in (("k", 0), ("k", 51), ("days", 0), ("end", "today")):
        assert admin_client.get(url, {name: value}).json()["error"].startswith(name)
