from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import CommandError

from dashboard.access import caller, record
from dashboard.management.files import FileCommand
from metering.importing.formats.layout import Layout, Sample
from metering.importing.formats.options import AmbiguousError, FormatError


class Command(FileCommand):
    help = "Import meter-data files: tables, NEM12, Green Button, MSCONS or CMEP; also zipped."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
        parser.add_argument(
            "--dry-run", action="store_true", help="show the receipt; store nothing"
        )
        parser.add_argument(
            "--save-layout", type=Path, metavar="FILE", help="write the table's layout here"
        )
        parser.add_argument(
            "--keep-layout", metavar="NAME", help="keep the layout for the stream's later files"
        )

    def handle(self, *args: Any, **given: Any) -> None:
        from metering.importing.formats.sources import Source
        from metering.importing.layouts import check_name, keep_layout
        from metering.importing.storing import import_files

        path, name = given["save_layout"], given["keep_layout"]
        if path and path.resolve() in (file.resolve() for file in given["files"]):
            raise CommandError(f"--save-layout would overwrite {path}, which is being read.")
        samples: dict[str, Sample] = {}

        def sampled(sample: Sample | None) -> None:
            if (path or name) and not (sample and {*samples} <= {sample.signature}):
                raise FormatError("A layout can be saved only from tables with the same headings.")
            if sample and sample.signature not in samples:
                samples[sample.signature] = sample
                _save(sample.layout, path)

        sources = [Source(file.name, file) for file in given["files"]]
        with self.reading(given, given["files"]) as (rejects, progress):
            if name is not None:
                check_name(self.stream, name)
            try:
                receipt = import_files(
                    self.stream,
                    sources,
                    self.file_options(given),
                    dry_run=given["dry_run"],
                    rejects=rejects,
                    progress=progress,
                    sampled=sampled,
                    who=caller(None),
                )
            except AmbiguousError as error:
                if not (path and error.sample) or path.exists():
                    raise
                _save(error.sample.layout, path)
                raise CommandError(f"{error} Or complete {path}, and give --layout.") from None
            if name and samples and receipt.id:
                [sample] = samples.values()
                receipt.interpretation.append(keep_layout(self.stream, name, sample.layout))
                record(None, self.stream, "saved", f"the layout {name}")
        if receipt.id:
            from workers.tasks.live import nudge

            nudge(self.stream.pk)
            record(None, self.stream, "imported", ", ".join(source.name for source in sources))
        dry = "Dry run, so nothing is stored. " if receipt.dry_run else ""
        self.show(receipt, dry + receipt.balance(), given)


def _save(layout: Layout, path: Path | None) -> None:
    try:
        if path:
            path.write_text(layout.as_text(), "utf-8")
    except OSError as error:
        raise CommandError(f"Cannot write {path}: {error.strerror}.") from None
