"""Precision, time and peak memory of each published model, as one whole `evaluate` on Sail.

python benchmarks/baselines.py SPLIT TIMED

Both folders are in the layout of Liu et al., with Gowalla_poi_coos.txt and Gowalla_social_relations.txt. SPLIT has
visit counts in Gowalla_train.txt and Gowalla_test.txt. TIMED has Gowalla_checkins.txt, split here 70/10/20 by user.
"""

import tempfile
from pathlib import Path

from measure import SIDETRIP, arguments, measure, print_header, print_row
from sidetrip.store import reader

WITHOUT_TIME = ("popularity", "usg", "lfbca", "mgmpfm", "rank-geofm", "lglmf")
WITH_TIME = ("popularity", "lore", "lrt", "stacp")


def evaluate(folder: Path, model: str, *options: object) -> None:
    sides = ["--pois", folder / "Gowalla_poi_coos.txt", "--friends", folder / "Gowalla_social_relations.txt"]
    with tempfile.TemporaryDirectory() as out:
        settings = ["--format", "liu", "--engine", "sail", "--set", "safety.min_visitors=1", "--output", out]
        found = measure(*SIDETRIP, "evaluate", *options, *sides, *settings, "-p", model)
        values = {row["metric"]: row["value"] for row in reader.read(out, "metrics") if row["k"] == 10}
    accuracy = (f"{values[name]:.4f}" for name in ("precision", "recall"))
    print_row(folder.name, f"`{model}`", *accuracy, found.time, f"{found.peak_gb:.1f}")


def main(split: Path, timed: Path) -> None:
    print_header("Data", "Model", "P@10", "R@10", "Seconds", "Peak GB")
    for model in WITHOUT_TIME:
        evaluate(split, model, split / "Gowalla_train.txt", "--test", split / "Gowalla_test.txt")
    for model in WITH_TIME:
        evaluate(timed, model, timed / "Gowalla_checkins.txt", "--split", "user", "--shares", "70/10/20")


if __name__ == "__main__":
    main(*arguments(__doc__, 2))
