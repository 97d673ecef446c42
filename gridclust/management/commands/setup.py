from typing import Any

from django.conf import settings
from django.core.management import BaseCommand

from gridclust.stack.accounts import login_hint, set_up_database


class Command(BaseCommand):
    help = "Migrate the database and print the first login, for a stack started without `up`."
    requires_system_checks = []

    def handle(self, *args: Any, **options: Any) -> None:
        set_up_database(settings.HOME)
        self.stdout.write(login_hint(settings.HOME))
