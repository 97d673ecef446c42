from django.urls import path

from dashboard.imports import views

urlpatterns = [
    path("", views.start, name="import"),
    path("attributes/", views.attributes, name="import-attributes"),
    path("<uuid:pk>/", views.detail, name="upload"),
    path("<uuid:pk>/progress/", views.progress, name="upload-progress"),
    path("<uuid:pk>/rejected.csv", views.rejected, name="upload-rejected"),
]
