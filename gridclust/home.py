"""GRIDCLUST_HOME: the folder that holds one stack's data, its secrets and its addresses."""

import fcntl
import json
import os
import secrets
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

# Root runs Postgres as another user, who cannot see into /root.
ROOT_CACHE = Path("/var/cache/gridclust")


class StackError(Exception):
    """A problem that the person at the terminal can fix, told in one line."""


def cache_folder() -> Path:
    """Where downloads and compiled kernels are kept, for all of this user's homes."""
    if chosen := os.environ.get("GRIDCLUST_CACHE"):
        return Path(chosen).expanduser().resolve()
    if os.geteuid() == 0:
        return ROOT_CACHE
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "gridclust"


@dataclass(frozen=True)
class Home:
    path: Path

    @classmethod
    def from_environment(cls) -> "Home":
        return cls(Path(os.environ.get("GRIDCLUST_HOME") or "~/.gridclust").expanduser().resolve())

    def folder(self, name: str) -> Path:
        """A subfolder that only its owner can enter, whatever the mode of the home itself."""
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            (self.path / name).mkdir(mode=0o700, exist_ok=True)
        except OSError as error:
            raise StackError(f"Cannot use {self.path} as GRIDCLUST_HOME: {error}") from error
        return self.path / name

    def secret(self, name: str, length: int = 32) -> str:
        """A random secret, made on first use. Processes that race to make it get the same one."""
        path = self.folder("secrets") / name
        if not path.exists():
            with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
                draft.write(secrets.token_hex(length // 2))
                draft.flush()
                os.fsync(draft.fileno())
                with suppress(FileExistsError):
                    os.link(draft.name, path)
        return path.read_text().strip()

    def write(self, name: str, text: str) -> Path:
        """Replace a private file that lasts for one run of the stack."""
        path = self.folder("run") / name
        draft = path.with_name(f"{name}.new")
        draft.write_text(text)
        return draft.replace(path)

    @contextmanager
    def claim(self) -> Iterator[None]:
        """Hold the home for one stack. The kernel lets go if this process is killed."""
        with (self.folder("run") / "lock").open("w") as lock:
            for _ in range(10):  # `addresses` holds the lock for an instant, to test it.
                with suppress(BlockingIOError):
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                time.sleep(0.02)
            else:
                raise StackError(
                    f"gridclust is already running in {self.path}. "
                    "Stop it, or set another GRIDCLUST_HOME."
                )
            self._addresses.unlink(missing_ok=True)
            try:
                yield
            finally:
                self._addresses.unlink(missing_ok=True)

    def publish(self, addresses: dict[str, str]) -> None:
        self.write(self._addresses.name, json.dumps(addresses))

    def addresses(self) -> dict[str, str]:
        """The environment variables that lead to the running stack; empty if there is none."""
        with suppress(OSError), (self.path / "run" / "lock").open() as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return json.loads(self._addresses.read_text())
        return {}

    @property
    def _addresses(self) -> Path:
        return self.path / "run" / "addresses.json"
