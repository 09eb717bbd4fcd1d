"""The shuffle bytes and task sizes of the default job, from Spark's event log.

python benchmarks/tasks.py FOLDER...

Each folder holds checkins.csv, and may hold friends.csv.
"""

import json
import tempfile
from pathlib import Path

import pandas as pd

from measure import SUBMIT, arguments, friends_option, measure, print_header, print_row


def tasks_of(folder: Path) -> pd.DataFrame:
    with tempfile.TemporaryDirectory() as logs, tempfile.TemporaryDirectory() as out:
        settings = {"enabled": "true", "dir": logs, "compress": "false", "rolling.enabled": "false"}
        options = [word for name, value in settings.items() for word in ("--conf", f"spark.eventLog.{name}={value}")]
        measure(SUBMIT, *options, "run", folder / "checkins.csv", *friends_option(folder), "--output", out)
        (log,) = Path(logs).glob("[!.]*")
        events = map(json.loads, log.read_text().splitlines())
    return pd.json_normalize([event["Task Metrics"] for event in events if "Task Metrics" in event])


def main(*folders: Path) -> None:
    print_header("", "Tasks", "Task seconds", "Longest, seconds", "MB shuffled", "Most MB into a task", "MB written")
    for folder in folders:
        tasks = tasks_of(folder)
        seconds = tasks["Executor Run Time"] / 1e3
        shuffled, written = tasks["Shuffle Write Metrics.Shuffle Bytes Written"], tasks["Output Metrics.Bytes Written"]
        read = tasks["Shuffle Read Metrics.Local Bytes Read"] + tasks["Shuffle Read Metrics.Remote Bytes Read"]
        figures = (seconds.sum(), seconds.max(), shuffled.sum() / 1e6, read.max() / 1e6, written.sum() / 1e6)
        print_row(folder.name, len(tasks), *(f"{figure:,.0f}" for figure in figures))


if __name__ == "__main__":
    main(*arguments(__doc__, 1))
