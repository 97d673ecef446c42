"""A file replayed through the socket ends clustered and reconciled, on both engines."""

import io
import json
from datetime import date, timedelta
from urllib.parse import urlsplit

import numpy as np
import polars as pl
import psutil
import pytest
from pytest import approx

from gridclust.testing import Stack
from metering.simulation import Fleet

HOURS = [f"h{hour:02}" for hour in range(24)]


@pytest.fixture(scope="module")
def spark_stack(tmp_path_factory):
    with Stack(tmp_path_factory.mktemp("spark"), "--spark") as running:
        yield running


@pytest.fixture(params=["stack", "spark_stack"])
def either(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="module")
def simulated_file(tmp_path_factory):
    """Twenty days of 400 meters, of which the first is always zero."""
    fleet, tables = Fleet(400, minutes=60), []
    for day in (date(2024, 1, 1) + timedelta(n) for n in range(20)):
        kwh = fleet.net_kwh(day)
        kwh[0] = 0
        tables.append(
            pl.DataFrame({"meter_id": fleet.meters, "date": day}).hstack(pl.DataFrame(kwh, HOURS))
        )
    path = tmp_path_factory.mktemp("files") / "simulated.parquet"
    pl.concat(tables).write_parquet(path)
    return path


def replay_twice(stack, name, path):
    """The stream's status, having checked it against the file and after a second replay."""
    stack.create_stream(name)
    stack.run("replay", name, path)
    status, days = stack.wait_until_idle(name), stack.run("export", name, "days")
    kwh = pl.read_parquet(path).select(HOURS).to_numpy().astype(float)
    assert status["readings"] == kwh.size
    assert status["import_kwh"] == approx(kwh.sum(), rel=1e-7)
    assert status["clustered"] == status["learned"] == kwh.any(axis=1).sum()
    assert status["clustered"] + sum(status["excluded"].values()) == status["days"]

    table = pl.read_csv(io.StringIO(days), infer_schema_length=None)
    assert (len(table), table["shape"].count()) == (status["days"], status["clustered"])
    assert table["import_kwh"].sum() == approx(status["import_kwh"], rel=1e-12)
    assert set(table["shape"].drop_nulls()) <= {shape["id"] for shape in status["shapes"]}

    stack.run("replay", name, path)
    assert stack.wait_until_idle(name) == status
    assert stack.run("export", name, "days") == days
    return status


def test_a_simulated_fleet(either, simulated_file):
    status = replay_twice(either, "whole-path", simulated_file)
    assert (status["meters"], status["excluded"]["all zero"]) == (400, 20)
    assert status["engine"] == ("spark" if either.options else "local")


def test_the_swiss_households(data_folder, either):
    status = replay_twice(either, "swiss", data_folder / "profiles/swiss_households.parquet")
    assert (status["meters"], status["days"], status["excluded"]["all zero"]) == (537, 26_313, 460)


def test_spark_executors_read_the_days_and_agree_with_the_other_engine(
    stack, spark_stack, simulated_file
):
    results = []
    for each in (stack, spark_stack):
        each.create_stream("agree")
        each.run("importfile", "agree", simulated_file)  # one commit, so both get the same batches
        centres = [shape["centre"] for shape in each.wait_until_idle("agree")["shapes"]]
        analysis = json.loads(each.run("analyse", "agree", "--clusters", "5", "--json"))
        results.append((np.array(centres), analysis["profiles"], analysis["sse"]))
    for local, spark in zip(*results, strict=True):
        assert spark == approx(local, rel=1e-6)

    postgres = urlsplit(spark_stack.home.addresses()["DATABASE_URL"]).port
    assert any(
        connection.raddr and connection.raddr.port == postgres
        for name, pid in spark_stack.pids().items()
        if name.startswith("spark-worker")
        for process in psutil.Process(pid).children(recursive=True)
        for connection in process.net_connections("tcp")
    )
