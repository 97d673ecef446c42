"""From times as written to intervals: their lengths, end stamps, and days when the clocks change.

Arrays are in file order within each series, which is what tells a repeated hour from its twin.
"""

from datetime import tzinfo

import numpy as np
import polars as pl

from metering.importing.formats.parsed import in_order, series_of
from metering.intervals import group_bounds
from metering.localtime import DAY, clock_changes, localise, midnights, to_instants, to_wall

# This many equal gaps in a row are the meter's interval. Fewer may be missing readings.
STEADY_RUN = 12


def infer_seconds(series: np.ndarray, wall: np.ndarray, usual: int, edge: str) -> np.ndarray:
    """Each reading's length, from the gaps between its series' stamps; `usual` where they are few.

    A meter may change its interval part-way. A gap among shorter ones is missing readings.
    """
    order = in_order(series, wall)
    series, wall = series[order], wall[order]
    gaps = np.diff(wall)
    gaps[series[1:] != series[:-1]] = -1
    if ((gaps == usual) | (gaps <= 0)).all():
        return np.full(len(wall), usual)
    fresh = np.r_[True, gaps != 0]
    series, gaps = series[fresh], gaps[gaps != 0]
    gaps = np.r_[-1, gaps] if edge == "end" else np.r_[gaps, -1]
    bounds = np.union1d(group_bounds(gaps), group_bounds(series))
    heads, counts = bounds[:-1], np.diff(bounds)
    runs = pl.DataFrame({"series": series[heads], "gap": gaps[heads], "count": counts})

    steady = pl.when(pl.col("count") >= STEADY_RUN).then("gap")
    nearest = pl.min_horizontal(steady.forward_fill(), steady.backward_fill()).over("series")
    shortest = pl.col("gap").filter(pl.col("gap") > 0).min().over("series")
    sparse = pl.when(shortest % usual != 0).then(shortest)
    lengths = runs.select(pl.coalesce(nearest, sparse, usual)).to_series().to_numpy()
    seconds = np.empty(len(wall), np.int64)
    seconds[order] = np.repeat(lengths, counts)[np.cumsum(fresh) - 1]
    return seconds


def steps(series: np.ndarray, wall: np.ndarray, edge: str) -> np.ndarray:
    """The time from each start stamp to its series' next, or to each end stamp from the one before.

    Midnight stands in for the stamp that a series' last or first reading lacks.
    """
    order = in_order(series, wall)
    times, joined = wall[order], np.diff(series[order]) == 0
    found = np.empty(len(wall), np.int64)
    if edge == "end":
        found[order] = np.where(np.r_[False, joined], np.r_[0, np.diff(times)], times % DAY)
    else:
        found[order] = np.where(np.r_[joined, False], np.r_[np.diff(times), 0], -times % DAY)
    return found


def usual_gap(series: np.ndarray, wall: np.ndarray) -> int:
    """The commonest gap between a series' stamps, or 0 if none has two."""
    order = in_order(series, wall)
    gaps = np.diff(wall[order])[np.diff(series[order]) == 0]
    if len(gaps) and gaps[0] > 0 and (gaps == gaps[0]).all():
        return int(gaps[0])
    lengths, counts = np.unique(gaps[gaps > 0], return_counts=True)
    if not len(lengths):
        return 0
    common, divisor = int(lengths[counts.argmax()]), int(np.gcd.reduce(lengths))
    return divisor if counts.max() < STEADY_RUN and divisor >= 300 and common < DAY else common


def edge_shown(first: int, last: int, step: int) -> str:
    """start or end, if a file's first and last stamps fit whole days in only one of the ways."""
    starts = (first % DAY == 0) + ((last + step) % DAY == 0)
    ends = ((first - step) % DAY == 0) + (last % DAY == 0)
    if last - first + step < DAY or bool(starts) == bool(ends):
        return ""
    return "start" if starts else "end"


def midnight_closes(series: np.ndarray, wall: np.ndarray, step: int) -> bool:
    """Whether 00:00 stands for 24:00: its row follows its own date's last time, not its first."""
    midnight = wall % DAY == 0
    if not 0 < step < DAY / 2 or not midnight.any():
        return False
    gaps = np.abs(np.diff(wall)) * (np.diff(series) == 0)
    same_date = wall[1:] // DAY == wall[:-1] // DAY
    beside = gaps[(midnight[1:] | midnight[:-1]) & same_date]
    ordered = (gaps == step).sum() > (gaps > 0).sum() / 2
    return bool(ordered and (beside == DAY - step).sum() > (beside == step).sum())


def instants(rows: pl.DataFrame, wall: np.ndarray, zone: tzinfo) -> tuple[np.ndarray, np.ndarray]:
    """The instant of each wall time, by its own offset or else the zone, and which do not exist."""
    if "offset" not in rows:
        return localise(series_of(rows), wall, zone)
    found, skipped = wall - rows["offset"].fill_null(0).to_numpy(), np.zeros(len(wall), bool)
    if rows["offset"].has_nulls():
        bare = rows["offset"].is_null().to_numpy()
        found[bare], skipped[bare] = localise(series_of(rows)[bare], wall[bare], zone)
    return found, skipped


def starts_from_ends(
    rows: pl.DataFrame, wall: np.ndarray, seconds: np.ndarray, zone: tzinfo
) -> tuple[np.ndarray, np.ndarray]:
    """When the clocks go back from 03:00 to 02:00, some sources end that interval at 02:00, the
    time it then is, and others at 03:00. Only the right reading leaves no two in one place."""
    ends, skipped = instants(rows, wall, zone)
    starts = ends - seconds
    if "offset" in rows or not len(clock_changes(zone)[0]):
        return starts, skipped
    changes = clock_changes(zone)[0]
    series = series_of(rows)
    near = np.searchsorted(changes, ends - 7200) < np.searchsorted(changes, ends + 7200)

    def clashes(found: tuple[np.ndarray, np.ndarray]) -> int:
        places = pl.DataFrame({"series": series[near], "start": found[0][near]})
        return len(places) - places.n_unique()

    if seconds.min() >= DAY:
        return instants(rows, wall - seconds, zone)
    if not clashes((starts, skipped)):
        return starts, skipped
    return min((starts, skipped), instants(rows, wall - seconds, zone), key=clashes)


def turn_clocks_back(wall: np.ndarray, seconds: np.ndarray, zone: tzinfo) -> None:
    """Rewrite, in place, an interval that starts as the clocks go back but by the old time.

    "02:00 to 01:15" becomes the second "01:00 to 01:15".
    """
    if len(rows := np.flatnonzero(seconds <= 0)):

        def repeats(times: np.ndarray) -> np.ndarray:
            return (to_instants(times, zone, later=True) - to_instants(times, zone)).clip(0)

        shift = repeats(wall[rows] - 1) * (repeats(wall[rows]) == 0)
        wall[rows] -= shift
        seconds[rows] += shift


def true_seconds(start: np.ndarray, on_wall: np.ndarray, zone: tzinfo) -> np.ndarray:
    """How long it takes the wall clock to move on by so much: 02:45 to 02:00 can be 15 minutes."""
    probe = start + np.where(on_wall > 0, on_wall - 1, 3600)
    return on_wall - ((to_wall(probe, zone) - probe) - (to_wall(start, zone) - start))


def place_slots(
    rows: pl.DataFrame, step: int, zone: tzinfo, *, fixed_columns: bool
) -> pl.DataFrame:
    """Add `start` to rows with a date (`wall`) and the number of an interval in it, from 0.

    A day with as many values as it really has intervals is counted from midnight. Any other is
    taken by the clock. `start` is null where the day has no such interval.
    """
    dates, slot = rows["wall"].to_numpy() // DAY, rows["slot"].to_numpy().astype(np.int64)
    first = dates.min()
    starts = midnights(np.arange(first, dates.max() + 2), zone)
    lengths = np.diff(starts)[dates - first]
    rows = rows.with_columns(start=starts[dates - first] + slot * step, slots=lengths // step)
    beyond = pl.col("slot") >= pl.col("slots")
    counted = pl.when(~beyond).then("start")
    odd = lengths != DAY
    if not odd.any():
        return rows.with_columns(start=counted)

    changed, rows = rows.filter(odd), rows.filter(~odd)
    if fixed_columns:
        changed, joined = _join_split_days(changed, step, zone)
        rows = pl.concat([rows, joined])
    last = pl.col("slot").filter(pl.col("value").is_not_nan()).max().over("meter", "kind", "wall")
    whole = changed.select((last + 1 == pl.col("slots")) | (last >= DAY // step)).to_series()
    clocked = changed.filter(~whole.fill_null(False))
    rows = pl.concat([rows, changed.filter(whole)]).with_columns(start=counted)
    clocked = clocked.filter(pl.col("slot") < DAY // step)
    if clocked.is_empty():
        return rows
    wall = (
        clocked["wall"].to_numpy() // DAY * DAY + clocked["slot"].to_numpy().astype(np.int64) * step
    )
    if fixed_columns:
        rows = rows.with_columns(weight=pl.lit(1, pl.UInt8))
        return pl.concat([rows, _fit_columns(clocked, wall, zone).select(rows.columns)])
    start, skipped = localise(series_of(clocked), wall, zone)
    return pl.concat(
        [rows, clocked.with_columns(start=pl.Series(start).set(pl.Series(skipped), None))]
    )


def _join_split_days(
    rows: pl.DataFrame, step: int, zone: tzinfo
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The other rows, and those of long days that come as two lines, counted from midnight.

    One line holds the day until the clocks go back, and the other the rest; both are padded.
    """
    wall = rows["wall"].to_numpy() // DAY * DAY + rows["slot"].to_numpy().astype(np.int64) * step
    shift = (to_instants(wall, zone, later=True) - to_instants(wall, zone)).clip(0) // step
    day, slot = ("meter", "kind", "wall"), pl.col("slot")
    twice, used = slot.filter(pl.col("shift") > 0), slot.filter(pl.col("value").fill_nan(0) != 0)
    marked = rows.with_columns(shift=shift).with_columns(
        low=twice.min().over(day), high=twice.max().over(day), shift=pl.col("shift").max().over(day)
    )
    marked = marked.with_columns(
        early=(used.max().over(*day, "line") <= pl.col("high")).fill_null(True),
        late=(used.min().over(*day, "line") >= pl.col("low")).fill_null(True),
        first=pl.col("line") == pl.col("line").min().over(day),
    )
    first, early, late = pl.col("first"), pl.col("early"), pl.col("late")
    forwards = pl.when(first).then(early).otherwise(late).all().over(day)
    backwards = pl.when(first).then(late).otherwise(early).all().over(day)
    two = (pl.col("line").n_unique().over(day) == 2) & (pl.col("shift") > 0)
    marked = marked.with_columns(split=two & (forwards | backwards), before=first == forwards)
    moved = pl.when("before").then(0).otherwise("shift")
    joined = marked.filter(
        "split", pl.when("before").then(slot <= pl.col("high")).otherwise(slot >= pl.col("low"))
    ).with_columns(start=pl.col("start") + moved * step)
    return rows.filter(~marked["split"]), joined.select(rows.columns)


def _fit_columns(rows: pl.DataFrame, wall: np.ndarray, zone: tzinfo) -> pl.DataFrame:
    """Spread the repeated hour's values over both hours; add the skipped hour's to the next."""
    earlier, later = to_instants(wall, zone), to_instants(wall, zone, later=True)
    twice = earlier < later
    rows = rows.with_columns(
        start=earlier, value=rows["value"] / (1 + twice), weight=pl.lit(1, pl.UInt8)
    )
    second = rows.with_columns(start=later, weight=pl.lit(0, pl.UInt8)).filter(twice)
    blank = pl.col("value").is_nan()
    added = (
        rows.filter(~blank)
        .group_by("meter", "kind", "line", "start", maintain_order=True)
        .agg(
            pl.exclude("value", "weight").first(),
            pl.col("value").sum(),
            weight=pl.len().cast(pl.UInt8),
        )
    )
    return pl.concat([added.select(rows.columns), rows.filter(blank), second])
