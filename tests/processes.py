"""Jobs and servers as real processes, on loopback, each ended by the test that started it."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

SIDETRIP = [sys.executable, "-m", "sidetrip"]


@contextmanager
def started(command, **options):
    """A process in a group of its own, which is killed with its children at the end."""
    process = subprocess.Popen(list(map(str, command)), start_new_session=True, text=True, **options)
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def wait_for(condition, seconds=180, pause=0.05):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(pause)
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def listens(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0
