"""python -m benchmarks.decisions DATA [--only NAME ...]

DATA holds profiles/ with the Swiss and London homes. Each module beside this one may have
`rows(data)`, which yields (measure, target, measured).
"""

import argparse
import importlib
import pkgutil
from pathlib import Path

from benchmarks import decisions
from benchmarks.database import scratch_database

NAMES = [each.name for each in pkgutil.iter_modules(decisions.__path__) if each.name[0] != "_"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=NAMES, default=NAMES)
    options = parser.parse_args()
    with scratch_database():
        modules = [importlib.import_module(f"{decisions.__name__}.{n}") for n in options.only]
        parts = [each.rows(options.data) for each in modules if hasattr(each, "rows")]
        print("| Measure | Target | Measured |\n| --- | --- | --- |")
        for part in parts:
            for row in part:
                print("|", " | ".join(row), "|", flush=True)


main()
