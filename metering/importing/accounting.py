"""Takes files through the readers and the validation, keeping count of every value."""

import csv
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, TextIO

import numpy as np
import polars as pl
from django.conf import settings

from metering.importing.formats.batching import ahead
from metering.importing.formats.layout import Known, Sample
from metering.importing.formats.options import FormatError, Options, quoted
from metering.importing.formats.parsed import Chunk, Parsed
from metering.importing.formats.reader import naming, read_file
from metering.importing.formats.sources import Source
from metering.importing.receipt import OUTRANKED, Receipt
from metering.ingest.validation import CONFLICT, validate
from metering.intervals import TOTAL_SECONDS, Intervals, group_bounds
from metering.localtime import DAY, local_dates, to_date
from metering.models import Stream
from metering.progress import StepProgress
from metering.readings import CHANNELS, Readings
from metering.spreadsheets import escape_formulas
from metering.store.days import distinct

if TYPE_CHECKING:
    from metering.store.outcomes import Outcomes

SHOWN_REJECTS = 20
FILES_AHEAD = 200  # each keeps its first rows in memory while it waits


@dataclass(frozen=True)
class Part:
    """Valid readings, each standing for `weight` of a file's values."""

    file: Parsed
    chunk: Chunk
    readings: Readings
    weight: int


class ReceiptBuilder:
    """Reads and validates files, and counts what becomes of each value for their receipt."""

    def __init__(
        self,
        stream: Stream,
        known: Known,
        rejects: TextIO | None = None,
        sampled: Callable[[Sample | None], None] = lambda sample: None,
    ) -> None:
        """`sampled` is given each file's first rows and layout, or None if it is no table."""
        self._sampled = sampled
        self.stream, self.known, self.receipt = stream, known, Receipt()
        self.remember: dict[str, dict[str, str]] = {}
        self._writer = csv.writer(rejects) if rejects else None
        if self._writer:
            self._writer.writerow(["file", "line", "values", "reason"])
        # For each way of reading: the first file's notes, and the names of all read that way.
        self._notes: dict[tuple[str, ...], tuple[list[str], list[str]]] = {}
        self._meters: set[str] = set()
        self._counts: Counter[str] = Counter()
        self._lengths: set[int] = set()
        self._span: list[int] = []

    def parts(
        self, sources: Sequence[Source], options: Options, progress: StepProgress
    ) -> Generator[Part, None, None]:
        """Each file in turn. The caller passes to `accept` what became of each part.

        The files are read through before the first part comes, so the caller may lock only then.
        """
        reading = storing = 0.0

        def read(number: int, share: float) -> None:
            nonlocal reading
            reading = (number + share) / len(sources)
            progress(f"Reading {sources[number].name}", (reading + storing) / 2)

        with (
            TemporaryDirectory(prefix="scratch-", dir=settings.UPLOAD_DIR) as scratch,
            closing(self._read(sources, options, Path(scratch), read)) as files,
        ):
            while group := deque(islice(files, FILES_AHEAD)):
                share = (reading - storing) / len(group)
                while group:
                    file, began, before = group.popleft(), storing, self.receipt.read
                    for chunk in _chunks(file):
                        yield from self._check(file, chunk)
                        storing = began + share * chunk.done
                        progress(f"Working through {file.name}", (reading + storing) / 2)
                    if self.receipt.read == before:
                        with naming(file.name):
                            raise FormatError("The file holds no readings of electrical energy.")

    def _read(
        self,
        sources: Sequence[Source],
        options: Options,
        scratch: Path,
        progress: Callable[[int, float], None],
    ) -> Generator[Parsed, None, None]:
        earlier = skipped = None
        for number, source in enumerate(sources):
            step = partial(progress, number)
            step(0)
            for file in read_file(source, options, self.known, scratch, step):
                if file.skipped:
                    self.receipt.warnings.append(f"{file.name} is skipped: {file.skipped}.")
                    skipped = file
                    continue
                self._sampled(file.sample)
                if earlier:
                    earlier.spill.to_disk()
                own = quoted(Source(file.name, source.path).stem)  # the meter, if none is named
                way = tuple(
                    note.replace(own, "a meter named after the file") for note in file.notes
                )
                self._notes.setdefault(way, (file.notes, []))[1].append(file.name)
                self.receipt.warnings += [
                    w for w in file.warnings if w not in self.receipt.warnings
                ]
                if file.sample and file.sample.answers:
                    self.remember[file.sample.signature] = file.sample.answers
                yield (earlier := file)
        if skipped and not earlier:
            with naming(skipped.name):
                raise FormatError(f"The file gives no readings: {skipped.skipped}.")

    def _check(self, file: Parsed, chunk: Chunk) -> Iterator[Part]:
        receipt = self.receipt
        receipt.read += int(chunk.weights.sum()) + len(chunk.rejected) + chunk.duplicates
        receipt.duplicate += chunk.duplicates
        rejects = [chunk.rejected]
        plain = (chunk.weights == 1).all()
        for weight in [1] if plain else np.unique(chunk.weights).tolist():
            checked = validate(chunk.readings if plain else chunk.readings[chunk.weights == weight])
            receipt.blank += checked.blanks * weight
            receipt.duplicate += checked.duplicates * weight
            for reason, positions in checked.faults.items():
                rejects.append(_rejects(chunk.lines[positions].repeat(weight), reason))
            if len(checked.readings):
                yield Part(file, chunk, checked.readings, weight)
        self._reject(file, pl.concat(rejects))

    def accept(self, part: Part, outcomes: "Outcomes | None" = None) -> None:
        """Add a part's readings to the receipt, with what became of them if they were stored."""
        readings = part.readings
        self._add_energy(self._count(part, outcomes) if outcomes else readings, part.weight)
        values = readings.values
        self._meters.update(meter for meter, _, _ in readings.names)
        self._lengths.update((distinct(values.seconds) // 60).tolist())
        self._span = [int(values.start.min()), int(values.start.max()), *self._span]
        self._span = [min(self._span), max(self._span)]

    def _count(self, part: Part, outcomes: "Outcomes") -> Readings:
        """Count the outcomes, and return the readings whose energy is stored."""
        from metering.store.outcomes import Outcome

        receipt, fates = self.receipt, outcomes.of_reading
        counts = [count * part.weight for count in outcomes.counts()]
        receipt.new += counts[Outcome.NEW]
        receipt.corrected += counts[Outcome.CORRECTED]
        receipt.duplicate += counts[Outcome.DUPLICATE]
        receipt.withheld += counts[Outcome.WITHHELD]
        if (outranked := fates == Outcome.OUTRANKED.value).any():
            lines = part.chunk.lines[part.readings.position[outranked]].repeat(part.weight)
            self._reject(part.file, _rejects(lines, OUTRANKED))
        for channel, count, kwh in zip(
            CHANNELS, outcomes.superseded, outcomes.superseded_kwh, strict=True
        ):
            if count:
                self._add(channel, -int(count) * part.weight, -kwh)
        left_out = outranked | outcomes.withheld
        return part.readings[~left_out].used() if left_out.any() else part.readings

    def _add_energy(self, readings: Readings, weight: int) -> None:
        if not len(readings):
            return
        bounds = group_bounds(readings.values.series)
        counts, sums = np.diff(bounds), np.add.reduceat(_uncovered(readings.values), bounds[:-1])
        channels = np.array([channel for _, channel, _ in readings.names])
        for channel in np.unique(channels).tolist():
            own = channels == channel
            self._add(channel, int(counts[own].sum()) * weight, sums[own].sum())

    def _add(self, channel: str, readings: int, kwh: float) -> None:
        total = getattr(self.receipt, f"{channel}_kwh") + kwh
        setattr(self.receipt, f"{channel}_kwh", round(float(total), 9))
        self._counts[channel] += int(readings)

    def _reject(self, file: Parsed, rejects: pl.DataFrame) -> None:
        if rejects.is_empty():
            return
        self.receipt.rejected += len(rejects)
        lines = rejects.group_by("line", "reason").len("values").sort("line", "reason")
        lines = lines.select(pl.lit(file.name).alias("file"), "line", "values", "reason")
        shown = self.receipt.rejected_lines
        shown += lines.head(SHOWN_REJECTS - len(shown)).to_dicts()
        if self._writer:
            self._writer.writerows(escape_formulas(lines).iter_rows())

    def close(self) -> Receipt:
        receipt = self.receipt
        receipt.meters, receipt.interval_minutes = len(self._meters), sorted(self._lengths)
        receipt.readings = {c: self._counts[c] for c in CHANNELS if c in self._counts}
        for way, (notes, names) in self._notes.items():
            if len(self._notes) > 1 or len(names) > 1:
                more = f" and {len(names) - 1:,} more files" if len(names) > 1 else ""
                receipt.interpretation.append(f"{names[0]}{more}:")
            receipt.interpretation += way if len(names) > 1 else notes
        if receipt.rejected > receipt.read / 2 and receipt.rejected_lines[0]["reason"] == CONFLICT:
            receipt.warnings.append(
                "Most values share a meter and a time. If the file holds several meters, "
                "name their column with --meter-column."
            )
        if self._span:
            days = local_dates(np.array(self._span), self.stream.zone)
            receipt.first_day, receipt.last_day = (to_date(day).isoformat() for day in days)
            receipt.warnings += self._warnings()
        return receipt

    def _warnings(self) -> Iterator[str]:
        shortest = min(self._lengths)
        covered = self._span[1] - self._span[0] + max(self._lengths) * 60
        if shortest > 60:
            yield (
                f"These readings cannot give a profile: they are too coarse. They last "
                f"{shortest / 60:g} hours or more, and a profile needs one an hour. They are still "
                "counted in the totals."
            )
        elif covered < DAY - 3 * 3600:
            yield (
                f"These readings cannot give a profile by themselves: they cover only "
                f"{covered // 60:,} minutes, so the day is incomplete until the rest arrives."
            )
        if self.receipt.withheld:
            yield (
                f"Withheld: {self.receipt.withheld:,} of the values. They are error codes such as "
                "-9999, are impossible for their meter, or lie in a span that someone withheld. "
                "They are kept, and count in no total unless they are released."
            )
        if self.receipt.effect.get("differing", 0) > 0:
            yield (
                f"{self.receipt.effect['differing']:,} of the totals disagree with the finer "
                "readings that they cover. The finer readings count."
            )
        if self.receipt.export_kwh < 0:
            yield (
                "Export is negative. Values are kept as sent and net load is import less export, "
                "so these will raise it. If the sign only marks the direction, remove it."
            )


def _uncovered(values: Intervals) -> np.ndarray:
    """Each value's kWh; for a total, less that of the fine readings that come with it."""
    total = values.seconds > TOTAL_SECONDS
    if total.all() or not total.any():
        return values.kwh
    line, kwh = (values.series << 34) + values.start, values.kwh.copy()
    before = np.r_[0, np.where(total, 0, kwh).cumsum()]
    low, high = (np.searchsorted(line, line[total] + n * values.seconds[total]) for n in (0, 1))
    rest = kwh[total] - (before[high] - before[low])
    kwh[total] = np.where(kwh[total] < 0, rest, rest.clip(min=0))
    return kwh


def _chunks(file: Parsed) -> Iterator[Chunk]:
    with naming(file.name):
        yield from ahead(file.chunks())


def _rejects(lines: np.ndarray, reason: str) -> pl.DataFrame:
    return pl.DataFrame({"line": lines.astype(np.int64)}).with_columns(reason=pl.lit(reason))
