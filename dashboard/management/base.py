from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand, CommandError

from metering.models import Stream


class StreamCommand(BaseCommand):
    """A command whose first argument names a stream, which `handle` finds in `self.stream`."""

    requires_system_checks = []
    stream: Stream

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", metavar="NAME", help="the stream")

    def execute(self, *args: Any, **options: Any) -> Any:
        try:
            self.stream = Stream.objects.get(name=options["name"])
        except Stream.DoesNotExist:
            known = ", ".join(Stream.objects.values_list("name", flat=True)[:20])
            hint = f"The streams are: {known}." if known else "Make one with createstream."
            raise CommandError(f"There is no stream named {options['name']!r}. {hint}") from None
        return super().execute(*args, **options)
