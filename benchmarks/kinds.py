"""How many of a taxonomy's health and worship categories are barred, and how many places to eat and drink are kept.

    python benchmarks/kinds.py overture.csv foursquare.csv

Each file has the columns `category`, a name without its parents, and `group`: health, worship or food, by the branch
of the taxonomy that holds it.
"""

import argparse
import csv
from pathlib import Path

from sidetrip.kinds import DESTINATIONS, SENSITIVE, kind_of

CHECKS = (("barred", ("health", "worship"), SENSITIVE), ("kept", ("food",), DESTINATIONS))


def report(path: Path) -> None:
    with path.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    for verdict, groups, right_kinds in CHECKS:
        kinds = {row["category"]: kind_of(row["category"]) for row in rows if row["group"] in groups}
        if not kinds:
            raise SystemExit(f"{path} has no row whose group is {' or '.join(groups)}")
        missed = {category: kind for category, kind in kinds.items() if kind not in right_kinds}
        right, unknown = len(kinds) - len(missed), list(kinds.values()).count("other")
        share = f"{right} of {len(kinds)} {verdict} ({right / len(kinds):.1%})"
        print(f"{path.stem}, {' and '.join(groups)}: {share}, {unknown} not known")
        for category, kind in missed.items():
            print(f"    {category}: {kind}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("taxonomies", nargs="+", type=Path)
    for taxonomy in parser.parse_args().taxonomies:
        report(taxonomy)
