"""Nothing but the health check, the login page and static files answers a stranger."""

import re

import pytest
from django.contrib.admindocs.views import extract_views_from_urlpatterns, simplify_regex
from django.urls import get_resolver

from tests.sending import new_stream

OPEN = ("/healthz", "/login/", "/static/")


@pytest.mark.django_db
@pytest.mark.parametrize("method", ["get", "post"])
def test_every_route_needs_a_login_or_a_token(client, method):
    stream = new_stream()
    routes = {
        simplify_regex(pattern)
        for _, pattern, *_ in extract_views_from_urlpatterns(get_resolver().url_patterns)
    }
    assert len(routes) > 30
    for route in sorted(routes):
        url = re.sub("<.*?>", "1", route.replace("<slug:name>", stream.name))
        if not url.startswith(OPEN):
            response = getattr(client, method)(url)
            to_login = response.status_code == 302 and "login/" in response.url
            assert to_login or response.status_code in (401, 404), url
            assert response.status_code != 404 or not response.wsgi_request.resolver_match, url
