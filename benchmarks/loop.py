"""What a second night costs, with feedback and with variants, and each command on the folder that it leaves.

python benchmarks/loop.py ENGINE FOLDER...

Each folder holds checkins.csv. The feedback has every first list as shown on five days, and one place in 50 dismissed.
"""

import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from deltalake import DeltaTable

from measure import SIDETRIP, Measured, arguments, measure, print_header, print_row

SHOWINGS, DISMISSED = 5, 50
VARIANTS = """
[variants]
control = { share = 0.1, hidden = true }
bolder = { share = 0.3, set = { "spread.diversity" = 8, "ranker.discovery" = 0.7 } }
"""


def write_feedback(lists: pd.DataFrame, last_day: pd.Timestamp, path: Path) -> None:
    days = pd.date_range(end=last_day, periods=SHOWINGS).strftime("%FT%TZ")
    said = [lists.assign(action="shown", timestamp=day) for day in days]
    pd.concat([*said, lists[::DISMISSED].assign(action="dismissed", timestamp=days[-1])]).to_csv(path, index=False)


def timings(engine: str, checkins: Path, scratch: Path) -> Iterator[tuple[str, Measured]]:
    last_day = pd.Timestamp(pd.read_csv(checkins, usecols=["timestamp"]).timestamp.max()).floor("D")
    first, out, on_engine = scratch / "first", scratch / "out", ("--engine", engine)

    def night(to: Path, day: pd.Timestamp, *options: object) -> Measured:
        return measure(*SIDETRIP, "run", checkins, "-o", to, "--as-of", day.date(), "--force", *on_engine, *options)

    yield "first night", night(first, last_day - pd.Timedelta(days=1))
    lists = DeltaTable(first / "recommendations").to_pyarrow_dataset().to_table(["user_id", "poi_id"]).to_pandas()
    write_feedback(lists, last_day, feedback := scratch / "feedback.csv")
    (variants := scratch / "variants.toml").write_text(VARIANTS)
    seconds = {"": [], ", three variants": ["--config", variants], ", feedback": ["--feedback", feedback]}
    for name, options in seconds.items():
        shutil.rmtree(out, ignore_errors=True)
        yield f"second night{name}", night(shutil.copytree(first, out), last_day, *options)
    user, poi = lists.iloc[0]
    commands = {
        "status": ["status"],
        "runs": ["runs"],
        "show --user": ["show", "--user", user],
        "show --poi": ["show", "--poi", poi],
        "report": ["report"],
        "report --user": ["report", "--user", user],
        "export --to lists.jsonl": ["export", "--to", scratch / "lists.jsonl"],
        "rollback": ["rollback", *on_engine],
        "erase": ["erase", "--user", user, *on_engine],
        "readmit": ["readmit", "--user", user, *on_engine],
    }
    for name, (command, *options) in commands.items():
        yield f"`{name}`", measure(*SIDETRIP, command, out, *options)


def main(engine: Path, *folders: Path) -> None:
    for folder in folders:
        print_header(f"{folder.name} on {engine.name}", "Seconds", "Peak GB")
        with tempfile.TemporaryDirectory() as scratch:
            for name, found in timings(engine.name, folder / "checkins.csv", Path(scratch)):
                print_row(name, found.time, f"{found.peak_gb:.1f}")


if __name__ == "__main__":
    main(*arguments(__doc__, 2))
