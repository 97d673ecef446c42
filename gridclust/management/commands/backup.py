from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError

from gridclust.stack.backups import back_up


class Command(BaseCommand):
    help = "Save everything in the database to a file, while the stack runs."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)

    def handle(self, *args: Any, file: Path, **options: Any) -> None:
        if file.exists() and not file.is_file():
            raise CommandError(f"{file} is not a file. Give the backup a name of its own.")
        try:
            back_up(settings.DATABASE_URL, file.resolve())
        except OSError as error:
            raise CommandError(f"Cannot write {file}: {error.strerror}.") from error
        self.stdout.write(f"Saved {file} ({file.stat().st_size / 1e6:,.1f} MB).")
