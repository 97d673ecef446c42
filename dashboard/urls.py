from django.urls import include, path

from dashboard.api import monitoring, openapi, streams

urlpatterns = [
    path("healthz", monitoring.healthz),
    path("metrics", monitoring.metrics),
    path("api/openapi.json", openapi.serve, name="openapi"),
    path("api/streams/<slug:name>/", streams.status, name="api-status"),
    path("api/streams/<slug:name>/readings/", streams.readings, name="api-readings"),
    path("streams/<slug:name>/", include("dashboard.corrections.urls")),
    path("streams/<slug:name>/import/", include("dashboard.imports.urls")),
    path("streams/<slug:name>/", include("dashboard.planning.urls")),
    path("streams/<slug:name>/", include("dashboard.weather.urls")),
    path("streams/<slug:name>/tariffs/", include("dashboard.tariffs.urls")),
    path("streams/<slug:name>/exceptions/", include("dashboard.worklist.urls")),
    path("", include("dashboard.managing.urls")),
    path("", include("dashboard.pages.urls")),
    path("", include("dashboard.live.urls")),
    path("", include("dashboard.analyses.urls")),
]
