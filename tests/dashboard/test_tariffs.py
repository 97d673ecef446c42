"""Building, importing and comparing tariffs on the pages."""

import csv
import html
import io
import json
import re

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from playwright.sync_api import expect
from pytest import approx

from benchmarks.sending import send_all
from dashboard.access import Role
from dashboard.tariffs.forms import RateForm
from reports.simulated_tariffs import RATES
from reports.tariffs.rates import Charge, Rate, Tier, Window
from tests.access import client_for
from tests.analysing import days_of, small_fleet
from tests.sending import EVENING, MORNING
from tests.tariffs import FLAT, TIMED, add_tariff, bills

MARKUP = '<img src=x onerror="console.error(1)">'
EVERYTHING = Rate(
    "CHF",
    fixed_daily=0.3,
    minimum_monthly=5,
    energy=(
        Charge("High", 0.3, (Window((1, 11, 12), "weekday", ((450, 1200),)), Window((6,)))),
        Charge("Low", 0.0, tiers=(Tier(8, 0.1), Tier(20, 0.2)), daily_tiers=True, export_price=0.1),
    ),
    demand=(Charge("Night", 4.5, (Window(minutes=((1320, 360),)),), (Tier(3, 9),)),),
    demand_minutes=30,
    tiers_in_order=True,
)


@pytest.fixture
def stream(db):
    stream = small_fleet()
    stream.url = f"/streams/{stream.name}/tariffs/"
    return stream


def posted(form: RateForm):
    """What a browser sends for the form as it is shown."""
    sets = form.energy, form.demand
    forms = [form, *(rows.management_form for rows in sets), *(row for s in sets for row in s)]
    values = {field.html_name: field.value() for each in forms for field in each}
    return {name: value for name, value in values.items() if value is not None}


@pytest.mark.parametrize("rate", [EVERYTHING, *RATES.values()])
def test_a_tariff_passes_through_its_form_unchanged(stream, rate):
    client, source = client_for(stream, Role.ANALYST), add_tariff(stream, "Old", rate)
    form = client.get(f"{stream.url}new/?like={source.pk}").context["form"]
    assert client.post(f"{stream.url}new/?like={source.pk}", posted(form)).status_code == 302
    assert stream.tariffs.get(name="Old (copy)").rate == rate


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"energy-0-hours": "4-9pm"}, "is not a range of hours"),
        ({"energy-0-months": "Juny"}, "is not a month"),
        ({"energy-1-days": "weekday"}, "No energy price applies at 00:00 on weekends in Jan."),
        ({"energy-0-hours": ""}, "“Other” never applies"),
        ({"energy-0-price": ""}, "“Peak” has no price."),
        ({"energy-0-tiers": "0.2 above 9, 0.3 above 8"}, "must rise"),
        ({"name": "Flat"}, "Another tariff has this name."),
    ],
)
def test_a_form_that_cannot_be_meant_says_why_and_changes_nothing(stream, changes, message):
    add_tariff(stream, "Flat", FLAT)
    url = f"{stream.url}{add_tariff(stream, 'Timed', TIMED).pk}/"
    client = client_for(stream, Role.ANALYST)
    assert message in client.post(url, posted(client.get(url).context["form"]) | changes).text
    assert stream.tariffs.get(name="Timed").rate == TIMED


def test_the_saved_revenue_neutral_copy_raises_the_same_revenue(stream):
    add_tariff(stream, "Flat", FLAT), add_tariff(stream, "Timed", TIMED)
    client = client_for(stream, Role.ANALYST)
    page = client.get(stream.url, follow=True)
    assert page.redirect_chain[0][0].endswith("?tariff=Timed&against=Flat")
    url = html.unescape(re.search(r'href="([^"]+)">Save a copy', page.text)[1])
    client.post(url, posted(client.get(url).context["form"]))
    found = bills(stream, tariff=stream.tariffs.last().name, against="Flat")
    assert found["change"].sum() == approx(0, abs=1e-4)


def test_an_upload_asks_then_imports_and_only_analysts_change_tariffs(stream):
    analyst, viewer = client_for(stream, Role.ANALYST), client_for(stream, Role.VIEWER)

    def upload(client, **answers):
        file = SimpleUploadedFile("prices.csv", b"from,price\n01/02/2025,0.5\n")
        return client.post(f"{stream.url}import/", {"name": "Table", "file": file} | answers)

    assert "No tariffs yet" in viewer.get(stream.url).text
    assert upload(viewer, date_order="day").status_code == 403
    assert "could have the day or the month first" in upload(analyst).text
    page = viewer.get(upload(analyst, date_order="day").url, follow=True)
    assert page.context["whole"]["revenue"] == approx(0.5 * 2 * 5 * 8.7)
    assert "lie outside the dates of a table" in page.text
    delete = f"{stream.url}{stream.tariffs.get().pk}/delete/"
    assert viewer.post(delete).status_code == 403
    assert analyst.post(delete).status_code == 302
    assert not stream.tariffs.exists()


def test_build_a_tariff_compare_it_and_export_the_bills(stack, admin_page):
    page, readings = admin_page, days_of("evening", EVENING) + days_of("morning", MORNING)
    stack.create_stream("priced")
    send_all(stack, "priced", [json.dumps({"readings": readings})])
    stack.wait_until_idle("priced")
    for name, rows in (("Flat", [("", 0.2)]), (MARKUP, [("", 0.1), *[None] * 2, ("6pm-9pm", 0.5)])):
        page.goto(f"{stack.url}/streams/priced/tariffs/new/")
        page.fill("[name=name]", name)
        page.locator("[data-adds=energy]").click()
        for number, row in enumerate(rows):
            if row:
                page.fill(f"[name=energy-{number}-hours]", row[0])
                page.fill(f"[name=energy-{number}-price]", str(row[1]))
        page.get_by_role("button", name="Save").click()
        expect(page.locator("#prices.js-plotly-plot")).to_be_visible()
    expect(page.locator("#bills tbody th")).to_have_text(["evening", "morning"])
    page.locator("summary", has_text="Export").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Bills by meter as CSV").click()
    rows = csv.DictReader(io.StringIO(download.value.path().read_text("utf-8-sig")))
    assert [(row["bill"], row["against_bill"]) for row in rows] == [
        ("2.67", "1.74"),
        ("1.11", "1.74"),
    ]
