"""Simulated chargers planted in real homes, and heating candidates beside the authors' labels."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.decisions.homes import load, loads, table
from benchmarks.decisions.weather import give_weather
from benchmarks.worklist import store

SEEDS = 5


def charging_kw(rng: np.random.Generator, days: int) -> tuple[np.ndarray, int]:
    """One car's load, (days, 24), and its first day, which is in the first two thirds.

    It takes 3 to 11 kW, for 6 to 30 kWh on two to five days a week. Two drivers in three plug in
    around 19:00, and the rest have a timer.
    """
    kw, weekly, first = rng.uniform(3, 11), rng.uniform(2, 5), int(rng.integers(2 * days // 3))
    hour, spread = (19, 2) if rng.random() < 2 / 3 else (24.5, 0)
    minutes = np.zeros((days + 2) * 1440)
    for day in first + np.flatnonzero(rng.random(days - first) < weekly / 7):
        start = int(day * 1440 + 60 * rng.normal(hour, spread))
        minutes[start : start + int(60 * rng.uniform(6, 30) / kw)] = kw
    return minutes.reshape(-1, 24, 60).mean(axis=2)[:days], first


def chargers(data: Path) -> tuple[str, str, str]:
    homes = loads(data, "london")
    stored, results, errors = np.isfinite(homes.kw).all(axis=2), [], []
    rows, places = np.nonzero(stored)
    keys = {"meter_id": [homes.meters[r] for r in rows], "date": [homes.dates[p] for p in places]}
    for seed in range(SEEDS):
        rng, kw, planted = np.random.default_rng(seed), homes.kw.copy(), {}
        whole = np.flatnonzero(stored.sum(axis=1) >= 350)
        for row in rng.choice(whole, len(homes.meters) // 5, replace=False):
            car, first = charging_kw(rng, len(homes.dates))
            kw[row] += car
            planted[homes.meters[row]] = homes.dates[first]
        hours = {f"h{hour:02}": kw[rows, places, hour].round(3) for hour in range(24)}
        listed = table(store(pl.DataFrame(keys | hours)), "candidates", kind="ev")
        found = listed.filter(pl.col("meter").is_in(list(planted)))
        results.append(f"{found.height / len(planted):.0%} + {listed.height - found.height}")
        errors += [abs(on - planted[m]).days for m, on in found["meter", "first_date"].rows()]
    return (
        "Chargers planted in a fifth of the London homes: found + others listed, by seed",
        "90% + 5",
        f"{', '.join(results)}; the first date is typically {np.median(errors):.0f} days out",
    )


def rows(data: Path) -> Iterator[tuple[str, str, str]]:
    yield chargers(data)
    listed = {
        name: table(give_weather(load(data, name), data, name), "candidates", kind="heating")
        for name in ("swiss", "london")
    }
    labels = pl.read_csv(data / "profiles" / "swiss_households.labels.csv", infer_schema=False)
    found = pl.col("meter_id").is_in(listed["swiss"]["meter"].to_list())
    shares = labels.group_by(pl.col("heating_type").fill_null("no label")).agg(
        found=found.sum(), homes=pl.len()
    )
    by_label = "; ".join(
        f"{k}: {n} of {homes}" for k, n, homes in shares.sort("heating_type").rows()
    )
    yield "Heating candidates among the Swiss homes, by the authors' label", "Reported", by_label
    london = f"{listed['london'].height} of {len(loads(data, 'london').meters)}"
    yield "Heating candidates among the London homes", "Reported", london
