"""Loopback ports."""

import errno
import random
import socket
from functools import cache

from gridclust.home import StackError

LOOPBACK = "127.0.0.1"


def require_free(port: int) -> None:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((LOOPBACK, port))
        except OSError as error:
            why = "it is already in use" if error.errno == errno.EADDRINUSE else error.strerror
            message = f"Cannot listen on port {port}: {why}. Choose another with --port."
            raise StackError(message) from None


def free_port() -> int:
    """A port that is free, and that this process has not been given before."""
    while True:
        port = _candidates().pop()
        if not is_listening(port):
            return port


@cache
def _candidates() -> list[int]:
    # These lie below the ports of outgoing connections, one of which could otherwise take a
    # service's port while it restarts.
    ports = list(range(12000, 32000))
    random.SystemRandom().shuffle(ports)
    return ports


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        probe.settimeout(1)
        return probe.connect_ex((LOOPBACK, port)) == 0
