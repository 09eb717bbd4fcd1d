"""A row for each category: its kind, its POIs, and the hours at which its visitors come."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sidetrip.signals.hours import SLOTS
from sidetrip.tables.hours import histograms

WHOLE_STEPS = 1 << 20


def categories(pois: DataFrame) -> DataFrame:
    """`category`, its `pois`, how many of them are `allowed` and of an `unknown` kind, and `slot` and `share`."""
    named = pois.where(F.col("category").isNotNull())
    sizes = named.groupBy("category").agg(
        F.count("*").alias("pois"),
        F.count_if("allowed").alias("allowed"),
        F.count_if(F.col("kind") == "other").alias("unknown"),
        F.sum(F.when(F.col("allowed"), F.col("visitors")).otherwise(0)).alias("visitors"),
    )
    # Whole numbers add up to the same in any order.
    steps = F.transform("visitor_slots", lambda share: (share.cast("double") * WHOLE_STEPS).cast("long"))
    hours = histograms(named.where("allowed").select("category", steps.alias("steps")), "category", "steps", SLOTS)
    return sizes.join(hours, "category", "left")
