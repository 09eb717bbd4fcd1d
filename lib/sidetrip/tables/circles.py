"""A row for each safe POI: the circles of its region's people that it draws. Each region is fitted by itself."""

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from sidetrip.arrays import column, flat, numbered, owners, rows_as_lists, sparse, table_of
from sidetrip.engine.frames import map_groups
from sidetrip.signals import circles as fitting
from sidetrip.signals.geo import CURVE_BITS
from sidetrip.tables.affinity import MOST_VISITORS

VECTOR = pa.list_(pa.float32())
CIRCLES = pa.schema({"poi": pa.int64(), "region": pa.int32(), "pull": VECTOR, "audience": VECTOR})
REGION_BITS = 7
"""A region is a square of the map, 2.8 degrees wide."""
MOST_VISITS, LEAST_SIZE = 1_000_000, 50
"""A region's most visited POIs take part, up to this many visits. One with fewer POIs or users has no circles."""


def _of_region(rows: pa.Table) -> pa.Table:
    rows = rows.sort_by("poi")
    users, user = numbered(flat(rows, "visitor"))
    if min(len(rows), len(users)) < LEAST_SIZE:
        return CIRCLES.empty_table()
    visited = sparse(owners(rows, "visitor"), user, (len(rows), len(users)))
    pull, audience = (
        rows_as_lists(found.astype(np.float32)) for found in fitting.circles(visited, column(rows, "visitors"))
    )
    return table_of(CIRCLES, rows, pull=pull, audience=audience)


def circles(visitors: DataFrame, tasks: int) -> DataFrame:
    """`CIRCLES`, from the table of `VISITORS`."""
    region = F.floor(F.col("position") / 4 ** (CURVE_BITS - REGION_BITS)).cast("int").alias("region")
    rows = visitors.where("safe").select(
        region, "poi", "visitors", F.slice("visitor", 1, MOST_VISITORS).alias("visitor")
    )
    most_visited_first = Window.partitionBy("region").orderBy(F.desc("visitors"), "poi")
    rows = rows.withColumn("visits", F.sum(F.size("visitor")).over(most_visited_first))
    return map_groups(rows.where(F.col("visits") <= MOST_VISITS), "region", tasks, _of_region, CIRCLES)
