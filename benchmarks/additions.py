"""What four shelves, 100,000 queries and Masud's method cost, beside the default job.

python benchmarks/additions.py ENGINE FOLDER

The folder holds checkins.csv. A query is a random check-in's user, place and time of day, with a radius of 2 km; one
in five has no user.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from measure import ROOT, arguments, measure_job, print_header, print_row

QUERIES = 100_000


def write_queries(checkins: Path, path: Path) -> None:
    rows = pd.read_csv(checkins, usecols=["user_id", "timestamp", "latitude", "longitude"], dtype=str)
    rows = rows.sample(QUERIES, random_state=0, replace=True).rename(columns={"timestamp": "time"})
    numbers = np.arange(QUERIES)
    rows.assign(query_id=numbers, user_id=rows.user_id.mask(numbers % 5 == 0), max_km=2).to_csv(path, index=False)


def main(engine: Path, folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        write_queries(folder / "checkins.csv", queries := Path(scratch, "queries.csv"))
        jobs = {
            "default": [],
            "with four shelves": ["--config", ROOT / "conf/nightly.toml"],
            f"with {QUERIES:,} queries": ["--queries", queries],
            "`masud2021.toml`": ["--config", ROOT / "conf/masud2021.toml"],
        }
        print_header("Job", "Seconds", "Peak GB", "Largest Python process, GB")
        for name, options in jobs.items():
            found = measure_job("run", folder / "checkins.csv", "--engine", engine.name, *options)
            print_row(name, found.time, f"{found.peak_gb:.1f}", f"{found.python_gb:.1f}")


if __name__ == "__main__":
    main(*arguments(__doc__, 2))
