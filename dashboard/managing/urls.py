from django.contrib.auth.views import LogoutView
from django.urls import include, path

from dashboard.managing import account, members, streams, tokens, trail

settings = [
    path("", streams.settings, name="stream-settings"),
    path("delete-meter/", streams.delete_meter, name="delete-meter"),
    path("members/", members.members, name="members"),
    path("members/change/", members.change, name="member-change"),
    path("members/new-account/", members.new_account, name="member-account"),
    path("tokens/", tokens.tokens, name="tokens"),
    path("tokens/<int:pk>/revoke/", tokens.revoke, name="token-revoke"),
    path("audit/", trail.trail, name="audit"),
    path("audit.csv", trail.export, name="audit-export"),
]
urlpatterns = [
    path("login/", account.Login.as_view(), name="login"),
    path("logout/", LogoutView.as_view(), name="logout"),
    path("password/", account.PasswordChange.as_view(), name="password"),
    path("new-stream/", streams.create, name="stream-new"),
    path("streams/<slug:name>/settings/", include(settings)),
]
