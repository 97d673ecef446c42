from django.contrib.auth.views import LoginView, LogoutView
from django.urls import path

from dashboard.pages import streams

urlpatterns = [
    path("", streams.streams, name="streams"),
    path("login/", LoginView.as_view(template_name="dashboard/login.html"), name="login"),
    path("logout/", LogoutView.as_view(), name="logout"),
    path("streams/<slug:name>/shapes/", streams.streams, name="shapes"),
    path("streams/<slug:name>/shapes/<int:number>/", streams.streams, name="shape"),
]
