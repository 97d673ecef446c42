"""Imports files into meter-days."""

from collections.abc import Callable, Sequence
from contextlib import closing
from itertools import chain, islice
from typing import TextIO

import numpy as np
from django.db import transaction

from metering.importing.accounting import ReceiptBuilder
from metering.importing.checks import Checks
from metering.importing.formats.layout import Sample
from metering.importing.formats.options import Options
from metering.importing.formats.sources import Source
from metering.importing.layouts import known_to
from metering.importing.receipt import Receipt
from metering.ingest import inbox
from metering.models import Import, Stream, Upload
from metering.progress import StepProgress
from metering.readings import Readings
from metering.store.forget import pack_keys
from metering.store.merge import merge_file
from metering.store.totals import change_since, read_totals


def import_files(
    stream: Stream,
    sources: Sequence[Source],
    options: Options,
    *,
    dry_run: bool = False,
    rejects: TextIO | None = None,
    progress: StepProgress = lambda doing, done: None,
    watch: Callable[[Readings], None] = lambda readings: None,
    sampled: Callable[[Sample | None], None] = lambda sample: None,
    who: str = "",
    upload: Upload | None = None,
    recall: bool = True,
) -> Receipt:
    """Store all the files in one commit, or none; a later file corrects an earlier one.

    A dry run does the same work and rolls it back. `rejects` gets the rejected lines as CSV,
    `watch` the valid readings, and `sampled` each table's layout. `who` and `upload` go into the
    import's record. `recall` lets the answers for earlier files stand for these.
    """
    known = known_to(stream, recall=recall)
    builder = ReceiptBuilder(stream, known, rejects, sampled)
    checks = Checks(stream, options, known)
    with closing(builder.parts(sources, options, progress)) as parts:
        first = iter([*islice(parts, 1)])  # reads the files, while frames are still being merged
        with inbox.importing(stream), transaction.atomic():
            names = [source.name for source in sources]
            record = Import.objects.create(stream=stream, who=who, files=names, upload=upload)
            before, keys = read_totals(stream.pk), [np.zeros(0, np.int64)]
            for part in chain(first, parts):
                checks.before(part.file, part.readings)
                merged = merge_file(stream, part.readings, record.pk)
                keys.append(merged.keys)
                builder.accept(part, merged.outcomes)
                checks.after(merged.outcomes.counts())
                watch(part.readings)
            for headings, settled in builder.remember.items():
                stream.import_settings.create(record=record, headings=headings, options=settled)
            builder.receipt.effect = change_since(stream.pk, before)
            receipt = builder.close()
            checks.finish(receipt)
            receipt.dry_run = dry_run
            if dry_run or receipt.failed:
                transaction.set_rollback(True)
            else:
                receipt.id = record.pk
                record.receipt, record.keys = receipt.as_json(), pack_keys(np.concatenate(keys))
                record.save()
    return receipt
