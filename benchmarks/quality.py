"""The default beside every baseline and MLlib's ALS, its curve of precision against diversity, and its ablation.

python benchmarks/quality.py PICTURE.svg FOLDER...

Each folder holds the history in checkins.csv and the later check-ins in future.parquet, and may hold friends.csv.
The ablation does not read the later check-ins: it takes cuts inside the history.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from pyspark.sql import SparkSession

from measure import arguments, measure, print_header, print_row
from sidetrip import Model, Sidetrip, session
from sidetrip.config.registry import Config

DEFAULT, ALS = "ranker+spread", "MLlib ALS"
SHOWN = {"precision": "P@10", "ild": "ILD", "ild_confirmed": "Confirmed ILD", "serendipity": "Serendipity"}
LABELLED = {"usg": "USG", "usg+time-overlap": "Mo", "relevance+unexpected": "Masud", ALS: ALS, "lfbca": "LFBCA"}
DIVERSITIES = (0, 1, 2, 3.4, 5, 8, 12, 20)
INNER_SHARES = ((70, 30), (80, 20), (88, 12))
ALS_DEPTH = 50
"""More than ten, since the safety rules drop some."""


def job_on(spark: SparkSession, folder: Path) -> Sidetrip:
    friends = folder / "friends.csv"
    return Sidetrip(
        spark, folder / "checkins.csv", friends=friends if friends.exists() else None, settings={"rules.enabled": False}
    )


def compare(spark: SparkSession, folder: Path, axes: Axes) -> None:
    models = [name for name, part in Config().parts().items() if isinstance(part, Model)]
    rows = [{"pipeline": name, "name": name} for name in (DEFAULT, *models, "usg+time-overlap")]
    rows += [
        {"pipeline": "relevance+unexpected", "name": "relevance+unexpected"},
        {"pipeline": "candidates", "name": ALS},
    ]
    curve = [{"pipeline": DEFAULT, "name": str(value), "set": {"spread.diversity": value}} for value in DIVERSITIES]
    with tempfile.TemporaryDirectory() as scratch, job_on(spark, folder) as job:
        lists = Path(scratch, "lists")
        measure(sys.executable, Path(__file__).with_name("mllib_als.py"), folder / "checkins.csv", lists, ALS_DEPTH)
        offers = spark.createDataFrame(pd.read_parquet(lists).eval("score = -rank"))
        # Serendipity is measured against the baseline's candidates, and the t-tests against its lists.
        by_usg, by_default = (
            job.evaluate(
                rows + curve, {"evaluate.baseline": baseline, "evaluate.ks": [10]}, folder / "future.parquet", offers
            )
            .toPandas()
            .set_index(["pipeline", "metric"])
            for baseline in ("usg", DEFAULT)
        )
    print_header(folder.name, *SHOWN.values(), "p of P@10", "p of ILD")
    for name in (row["name"] for row in rows):
        tests = (by_default.p_value[name, metric] for metric in ("precision", "ild"))
        shown = ("" if np.isnan(p) else "< 0.001" if p < 0.001 else f"{p:.3f}" for p in tests)
        print_row(name, *(f"{by_usg.value[name, metric]:.4f}" for metric in SHOWN), *shown)
    draw(axes, folder.name, by_usg.value.unstack()[["ild", "precision"]], [row["name"] for row in curve])


def draw(axes: Axes, title: str, points: pd.DataFrame, curve: list[str]) -> None:
    axes.plot(*points.loc[curve].to_numpy().T, color="#2563a8", marker=".")
    for name, label in (LABELLED | {DEFAULT: "Sidetrip's default"}).items():
        colour = "#2563a8" if name == DEFAULT else "#66707a"
        axes.plot(*points.loc[name], "o", color=colour, markersize=8 if name == DEFAULT else 5)
        axes.annotate(
            label,
            tuple(points.loc[name]),
            xytext=(-6 if name == "lfbca" else 6, 4),
            ha="right" if name == "lfbca" else "left",
            textcoords="offset points",
            color=colour,
            size=9,
        )
    axes.set(title=title, xlabel="diversity over the hours (ILD@10)", ylabel="precision@10")
    axes.margins(0.12)
    axes.spines[["top", "right"]].set_visible(False)


def ablate(spark: SparkSession, folders: tuple[Path, ...]) -> None:
    usual = Config().ranker.signals
    variants = {"default": usual} | {f"without `{one}`": [g for g in usual if g != one] for one in usual}
    variants["without `trend` and `standing`"] = [g for g in usual if g not in ("trend", "standing")]
    variants |= {f"with `{one}`": [*usual, one] for one in ("alpha", "npmi")}
    rows = [{"pipeline": "ranker", "name": name, "set": {"ranker.signals": on}} for name, on in variants.items()]
    results = {}
    for folder in folders:
        with job_on(spark, folder) as job:
            found = pd.concat(job.evaluate(rows, {"evaluate.shares": shares}).toPandas() for shares in INNER_SHARES)
            precision = found.query("metric == 'precision'").groupby("pipeline").value.mean()
            results[folder] = precision / precision["default"]
    print_header("Signals", *(folder.name for folder in folders))
    for name in variants:
        print_row(name, *(f"{results[folder][name]:.3f}" for folder in folders))


def main(picture: Path, *folders: Path) -> None:
    figure = Figure((4.6 * len(folders), 3.4), layout="constrained")
    with session("sail") as spark:
        for folder, axes in zip(folders, figure.subplots(1, len(folders), squeeze=False)[0], strict=True):
            compare(spark, folder, axes)
        figure.savefig(picture, metadata={"Date": None})
        ablate(spark, folders)


if __name__ == "__main__":
    main(*arguments(__doc__, 2))
