"""Every command, page, export and API call, on simulated streams and both engines.

python -m benchmarks.timing [METERSxDAYSxSLOTS ...] [--cold]
"""

import argparse
import json
import multiprocessing
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

import polars as pl
from playwright.sync_api import Page, sync_playwright

from benchmarks.baseline import use_stack
from benchmarks.fleets import FIRST_DAY, build_stream
from benchmarks.pages import STREAM, Timings, Visitor, detection
from benchmarks.sending import by_meters, to_json
from gridclust.testing import Stack
from metering.simulation import Fleet, temperature_c

SIZES = ("10x30x24", "10x30x96", "10000x365x24", "10000x365x96")
SETTLE_SECONDS = 3  # the workers that start last
Results = dict[str, dict[str, str]]  # by table, then by row


def write_day(folder: Path, fleet: Fleet, day: int) -> Path:
    readings = fleet.readings(FIRST_DAY + timedelta(day))
    names = pl.DataFrame(readings.names, ["meter", "channel", "register"], orient="row")
    values = readings.values
    table = names[values.series].with_columns(start=values.start, kwh=values.kwh)
    start = pl.from_epoch("start").dt.replace_time_zone("UTC")
    table.select("meter", "channel", start, "kwh").write_csv(path := folder / f"day-{day}.csv")
    return path


@contextmanager
def chromium() -> Iterator[Page]:
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()


def log_in(page: Page, stack: Stack, path: str) -> None:
    page.goto(stack.url + path)
    page.fill("[name=username]", stack.username)
    page.fill("[name=password]", stack.password)
    page.press("[name=password]", "Enter")


def time_command(stack: Stack, *arguments: str | Path, then_idle: bool = False) -> str:
    began, command = time.perf_counter(), [*stack.program, *arguments]
    done = subprocess.run(
        command, env=stack.environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )
    assert not done.returncode, done.stderr
    if then_idle:
        stack.wait_until_idle(STREAM, 3600)
    return f"{time.perf_counter() - began:.2f}"


def engine_work(stack: Stack, fleet: Fleet, folder: Path, day: int) -> Timings:
    """What goes through the engine. It adds four days, from `day` on."""
    for options in ("--clusters 10", ""):
        title = f"`analyse {options}`" if options else "`analyse`, sweeping k"
        yield title, time_command(stack, "analyse", STREAM, *options.split())
    for offset, command in enumerate(("importfile", "replay")):
        path = write_day(folder, fleet, day + offset)
        title = f"`{command}` of one more day, until it is clustered"
        yield title, time_command(stack, command, STREAM, path, then_idle=True)
    yield "POST of one more day as JSON, until it is clustered", time_post(stack, fleet, day + 2)
    path = write_day(folder, fleet, day + 3)
    yield "Upload of one more day, to its preview / Store to clustered", time_upload(stack, path)


def time_post(stack: Stack, fleet: Fleet, day: int) -> str:
    parts = by_meters(fleet.readings(FIRST_DAY + timedelta(day)), 1000)
    bodies = [to_json(part, f"{day}.{number}").encode() for number, part in enumerate(parts)]
    url = f"{stack.url}/api/streams/{STREAM}/readings/"
    headers, began = {"Authorization": f"Bearer {stack.token(STREAM)}"}, time.perf_counter()
    for body in bodies:
        build_opener(ProxyHandler({})).open(Request(url, body, headers)).close()
    stack.wait_until_idle(STREAM, 3600)
    return f"{time.perf_counter() - began:.2f}"


def time_upload(stack: Stack, file: Path) -> str:
    with chromium() as page:
        log_in(page, stack, f"/streams/{STREAM}/import/")
        page.set_input_files("[name=files]", file)
        began = time.perf_counter()
        page.get_by_role("button", name="Preview", exact=True).click()
        page.click("#store")
        previewed = time.perf_counter()
        page.wait_for_selector("h1 .badge:text('Stored')")
        stack.wait_until_idle(STREAM, 3600)
        return f"{previewed - began:.1f} / {time.perf_counter() - previewed:.1f}"


def time_commands(stack: Stack, *commands: tuple[str | Path, ...]) -> Timings:
    """Each is the words that its row shows, with NAME for the stream, and further arguments."""
    for title, *arguments in commands:
        words = str(title).replace("NAME", STREAM).split()
        yield f"`{title}`", time_command(stack, *words, *arguments)


def write_tariff(path: Path, evening_price: float) -> Path:
    hours = [[int(16 <= hour < 21) for hour in range(24)]] * 12
    rate = {"energyratestructure": [[{"rate": 0.2}], [{"rate": evening_price}]]}
    rate |= {"energyweekdayschedule": hours, "energyweekendschedule": hours}
    path.write_text(json.dumps(rate))
    return path


def preparing_commands(stack: Stack, fleet: Fleet, folder: Path, days: int) -> Timings:
    """Those that give the pages something to show."""
    attributes, weather = folder / "attributes.csv", folder / "weather.csv"
    pl.DataFrame({"meter": fleet.meters, "tariff": "flat"}).write_csv(attributes)
    dates = [FIRST_DAY + timedelta(day) for day in range(days)]
    degrees = [round(temperature_c(day), 1) for day in dates]
    pl.DataFrame({"date": dates, "temperature (°C)": degrees}).write_csv(weather)
    stack.run("importtariff", STREAM, write_tariff(folder / "flat.json", 0.2), "--name=Flat")
    return time_commands(
        stack,
        ("importattributes NAME", attributes),
        ("importweather NAME", weather),
        ("importtariff NAME", write_tariff(folder / "evening.json", 0.4), "--name=Evening"),
        ("analyse NAME --kind segments",),
    )


def other_commands(stack: Stack, fleet: Fleet, folder: Path, days: int) -> Timings:
    stack.run("createsuperuser", "--noinput", "--username=other", "--email=")
    receipt = json.loads(stack.run("importfile", STREAM, write_day(folder, fleet, days), "--json"))
    stack.wait_until_idle(STREAM, 3600)
    yield from time_commands(
        stack,
        ("--help",),
        ("createstream", "other", "--timezone", "UTC"),
        ("createtoken NAME",),
        ("grant NAME", "other", "viewer"),
        ("imports NAME",),
        ("layouts NAME",),
        ("export NAME shapes",),
        ("export NAME meters",),
        ("export NAME days",),
        ("report NAME",),
        ("withhold NAME", fleet.meters[0]),
        ("release NAME", fleet.meters[0]),
        ("deletemeter NAME", fleet.meters[-1]),
        ("undo NAME --yes", str(receipt["id"])),
        ("relearn NAME",),
        ("backup", folder / "backup"),
    )


def build(environment: dict[str, str], meters: int, days: int, slots: int) -> dict:
    use_stack(environment)
    return build_stream(STREAM, meters, days, slots, faults=meters // 200 * (days >= 14))


def first_plot(stack: Stack, stream: str) -> str:
    """Start the stack, and time it until Chromium has logged in and drawn the live page."""
    with chromium() as page:
        began = time.perf_counter()
        stack.start()
        log_in(page, stack, f"/streams/{stream}/")
        page.wait_for_selector("#live .scatterlayer .js-line", state="attached")
        return f"{time.perf_counter() - began:.1f}"


def measure(size: str, folder: Path) -> Results:
    meters, days, slots = map(int, size.split("x"))
    fleet, home, results = Fleet(meters, minutes=1440 // slots), folder / "home", {}
    # Django keeps one database address for the life of a process, so another one builds.
    with Stack(home) as stack, ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        planted = pool.submit(build, stack.environment, meters, days, slots).result()
        stack.wait_until_idle(STREAM, 3600)
    for title, options in (("In process", []), ("On Spark", ["--spark"])):
        stack = Stack(home, *options)
        results[title] = {"`up` to its first plot": first_plot(stack, STREAM)}
        try:
            visitor = Visitor(stack, *stack.log_in())
            time.sleep(SETTLE_SECONDS)
            results[title] |= visitor.analyse()
            if not options:
                preparing = dict(preparing_commands(stack, fleet, folder, days))
                results["Pages"] = dict(visitor.pages())
                results["API and exports"] = dict(visitor.api())
                results["Exceptions"] = dict(detection(visitor, planted, meters))
                results["Commands"] = preparing | dict(other_commands(stack, fleet, folder, days))
            results[title] |= engine_work(stack, fleet, folder, days + 4 * len(options))
        finally:
            stack.stop()
    shutil.rmtree(home)
    results["Commands"]["`restore`"] = time_command(stack, "restore", folder / "backup")
    return results


def cold_demo(folder: Path) -> str:
    """`./run demo` in a fresh clone, with nothing installed, downloaded or compiled."""
    subprocess.run(["git", "clone", "--quiet", Path(__file__).parents[1], folder / "clone"])
    folder.chmod(0o755)  # under root, Postgres runs as another user
    caches = {name: str(folder / name) for name in ("GRIDCLUST_CACHE", "UV_CACHE_DIR")}
    stack = Stack(folder / "home", "--demo", program=[f"{folder}/clone/run"], **caches)
    try:
        return first_plot(stack, "simulated")
    finally:
        stack.stop()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", default=SIZES, metavar="METERSxDAYSxSLOTS")
    parser.add_argument("--cold", action="store_true", help="time only a first `./run demo`")
    options = parser.parse_args()
    if options.cold:
        with tempfile.TemporaryDirectory() as folder:
            print(f"A cold `./run demo` draws its first plot after {cold_demo(Path(folder))} s.")
        return
    columns = {}
    for size in options.sizes:
        with tempfile.TemporaryDirectory() as folder:
            columns[size.replace("x", " × ")] = measure(size, Path(folder))
    for table, rows in next(iter(columns.values())).items():
        print(f"\n| {table} | {' | '.join(columns)} |\n| --- |{' ---: |' * len(columns)}")
        for row in rows:
            print(f"| {row} | {' | '.join(results[table][row] for results in columns.values())} |")


if __name__ == "__main__":
    main()
