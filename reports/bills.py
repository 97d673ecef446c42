"""Each meter's bill under a tariff, and who gains and loses against another."""

from collections.abc import Iterator
from dataclasses import fields
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from django import forms
from django.core.exceptions import BadRequest

from clustering.scan import Arrays, BlockPage, concatenate, scan
from metering.attributes import Attribute
from metering.daytypes import month_numbers, public_holidays
from metering.intervals import Intervals, group_bounds
from metering.store.days import BLOCK_METERS, key_buckets, key_dates
from metering.store.reading import read_intervals
from reports.base import Frames, Report, in_parts, table
from reports.meter_ids import names_of, numbers_by_id
from reports.models import Tariff
from reports.parameters import Parameters, choices
from reports.tariffs.schedule import Schedule

HALF_CENT = 0.005  # a smaller change is none
MONTHS_AT_ONCE = 6
CHARGES = ("fixed_charge", "energy_charge", "demand_charge", "export_credit", "minimum_charge")
SORTS = ("bill", "against_bill", "change", "change_share", "import_kwh", "coverage")


class BillParameters(Parameters):
    tariff = forms.CharField(help_text="The name of the tariff to price.")
    against = forms.CharField(help_text="The name of a tariff to compare it with, such as today's.")
    neutral = forms.BooleanField(
        widget=forms.TextInput, help_text="Scale the tariff to raise what `against` does."
    )
    by = forms.CharField(help_text="For bill_groups: `segment` or `attribute.NAME`.")
    sort = forms.ChoiceField(choices=choices("meter", *SORTS, *(f"-{name}" for name in SORTS)))

    def clean(self) -> dict[str, Any]:
        given = self.cleaned_data
        currencies = dict(self.stream.tariffs.values_list("name", "currency"))
        for field in ("tariff", "against"):
            if given.get(field) and given[field] not in currencies:
                self.add_error(field, f"There is no tariff {given[field]!r}. {_known(currencies)}")
        used = {currencies.get(given.get(field, ""), "") for field in ("tariff", "against")} - {""}
        if len(used) > 1:
            self.add_error("against", f"The tariffs are in {' and '.join(sorted(used))}.")
        return given


def _known(names: dict[str, str]) -> str:
    return f"The tariffs are: {', '.join(names)}." if names else "Add one with importtariff."


class BillsReport(Report):
    """Each meter's bill under a tariff, and under any that it is compared with.

    Its arrays have a row for each meter. Those of money then have a place for each tariff.
    """

    name = "bills"
    Parameters = BillParameters
    scan_parameters = ("tariff", "against")
    filters_rows = True

    def tariffs(self) -> list[Tariff]:
        """The one to price, and then any to compare it with."""
        known = {tariff.name: tariff for tariff in self.stream.tariffs.defer("definition")}
        name, against = self.parameters["tariff"], self.parameters["against"]
        names = [name, against] if against else [name]
        if not known.keys() >= {*names}:
            raise BadRequest(f"tariff: Say which. {_known(dict.fromkeys(known, ''))}")
        return [known[name] for name in names]

    def depends_on(self) -> object:
        return [(tariff.pk, tariff.updated_at) for tariff in self.tariffs()]

    def compute(self) -> Arrays:
        dates = np.unique(key_dates(self.scope.keys(self.stream)))
        rates = [t.rate for t in self.tariffs()]
        holidays = public_holidays(self.stream.country, dates)
        schedules = Schedule.for_rates(rates, dates, holidays, self.stream.zone)
        pages = scan(self.stream, self.scope, lambda page: _price(page, schedules), by="meter")
        return concatenate(pages) | {
            "dates": dates,
            "months": schedules[0].months,
            "priced_hours": np.array(schedules[0].priced_steps.sum() * schedules[0].step / 3600),
            "mean_day": np.array([schedule.mean_day() for schedule in schedules]),
        }

    @cached_property
    def rows(self) -> np.ndarray:
        """The places of the meters that the filter takes."""
        return np.flatnonzero(self.selected(self["meter"]))

    @cached_property
    def billed(self) -> np.ndarray:
        """Those of `rows` that have a bill: the others have no reading at a time with a price."""
        return self.rows[self["days"][self.rows] > 0]

    @property
    def compares(self) -> bool:
        return self["mean_day"].shape[0] == 2

    @cached_property
    def neutral_scale(self) -> float | None:
        """The factor on all the tariff's prices at which these meters pay in all what they do
        under the other, if they use what they did."""
        revenue = self["monthly_bill"][self.billed].sum(axis=(0, 2))
        return float(revenue[1] / revenue[0]) if self.compares and (revenue > 0).all() else None

    @cached_property
    def scales(self) -> np.ndarray:
        """What each tariff's money is multiplied by."""
        if not self.parameters["neutral"]:
            return np.ones(1 + self.compares)
        if self.neutral_scale is None:
            raise BadRequest("neutral: This needs two tariffs that both raise revenue.")
        return np.array([self.neutral_scale, 1])

    def monthly(self, rows: np.ndarray) -> np.ndarray:
        """(rows, tariffs, months)"""
        return self["monthly_bill"][rows] * self.scales[:, None]

    def charges(self, rows: np.ndarray) -> np.ndarray:
        """(rows, tariffs, CHARGES)"""
        return self["charges"][rows] * self.scales[:, None]

    @cached_property
    def columns(self) -> Arrays:
        """Those of `bills`, for every meter. Money is NaN for one with no bill."""
        unbilled = np.where(self["days"] > 0, 0, np.nan)[:, None]
        bills = self["monthly_bill"].sum(axis=2) * self.scales + unbilled
        columns = {"bill": bills[:, 0]}
        if self.compares:
            change, old = bills[:, 0] - bills[:, 1], bills[:, 1]
            share = change / np.where(old > HALF_CENT, old, np.nan)
            columns |= {"against_bill": old, "change": change, "change_share": share}
        parts = self["charges"][:, 0] * self.scales[0] + unbilled
        columns |= dict(zip(CHARGES, parts.T, strict=True))
        columns |= {"days": self["days"], "coverage": self["hours"] / (self["priced_hours"] or 1)}
        energy = ("import_kwh", "export_kwh", "spread_kwh", "unpriced_kwh")
        return columns | {name: self[name] for name in energy}

    def sorted_rows(self, sort: str) -> np.ndarray:
        """`rows` by a column, descending after a minus, with blanks last; or by meter id."""
        if (name := sort.removeprefix("-")) in self.columns:
            values = self.columns[name][self.rows]
            return self.rows[np.argsort(values if name == sort else -values, kind="stable")]
        if sort not in ("", "meter"):
            raise BadRequest(f"sort: There is a {name} only with `against`.")
        numbers, meters = numbers_by_id(self.stream), self["meter"][self.rows]
        return self.rows[np.searchsorted(meters, numbers[np.isin(numbers, meters)])]

    def outcome(self, rows: np.ndarray) -> dict[str, Any]:
        """Revenue, and winners and losers, among some of the `billed` meters."""
        revenue = float(self.columns["bill"][rows].sum())
        found = {"meters": len(rows), "revenue": revenue}
        if not self.compares:
            return found
        old, change, shares = (
            self.columns[name][rows] for name in ("against_bill", "change", "change_share")
        )
        shares = shares[~np.isnan(shares)]
        points = np.percentile(shares, [10, 50, 90]).tolist() if len(shares) else [None] * 3
        return found | {
            "against_revenue": float(old.sum()),
            "change": float(change.sum()),
            "change_share": float(change.sum() / old.sum()) if old.sum() > HALF_CENT else None,
            "winners": int((change < -HALF_CENT).sum()),
            "losers": int((change > HALF_CENT).sum()),
            **{f"p{p}_change_share": v for p, v in zip((10, 50, 90), points, strict=True)},
        }

    def outcomes(self, grouping: Attribute) -> list[dict[str, Any]]:
        codes = grouping.codes(self["meter"][self.billed])
        order = np.argsort(codes, kind="stable")
        return [
            {"group": grouping.values[codes[order[a]]]} | self.outcome(self.billed[order[a:b]])
            for a, b in pairwise(group_bounds(codes[order]))
        ]

    @table("bills")
    def bills(self) -> Frames:
        """Each meter's bill under `tariff`, and its change from `against`."""
        import polars as pl

        classes = {f"attribute.{name}": each for name, each in self.attributes.items()}
        classes = {by: each for by, each in self.groupings.items() if by not in classes} | classes
        for rows in in_parts(self.sorted_rows(self.parameters["sort"])):
            meters = self["meter"][rows]
            yield pl.DataFrame(
                [
                    pl.Series("meter", names_of(self.stream, meters), pl.String),
                    *(
                        pl.Series(k, v[rows].round(6), nan_to_null=True)
                        for k, v in self.columns.items()
                    ),
                    *(pl.Series(by, each.texts(meters), pl.String) for by, each in classes.items()),
                ]
            )

    @table("monthly_bills")
    def monthly_bills(self) -> Frames:
        """Each meter's bill for each calendar month in which it has readings."""
        import polars as pl

        months = np.datetime_as_string(self["months"].astype("datetime64[M]"))
        for rows in in_parts(self.sorted_rows(self.parameters["sort"])):
            row, month = np.nonzero(self["monthly_days"][rows])
            bills = self.monthly(rows)[row, :, month].round(6)
            names = pl.Series(names_of(self.stream, self["meter"][rows]), dtype=pl.String)
            yield pl.DataFrame(
                {
                    "meter": names[row],
                    "month": pl.Series(months[month], dtype=pl.String),
                    "days": self["monthly_days"][rows[row], month],
                    **dict(zip(("bill", "against_bill"), bills.T, strict=False)),
                }
            )

    @table("bill_groups")
    def bill_groups(self) -> Frames:
        """Revenue, winners and losers for each segment or value of an attribute, or for all."""
        import polars as pl

        whole, by = {"group": "All"} | self.outcome(self.billed), self.parameters["by"]
        schema = {name: float if value is None else type(value) for name, value in whole.items()}
        groups = self.outcomes(self.grouping(by)) if by else [whole] * bool(whole["meters"])
        frame = pl.DataFrame(groups, schema)
        yield frame.with_columns(pl.col(pl.Float64).round(6))


def _price(page: BlockPage, schedules: list[Schedule]) -> Arrays:
    from reports.tariffs.pricing import Bills, price  # Numba is slow to import

    buckets = np.unique(key_buckets(page.keys))
    meters = (buckets[:, None] * BLOCK_METERS + np.arange(BLOCK_METERS)).ravel()
    if page.meters is not None:
        meters = meters[np.isin(meters, page.meters)]
    bills = price(schedules, meters, _whole_months(page))
    sums = {field.name: getattr(bills[0], field.name).sum(axis=1) for field in fields(Bills)}
    charges = [[getattr(each, name).sum(axis=1) for name in CHARGES] for each in bills]
    arrays = {name: values for name, values in sums.items() if name not in CHARGES} | {
        "meter": meters,
        "days": sums["days"].astype(np.int32),
        "charges": np.array(charges).transpose(2, 0, 1),
        "monthly_days": bills[0].days.astype(np.int8),
        "monthly_bill": np.stack([each.total for each in bills], axis=1),
    }
    present = (sums["days"] > 0) | (sums["unpriced_kwh"] > 0)
    return {name: values[present] for name, values in arrays.items()}


def _whole_months(page: BlockPage) -> Iterator[Intervals]:
    for first, last in pairwise(
        group_bounds(month_numbers(key_dates(page.keys)) // MONTHS_AT_ONCE)
    ):
        if parts := list(read_intervals(page.stream, page.keys[first:last])):
            yield parts[0] if len(parts) == 1 else Intervals.concatenate(parts)
