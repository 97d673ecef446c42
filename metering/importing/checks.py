"""Checks on an import's result, before it is committed. Each stops it with a question."""

import re
from collections import defaultdict
from dataclasses import dataclass
from datetime import date

import numpy as np

from metering.importing.formats.layout import Known
from metering.importing.formats.options import AmbiguousError, Options, counted, listed, quoted
from metering.importing.formats.parsed import Parsed
from metering.importing.receipt import OUTRANKED, Receipt
from metering.localtime import local_dates, to_date
from metering.models import Stream
from metering.readings import Readings
from metering.store import reading

MOST_REJECTED, FEW_VALUES = 0.1, 12  # a share of the values; fewer than this are no pattern
MOST_REPLACED = 0.25  # of a meter's stored values, by a file that names no meter
CHECKED_METERS = 200  # of each file, against the registers that are stored
COMPARED_DATES = 15

_COPY = re.compile(r"(?i)(?: ?\(\d{1,3}\)|[ _-]+(?:copy|kopie|copie|copia)(?: \d+)?)+$")


class StoppedError(AmbiguousError):
    """The files were read, and `receipt` says what storing them would have done."""

    receipt: Receipt | None = None


@dataclass
class _Overlap:
    """Counts of a file's values, and of those that agree or differ with stored ones."""

    values: int = 0
    same: int = 0
    different: int = 0


class Checks:
    """Stops an import whose result looks like a mistake, before it is committed.

    Call `before` and `after` around the storing of each part of a file, and then `finish`.
    """

    def __init__(self, stream: Stream, options: Options, known: Known) -> None:
        self.stream, self.options, self.known = stream, options, known
        self._file: Parsed | None = None
        self._overlap, self._outranked = _Overlap(), 0
        self._verdicts: dict[str, bool] = {}  # whether each passed
        self._had_meters = stream.meters.exists()
        # The new meters that are named after their files, and some of their dates.
        self._named: dict[str, tuple[str, list[date]]] = {}

    def before(self, file: Parsed, readings: Readings) -> None:
        if file is self._file:
            return
        self._close_file()
        self._file, self._overlap = file, _Overlap()
        self._require_one_id(file)
        if file.unsure_meter and not self.options.meter_from_name:
            self._note_named_meter(file, readings)
        if self._had_meters and not self.options.add_registers:
            self._require_same_registers(file, readings)

    def after(self, counts: list[int]) -> None:
        """Takes how many of the part's readings had each `Outcome`."""
        from metering.store.outcomes import Outcome  # brings Numba, which `replay` can do without

        self._overlap.values += sum(counts)
        self._overlap.same += counts[Outcome.DUPLICATE]
        self._overlap.different += counts[Outcome.CORRECTED] + counts[Outcome.OUTRANKED]
        self._outranked += counts[Outcome.OUTRANKED]

    def finish(self, receipt: Receipt) -> None:
        """Also adds to the receipt how the values compare with the files' own totals."""
        try:
            self._require_few_rejects(receipt)
            self._close_file(excused=receipt.rejected > self._outranked)
            if self._had_meters:
                self._require_no_twins()
        except StoppedError as error:
            error.receipt, receipt.dry_run = receipt, True
            raise
        for sentence, passed in self._verdicts.items():
            (receipt.interpretation if passed else receipt.warnings).append(sentence)

    def _stop(self, name: str = "", **question: str) -> StoppedError:
        error = StoppedError(**question)
        if self._file:
            error.file, error.sample = name or self._file.name, self._file.sample
        return error

    def _stored(self, names: list[str]) -> set[str]:
        return set(self.stream.meters.filter(name__in=names).values_list("name", flat=True))

    def _close_file(self, *, excused: bool = False) -> None:
        """`excused` says that values were rejected, which the file's totals may include."""
        if not (file := self._file):
            return
        overlap = self._overlap
        replaces = overlap.different > MOST_REPLACED * (overlap.same + overlap.different)
        unsure = file.unsure_meter and not self.options.meter_from_name
        if unsure and replaces and overlap.values >= FEW_VALUES:
            raise self._stop(
                meter=f"The file names no meter plainly. As {quoted(file.unsure_meter)} it would "
                f"replace {counted(overlap.different, 'reading')} with other values, so it may "
                "be another meter's."
            )
        for verdict in file.verdicts():
            if verdict.failed_share > 0.5 and not (excused or self.options.allow_mismatch):
                raise self._stop(allow_mismatch=verdict.sentence)
            named = f"{file.name}: {verdict.sentence}" if verdict.failed_share else verdict.sentence
            self._verdicts[named] = not verdict.failed_share

    def _require_one_id(self, file: Parsed) -> None:
        """A meter may be stored under its serial, or its file's name, from an earlier import."""
        stored = self._stored([*file.other_ids, *file.other_ids.values()])
        for name, alias in file.other_ids.items():
            if alias in stored and name not in stored:
                problem = (
                    f"The readings are those of {quoted(name)}, which is new, but the stream "
                    f"may already have that meter as {quoted(alias)}."
                )
                by_column = file.sample and file.sample.layout.one("meter")
                raise self._stop(**{"meter_column" if by_column else "meter": problem})

    def _note_named_meter(self, file: Parsed, readings: Readings) -> None:
        name = file.unsure_meter
        original = _COPY.sub("", name)
        stored = self._stored([name, original])
        if name in stored:
            return
        twins = [n for n in (*stored, *self._named) if n != name and _COPY.sub("", n) == original]
        if twins:
            raise self._stop(
                meter=f"The file names no meter. It may be a second download for "
                f"{quoted(twins[0])}, or a new meter, {quoted(name)}."
            )
        starts = readings.values.start
        first, last = local_dates(np.array([starts.min(), starts.max()]), self.stream.zone)
        days = {first, min(first + 1, last), (first + last) // 2, max(first, last - 1), last}
        self._named[name] = file.name, [to_date(day) for day in sorted(days)]

    def _require_no_twins(self) -> None:
        """A download under another name has the same days as a meter that was there before."""
        dates = list(dict.fromkeys(day for _, days in self._named.values() for day in days))
        names = reading.meter_names(self.stream) if dates else []
        for day in dates[:COMPARED_DATES]:
            owners = defaultdict(list)
            keys = reading.stored_keys(self.stream, day, day)
            for days in reading.read_days(self.stream, keys, "load"):
                varied = (np.abs(np.diff(days.kw, axis=1)) > 0).sum(axis=1) >= FEW_VALUES
                for meter, kw in zip(days.summary["meter"][varied], days.kw[varied], strict=True):
                    owners[hash(kw.tobytes())].append(names[meter])
            for alike in owners.values():
                new, old = ([n for n in alike if (n in self._named) == is_new] for is_new in (1, 0))
                if new and old:
                    raise self._stop(
                        self._named[new[0]][0],
                        meter=f"The file names no meter, and its readings of {day} are those of "
                        f"{quoted(old[0])}. As {quoted(new[0])} they would count twice.",
                    )

    def _require_same_registers(self, file: Parsed, readings: Readings) -> None:
        """Registers add up, so a whole beside its parts, or parts under other names, is double."""
        new: dict[tuple[str, str], set[str]] = defaultdict(set)
        old: dict[tuple[str, str], set[str]] = defaultdict(set)
        for meter, channel, register in readings.names:
            new[meter, channel].add(register)
        meters = list(dict.fromkeys(meter for meter, _ in new))[:CHECKED_METERS]
        values = readings.values
        for series in self.known.stored(meters, int(values.start.min()), int(values.start.max())):
            old[series.meter, series.channel].add(series.register)
        for key, had in old.items():
            has = new.get(key, had)
            if not has & had and ("" in has | had or min(len(has), len(had)) > 1):
                raise self._stop(
                    add_registers=f"For these dates {quoted(key[0])} already has its {key[1]} "
                    f"{_as_registers(had)}, and the file gives it {_as_registers(has)}. The two "
                    "would be added up, which is right only if they are separate loads."
                )

    def _require_few_rejects(self, receipt: Receipt) -> None:
        rejected = receipt.rejected - self._outranked
        share = rejected / max(receipt.read - receipt.blank, 1)
        much = share > 0.5 or (share > MOST_REJECTED and rejected >= FEW_VALUES)
        if much and receipt.usable and not self.options.allow_rejects:
            lines = [line for line in receipt.rejected_lines if line["reason"] != OUTRANKED]
            first = (lines or receipt.rejected_lines)[0]
            raise self._stop(
                first["file"],
                allow_rejects=f"{counted(rejected, 'value')} ({share:.0%}) would be rejected, so "
                f"nothing is stored. The first is on line {first['line']:,}: {first['reason']}.",
            )


def _as_registers(names: set[str]) -> str:
    return "as a whole" if names == {""} else f"in the registers {listed(sorted(names - {''}))}"
