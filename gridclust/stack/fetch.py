"""Installs conda packages: `python fetch.py CHANNEL PREFIX SPEC...`

rattler's threads can abort a Python that is shutting down, so this is a process that skips that.
"""

import asyncio
import os
import sys
from pathlib import Path

import rattler


async def fetch(channel: str, prefix: Path, specs: list[str]) -> None:
    records = await rattler.solve(
        [channel],
        specs,
        gateway=rattler.Gateway(cache_dir=prefix.parent / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(
        records,
        prefix,
        cache_dir=prefix.parent / "packages",
        execute_link_scripts=False,
        show_progress=False,
    )


if __name__ == "__main__":
    try:
        asyncio.run(fetch(sys.argv[1], Path(sys.argv[2]), sys.argv[3:]))
    except Exception as error:  # rattler's errors share no narrower class.
        print(error, file=sys.stderr, flush=True)
        os._exit(1)
    os._exit(0)
