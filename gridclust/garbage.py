"""How gridclust's processes give memory back."""

import ctypes
import gc

# As glibc's malloc.h numbers them.
_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -2, -3, -8


def collect_garbage_rarely(**_: object) -> None:
    """Call this once started. A frame makes many small tuples, each batch of which would set off
    a collection that also walks everything imported: a fifth of the time that a merge takes."""
    gc.freeze()
    gc.set_threshold(50_000)


def keep_freed_memory() -> None:
    """Have glibc reuse freed arrays of a few megabytes. By default it returns them to the kernel,
    and faulting in the next ones is up to half of the time that a merge takes."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        for option, megabytes in ((_TRIM_THRESHOLD, 96), (_TOP_PAD, 16), (_MMAP_THRESHOLD, 32)):
            mallopt(option, megabytes << 20)
        mallopt(_ARENA_MAX, 1)  # Or each thread would keep as much again.
