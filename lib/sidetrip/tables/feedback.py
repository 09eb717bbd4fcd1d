"""A row for each user with feedback: the POIs that they dismissed, and how much they have seen of others lately."""

from collections.abc import Iterator

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sidetrip import columns
from sidetrip.config.settings import Feedback, Window
from sidetrip.engine.frames import map_chunks, union
from sidetrip.keys import keys_of
from sidetrip.signals.hours import DAY
from sidetrip.tables.history import History
from sidetrip.tables.reading import end_of

PAIRS = pa.schema({"user": pa.int64(), "poi": pa.int64()})
HALF_LIVES = 6
"""An older showing is forgotten."""
STEPS = 1024
"""Showings are summed as whole numbers of these, so that the order of the rows cannot change a sum."""


def dismissed_in(history: History) -> DataFrame | None:
    """The `user_id` and `poi_id` of each dismissal in the feedback input, whatever its date."""
    if "feedback" not in history.read.inputs:
        return None
    ids = (F.col(f"dismissed_{name}").alias(name) for name in columns.DISMISSED.names)
    return history.read["feedback"].where("dismissed").select(*ids).distinct()


def _keyed(chunks: Iterator[pa.Table]) -> Iterator[pa.Table]:
    for rows in chunks:
        yield pa.table([keys_of(rows["user_id"]), keys_of(rows["poi_id"])], schema=PAIRS)


def _showings(history: History, settings: Feedback, window: Window) -> DataFrame:
    """`user`, `poi` and `showings`. Each counts 1 if it is as late as the last check-in, and fades with its age."""
    shown = history.read["feedback"].where("NOT dismissed").select("user", "poi", "time")
    if window.as_of:
        shown = shown.where(F.col("time") < end_of(window.as_of))
    age = F.greatest(F.lit(history.facts.now) - F.col("time"), F.lit(0)) / (DAY * settings.recovery_days)
    each = F.floor(STEPS * F.pow(F.lit(0.5), age))
    recent = shown.where(age < HALF_LIVES).repartition("user")  # one shuffle serves both groupings
    return recent.distinct().groupBy("user", "poi").agg((F.sum(each) / STEPS).alias("showings"))


def feedback(history: History, dismissed: DataFrame | None, settings: Feedback, window: Window) -> DataFrame | None:
    """`user`, and `said`: an array of `poi`, `dismissed` and `showings`. None without any feedback."""
    if dismissed is None:
        return None
    said = map_chunks(dismissed, _keyed, PAIRS).withColumns({"dismissed": F.lit(True), "showings": F.lit(0.0)})
    if "feedback" in history.read.inputs:
        said = union(said, _showings(history, settings, window).withColumn("dismissed", F.lit(False)))
    return said.groupBy("user").agg(F.collect_list(F.struct("poi", "dismissed", "showings")).alias("said"))
