"""Stop the `sidetrip` program on SIGINT or SIGTERM, without waiting for its tasks.

Sail's tasks are threads, which nothing can stop inside NumPy. So the process replaces itself with this module, which
ends them all at once, and then settles for the job as the next job would have.
"""

import os
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress

SIGNALS = (signal.SIGINT, signal.SIGTERM)
ENGINE_SECONDS = 5
TURN_SECONDS = 2

running: dict[str, Callable[[str], str]] = {}
"""By run id, the jobs that can be stopped in this way. Each takes a last message and gives its output folder."""


def stop(number: int, _frame: object) -> None:
    """A signal handler. Any other job, and any other command, is stopped by an exception."""
    for each in SIGNALS:
        signal.signal(each, signal.SIG_IGN)  # a second signal would only cut the clean-up short
    message = f"stopped by {signal.Signals(number).name}"
    for run_id, hand_over in running.items():
        from sidetrip.engine.launch import jvm_process_id

        with suppress(OSError):
            arguments = [hand_over(message), run_id, str(jvm_process_id() or "")]
            os.execv(sys.executable, [sys.executable, "-P", "-m", __name__, *arguments])
    raise KeyboardInterrupt(message)


def _await_engine(jvm: str, deadline: float) -> None:
    """The JVM ends by itself, and removes its temporary files, once the pipe from its parent is closed."""
    with suppress(ChildProcessError):
        while time.monotonic() < deadline:
            os.waitpid(-1, os.WNOHANG)
            time.sleep(0.02)
        if jvm and os.waitpid(int(jvm), os.WNOHANG)[0] == 0:
            os.kill(int(jvm), signal.SIGKILL)
            os.waitpid(int(jvm), 0)


def _settle(folder: str, run_id: str, jvm: str) -> str:
    """Gives what became of the job."""
    deadline = time.monotonic() + ENGINE_SECONDS
    from sidetrip.engine.temporary import sweep
    from sidetrip.store.lease import acquire_within, lease
    from sidetrip.store.recovery import SCRATCH, Recovery, scratch_of
    from sidetrip.store.tables import LocalTables

    _await_engine(jvm, deadline)
    sweep()
    tables = LocalTables(folder)
    tables.files.remove(f"{scratch_of(tables, run_id)}/stages")
    turn = lease(tables.files, tables.path(f"{SCRATCH}/lease"))
    if not acquire_within(turn, TURN_SECONDS):
        return "another job is writing, and the next one will record it"
    try:
        Recovery(tables).recover()
    finally:
        turn.release()
    (status,) = (run["status"] for run in tables.rows("runs", "run_id", "status") if run["run_id"] == run_id)
    return f"it is recorded as {status}"


if __name__ == "__main__":
    try:
        fate = _settle(*sys.argv[1:])
    except Exception as error:
        fate = f"the next job will record it ({error})"
    sys.exit(f"sidetrip: {sys.argv[2]} was stopped by a signal; {fate}")
