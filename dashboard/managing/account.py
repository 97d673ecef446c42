"""Logging in, and one's own password."""

from django.contrib import messages
from django.contrib.auth.views import LoginView, PasswordChangeView
from django.contrib.messages.views import SuccessMessageMixin
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse, reverse_lazy


class Login(LoginView):
    template_name = "dashboard/login.html"
    redirect_authenticated_user = True


class PasswordChange(SuccessMessageMixin, PasswordChangeView):
    template_name = "access/password.html"
    success_url = reverse_lazy("streams")
    success_message = "Your password is changed, and your other logins have ended."


def stale_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    """For a failed CSRF check, as when a form was opened before another tab logged in."""
    if request.path == reverse("login") and request.user.is_authenticated:
        messages.info(request, f"You are already logged in, as {request.user.get_username()}.")
        return redirect(Login(request=request).get_success_url())
    return render(request, "access/stale_form.html", {"reason": reason}, status=403)
