from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import CommandError

from dashboard.access import record
from dashboard.management.base import StreamCommand
from dashboard.management.files import read_layout
from metering.importing.formats.layout import Layout
from metering.importing.formats.options import FormatError, quoted
from metering.importing.layouts import keep_layout


class Command(StreamCommand):
    help = "List the file layouts that a stream keeps, or print, set or delete one."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("layout", nargs="?", metavar="LAYOUT", help="its name")
        change = parser.add_mutually_exclusive_group()
        change.add_argument("--set", type=Path, metavar="FILE", help="keep this layout file")
        change.add_argument("--delete", action="store_true")

    def handle(self, *args: Any, layout: str | None, **given: Any) -> None:
        if layout is None:
            if given["set"] or given["delete"]:
                raise CommandError("Give the layout's name.")
            for each in self.stream.layouts.all():
                self.stdout.write(f"{each.name}\t{Layout.from_json(each.layout).summary}")
        elif given["set"]:
            try:
                self.stdout.write(keep_layout(self.stream, layout, read_layout(given["set"])))
            except FormatError as error:
                raise CommandError(str(error)) from None
            record(None, self.stream, "saved", f"the layout {layout}")
        elif not (kept := self.stream.layouts.filter(name=layout).first()):
            raise CommandError(f"The stream keeps no layout named {quoted(layout)}.")
        elif given["delete"]:
            kept.delete()
            record(None, self.stream, "deleted", f"the layout {layout}")
            self.stdout.write(f"Deleted the layout {quoted(layout)}.")
        else:
            self.stdout.write(Layout.from_json(kept.layout).as_text())
