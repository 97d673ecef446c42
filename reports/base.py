"""What every report has. A subclass declares one question; `reports.catalogue` lists them all."""

import io
from collections.abc import Callable, Iterator
from datetime import date
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

import numpy as np
from django.core.exceptions import BadRequest
from django.http import Http404, QueryDict

from clustering.scan import Arrays
from clustering.scope import Scope
from clustering.segments.members import SegmentMembers
from clustering.shapes import ShapeSet
from metering import attributes
from metering.attributes import Attribute
from metering.localtime import to_date
from metering.models import Stream
from metering.store.days import BLOCK_METERS, key_buckets
from metering.store.sql import cursor
from reports import parameters
from reports.filters import ATTRIBUTE, ReportFilter, ReportScope
from reports.models import StoredReport
from reports.partial_sums import PartialSums

if TYPE_CHECKING:
    import polars as pl

Frames = Iterator["pl.DataFrame"]  # at least one, all with the same columns
Method = TypeVar("Method", bound=Callable[..., Frames])
ROWS_AT_ONCE = 20_000


def table(name: str) -> Callable[[Method], Method]:
    """Make a report's method a table of the API and of `export`.

    What it refuses before its first frame is a 400 or a 404. Polars is slow to import, so the
    method imports it itself.
    """

    def mark(method: Method) -> Method:
        method.table_name = name  # type: ignore[attr-defined]
        return method

    return mark


def in_parts(rows: np.ndarray) -> list[np.ndarray]:
    """A long table's rows, a frame's worth at a time."""
    return np.split(rows, range(ROWS_AT_ONCE, len(rows), ROWS_AT_ONCE))


def to_frame(columns: dict[str, Any]) -> "pl.DataFrame":
    """A list is a column of text, even if it is empty or all blank."""
    import polars as pl

    texts = {name: pl.String for name, column in columns.items() if type(column) is list}
    return pl.DataFrame(columns, schema_overrides=texts)


def blank_if_zero(numbers: np.ndarray) -> "pl.Series":
    """A column of ids, in which 0 stands for none."""
    import polars as pl

    return pl.Series(numbers.astype(np.int32)).set(pl.Series(numbers == 0), None)


class Report:
    """One question about a stream's days, and once `reports.cache` has filled it, its answer.

    `compute` makes arrays in one scan. They are kept, and read back as `report["name"]`, until the
    days in scope, the scan's parameters or what `depends_on` returns have changed.
    """

    name: ClassVar[str]  # reports with one name share their stored results
    Parameters: ClassVar[type[parameters.Parameters]] = parameters.Parameters
    scan_parameters: ClassVar[tuple[str, ...]] = ()  # the others only change how it is read
    uses_shapes: ClassVar[bool] = False
    # Its arrays are by meter, so the scan takes every meter and `selected` applies the filter.
    filters_rows: ClassVar[bool] = False
    scans: ClassVar[bool] = True  # False if its tables read the store as they are written
    analysis_span: ClassVar[str] = "analysis"  # the default span when an analysis is named

    stored: StoredReport
    held: StoredReport | None = None  # whose centres stand in for live ones that are still near

    def __init__(
        self, stream: Stream, filter: ReportFilter | None = None, query: QueryDict | None = None
    ) -> None:
        self.stream, self.filter = stream, filter or ReportFilter()
        self.query = QueryDict(mutable=True)  # its own parameters, as they were given
        for name, values in (query or QueryDict()).lists():
            if name in self.Parameters.base_fields and any(values):
                self.query.setlist(name, values)
        self.parameters = self.Parameters(self.query, stream).read()
        self.scan_filter = self.filter.of_all_meters() if self.filters_rows else self.filter
        number = self.filter.analysis
        self.analysis = stream.analyses.get(pk=number) if number else None
        self._arrays: Arrays = {}
        self.look()

    @classmethod
    def parse(cls, stream: Stream, query: QueryDict, live_span: str = "all") -> Self:
        return cls(stream, ReportFilter.parse(stream, query, live_span, cls.analysis_span), query)

    def depends_on(self) -> object:
        """Whatever else the scan reads, such as a tariff, as something that JSON can hold."""
        return None

    def compute(self) -> Arrays:
        """Scan `self.scope`. For `span`, include the dates that have days as "dates"."""
        raise NotImplementedError

    def partial_sums(self) -> PartialSums | None:
        """If `compute` adds up runs of dates, and so reads only those that have changed."""
        return None

    def look(self) -> None:
        """Take the scope and the shapes as they are now."""
        self.scope = self.scan_filter.scope(self.stream, self.analysis)
        self.shape_set = ShapeSet(self.stream, self.analysis, [])
        if self.uses_shapes:
            self.shape_set = ShapeSet.load(self.stream, self.analysis)
            if self.held and (held := self.shape_set.as_at(self.held.centres)):
                self.shape_set = held

    def use(self, stored: StoredReport) -> Self:
        """Take a stored result, with its scope and its shapes as they stood."""
        self.stored, self.scope, self._arrays = stored, ReportScope.from_json(stored.scope), {}
        if self.uses_shapes:
            self.analysis, numbers = stored.analysis, [number for number, _ in stored.centres]
            found = self.stream.shapes.filter(analysis=self.analysis, number__in=numbers)
            shapes = sorted(found, key=lambda shape: numbers.index(shape.number))
            for position, shape in enumerate(shapes):
                shape.position, shape.centre = position, stored.centres[position][1]
            self.shape_set = ShapeSet(self.stream, self.analysis, shapes)
        return self

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._arrays:
            [(data,)] = cursor().execute(
                "SELECT data FROM reports_storedarray WHERE report_id = %s AND name = %s",
                (self.stored.pk, name),
                binary=True,
            )
            self._arrays[name] = np.load(io.BytesIO(data), allow_pickle=False)
        return self._arrays[name]

    @property
    def span(self) -> tuple[date, date] | None:
        """The first and last dates that have days in scope."""
        dates = self["dates"]
        return (to_date(dates[0]), to_date(dates[-1])) if len(dates) else None

    @property
    def shown_scope(self) -> ReportScope:
        """The scope of its rows, which `filters_rows` may make narrower than the scan's."""
        return self.filter.narrow(self.scope)

    def shown_blocks(self, name: str = "") -> tuple[np.ndarray, np.ndarray | None]:
        """The block keys and meter numbers (None: all) in `shown_scope`, or of one named meter."""
        stream, scope = self.stream, self.shown_scope
        keys, meters = scope.keys(stream), scope.meters(stream)
        if name:
            if not (meter := stream.meters.filter(name=name).first()):
                raise Http404(f"The stream {stream} has no meter {name!r}.")
            keys = keys[key_buckets(keys) == meter.number // BLOCK_METERS]
            meters = np.array([meter.number]) if meters is None else meters[meters == meter.number]
        return keys, meters

    def selected(self, meters: np.ndarray) -> np.ndarray:
        """Whether the filter takes each of these meters, by number."""
        wanted = self.filter.narrow(Scope()).meters(self.stream)
        return np.ones(len(meters), bool) if wanted is None else np.isin(meters, wanted)

    @cached_property
    def attributes_stamp(self) -> tuple[int, ...]:
        return attributes.fingerprint(self.stream)

    @cached_property
    def attributes(self) -> dict[str, Attribute]:
        return attributes.load(self.stream, self.attributes_stamp)

    @cached_property
    def membership(self) -> SegmentMembers | None:
        """The filter's segmentation, or the stream's newest."""
        return SegmentMembers.load(self.stream, self.filter.segmentation)

    @cached_property
    def groupings(self) -> dict[str, Attribute]:
        """The ways to put meters in a few classes, by their value of the parameter `by`."""
        found = {"segment": self.membership.attribute} if self.membership else {}
        return found | {ATTRIBUTE + k: a.classes for k, a in self.attributes.items() if a.classes}

    def grouping(self, by: str, *, finest: bool = False) -> Attribute:
        """`by` is `segment` or `attribute.NAME`. With `finest`, numeric codes make no ranges."""
        plain = (
            self.attributes.get(by.removeprefix(ATTRIBUTE)) if by.startswith(ATTRIBUTE) else None
        )
        if plain and finest and not plain.nearly_unique:
            return plain
        if not (found := self.groupings.get(by) or plain):
            known = ["segment"] * bool(self.membership) + [ATTRIBUTE + k for k in self.attributes]
            offer = (
                f"Choose from {', '.join(known)}."
                if known
                else "There are no attributes or segments."
            )
            raise BadRequest(f"by: Meters cannot be grouped by {by!r}. {offer}")
        return found
