"""Tariffs stored for a test, and their bills."""

import polars as pl

from reports.bills import BillsReport
from reports.models import Tariff
from reports.tariffs.rates import Charge, Rate, Window
from tests.reporting import ask

FLAT = Rate("$", energy=(Charge("All day", 0.2),))
EVENINGS = Window(minutes=((18 * 60, 21 * 60),))
TIMED = Rate("$", energy=(Charge("Peak", 0.5, (EVENINGS,)), Charge("Other", 0.1)))


def add_tariff(stream, name, rate):
    tariff = Tariff(stream=stream, name=name)
    tariff.rate = rate.check()
    tariff.save()
    return tariff


def bills(stream, table="bills", **query):
    return pl.concat(getattr(ask(BillsReport, stream, **query), table)())


def bill(stream, rate, table="bills", **query):
    """The rows under this one rate."""
    name = f"tariff {stream.tariffs.count()}"
    add_tariff(stream, name, rate)
    return bills(stream, table, tariff=name, **query)
