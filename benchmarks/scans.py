"""python -m benchmarks.scans [--meters 10000] [--no-spark] [--no-page]

On a simulated year of hours: an analysis and its report on each engine, each in a new process;
then the all-days Shapes page, at first and after each of some more days.
"""

import argparse
import multiprocessing
import os
import re
import time
from concurrent.futures import ProcessPoolExecutor
from datetime import timedelta
from pathlib import Path
from typing import Any

import django
import numpy as np

from benchmarks.database import scratch_database
from benchmarks.fleets import FIRST_DAY, build_stream
from gridclust.home import Home
from gridclust.stack.spark import SparkCluster
from metering.simulation import Fleet

CLUSTERS, MORE_DAYS = 10, 7


def analyse_and_report(name: str) -> dict[str, Any]:
    """On the engine that the environment names. Prints a row for each of the two."""
    django.setup()
    from clustering.algorithms import warm
    from clustering.analyses.running import run
    from clustering.scan import scan, scanning_on
    from clustering.scope import Scope
    from metering.models import Stream
    from reports import cache, shape_sums
    from reports.filters import ReportFilter
    from reports.shapes import ShapesReport
    from workers.engines import get_engine

    stream, in_jobs = Stream.objects.get(name=name), [0.0]
    engine: Any = get_engine("analyses")
    warm()
    with scanning_on(engine):  # starts Spark, and loads the kernels
        some_days = Scope(last=FIRST_DAY + timedelta(9))
        list(scan(stream, some_days, lambda page: (page.days(), shape_sums.warm())[1]))
    if engine.name == "spark":
        run_job = engine.run

        def timed(job: Any) -> Any:
            began, result = time.perf_counter(), run_job(job)
            in_jobs[0] += time.perf_counter() - began
            return result

        engine.run = timed

    def measure(title: str, work: Any) -> Any:
        in_jobs[0], began, cpu = 0, time.perf_counter(), time.process_time()
        result, seconds = work(), time.perf_counter() - began
        [peak_kb] = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
        serial = f"{1 - in_jobs[0] / seconds:.1%}" if in_jobs[0] else ""
        cells = seconds, time.process_time() - cpu, int(peak_kb) / 1e6, serial
        print(
            f"| {title} | {engine.name} |",
            "{:.1f} | {:.1f} | {:.2f} | {} |".format(*cells),
            flush=True,
        )
        return result

    analysis = stream.analyses.create(clusters=CLUSTERS)
    measure("Analysis", lambda: run(analysis, engine, lambda *_: None))
    stream.partial_sums.all().delete()
    with scanning_on(engine):
        report = measure(
            "Report", lambda: cache.fill(ShapesReport(stream, ReportFilter(analysis.pk)))
        )
    if engine.name == "spark":
        engine.stop()
    arrays = ("date_days", "group_kwh", "mean_kw", "percentile_kw", "meter_mean_kw")
    return {"centres": report.shape_set.centres} | {each: report[each] for each in arrays}


def in_new_process(name: str) -> dict[str, Any]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(analyse_and_report, name).result()


def time_page(name: str, meters: int) -> None:
    """The view and its template in this process, and any job that it queues."""
    from django.contrib.auth.models import User
    from django.db import transaction
    from django.test import Client

    from clustering.engine import LocalEngine
    from clustering.live.learner import learn_next
    from metering.ingest import inbox
    from metering.models import Stream
    from metering.store.merge import merge
    from metering.store.reading import date_span
    from workers import jobs

    stream, fleet = Stream.objects.get(name=name), Fleet(meters, minutes=60)
    client = Client(HTTP_HOST="localhost")
    client.force_login(User.objects.get_or_create(username="bench", is_superuser=True)[0])
    print("\n| All-days page | Seconds | CPU seconds | By a worker |\n| --- | --- | --- | --- |")
    for day in range(1 + MORE_DAYS):
        if day:
            with inbox.importing(stream):
                merge(stream, fleet.readings(date_span(stream)[1] + timedelta(1)))
        while transaction.atomic(learn_next)(stream, LocalEngine()):
            pass
        client.get(f"/streams/{name}/shapes/")  # loads the templates and kernels
        jobs.run_waiting("jobs")
        began, cpu = time.perf_counter(), time.process_time()
        client.get(address := f"/streams/{name}/shapes/?span=all")
        if queued := stream.jobs.exists():
            jobs.run_waiting("jobs")
            assert client.get(address).status_code == 200
        cells = time.perf_counter() - began, time.process_time() - cpu, "yes" if queued else "no"
        print(f"| After {day} more days |", "{:.2f} | {:.2f} | {} |".format(*cells), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--meters", type=int, default=10_000)
    parser.add_argument("--no-spark", action="store_true")
    parser.add_argument("--no-page", action="store_true")
    options = parser.parse_args()
    with scratch_database() as supervisor:
        build_stream("large", options.meters)
        print("| Work | Engine | Seconds | Own CPU | Peak GB so far | Outside Spark jobs |")
        print("| --- " * 6 + "|")
        local = in_new_process("large")
        if not options.no_spark:
            cluster = SparkCluster(Home.from_environment())
            cluster.start(supervisor)
            os.environ.update(cluster.environment, SPARK_MASTER_URL=cluster.url)
            for name, array in in_new_process("large").items():
                np.testing.assert_allclose(array, local[name], rtol=1e-9, err_msg=name)
            print("\nThe engines agree to nine digits.")
        if not options.no_page:
            time_page("large", options.meters)


if __name__ == "__main__":
    main()
