"""The published `pois` table: each POI that may be recommended."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sidetrip import columns
from sidetrip.signals.hours import HOURS


def catalogue(pois: DataFrame, picks: DataFrame) -> DataFrame:
    """`picks` has a `poi` and a number of `lists`, from each block."""
    lists = picks.groupBy("poi").agg(F.sum("lists").alias("lists"))
    slots = F.col("public_slots")
    by_hour = F.array(*((slots[hour] + slots[hour + HOURS]).cast("double") for hour in range(HOURS)))
    published = {"hours": F.when(F.size(slots) > 0, by_hour), "visitors": F.col("visitors").cast("long")}
    rows = pois.where("allowed").join(lists, "poi", "left").fillna({"lists": 0})
    return rows.withColumns(published).select(*columns.POIS.names)
