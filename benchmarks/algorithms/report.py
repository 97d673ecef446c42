"""Markdown output, and measuring in a process with a set number of threads."""

import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any, TypeVar
from unittest.mock import patch

T = TypeVar("T")

THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS")
# These would make the peers' BLAS choose slow kernels.
BLAS_OVERRIDES = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"### {title}\n")
    for row in (header, ["---", *["---:"] * (len(header) - 1)], *rows):
        print("| " + " | ".join(str(cell) for cell in row) + " |")
    print(flush=True)


def with_threads(threads: int, func: Callable[..., T], *args: Any) -> T:
    """Call a function in a new process, because thread pools read their limits only once."""
    environment = {name: value for name, value in os.environ.items() if name not in BLAS_OVERRIDES}
    environment |= dict.fromkeys(THREAD_LIMITS, str(threads))
    with (
        patch.dict(os.environ, environment, clear=True),
        ProcessPoolExecutor(1, get_context("spawn")) as pool,
    ):
        return pool.submit(func, *args).result()
