import signal
from argparse import ArgumentParser
from contextlib import suppress
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError

from gridclust.stack.ports import free_port
from gridclust.stack.up import run_stack

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Command(BaseCommand):
    help = "Run the whole stack in the foreground, until Ctrl-C."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--port", type=int, default=8000, help="default 8000; 0 picks one")
        parser.add_argument("--spark", action="store_true", help="cluster on an embedded Spark")
        parser.add_argument("--demo", action="store_true", help="stream in a simulated fleet")

    def handle(self, *args: Any, **options: Any) -> None:
        if not 0 <= options["port"] <= 65535:
            raise CommandError("--port must be between 0 and 65535.")
        for number in STOP_SIGNALS:
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
                signal.signal(number, interrupt)
        port = options["port"] or free_port()
        with suppress(KeyboardInterrupt):
            run_stack(settings.HOME, port, with_spark=options["spark"], with_demo=options["demo"])


def interrupt(*_: object) -> None:
    for number in STOP_SIGNALS:  # A second Ctrl-C must not cut the shutdown short.
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt
