"""Static files, headers, login limits, and running behind a TLS proxy."""

import gzip
import subprocess
import sys
from contextlib import contextmanager
from http.client import HTTPConnection
from urllib.parse import urlencode

import pytest
from django.urls import reverse

from gridclust.stack.ports import LOOPBACK, free_port, is_listening
from gridclust.testing import wait_for

PUBLIC_HOST = "load.example.org"


def test_plotly_is_served_compressed_without_a_login_and_then_from_the_browsers_cache(client):
    first = client.get("/static/plotly/plotly.min.js", headers={"Accept-Encoding": "gzip"})
    assert first["Content-Type"] == "text/javascript"
    assert b"plotly.js v" in gzip.decompress(first.content)[:100]
    again = client.get("/static/plotly/plotly.min.js", headers={"If-None-Match": first["ETag"]})
    assert again.status_code == 304


@pytest.mark.parametrize("name", ["missing.css", "plotly/widgetbundle.js", "admin/../../apps.py"])
def test_only_static_files_are_served(client, name):
    assert client.get(f"/static/{name}").status_code == 404


def test_the_admin_uses_the_one_login_page(client):
    response = client.get("/admin/auth/user/", follow=True)
    assert response.redirect_chain[-1][0] == f"{reverse('login')}?next=/admin/auth/user/"
    assert "default-src 'self'" in response["Content-Security-Policy"]


def test_a_user_who_is_not_staff_is_refused_the_admin(client, django_user_model):
    client.force_login(django_user_model.objects.create(username="analyst"))
    assert client.get("/admin/", follow=True).status_code == 403


@contextmanager
def web_server(stack, **variables):
    port = free_port()
    command = [sys.executable, "-m", "gridclust", "serve", "--port", str(port)]
    with subprocess.Popen(command, env=stack.environment | variables) as server:
        try:
            wait_for(lambda: is_listening(port))
            yield port
        finally:
            server.terminate()


def log_in(port, username, password, headers):
    token = "x" * 32
    form = {"username": username, "password": password, "csrfmiddlewaretoken": token}
    headers |= {"Cookie": f"csrftoken={token}", "Content-Type": "application/x-www-form-urlencoded"}
    client = HTTPConnection(LOOPBACK, port)
    client.request("POST", reverse("login"), urlencode(form), headers)
    with client.getresponse() as response:
        return response


def test_behind_a_proxy_five_failed_logins_lock_out_only_that_visitor(stack):
    def visitor(address):
        forwarded = {"X-Forwarded-For": address, "X-Forwarded-Proto": "https"}
        return forwarded | {"Host": PUBLIC_HOST, "Origin": f"https://{PUBLIC_HOST}"}

    with web_server(stack, PUBLIC_URL=f"https://{PUBLIC_HOST}") as port:
        statuses = [log_in(port, "admin", "typo", visitor("192.0.2.1")).status for _ in range(5)]
        assert statuses == [200, 200, 200, 200, 429]
        assert log_in(port, "admin", stack.password, visitor("192.0.2.1")).status == 429
        colleague = log_in(port, "admin", stack.password, visitor("192.0.2.2"))
        assert colleague.status == 302
        assert all("Secure" in cookie for cookie in colleague.headers.get_all("Set-Cookie"))
        plain = log_in(port, "admin", stack.password, {"Host": PUBLIC_HOST})
        assert plain.headers["Location"].startswith(f"https://{PUBLIC_HOST}/")


def test_without_a_proxy_a_forwarded_address_is_ignored(stack):
    tries = [log_in(stack.port, "x", "typo", {"X-Forwarded-For": f"192.0.2.{n}"}) for n in range(5)]
    assert tries[-1].status == 429


def test_djangos_deployment_check_is_clean_behind_a_tls_proxy(stack):
    done = subprocess.run(
        [*stack.program, "check", "--deploy", "--fail-level", "WARNING"],
        env=stack.environment | {"PUBLIC_URL": f"https://{PUBLIC_HOST}"},
        capture_output=True,
        text=True,
    )
    assert "no issues (0 silenced)" in done.stdout, done.stderr


def test_only_someone_logged_in_may_send_a_large_body(stack):
    def post(headers):
        client = HTTPConnection(LOOPBACK, stack.port)
        client.request("POST", "/admin/", (bytes(2**20) for _ in range(33)), headers)
        with client.getresponse() as response:
            return response.status

    assert post({}) == post({"Cookie": "sessionid=expiredlongago"}) == 413
    _, cookies = stack.log_in()
    assert post({"Cookie": f"sessionid={cookies['sessionid']}"}) == 403  # For want of a CSRF token.
