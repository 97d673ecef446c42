"""When something that recurs began."""

import numpy as np

MIN_GAIN = 6.0  # in log likelihood, for two rates to be believed over one


def onset(events: np.ndarray, days: int) -> int:
    """The index of the event from which they have come at their later, higher rate.

    `events` are the days, from 0 and in order, on which one happened. Stray early ones are passed
    over. Without a clear rise it is the first.

    >>> onset(np.array([3, 100, 102, 103, 105, 108, 109]), 110)
    1
    """
    from scipy.special import xlogy  # slow to import

    before, after = np.arange(len(events)), np.arange(len(events), 0, -1)
    early, late = before / np.maximum(events, 1), after / (days - events)
    gain = xlogy(before, early) + xlogy(after, late) - xlogy(len(events), len(events) / days)
    gain[late < 3 * early] = 0
    return int(gain.argmax()) if gain.max() >= MIN_GAIN else 0
