"""What the rule for POIs that are used like a home catches and costs, with the categories hidden from the job.

python benchmarks/homes.py FOLDER

The folder holds checkins.csv, with categories. They serve only to judge.
"""

from pathlib import Path

import pandas as pd

from measure import arguments, print_header, print_row
from sidetrip import Sidetrip, session
from sidetrip.kinds import DESTINATIONS, ERRANDS, kind_of


def main(folder: Path) -> None:
    rows = pd.read_csv(folder / "checkins.csv", dtype=str)
    kinds = rows.groupby("poi_id").category.first().map(kind_of)
    groups = kinds.replace(dict.fromkeys(DESTINATIONS, "destination") | dict.fromkeys(ERRANDS, "errand"))
    with session("sail") as spark:
        job = Sidetrip(spark, rows.drop(columns="category"), settings={"model": "popularity", "rules.enabled": False})
        without, with_rule = (
            groups[job.recommend(safety=safety).pois.toPandas().poi_id].value_counts()
            for safety in ({"private_kinds": []}, {})
        )
    print_header("POIs", "All", "With 3 visitors or more", "Of those, barred as a home")
    for group, count in groups.value_counts().items():
        print_row(group, count, without.get(group, 0), without.get(group, 0) - with_rule.get(group, 0))


if __name__ == "__main__":
    main(*arguments(__doc__, 1))
