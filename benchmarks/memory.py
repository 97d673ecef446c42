"""The memory of a running stack."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

from gridclust.testing import Stack


def megabytes(stack: Stack) -> dict[str, float]:
    """Proportional set size of each service with its children: shared pages count once."""
    sizes = {}
    for name, pid in stack.pids().items():
        sizes[name] = 0.0
        with suppress(psutil.Error):
            parent = psutil.Process(pid)
            for process in (parent, *parent.children(recursive=True)):
                with suppress(psutil.Error):
                    sizes[name] += process.memory_full_info().pss / 1e6
    return sizes


@contextmanager
def peak_memory(stack: Stack) -> Iterator[dict[str, float]]:
    """Fills the dictionary with the services' sizes when their sum is highest."""
    peak: dict[str, float] = {}
    done = threading.Event()

    def watch() -> None:
        while not done.wait(0.5):
            if sum((now := megabytes(stack)).values()) > sum(peak.values()):
                peak.update(now)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield peak
    finally:
        done.set()
        watcher.join()
