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

        def barred(min_visitors: int) -> tuple[pd.Series, pd.Series]:
            """By group: the POIs with that many visitors, and those of them that the rule bars."""
            without, with_rule = (
                groups[job.recommend(safety={"min_visitors": min_visitors, **lifted}).pois.toPandas().poi_id]
                for lifted in ({"private_kinds": []}, {})
            )
            return without.value_counts(), without.drop(with_rule.index).value_counts()

        columns = (*barred(1), *barred(3))
    print_header("POIs", "All", "Barred as a home", "With 3 visitors or more", "Of those, barred")
    for group in groups.value_counts().index:
        print_row(group, *(column.get(group, 0) for column in columns))


if __name__ == "__main__":
    main(*arguments(__doc__, 1))
