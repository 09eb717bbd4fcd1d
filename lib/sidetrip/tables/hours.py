"""Time histograms, by window functions: when each user, POI or category is active."""

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from sidetrip.signals.hours import HOURS


def histograms(rows: DataFrame, key: str, counts: str, slots: int) -> DataFrame:
    """A row for each `key` with any count: `slot` and `share` are arrays, without the empty slots.

    `counts` is an array by the 48 slots. With 24 `slots`, weekdays and weekends count together.
    """
    cells = rows.select(key, F.posexplode(counts).alias("place", "count")).where(F.col("count") > 0)
    sums = cells.groupBy(key, (F.col("place") % slots).alias("slot")).agg(F.sum("count").cast("double").alias("count"))
    shares = sums.withColumn("share", F.col("count") / F.sum("count").over(Window.partitionBy(key)))
    in_order = shares.groupBy(key).agg(F.sort_array(F.collect_list(F.struct("slot", "share"))).alias("cells"))
    return in_order.select(key, F.col("cells.slot").alias("slot"), F.col("cells.share").alias("share"))


def user_hours(users: DataFrame) -> DataFrame:
    """The published form: `user_id`, and `hours` with a share for each of the 24."""
    by_hour = F.map_from_arrays("slot", "share")
    shares = histograms(users, "user_id", "hours", HOURS).select("user_id", by_hour.alias("by_hour"))
    hours = (F.coalesce(F.try_element_at("by_hour", F.lit(hour)), F.lit(0.0)) for hour in range(HOURS))
    return shares.select("user_id", F.array(*hours).alias("hours"))
