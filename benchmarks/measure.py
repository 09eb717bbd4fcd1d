"""Time a whole command, and watch the memory of all its processes."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

SIDETRIP = (sys.executable, "-m", "sidetrip")
ROOT = Path(__file__).parent.parent
SUBMIT = ROOT / "spark-submit.sh"
SAMPLE_SECONDS = 0.2
ENVIRONMENT = dict(os.environ)  # as it is before a session in this process changes it


@dataclass
class Measured:
    seconds: float = 0
    peak_gb: float = 0
    """The highest sum of resident memory over the process tree."""
    python_gb: float = 0
    """That of the largest Python process alone: on Spark, a worker or the driver."""
    status: int | None = None
    """None if it was stopped at the limit."""

    @property
    def time(self) -> str:
        if self.status:
            return f"refused in {self.seconds:.0f}"
        return f"{self.seconds:.1f}" if self.status == 0 else f"over {self.seconds:.0f}"


def measure(*command: object, limit: float = float("inf")) -> Measured:
    found = Measured()
    with tempfile.TemporaryFile("w+") as log:
        start = time.perf_counter()
        first = psutil.Popen(list(map(str, command)), stdout=log, stderr=log, env=ENVIRONMENT)
        while found.status is None and found.seconds < limit:
            with suppress(psutil.Error):
                sizes = {one: one.memory_info().rss / 1e9 for one in (first, *first.children(recursive=True))}
                found.peak_gb = max(found.peak_gb, sum(sizes.values()))
                found.python_gb = max(found.python_gb, *(size * (one.name() != "java") for one, size in sizes.items()))
            with suppress(psutil.TimeoutExpired):
                found.status = first.wait(SAMPLE_SECONDS)
            found.seconds = time.perf_counter() - start
        for process in (*first.children(recursive=True), first) if found.status is None else ():
            with suppress(psutil.Error):
                process.kill()
        log.seek(0)
        printed = log.read()
    if found.status and "limits.fit_" not in printed:
        raise subprocess.SubprocessError(f"{command} failed:\n{printed[-2000:]}")
    return found


def measure_job(command: str, *arguments: object, limit: float = float("inf")) -> Measured:
    """A Sidetrip job, into a new output folder."""
    with tempfile.TemporaryDirectory() as out:
        return measure(*SIDETRIP, command, *arguments, "--output", out, limit=limit)


def friends_option(folder: Path) -> list[object]:
    return ["--friends", folder / "friends.csv"] if (folder / "friends.csv").exists() else []


def print_header(*names: str) -> None:
    print()
    print_row(*names)
    print_row(*["---"] * len(names))


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def arguments(usage: str | None, least: int) -> Sequence[Path]:
    if len(sys.argv) <= least or "--help" in sys.argv:
        sys.exit(usage)
    return [Path(word) for word in sys.argv[1:]]
