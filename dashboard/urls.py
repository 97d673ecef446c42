from importlib.util import find_spec

from django.urls import include, path

from dashboard.api import monitoring, streams

urlpatterns = [
    path("healthz", monitoring.healthz),
    path("metrics", monitoring.metrics),
    path("api/streams/<slug:name>/", streams.status, name="api-status"),
    path("api/streams/<slug:name>/readings/", streams.readings, name="api-readings"),
]
for prefix, package in [
    ("streams/<slug:name>/import/", "dashboard.imports"),
    ("", "dashboard.pages"),
    ("", "dashboard.live"),
    ("", "dashboard.analyses"),
]:
    if find_spec(package) and find_spec(f"{package}.urls"):
        urlpatterns.append(path(prefix, include(f"{package}.urls")))
