from django.conf import settings
from django.contrib import admin
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.urls import include, path, reverse
from django.views.generic import RedirectView

from gridclust import errors, static


@login_not_required
def admin_login(request: HttpRequest) -> HttpResponse:
    """Send the admin's visitors to the one login page."""
    if request.user.is_authenticated and not request.user.is_staff:
        raise PermissionDenied
    return redirect_to_login(request.GET.get("next") or reverse("admin:index"), settings.LOGIN_URL)


admin.autodiscover()
handler500 = errors.server_error
urlpatterns = [
    path("static/<path:name>", static.serve),
    path("admin/login/", admin_login),
    path("admin/password_change/", RedirectView.as_view(pattern_name="password")),
    path("admin/", admin.site.urls),
    path("", include("dashboard.urls")),
]
