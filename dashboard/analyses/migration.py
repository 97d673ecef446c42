"""The migration matrix, the meters behind its cells, and their export."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import urlencode

import numpy as np
from django import forms
from django.core.exceptions import BadRequest
from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import render

from clustering.scope import Scope
from clustering.shapes import ShapeSet
from dashboard.access import Role, gate
from dashboard.analyses.forms import DateField
from dashboard.analyses.runs import PAGE_ROWS, find
from dashboard.analyses.summary import scope_in_words
from dashboard.api.tables import download, refused_download
from dashboard.page_state import PageState
from metering.models import Stream
from metering.store.reading import meter_names
from reports.cache import digest
from reports.catalogue import Table
from reports.migration import NO_DATA, Migration, halves, migration

PERIODS = ("before", "after")
DATES = [f"{period}_{end}" for period in PERIODS for end in ("first", "last")]


class MigrationForm(forms.Form):
    """Two periods, and perhaps a state in each. A date that is left out takes its default."""

    before_first, before_last = DateField(), DateField()
    after_first, after_last = DateField(), DateField()
    every_month = forms.BooleanField(required=False)

    def __init__(self, request: HttpRequest, shapes: ShapeSet) -> None:
        assert shapes.analysis
        defaults = zip(DATES, sum(halves(shapes.analysis), ()), strict=True)
        super().__init__(dict(defaults) | {k: v for k, v in request.GET.items() if v})
        for period in PERIODS:
            self.fields[period] = forms.IntegerField(
                min_value=NO_DATA, max_value=len(shapes.shapes), required=False
            )

    def clean(self) -> None:
        data = self.cleaned_data
        if not self.errors and any(data[f"{p}_first"] > data[f"{p}_last"] for p in PERIODS):
            raise forms.ValidationError("A period's last date is before its first.")

    def score(self, shapes: ShapeSet) -> tuple[Migration, np.ndarray]:
        """The migration, and the rows of it that are asked for."""
        data = self.cleaned_data
        before, after = ((data[f"{p}_first"], data[f"{p}_last"]) for p in PERIODS)
        moves = migration(shapes, before, after, every_month=data["every_month"])
        return moves, moves.rows(data["before"], data["after"])


def _shapes(stream: Stream, pk: int) -> ShapeSet:
    run = find(stream, pk)
    if not run.has_shapes:
        raise Http404("This analysis has no shapes.")
    return ShapeSet.load(run.stream, run)


@gate(Role.VIEWER)
def matrix(request: HttpRequest, stream: Stream, pk: int) -> HttpResponse:
    shapes = _shapes(stream, pk)
    assert shapes.analysis
    form, scope = MigrationForm(request, shapes), Scope.from_json(shapes.analysis.scope)
    months = () if form["every_month"].value() else scope.months
    narrowed = Scope(months=months, day_type=scope.day_type, attributes=scope.attributes)
    context: dict[str, Any] = {
        "stream": shapes.stream,
        "tab": "analyses",
        "analysis": shapes.analysis,
        "state": PageState().with_analysis(pk),
        "form": form,
        "months": scope.months,
        "narrowed": narrowed != Scope() and scope_in_words(narrowed),
    }
    if form.is_valid():
        moves, rows = form.score(shapes)
        data = form.cleaned_data
        page = Paginator(rows, PAGE_ROWS).get_page(request.GET.get("page"))
        by_state = [None, *shapes.shapes]
        context |= _table(moves, by_state, (data["before"], data["after"])) | {
            "periods": urlencode({key: data[key] for key in (*DATES, "every_month") if data[key]}),
            "seen": _digest(moves, rows),
            "shown": page,
            "meter_query": context["state"].query(
                span="all",
                first=min(data[field] for field in DATES),
                last=max(data[field] for field in DATES),
                month=months,
                day_type=scope.day_type or None,
            ),
            "chosen": [
                (period, by_state[data[period]]) for period in PERIODS if data[period] is not None
            ],
            "meters": list(_meters(shapes, moves, np.asarray(page.object_list), by_state)),
        }
    return render(request, "analyses/migration.html", context)


def _digest(moves: Migration, rows: np.ndarray) -> str:
    """Stands for the listed meters and their shapes."""
    columns = (moves.meters, moves.before.state, moves.after.state)
    return digest(*(column[rows].tobytes() for column in columns))[:8]


def _table(moves: Migration, by_state: list[Any], chosen: tuple[int, int]) -> dict[str, Any]:
    counts, order = moves.matrix, [*range(1, moves.states), NO_DATA]
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    in_both = counts[1:, 1:]
    return {
        "columns": [(s, by_state[s], int(counts[:, s].sum())) for s in order],
        "rows": [
            (
                (a, by_state[a], int(counts[a].sum())),
                [
                    (b, int(counts[a, b]), round(100 * shares[a, b]), (a, b) == chosen)
                    for b in order
                ],
            )
            for a in order
        ],
        "total": len(moves.meters),
        "stayed": int(in_both.trace()),
        "moved": int(in_both.sum() - in_both.trace()),
        "by_chance": moves.moved_by_chance(),
        "arrived": int(counts[NO_DATA, 1:].sum()),
        "neither": int(counts[NO_DATA, NO_DATA]),
        "left": int(counts[1:, NO_DATA].sum()),
    }


def _meters(
    shapes: ShapeSet, moves: Migration, rows: np.ndarray, by_state: list[Any]
) -> Iterator[tuple[str, list[tuple[Any, int, float]]]]:
    """Each meter's id and, for each period, its dominant shape, its days and that shape's share."""
    numbers = moves.meters[rows].tolist()
    names = dict(shapes.stream.meters.filter(number__in=numbers).values_list("number", "name"))
    for row, number in zip(rows.tolist(), numbers, strict=True):
        periods = (moves.before, moves.after)
        yield names[number], [(by_state[p.state[row]], p.days[row], p.share[row]) for p in periods]


@gate(Role.VIEWER)
def export(request: HttpRequest, stream: Stream, pk: int) -> HttpResponseBase:
    """The meters that the page lists with the same query, all of them."""
    import polars as pl  # slow to import

    shapes = _shapes(stream, pk)
    if not (form := MigrationForm(request, shapes)).is_valid():
        faults = " ".join(str(error) for errors in form.errors.values() for error in errors)
        return refused_download(request, stream, BadRequest(faults))
    moves, rows = form.score(shapes)
    if request.GET.get("seen") not in (None, _digest(moves, rows)):
        changed = Http404("These meters or their days have changed since this link was made.")
        return refused_download(request, stream, changed)
    names = pl.Series(["no data", *(shape.name for shape in shapes.shapes)])
    ids = pl.Series(meter_names(shapes.stream), dtype=pl.String)
    columns = {"meter": ids.gather(moves.meters[rows])}
    for period, standing in zip(PERIODS, (moves.before, moves.after), strict=True):
        columns |= {
            f"{period}_shape": pl.Series(standing.state[rows]).replace(NO_DATA, None),
            f"{period}_name": names.gather(standing.state[rows]),
            f"{period}_share": pl.Series(standing.share[rows].round(4)).replace(0, None),
            f"{period}_days": pl.Series(standing.days[rows]),
        }
    table = Table({}, iter([pl.DataFrame(columns)]), bom=request.GET.get("bom") == "on")
    return download(request, table, "csv", f"{stream.name}-migration.csv")
