"""`gridclust up`, as a user runs it."""

import signal
import socket
import stat
import subprocess
import sys

import psutil
import psycopg
import pytest
import redis
from psycopg.conninfo import make_conninfo

from gridclust.stack.ports import LOOPBACK, free_port
from gridclust.stack.supervisor import is_alive
from gridclust.testing import Stack, wait_for


def one_line(done):
    assert done.returncode == 1
    [line] = done.stderr.splitlines()
    return line


def test_the_demo_survives_a_kill_and_moves_to_a_new_home_through_a_backup(tmp_path):
    closed = tmp_path / "closed"
    closed.mkdir(mode=0o700)
    stack = Stack(closed / ("a long name with spaces " * 5) / "home", "--demo")
    with stack:
        assert stack.url in stack.output
        assert stack.password in stack.output
        wait_for(lambda: stack.attempt("createtoken", "simulated").returncode == 0)
        days = wait_for(lambda: stack.status("simulated")["clustered"])
        killed = stack.processes()
        stack.stop(signal.SIGKILL)
        assert "not running" in one_line(stack.attempt("createtoken", "simulated"))

        stack.start()
        assert not any(map(is_alive, killed))
        assert stack.password in stack.output
        wait_for(lambda: stack.status("simulated")["clustered"] > days)
        days = stack.status("simulated")["days"]
        stack.run("backup", tmp_path / "backup")
        assert "in use" in one_line(stack.attempt("restore", tmp_path / "backup"))
        running = stack.processes()
        assert stack.stop(signal.SIGINT) == 0
        assert not any(map(is_alive, running))
    assert stat.S_IMODE(closed.stat().st_mode) == 0o700
    assert stat.S_IMODE((tmp_path / "backup").stat().st_mode) == 0o600
    assert list(stack.home.path.glob("postgres/*/PG_VERSION"))

    copy = Stack(tmp_path / "copy")
    (tmp_path / "cut").write_bytes((tmp_path / "backup").read_bytes()[:-2000])
    assert "pg_restore" in one_line(copy.attempt("restore", tmp_path / "cut"))
    copy.run("restore", tmp_path / "backup")
    with copy:
        status = copy.wait_until_idle("simulated")
        assert status["clustered"] == status["days"] >= days
        assert len(status["shapes"]) == 6
        assert "your own account" in copy.output


def test_a_second_start_in_the_same_home_is_refused(stack):
    assert "already running" in one_line(stack.attempt("up", "--port", "0"))
    assert stack.home.addresses()["SITE_URL"] == stack.url


def test_a_taken_port_gives_one_line(tmp_path):
    with socket.create_server((LOOPBACK, 0)) as taken:
        port = str(taken.getsockname()[1])
        line = one_line(Stack(tmp_path).attempt("up", "--port", port))
    assert f"port {port}: it is already in use" in line


def test_a_failed_download_gives_one_line(tmp_path):
    (empty_channel := tmp_path / "channel").mkdir()
    stack = Stack(
        tmp_path, GRIDCLUST_CACHE=str(tmp_path / "cache"), GRIDCLUST_CHANNEL=empty_channel.as_uri()
    )
    done = stack.attempt("up", "--port", "0")
    assert done.returncode == 1
    [_downloading, line] = done.stderr.splitlines()
    assert line.startswith("Could not download Postgres and Valkey")


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("mysql://localhost/meters", "DATABASE_URL must start with postgres"),
        (f"postgresql://me:hunter2@{LOOPBACK}:{free_port()}/meters", "Connection refused"),
    ],
    ids=["scheme", "port"],
)
def test_a_wrong_database_address_gives_one_line(tmp_path, url, message):
    line = one_line(Stack(tmp_path, DATABASE_URL=url).attempt("up", "--port", "0"))
    assert message in line
    assert "hunter2" not in line


def test_everything_listens_only_on_loopback(stack):
    ours = [pid for name, pid in stack.pids().items() if name != "postgres"]  # Another user's.
    connections = [each for pid in ours for each in psutil.Process(pid).net_connections()]
    assert {each.laddr.ip for each in connections if each.status == "LISTEN"} == {LOOPBACK}
    assert postgres_settings(stack, "listen_addresses", "unix_socket_directories") == [LOOPBACK, ""]


def test_a_commit_reaches_the_disk(stack):
    assert postgres_settings(stack, "fsync", "synchronous_commit") == ["on", "on"]


def postgres_settings(stack, *names):
    with psycopg.connect(stack.home.addresses()["DATABASE_URL"]) as database:
        return [database.execute(f"SHOW {name}").fetchone()[0] for name in names]


def test_postgres_and_valkey_want_their_passwords(stack):
    addresses = stack.home.addresses()
    with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
        psycopg.connect(make_conninfo(addresses["DATABASE_URL"], password="not the one"))
    with pytest.raises(redis.AuthenticationError):
        redis.Redis.from_url("redis://" + addresses["REDIS_URL"].partition("@")[2]).ping()


def test_other_users_can_read_no_secret(stack):
    secrets = [file.read_text() for file in (stack.home.path / "secrets").iterdir()]
    command_lines = str([psutil.Process(pid).cmdline() for pid in stack.pids().values()])
    assert len(secrets) == 3
    assert not any(secret in command_lines for secret in secrets)
    assert {stat.S_IMODE(each.stat().st_mode) for each in stack.home.path.iterdir()} == {0o700}


def test_help_lists_the_commands_without_loading_django():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "gridclust", "--help"],
        capture_output=True,
        text=True,
    )
    listed = dict(line.split(None, 1) for line in done.stdout.splitlines() if line[:2] == "  ")
    assert {"up", "createstream", "importfile", "analyse", "backup"} <= listed.keys()
    assert "django" not in done.stderr
