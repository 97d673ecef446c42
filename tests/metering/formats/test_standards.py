"""NEM12 and Green Button."""

import polars as pl
import pytest

from tests.importing import Read, green_button, nem12, nem12_day

TEN = 1746525600  # 2025-05-06 10:00 UTC
WH = {"uom": 72, "commodity": 1, "flowDirection": 1}


def test_nem12_quality_flags_mark_estimates_and_blanks():
    events = ("400,1,2,A,,", "400,3,3,S14,1,", "400,4,4,F52,1,", "400,5,5,E52,,", "400,6,48,N,,")
    read = Read(nem12(nem12_day(20250506, range(48), "V"), *events, "500,O,S01,20250507000000,"))
    assert (read.kwh, read.blanks) == ([0, 1, 2, 3, 4], 43)
    assert read.estimated == [False, False, True, True, True]


def test_nem12_suffixes_give_the_direction_and_leave_reactive_energy_out():
    day = nem12_day(20250506, [500] * 24)
    channels = (f"200,NMI0000001,,,{s},,,{unit},60," for s, unit in (("B1", "WH"), ("Q1", "kVArh")))
    read = Read(nem12(day, *(row for channel in channels for row in (channel, day)), minutes=60))
    totals = read.table.group_by("channel", "register").agg(pl.sum("kwh")).sort("channel")
    assert totals.rows() == [
        ("export", "B1", 12),
        ("import", "E1", 12_000),
    ]
    assert "Suffixes not read: “Q1”." in read.notes


@pytest.mark.parametrize(
    ("timezone", "start"),
    [("", "14:00"), ("Australia/Adelaide", "14:00"), ("Australia/Perth", "16:00")],
)
def test_nem12_days_begin_at_midnight_in_market_time(timezone, start):
    read = Read(nem12(nem12_day(20250106, [1] * 48)), "Australia/Sydney", timezone=timezone)
    assert read.rows[0][2] == f"2025-01-05 {start}"


def test_nem12_survives_a_spreadsheet():
    plain = nem12(nem12_day(20250506, [1.125] * 48))
    saved = "Sent by the retailer\n" + plain.replace(",", ";").replace(".", ",").replace(
        "\n", ";;;\r\n"
    )
    assert Read(saved).rows == Read(plain).rows


def test_a_bad_nem12_value_or_date_is_reported_with_its_line():
    read = Read(nem12(nem12_day(20250506, ["x", *[1] * 47]), nem12_day(20250532, [1] * 48)))
    assert len(read.rows) == 47
    assert sorted(set(read.rejected)) == [
        (3, "“x” is not a number"),
        (4, "“20250532” is not a date as YYYYMMDD"),
    ]


def test_green_button_links_give_each_block_its_own_unit_and_direction():
    file = green_button(
        (WH | {"powerOfTenMultiplier": 3}, [(TEN, 900, 2)], 1),
        (WH | {"flowDirection": 19}, [(TEN, 900, 500)], 1),
        (WH | {"flowDirection": 4}, [(TEN, 900, 1500)], 1),  # their net
        (WH, [(TEN, 86_400, 9000)], 1),  # a daily total
        ({"uom": 169, "commodity": 7}, [(TEN, 900, 7)], 2),  # gas
    )
    assert [(row[:2], row[4]) for row in Read(file).rows] == [
        (("home", "export"), 0.5),
        (("home", "import"), 2),
    ]


def test_a_green_button_block_may_describe_itself():
    def block(point, unit, quality):
        return (
            f"<IntervalBlock><interval><servicePointId>{point}</servicePointId>"
            f"<unitOfMeasure>{unit}</unitOfMeasure><secondsPerInterval>900</secondsPerInterval>"
            f"</interval><IntervalReading><timePeriod><start>{TEN}</start></timePeriod>"
            f"<readingQuality>{quality}</readingQuality><value>0.12</value></IntervalReading>"
            "</IntervalBlock>"
        )

    blocks = block("600242", "kWH", "ESTIMATED") + block("600243", "CCF", "ACTUAL")
    read = Read(f"<entry><content>{blocks}</content></entry>")
    assert (read.rows, read.estimated) == (
        [("600242", "import", "2025-05-06 10:00", 15, 0.12)],
        [True],
    )


def test_green_button_usage_points_are_meters():
    file = green_button(*((WH, [(TEN, 900, 1)], point) for point in ("0012345", "7")))
    assert [row[0] for row in Read(file).rows] == ["0012345", "home-7"]


def test_green_button_quality_and_registers_are_understood():
    quality = "<ReadingQuality><quality>{}</quality></ReadingQuality>".format
    readings = [(TEN + 900 * i, 900, 7000 + 100 * i, quality(q)) for i, q in enumerate((17, 19, 8))]
    assert Read(green_button((WH, readings, 1))).estimated == [False, False, True]
    assert Read(green_button((WH | {"accumulationBehaviour": 1}, readings, 1))).kwh == [0.1, 0.1]


def test_green_button_values_that_go_up_and_down_are_no_register_whatever_their_label():
    readings = [(TEN + 900 * i, 900, 100 + 200 * (i % 2)) for i in range(8)]
    assert (
        Read(green_button((WH | {"accumulationBehaviour": 1}, readings, 1))).kwh == [0.1, 0.3] * 4
    )
