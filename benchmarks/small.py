"""The default beside USG on little data, without the rules: samples of 100 users, or thin users.

python benchmarks/small.py FOLDER...

Each folder holds checkins.csv, whose last fifth is held back. One of over 2,000 users is taken whole, and any other in
samples. A row gives the means of precision@10.
"""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from measure import arguments, print_header, print_row
from sidetrip import Sidetrip, session

SAMPLES, USERS, TAKEN_WHOLE = 8, 100, 2_000
PIPELINES = ("ranker+spread", "usg")


def samples(rows: pd.DataFrame) -> Iterator[pd.DataFrame]:
    users = rows.user_id.drop_duplicates().sample(frac=1, random_state=0)
    if len(users) > TAKEN_WHOLE:
        yield rows
        return
    for start in range(0, SAMPLES * USERS, USERS):
        yield rows[rows.user_id.isin(users[start : start + USERS])]


def main(*folders: Path) -> None:
    print_header("Data", "Samples", "Default", "USG")
    settings = {"rules.enabled": False, "evaluate.ks": [10]}
    with session("sail") as spark:
        for folder in folders:
            parts = list(samples(pd.read_csv(folder / "checkins.csv", dtype=str)))
            found = pd.concat(Sidetrip(spark, rows, settings=settings).evaluate(PIPELINES).toPandas() for rows in parts)
            precision = found.query("metric == 'precision'").groupby("pipeline").value.mean()
            print_row(folder.name, len(parts), *(f"{precision[name]:.4f}" for name in PIPELINES))


if __name__ == "__main__":
    main(*arguments(__doc__, 1))
