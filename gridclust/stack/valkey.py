"""The embedded Valkey: on loopback, behind a generated password, and saving nothing."""

import secrets

from gridclust.home import Home
from gridclust.stack import downloads
from gridclust.stack.ports import LOOPBACK, free_port, is_listening
from gridclust.stack.service import Service


class Valkey:
    def __init__(self, home: Home) -> None:
        password, self._port = secrets.token_hex(16), free_port()
        self.url = f"redis://:{password}@{LOOPBACK}:{self._port}/0"
        # In a file, because any user can read a command line.
        lines = [f"bind {LOOPBACK}", f"port {self._port}", f"requirepass {password}", 'save ""']
        self.service = Service(
            "valkey",
            [downloads.stores() / "valkey-server", home.write("valkey.conf", "\n".join(lines))],
            home.folder("logs") / "valkey.log",
            environment={"LC_ALL": "C"},  # It exits if the user's locale is not installed.
            popen_options={"cwd": home.folder("run")},
        )

    def is_ready(self) -> bool:
        return is_listening(self._port)
