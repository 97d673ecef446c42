import subprocess
import sys


def test_no_reading_is_lost_or_learned_twice_when_each_process_is_killed(pytestconfig):
    done = subprocess.run(
        [sys.executable, "-m", "benchmarks.faults", "--kills", "7", "--seed", "1", "--no-spark"],
        cwd=pytestconfig.rootpath,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    for name in ("postgres", "valkey", "web", "live", "analyses", "jobs", "scheduler"):
        assert f"| {name} | 1 |" in done.stdout
