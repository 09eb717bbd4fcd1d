"""The default job beside MLlib's ALS and `implicit`'s, as whole commands: CSV in, ten unvisited POIs a user out.

python benchmarks/peers.py SMALL LARGE

Each folder holds checkins.csv, and may hold friends.csv. MLlib is stopped on LARGE once it has taken five times as long
as Sidetrip.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from measure import Measured, arguments, friends_option, measure, measure_job, print_header, print_row

BOT_CHECKINS = 100_000
STOP_RATIO = 5.05


def peer(name: str, folder: Path, limit: float = float("inf")) -> Measured:
    with tempfile.TemporaryDirectory() as out:
        program = Path(__file__).with_name(f"{name}_als.py")
        return measure(sys.executable, program, folder / "checkins.csv", Path(out, "lists"), limit=limit)


def ours(folder: Path, engine: str, checkins: Path | None = None) -> Measured:
    return measure_job("run", checkins or folder / "checkins.csv", *friends_option(folder), "--engine", engine)


def add_skew(source: Path, target: Path) -> None:
    """Add a POI that every user has visited, and a user with very many check-ins all over the map."""
    rows = pd.read_csv(source, dtype=str, keep_default_na=False)
    place = rows.iloc[0].drop(["user_id", "timestamp"]).to_dict() | {"poi_id": "hub"}
    hub = rows.sample(frac=1, random_state=0).drop_duplicates("user_id").assign(**place)
    bot = rows.iloc[np.random.default_rng(0).integers(len(rows), size=BOT_CHECKINS)].assign(user_id="bot")
    pd.concat([rows, hub, bot]).to_csv(target, index=False)


def main(small: Path, large: Path) -> None:
    def shown(name: str, found: Measured, other: Measured | None = None, of: str = "") -> Measured:
        ratio = f"{'over ' * (found.status is None)}{found.seconds / other.seconds:.2f} of {of}" if other else ""
        print_row(name, found.time, f"{found.peak_gb:.1f}", f"{found.first_gb:.2f}", ratio)
        return found

    print_header("Job", "Seconds", "Peak GB, all processes", "Peak GB, first process", "Time")
    mllib = shown(f"MLlib ALS, {small.name}", peer("mllib", small))
    base = shown(f"Sidetrip on Spark, {small.name}", ours(small, "spark"), mllib, "MLlib's")
    with tempfile.TemporaryDirectory() as folder:
        add_skew(small / "checkins.csv", skewed := Path(folder, "checkins.csv"))
        shown("The same with a hub and a bot", ours(small, "spark", skewed), base, "that without")
    implicit = shown(f"`implicit` ALS, {large.name}", peer("implicit", large))
    shown(f"Sidetrip on Sail, {large.name}", ours(large, "sail"), implicit, "`implicit`'s")
    grown = shown(f"Sidetrip on Spark, {large.name}", ours(large, "spark"), base, f"that on {small.name}")
    mllib = peer("mllib", large, STOP_RATIO * grown.seconds)
    shown(f"MLlib ALS, {large.name}", mllib, grown, "Sidetrip's on Spark")


if __name__ == "__main__":
    main(*arguments(__doc__, 2))
