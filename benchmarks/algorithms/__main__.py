"""python -m benchmarks.algorithms DATA_FOLDER: speed and quality beside the peers."""

import argparse
from pathlib import Path

from . import offline_quality, speed, stream_quality
from .report import table, with_threads

THREADS = (1, 2)


def stream_speed(folder: Path) -> None:
    sides = ["DACluStream", "betula", "Ratio"]
    table(
        "Learning rate, in millions of profiles a second",
        ["Stream", "Threads", *sides, "With shapes: DACluStream", *sides[1:], "MiniBatchKMeans"],
        [row for n in THREADS for row in with_threads(n, speed.learning_rates, folder, n)],
    )


def offline_speed(folder: Path) -> None:
    table(
        "MVC-Kmeans against scikit-learn's KMeans",
        ["Rows", "k", "Threads", "MVC-Kmeans, s", "KMeans, s", "Speed ratio", "SSE ratio"],
        [row for n in THREADS for row in with_threads(n, speed.offline_times, folder, n)],
    )


PARTS = {
    "stream-speed": stream_speed,
    "stream-quality": lambda folder: with_threads(1, stream_quality.run, folder),
    "offline-speed": offline_speed,
    "offline-quality": lambda folder: with_threads(1, offline_quality.run, folder),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.algorithms", description=__doc__)
    parser.add_argument("folder", type=Path, help="holds profiles/ and labelled/")
    parser.add_argument("--only", choices=PARTS)
    arguments = parser.parse_args()
    for part in [arguments.only] if arguments.only else PARTS:
        PARTS[part](arguments.folder)
