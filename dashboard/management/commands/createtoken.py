from argparse import ArgumentParser
from typing import Any

from dashboard.management.base import StreamCommand
from metering.models import Token


class Command(StreamCommand):
    help = "Print a new token, which can send to and read one stream."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--label", default="", help="whose it is, for the admin's list")

    def handle(self, *args: Any, **options: Any) -> None:
        self.stdout.write(Token.objects.issue(self.stream, options["label"][:100])[1])
