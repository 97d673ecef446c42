"""A person's decisions to withhold readings or release them."""

import numpy as np

from metering.localtime import DAY, EARLIEST, local_dates, to_date, to_datetime
from metering.models import Decision, Stream
from metering.store.editing import writing
from metering.store.holds import DecisionSpan
from metering.store.reading import meter_keys, read_runs
from metering.store.runs import HELD, RELEASED, SUSPECT, Runs
from metering.store.totals import change_since, read_totals


def flag_readings(decision: Decision, number: int) -> None:
    """Under the lock, flag the readings of the meter with this number, and save the decision."""
    stream, span = decision.stream, DecisionSpan.of(decision.start, decision.end)

    def concerns(runs: Runs) -> np.ndarray:
        return (runs.meters == number) & span.reaches(runs)

    def change(runs: Runs) -> Runs:
        runs = runs.split(concerns(runs)).compact()
        flags, chosen = runs.table["flags"], span.holds(runs) & concerns(runs)
        if decision.releases:
            flags[chosen] &= ~np.uint16(HELD)
            flags[chosen & runs.has(SUSPECT)] |= RELEASED
        else:
            flags[chosen] |= HELD
        return runs

    before = read_totals(stream.pk)
    # A reading that starts in the span is also kept on the date on which it ends.
    dates = local_dates(np.array([span.start, span.end + DAY]), stream.zone)
    with writing(stream) as writer:
        writer.edit(meter_keys(stream, number, *map(to_date, dates)), concerns, change)
    decision.effect = change_since(stream.pk, before)
    arrivals = span.start if decision.releases else max(span.start, _end(stream, number))
    decision.arrivals_from = to_datetime(arrivals)
    decision.save()


def _end(stream: Stream, number: int) -> int:
    """When the meter's last reading ends."""
    for key in meter_keys(stream, number)[::-1]:
        for runs in read_runs(stream, np.array([key]), np.array([number])):
            if len(runs):
                return int(runs.end.max())
    return EARLIEST
