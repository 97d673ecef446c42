"""Keeping the result of a report's scan, so that pages and their exports need not scan again."""

import hashlib
import io
from typing import TypeVar

import msgspec
import numpy as np
from django.db import transaction
from django.db.models import QuerySet
from django.db.models.functions import Now

from metering.models import Stream, Totals
from metering.store.days import BLOCK_METERS
from metering.store.reading import has_more_blocks, revisions
from metering.store.sql import consistent, cursor
from reports import partial_sums
from reports.base import Report
from reports.models import StoredReport

R = TypeVar("R", bound=Report)

FORMAT_VERSION = 2
# For each stream. An outdated report stays a while for the pages that still show it.
KEPT_CURRENT, KEPT_OUTDATED, KEPT_BYTES = 40, 20, 2**30
# A scan of this many values takes about a quarter of a second. Reading a block counts as 500.
QUICK_VALUES, BLOCK_VALUES = 5_000_000, 500
UPDATE_FACTOR = 4  # how much longer a person waits for kept sums to be brought up to date


def digest(*parts: object) -> str:
    return hashlib.sha256(msgspec.json.encode(parts, enc_hook=str, order="sorted")).hexdigest()


def key(report: Report) -> str:
    """Stands for what was asked, whatever the stream holds."""
    return digest(report.stream.pk, report.name, report.scan_filter, _scan_parameters(report))


def _scan_parameters(report: Report) -> list[object]:
    return [report.parameters[name] for name in report.scan_parameters]


def _centres(report: Report) -> list[tuple[int, list[float]]]:
    return [(shape.number, shape.centre) for shape in report.shape_set.shapes]


def _inputs(report: Report) -> str:
    """Stands for all that the scan reads, but for the readings."""
    meters = report.scope.meters(report.stream)
    return digest(
        report.name,
        report.uses_shapes and report.filter.analysis,
        _centres(report),
        report.scope,
        None if meters is None else meters.tobytes(),
        report.stream.country,
        _scan_parameters(report),
        report.depends_on(),
    )


def _revisions(report: Report) -> np.ndarray:
    """Of each block on the dates in scope."""
    return revisions(report.stream, report.scope.first, report.scope.last)[1]


def _quick_blocks(stream: Stream) -> int:
    meters = Totals.objects.get(stream=stream).meters
    return QUICK_VALUES // (BLOCK_VALUES + min(meters, BLOCK_METERS) * stream.slots)


def _has_more_blocks(report: Report, most: int) -> bool:
    return has_more_blocks(report.stream, most, report.scope.first, report.scope.last)


def is_quick(report: Report) -> bool:
    """Whether a person would rather wait for it than see an older one."""
    most = _quick_blocks(report.stream)
    if not _has_more_blocks(report, most):
        return True
    parts = report.partial_sums() if report.stream.partial_sums.exists() else None
    if not parts or parts.blocks_to_read == len(parts.keys):
        return False
    # Adding up a block's kept sums takes about a twentieth as long as reading it.
    return parts.blocks_to_read + len(parts.keys) / 20 <= UPDATE_FACTOR * most


def hold_shapes(report: Report) -> None:
    """Live shapes shift with every batch, which alone would void every kept sum. So a large report
    goes on scoring against its last result's centres, for as long as they are near."""
    live = report.uses_shapes and not report.analysis
    if live and _has_more_blocks(report, _quick_blocks(report.stream)):
        report.held = readable(report.stream).filter(asked=key(report)).first()
        report.look()


def readable(stream: Stream) -> QuerySet[StoredReport]:
    """Newest first."""
    return stream.reports.filter(format=FORMAT_VERSION).order_by("-id")


def current(report: Report) -> StoredReport | None:
    """A stored result that a new scan would only repeat."""
    version = Totals.objects.get(stream=report.stream).version
    stored = readable(report.stream).filter(inputs=_inputs(report)).first()
    if stored and stored.version < version:
        now = _revisions(report)
        if len(now) != stored.blocks or (now > stored.version).any():
            return None
        stored.version = version  # only other dates have changed
    return stored and _used(stored)


def previous(report: Report) -> StoredReport | None:
    stored = readable(report.stream).filter(asked=key(report)).first()
    return stored and _used(stored)


def build(report: Report) -> StoredReport:
    with consistent():
        # While executors read, this transaction only waits.
        cursor().execute("SET LOCAL idle_in_transaction_session_timeout = 0")
        report.look()
        stored = StoredReport(
            stream=report.stream,
            analysis=report.analysis,
            name=report.name,
            format=FORMAT_VERSION,
            asked=key(report),
            inputs=_inputs(report),
            version=Totals.objects.get(stream=report.stream).version,
            blocks=len(_revisions(report)),
            scope=report.scope.to_json(),
            centres=_centres(report),
        )
        arrays = report.compute()
    stored.size = sum(array.nbytes for array in arrays.values())
    with transaction.atomic():
        stored.save()
        for name, array in arrays.items():
            np.save(file := io.BytesIO(), array, allow_pickle=False)
            cursor().execute(
                "INSERT INTO reports_storedarray (report_id, name, data) VALUES (%s, %s, %b)",
                (stored.pk, name, file.getbuffer()),
            )
    _evict(report.stream)
    partial_sums.evict(report.stream)
    return stored


def fill(report: R) -> R:
    """Give a report an up-to-date result, however long that takes."""
    return report.use(current(report) or build(report))


def _used(stored: StoredReport) -> StoredReport:
    StoredReport.objects.filter(pk=stored.pk).update(used_at=Now(), version=stored.version)
    return stored


def _evict(stream: Stream) -> None:
    rows = list(stream.reports.order_by("-used_at", "-id").values_list("id", "asked", "size"))
    newest = {asked: pk for pk, asked, _ in sorted(rows)}
    latest = [row for row in rows if newest[row[1]] == row[0]]
    outdated = [row for row in rows if newest[row[1]] != row[0]]
    doomed, total = latest[KEPT_CURRENT:] + outdated[KEPT_OUTDATED:], 0
    for place, row in enumerate(latest[:KEPT_CURRENT] + outdated[:KEPT_OUTDATED]):
        total += row[2]
        if total > KEPT_BYTES and place >= 2:  # huge ones must not push each other out in turn
            doomed.append(row)
    if doomed:
        StoredReport.objects.filter(pk__in=[row[0] for row in doomed]).delete()
