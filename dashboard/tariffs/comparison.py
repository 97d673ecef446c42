"""The bills under one tariff, and who gains and loses against another."""

import numpy as np
from django.http import HttpResponse
from django.shortcuts import redirect

from dashboard.pages.frame import Context, Page, for_plot, sort_heading, stream_page
from reports.bills import CHARGES, BillsReport
from reports.meter_ids import names_of

BINS, MOST_GROUPS_DRAWN = 40, 40
_CHARGE_LABELS = ("Fixed", "Energy", "Demand", "Export credit", "Up to the minimum")
_HEADINGS = {
    "import_kwh": "Import, kWh",
    "coverage": "Time with readings",
    "against_bill": "Bill before",
    "bill": "Bill",
    "change": "Change",
    "change_share": "Change, %",
}


@stream_page("tariffs", BillsReport)
def tariffs(page: Page) -> HttpResponse:
    known = page.context["tariffs"] = list(page.stream.tariffs.defer("definition"))
    if not known:
        return page.render("tariffs/none.html")
    wanted = page.report.parameters
    if not wanted["tariff"] or "against" not in page.request.GET:
        # The newest against the oldest, named in the address so that a link keeps its meaning.
        new = next((each for each in known if each.name == wanted["tariff"]), known[-1])
        alike = (t for t in known if t != new and len({t.currency, new.currency} - {""}) < 2)
        query = page.request.GET.copy()
        query["tariff"] = new.name
        query.setdefault("against", next((each.name for each in alike), ""))
        return redirect(f"{page.request.path}?{query.urlencode()}")
    return page.show(_comparison)


def _comparison(page: Page, report: BillsReport) -> HttpResponse:
    wanted, billed, shown_tariffs = report.parameters, report.billed, report.tariffs()
    by = wanted["by"] or next(iter(sorted(report.groupings, key="segment".__ne__)), "")
    groups = report.outcomes(report.grouping(by)) if by else []
    sort = wanted["sort"] or ("-change_share" if report.compares else "-bill")
    ranked = report.sorted_rows(sort)
    shown = page.paged(len(ranked))
    charges = report.charges(billed).sum(axis=0) * [-1 if "credit" in c else 1 for c in CHARGES]
    sums = {name: report[name][report.rows].sum() for name in ("spread_kwh", "unpriced_kwh")}
    exports = [
        page.exports("bills", "Bills by meter", sort=sort),
        page.exports("monthly_bills", "Bills by meter and month", sort=None),
        page.exports("bill_groups", "Revenue by group", by=by),
    ]
    return page.render(
        "tariffs/comparison.html",
        wanted=wanted,
        priced=shown_tariffs[0],
        currency=next(filter(None, (tariff.currency for tariff in shown_tariffs)), ""),
        by=by,
        grouping_names={key: each.name for key, each in report.groupings.items()},
        whole=report.outcome(billed),
        groups=groups,
        charges=[row for row in zip(_CHARGE_LABELS, *charges, strict=True) if any(row[1:])],
        coverage=report.columns["coverage"][billed].mean() if len(billed) else None,
        headings=[
            sort_heading(name, label, sort)
            for name, label in _HEADINGS.items()
            if name in report.columns
        ],
        rows=_rows(page, report, ranked[list(shown)], by),
        shown=shown,
        plots={
            "names": [tariff.name for tariff in shown_tariffs],
            "months": np.datetime_as_string(report["months"].astype("datetime64[M]")).tolist(),
            "revenue": report.monthly(billed).sum(axis=0).round(2).tolist(),
            "prices": for_plot(report["mean_day"] * report.scales[:, None]),
            "spread": _histogram(
                report.columns["change_share" if report.compares else "bill"][billed]
            ),
            "groups": groups if report.compares and len(groups) <= MOST_GROUPS_DRAWN else [],
        },
        exports=exports,
        **sums,
    )


def _rows(page: Page, report: BillsReport, rows: np.ndarray, by: str) -> list[Context]:
    meters = report["meter"][rows]
    groups = report.grouping(by).texts(meters) if by else [None] * len(rows)
    return [
        {"meter": name, "url": page.url("meter", id=name), "group": group}
        | {column: values[row] for column, values in report.columns.items()}
        for row, name, group in zip(rows, names_of(page.stream, meters), groups, strict=True)
    ]


def _histogram(values: np.ndarray) -> Context | None:
    """With an edge at zero. The outer bars also hold the hundredth of meters beyond each end."""
    if not len(values := values[~np.isnan(values)]):
        return None
    low, high = np.percentile(values, 1, method="lower"), np.percentile(values, 99, method="higher")
    rough = max((high - low) / BINS, abs(high) / 1000, 1e-4)
    unit = 10 ** np.floor(np.log10(rough))
    width = next(unit * step for step in (1, 2, 5, 10) if unit * step >= rough)
    places, counts = np.unique(values.clip(low, high).round(9) // width, return_counts=True)
    return {"starts": (places * width).round(9).tolist(), "width": width, "meters": counts.tolist()}
