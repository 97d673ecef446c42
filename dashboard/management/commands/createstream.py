from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand, CommandError

from dashboard.access import record
from dashboard.managing.forms import StreamForm
from metering.models import Stream

_FIELDS = ("name", "timezone", "country", "clusters", "slots", "normalisation", "half_life_days")


class Command(BaseCommand):
    help = "Create a stream: one fleet of meters with its settings."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        usual = Stream()
        parser.add_argument("name", metavar="NAME", help="letters, digits, - and _")
        parser.add_argument(
            "--timezone", required=True, metavar="ZONE", help="where days are cut: Europe/Zurich"
        )
        parser.add_argument(
            "--country", default="", metavar="CODE", help="for public holidays: CH, or GB-ENG"
        )
        for flag, field, kind, text in (
            ("--clusters", "clusters", int, "the number of live shapes"),
            ("--slots", "slots", int, "24, 48 or 96 points in a profile"),
            ("--normalisation", "normalisation", str, "sum, peak, zscore or none"),
            ("--half-life", "half_life_days", int, "the age in days at which a day counts half"),
        ):
            default = getattr(usual, field)
            parser.add_argument(
                flag, dest=field, type=kind, default=default, help=f"{text} (default: {default})"
            )

    def handle(self, *args: Any, **options: Any) -> None:
        form = StreamForm({field: options[field] for field in _FIELDS})
        if not form.is_valid():
            faults = (f"{field}: {texts[0]}" for field, texts in form.errors.items())
            raise CommandError(" ".join(faults))
        stream = form.save()
        record(None, stream, "created", "the stream")
        self.stdout.write(f"Created the stream {stream}.")
