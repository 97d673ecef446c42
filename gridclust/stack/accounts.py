"""Brings the database up to date, and gives a new one its first login."""

from django.contrib.auth.models import User
from django.core.management import call_command

from gridclust.home import Home

ADMIN = "admin"


def set_up_database(home: Home) -> None:
    call_command("migrate", verbosity=0, interactive=False)
    if not User.objects.exists():
        User.objects.create_superuser(ADMIN, password=_password(home))


def login_hint(home: Home) -> str:
    admin = User.objects.filter(username=ADMIN).first()
    if admin and admin.check_password(_password(home)):
        return f"Log in with username: {ADMIN}  password: {_password(home)}"
    return "Log in with your own account. `gridclust changepassword NAME` resets a password."


def _password(home: Home) -> str:
    return home.secret("admin-password", 20)
