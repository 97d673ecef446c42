from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand

from gridclust.celery import QUEUES, app


class Command(BaseCommand):
    help = "Run only the Celery worker of one queue."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("queue", choices=QUEUES)

    def handle(self, *args: Any, queue: str, **options: Any) -> None:
        app.worker_main(
            [
                *("--quiet", "worker", f"--queues={queue}", f"--hostname={queue}@%h"),
                *("--without-gossip", "--without-mingle", "--without-heartbeat"),
            ]
        )
