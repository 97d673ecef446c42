"""Uses an installed gridclust as a newcomer would. check-install runs this with its Python."""

import json
import re
import sys
import tempfile
import time
from pathlib import Path

import gridclust
from gridclust.testing import Stack, wait_for


def try_out(stack: Stack, folder: Path) -> None:
    wait_for(lambda: stack.attempt("createtoken", "simulated").returncode == 0)
    wait_for(lambda: stack.status("simulated")["clustered"], 120, "the demo to be clustered")
    assert stack.status("simulated")["engine"] == "spark"
    stack.run("makemigrations", "--check", "--dry-run")

    client, _ = stack.log_in()
    assets = set()
    for page in ("/", "/streams/simulated/", "/admin/"):
        with client.open(stack.url + page) as response:
            assert response.url == stack.url + page
            assets |= set(re.findall(r'"(/static/[^"]+)"', response.read().decode()))
    assert "/static/plotly/plotly.min.js" in assets
    for asset in assets:
        client.open(stack.url + asset).close()

    hours = [
        f"{meter},2024-05-01T{hour:02}:00Z,{meter + hour}" for meter in (1, 2) for hour in range(24)
    ]
    (folder / "readings.csv").write_text("\n".join(["meter,start,kwh", *hours]))
    stack.create_stream("own")
    stack.run("importfile", "own", folder / "readings.csv")
    assert json.loads(stack.run("analyse", "own", "--clusters", "2", "--json"))["profiles"] == 2


def main() -> None:
    assert Path(gridclust.__file__).is_relative_to(sys.prefix)
    began, program = time.monotonic(), [f"{sys.prefix}/bin/gridclust"]
    with (
        tempfile.TemporaryDirectory(dir=Path.home()) as folder,
        Stack(Path(folder), "--demo", "--spark", program=program) as stack,
    ):
        try_out(stack, Path(folder))
    print(f"passed in {time.monotonic() - began:.0f} s")


if __name__ == "__main__":
    main()
