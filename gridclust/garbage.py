"""Python's garbage collector, tuned for the long-running processes."""

import gc


def collect_garbage_rarely(**_: object) -> None:
    """Call this once started. A frame makes many small tuples, each batch of which would set off
    a collection that also walks everything imported: a fifth of the time that a merge takes."""
    gc.freeze()
    gc.set_threshold(50_000)
