"""Findings joined with what people have done about them, and the changes that they can make."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from django.contrib.auth.models import User
from django.db import transaction

from metering.localtime import from_date, to_date
from metering.models import Stream
from reports.models import Entry, RetiredMeter
from reports.worklist.findings import FINDING, OF_READINGS, FindingKind, finding_keys

RETIRED = "retired"  # in place of the status, for every entry of a retired meter
TO_DO = (Entry.Status.OPEN.value, Entry.Status.CHECKING.value)
STATUSES = (*Entry.Status.values, RETIRED)
SAME_STEP_DAYS = 14  # more days can move the date of a level change by this much
# How long a fault that was called fixed may seem to go on, as its end takes days to show.
GRACE_DAYS = {FindingKind.LEVEL_CHANGED: 14, FindingKind.FITS_NO_SHAPE: 14, FindingKind.PATCHY: 7}


def to_json(finding: np.void) -> dict[str, Any]:
    values = {name: finding[name].tolist() for name in FINDING.names or ()}
    return {name: value for name, value in values.items() if value == value}  # JSON has no NaN


def from_json(values: dict[str, Any]) -> np.void:
    return np.array([tuple(values.get(name, np.nan) for name in FINDING.names or ())], FINDING)[0]


def is_new_evidence(finding: np.void, entry: Entry) -> bool:
    """Whether a finding shows more than was known when its entry was closed."""
    known, kind = from_json(entry.finding), finding["kind"]
    fixed = entry.status == Entry.Status.FIXED
    if kind in OF_READINGS:
        more = finding["days"] > known["days"] or not (
            known["first"] <= finding["first"] and finding["last"] <= known["last"]
        )
        worse = abs(finding["measure"]) >= 2 * abs(known["measure"])
        # More of a habit that was accepted, such as a generator's, is nothing new.
        habit = kind == FindingKind.NEGATIVE and known["ongoing"] and not fixed
        return bool(worse or (more and not habit))
    if kind == FindingKind.LEVEL_CHANGED:
        another = finding["first"] > known["first"] + SAME_STEP_DAYS
    else:
        another = finding["first"] > known["last"]
    goes_on = finding["ongoing"] and (
        finding["last"] >= from_date(entry.as_of) + GRACE_DAYS.get(kind, 3)
    )
    return bool(another or (fixed and goes_on))


@dataclass(frozen=True)
class Worklist:
    """A row for each finding, in rank order, and then for each entry whose fault has gone."""

    findings: np.ndarray
    found: int  # how many of them the scan found
    status: np.ndarray  # one of STATUSES
    entries: dict[int, Entry]  # by row, for those that someone has acted on
    reopened: set[int]  # rows that were closed, and have new evidence

    @classmethod
    def of(cls, stream: Stream, findings: np.ndarray) -> Self:
        stored = list(stream.entries.select_related("owner").order_by("-id"))
        retired = list(stream.retired.values_list("meter", flat=True))
        named = stream.meters.filter(name__in={*retired, *(entry.meter for entry in stored)})
        numbers = dict(named.values_list("name", "number"))
        keys = finding_keys(findings["meter"], findings["kind"])
        rows = dict(zip(keys.tolist(), range(len(keys)), strict=True)) if stored else {}
        entries, gone = {}, list[np.void]()
        for entry in (each for each in stored if each.meter in numbers):
            row = rows.get(int(finding_keys(np.array(numbers[entry.meter]), np.array(entry.kind))))
            if row is None:
                row = len(findings) + len(gone)
                now = {"meter": numbers[entry.meter], "ongoing": False}
                gone.append(from_json(entry.finding | now))
            entries[row] = entry
        every = np.concatenate([findings, np.array(gone, FINDING)])
        status, reopened = np.full(len(every), Entry.Status.OPEN.value, "U11"), set()
        for row, entry in entries.items():
            closed = entry.status not in TO_DO
            if closed and row < len(findings) and is_new_evidence(every[row], entry):
                reopened.add(row)
            else:
                status[row] = entry.status
        status[np.isin(every["meter"], [numbers[m] for m in retired if m in numbers])] = RETIRED
        return cls(every, len(findings), status, entries, reopened)

    def row_of(self, meter: int, kind: FindingKind) -> int | None:
        rows = np.flatnonzero((self.findings["meter"] == meter) & (self.findings["kind"] == kind))
        return int(rows[0]) if len(rows) else None

    @property
    def to_do(self) -> np.ndarray:
        return np.isin(self.status, TO_DO)


@transaction.atomic
def change(
    stream: Stream,
    meter: str,
    finding: np.void,
    as_of: int,
    who: str,
    *,
    status: str = "",
    owner: tuple[User | None] | None = None,
    text: str = "",
    done: Iterable[str] = (),
) -> Entry:
    """Set what is given, leave the rest, and add a line to the entry's history.

    `owner` holds the new owner, or None for nobody. `done` is whatever else was done with it.
    """
    seen = {"finding": to_json(finding), "as_of": to_date(as_of)}
    entry, _ = Entry.objects.select_for_update().get_or_create(
        stream=stream, meter=meter, kind=int(finding["kind"]), defaults=seen
    )
    changes = list(done)
    if entry.status not in TO_DO and is_new_evidence(finding, entry):
        changes.insert(0, "Reopened on new evidence")
        entry.status = Entry.Status.OPEN
    if entry.status in TO_DO or status not in ("", entry.status):
        entry.finding, entry.as_of = to_json(finding), to_date(as_of)
    if status not in ("", entry.status):
        changes.append(f"Status set to {status}")
        entry.status = status
    if owner and owner[0] != entry.owner:
        [entry.owner] = owner
        changes.append(f"Given to {entry.owner.get_username() if entry.owner else 'nobody'}")
    entry.save()
    if changes or text:
        entry.notes.create(who=who, change=". ".join(changes), text=text)
    return entry


def set_retired(stream: Stream, meter: str, retired: bool) -> bool:
    """Say whether that changed anything."""
    if retired:
        return RetiredMeter.objects.get_or_create(stream=stream, meter=meter)[1]
    return bool(stream.retired.filter(meter=meter).delete()[0])


def forget_meter(stream: Stream, meter: str) -> bool:
    """Remove a meter's entries, their notes and its retirement; say whether it had any."""
    removed, _ = stream.entries.filter(meter=meter).delete()
    return set_retired(stream, meter, False) or bool(removed)
