"""What each section of the report shows. A meter's id is looked up only if `ids` is set."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from dashboard.handout.charts import Line, chart, day_chart
from reports.base import Report
from reports.bills import BillsReport
from reports.candidates.report import KINDS, CandidatesReport
from reports.group_loads import DURATION_SHARES
from reports.groups import GroupsReport
from reports.periods import PERIODS
from reports.segments import SegmentsReport
from reports.shapes import ShapesReport
from reports.targets import TargetsReport
from reports.weather.report import WeatherReport

Context = dict[str, Any]
MOST_ROWS, MOST_METERS, CHARTED_GROUPS = 40, 200, 3
SMALL, WIDE = 230, 680


def shapes(report: ShapesReport, options: Context) -> Context:
    charts = []
    for group in (group for group in report.shape_groups if group.days):
        low, _, high = report["percentile_kw"][group.index]
        lines = [Line(kw, style="dashed") for kw in (low, high)]
        charts.append(
            (group.name, day_chart([*lines, Line(report["mean_kw"][group.index])], SMALL))
        )
    return {"groups": report.groups, "charts": charts}


def segments(report: SegmentsReport, options: Context) -> Context:
    rows = [row for row in report.rows if row["meters"]]

    def lines(curves: np.ndarray) -> list[Line]:
        return [
            Line(kw, season * (day_type == "weekday"), place // 2, ("solid", "dashed")[place % 2])
            for place, ((season, day_type), kw) in enumerate(zip(PERIODS, curves, strict=True))
        ]

    return {
        "fitted": report.members.analysis,
        "rows": rows,
        "charts": [
            (row["name"], day_chart(lines(report["period_kw"][row["segment"] - 1]), SMALL))
            for row in rows
            if row["segment"]
        ],
    }


def groups(report: GroupsReport, options: Context) -> Context:
    charts = []
    for row in report.order[:CHARTED_GROUPS]:
        name = report.columns["group"][row]
        days = [
            Line(report["peak_days_kw"][row, -1], "Peak day", 3),
            Line(report["mean_day_kw"][row], "Mean day", style="dashed"),
        ]
        duration = chart(
            100 * DURATION_SHARES, [Line(report["duration_kw"][row])], "% of the time", "kW"
        )
        charts += [(f"{name}: peak day", day_chart(days)), (f"{name}: duration curve", duration)]
    return {
        "by": report.classes.name,
        "rows": [report.row(row) for row in report.order[:MOST_ROWS]],
        "more": len(report.order[MOST_ROWS:]),
        "charts": charts,
    }


def tariffs(report: BillsReport, options: Context) -> Context:
    ways = [by for by in dict.fromkeys(("segment", options["by"])) if by]
    classes = [report.grouping(by) for by in ways if by in report.groupings or by != "segment"]
    outcomes = [(each.name, report.outcomes(each)) for each in classes]
    return {
        "tariffs": report.tariffs(),
        "compares": report.compares,
        "whole": report.outcome(report.billed),
        "neutral_scale": report.neutral_scale,
        "classes": [(name, rows[:MOST_ROWS], len(rows[MOST_ROWS:])) for name, rows in outcomes],
    }


def weather(report: WeatherReport, options: Context) -> Context:
    days = report.by_date
    total = np.nansum(days["fitted_kwh"]) or np.nan
    kwh, fitted = (days[name] / np.maximum(days["meters"], 1) for name in ("kwh", "fitted_kwh"))
    lines = [Line(kwh, "Measured", 0, "points"), Line(fitted, "Fitted", 2, "points")]
    return {
        "meters": len(report["fits"]),
        "r2": report.fleet_r2,
        "shares": {n: np.nansum(days[f"{n}_kwh"]) / total for n in ("base", "heating", "cooling")},
        "chart": chart(days["temperature_c"], lines, "Daily mean °C", "kWh a meter a day", WIDE),
    }


def targets(report: TargetsReport, options: Context) -> Context:
    curves = report.recruitment()
    lines = [
        Line(curves["dependable_kw"], "Dependable"),
        Line(curves["mean_above_base_kw"], "Mean above base", 2),
        Line(curves["random_kw"], "Dependable, if picked at random", style="dashed"),
    ]
    return {
        "window": "{:02}:00 to {:02}:00".format(*report.hours),
        "total": report.total(),
        "chart": chart(curves["meters"], lines, "Meters recruited", "kW", WIDE),
        "rows": report.rows(range(min(report.listed, MOST_METERS))) if options["ids"] else [],
    }


def candidates(report: CandidatesReport, options: Context) -> Context:
    examined = int(report.selected(report["examined"]).sum())
    found = {
        kind: report.of_kind(kind) for kind in KINDS if kind != "heating" or report.has_weather
    }
    return {
        "examined": examined,
        "kinds": [
            {
                "label": KINDS[kind],
                "count": len(own),
                "share": len(own) / examined if examined else None,
                "rows": report.rows(own[:MOST_METERS]) if options["ids"] else [],
            }
            for kind, own in found.items()
        ],
    }


class Section(NamedTuple):
    title: str
    report: type[Report]
    describe: Callable[[Any, Context], Context]
    parameters: tuple[str, ...] = ()  # the options that its report takes


SECTIONS = {
    "shapes": Section("Daily shapes", ShapesReport, shapes),
    "segments": Section("Segments", SegmentsReport, segments),
    "groups": Section("Peaks by group", GroupsReport, groups, ("by", "sort")),
    "tariffs": Section("Tariffs", BillsReport, tariffs, ("tariff", "against")),
    "weather": Section("Weather", WeatherReport, weather),
    "targets": Section("Demand response", TargetsReport, targets, ("from_hour", "to_hour", "top")),
    "candidates": Section("Candidates", CandidatesReport, candidates),
}
