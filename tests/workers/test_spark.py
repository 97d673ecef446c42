"""The Spark engine, on a real standalone cluster. The tests share it, and run in this order."""

import os
import threading
from dataclasses import dataclass
from datetime import date, timedelta
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import numpy as np
import psutil
import pytest
from django.db import connection, transaction
from django.test import override_settings
from psycopg.conninfo import make_conninfo

from clustering import scan
from clustering.algorithms import Block, LocalBlocks, MVCKMeans
from clustering.engine import LocalEngine
from clustering.live.learner import learn_next
from clustering.live.status import stream_status
from clustering.models import Analysis
from clustering.scope import Scope
from gridclust.home import Home
from gridclust.stack.ports import LOOPBACK, is_listening
from gridclust.stack.spark import SparkCluster
from gridclust.stack.supervisor import Supervisor
from gridclust.testing import wait_for
from metering.ingest import inbox
from metering.simulation import Fleet
from metering.store.merge import merge
from reports import groups
from reports.simulated_tariffs import add_simulated_tariffs
from reports.weather import temperatures
from tests.analysing import analyse, small_fleet
from tests.reporting import give_shapes, rows
from tests.sending import EVENING, MORNING, new_stream
from workers.spark import SparkBlocks, SparkEngine
from workers.spark_driver import SparkUnavailable
from workers.tasks import analyses

# On all of them, or pytest-django would move those that use the database ahead of the rest.
pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture(scope="module")
def daemons(tmp_path_factory):
    """The master and the workers by name, with settings that lead to them."""
    home = Home(tmp_path_factory.mktemp("spark cluster"))
    cluster = SparkCluster(home)
    with (
        Supervisor(home) as supervisor,
        pytest.MonkeyPatch.context() as patch,
        override_settings(SPARK_MASTER_URL=cluster.url, SPARK_CORES="2"),
    ):
        for name, value in cluster.environment.items():
            patch.setenv(name, value)
        cluster.start(supervisor)
        yield {service.name: service for service in supervisor.services}


@pytest.fixture(scope="module")
def engine(daemons):
    engine = SparkEngine("tests")
    # The engine starts work with one executor if the second is slow to come.
    wait_for(lambda: len(engine.run(lambda spark: spark.statusTracker().getExecutorInfos())) > 2)
    yield engine
    engine.stop()


def random_slices(*sizes):
    @dataclass
    class RandomSlice:  # Defined here, it travels to the executors whole.
        size: int
        seed: int
        dimensions: int = 24

        def load(self):
            rng = np.random.default_rng(self.seed)
            points = rng.normal(size=(self.size, 24)) + 3 * np.eye(24)[rng.choice(4, self.size)]
            return Block(points, np.full(self.size, float(os.getpid())))

    return [RandomSlice(size, seed) for seed, size in enumerate(sizes)]


def worker_of(pid, daemons):
    ancestors = {parent.pid for parent in psutil.Process(pid).parents()}
    [name] = [name for name, each in daemons.items() if each.process.pid in ancestors]
    return name


def assert_same_analysis(engine):
    slices = random_slices(900, 1500, 40, 1100, 700)
    expected = MVCKMeans(4).fit_blocks(LocalBlocks([each.load() for each in slices]))
    with engine.blocks(slices) as blocks:
        found = MVCKMeans(4).fit_blocks(blocks)
    np.testing.assert_array_equal(found.labels_, expected.labels_)
    np.testing.assert_allclose(found.cluster_centers_, expected.cluster_centers_, rtol=1e-12)


def show_executors_the_test_database(settings):
    test_database = connection.settings_dict["NAME"]
    settings.DATABASE_URL = make_conninfo(settings.DATABASE_URL, dbname=test_database)


def assert_same_live_model(engine, settings):
    show_executors_the_test_database(settings)
    fleet, outcomes = Fleet(2000), []
    for each in (LocalEngine(), engine):
        stream = new_stream()
        with inbox.importing(stream):
            merge(stream, *(fleet.readings(date(2024, 5, 1) + timedelta(day)) for day in range(6)))
        while transaction.atomic(learn_next)(stream, each):
            pass
        assert {batch.engine for batch in stream.batches.all()} == {each.name}
        outcomes.append(stream_status(stream))
    local, spark = outcomes
    assert (spark["learned"], spark["batches"]) == (12_000, local["batches"])
    for field in ("centre", "share"):
        values = [[shape[field] for shape in status["shapes"]] for status in outcomes]
        np.testing.assert_allclose(*values, rtol=1e-9)


def test_warming_reaches_an_executor_on_each_worker(engine, daemons, tmp_path):
    engine.warm(lambda: (tmp_path / str(os.getpid())).touch())
    workers = [worker_of(int(file.name), daemons) for file in tmp_path.iterdir()]
    assert sorted(workers) == ["spark-worker-1", "spark-worker-2"]


def test_executors_load_the_blocks_and_results_come_in_order(engine, daemons):
    with engine.blocks(random_slices(5, 1, 9, 3, 2)) as blocks:
        sizes, loaders = zip(*blocks.map(lambda b: (len(b.points), int(b.times[0]))), strict=True)
    assert list(sizes) == blocks.sizes == [5, 1, 9, 3, 2]
    assert {worker_of(pid, daemons) for pid in loaders} == {"spark-worker-1", "spark-worker-2"}


def test_blocks_are_kept_between_maps_and_freed_afterwards(engine, tmp_path):
    def count_passes(block):
        block.times[1] = block.times[1] % 1 + 1 / 8
        return block.times[1] * 8

    def note_what_is_held():
        from workers import spark_executor

        (tmp_path / f"{os.getpid()} holds {len(spark_executor._loaded)}").touch()

    with engine.blocks(random_slices(30_000, 30_000)) as blocks:
        assert [blocks.map(count_passes) for _ in range(3)] == [[1, 1], [2, 2], [3, 3]]
    engine.warm(note_what_is_held)
    assert [file.name.split()[-1] for file in tmp_path.iterdir()] == ["0", "0"]


def test_an_error_on_an_executor_reaches_the_caller_as_itself(engine):
    with engine.blocks(random_slices(3)) as blocks, pytest.raises(ValueError, match="reshape"):
        blocks.map(lambda block: block.points.reshape(5, 5))


def test_two_workers_agree_with_the_in_process_engine(engine, settings):
    assert_same_analysis(engine)
    assert_same_live_model(engine, settings)


def test_reports_on_executors_equal_those_in_process(engine, monkeypatch):
    monkeypatch.setattr(scan, "PAGE_BLOCKS", 8)
    monkeypatch.setattr(groups, "PAGES_AT_ONCE", 1)
    fleet, stream = Fleet(200), give_shapes(new_stream(), EVENING, MORNING)
    with inbox.importing(stream):
        merge(stream, *(fleet.readings(date(2024, 5, 1) + timedelta(day)) for day in range(8)))
    analyse(stream, 3, kind="segments")
    add_simulated_tariffs(stream)
    temperatures.store(stream, ((date(2024, 5, day), float(day)) for day in range(1, 9)))
    tables = ("meters", "curves", "segments", "group_days", "targets", "candidates", "exceptions")
    queries = {table: {} for table in (*tables, "weather_days")}
    queries["bills"] = {"tariff": stream.tariffs.last().name}
    expected, steps = [rows(stream, table, **query) for table, query in queries.items()], []
    stream.reports.all().delete()
    with scan.scanning_on(engine, steps.append):
        assert [rows(stream, table, **query) for table, query in queries.items()] == expected
        pids = set(scan.scan(stream, Scope(), lambda _: os.getpid()))
        with pytest.raises(ZeroDivisionError):
            list(scan.scan(stream, Scope(), lambda _: 1 / 0))
    assert steps.count(1) >= 8
    assert os.getpid() not in pids


def test_a_cancelled_analysis_stops_and_leaves_spark_to_the_next(engine, settings, monkeypatch):
    show_executors_the_test_database(settings)
    monkeypatch.setattr(analyses, "get_engine", lambda _: engine)
    stream, real_map, passes = small_fleet(), SparkBlocks.map, []

    def cancel_after_the_first_pass(blocks, func):
        results = real_map(blocks, func)
        passes.append(connection.in_atomic_block)
        if Analysis.objects.end(Analysis.State.CANCELLED):
            wait_for(lambda: all(each.name != "lease" for each in threading.enumerate()))
        return results

    with monkeypatch.context() as patch:
        patch.setattr(SparkBlocks, "map", cancel_after_the_first_pass)
        cancelled = analyse(stream, clusters=None)
    assert (cancelled.state, cancelled.shapes.count(), engine.open_sets) == ("cancelled", 0, set())
    assert len(passes) <= 3
    assert not any(passes)
    following = analyse(stream)
    assert (following.state, following.engine, following.shapes.count()) == ("done", "spark", 2)


def test_spark_listens_only_on_loopback_and_its_pages_refuse_visitors(engine, daemons):
    servers = [psutil.Process(each.process.pid) for each in daemons.values()]
    others = psutil.Process().children() + [p for each in servers for p in each.children()]
    java = [process for process in others if process.name() == "java"]
    assert len(java) == 6  # The master, two workers, their executors and the driver.
    listening = [c.laddr for p in java for c in p.net_connections() if c.status == "LISTEN"]
    assert {address.ip.removeprefix("::ffff:") for address in listening} == {LOOPBACK}
    statuses = []
    for address in listening:
        try:
            page = build_opener(ProxyHandler({})).open(f"http://{LOOPBACK}:{address.port}", None, 1)
            statuses.append(page.status)
        except HTTPError as refusal:
            statuses.append(refusal.code)
        except Exception:  # Not a web server.
            pass
    assert statuses == [403] * 3


def test_one_worker_agrees_too_after_the_other_is_killed(engine, daemons, settings):
    with engine.blocks(random_slices(4, 5)) as blocks:
        blocks.map(len)
        daemons["spark-worker-2"].reap()
        assert blocks.map(lambda block: len(block.points)) == [4, 5]
    assert_same_analysis(engine)
    assert_same_live_model(engine, settings)


def test_a_job_outlives_the_loss_of_the_whole_cluster(engine, daemons, settings):
    settings.SPARK_CORES = "1"
    port = int(settings.SPARK_MASTER_URL.rpartition(":")[2])
    with engine.blocks(random_slices(4, 5)) as blocks:
        blocks.map(len)
        daemons["spark-master"].reap()
        daemons["spark-worker-1"].reap()
        daemons["spark-master"].start()
        wait_for(lambda: is_listening(port))
        daemons["spark-worker-1"].start()
        assert blocks.map(lambda block: len(block.points)) == [4, 5]


@pytest.mark.parametrize(
    ("victim", "message"),
    [("spark-worker-1", "gave no executor within 4 s"), ("spark-master", "does not answer")],
)
def test_a_cluster_that_cannot_work_gives_a_clear_error(engine, daemons, victim, message):
    engine.stop()
    daemons[victim].reap()
    with pytest.raises(SparkUnavailable, match=message):
        SparkEngine("impatient", patience_seconds=4).warm(print)
