"""A row for each query, placed beside its user, or else at its spot."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from sidetrip import columns
from sidetrip.arrays import column, table_of
from sidetrip.engine.frames import map_chunks
from sidetrip.ingest.rows import CHECKED
from sidetrip.keys import keys_of
from sidetrip.signals.geo import position_of
from sidetrip.tables.facts import Facts

PLACED = pa.schema([*CHECKED["queries"], ("key", pa.int64()), ("at_spot", pa.float64())])


def _placed(chunks: Iterator[pa.Table]) -> Iterator[pa.Table]:
    for rows in chunks:
        latitude, longitude = (np.nan_to_num(column(rows, name)) for name in ("latitude", "longitude"))
        keys = keys_of(rows["query_id"])
        yield table_of(PLACED, rows, key=keys, at_spot=position_of(latitude, longitude, keys))


def _fault(facts: Facts) -> Column:
    barred = F.col("kind").isin(list(facts.safety.private_kinds))
    if facts.rules.enabled:
        barred |= ~F.col("kind").isin(list(facts.rules.kinds))
    repeated = F.count("*").over(Window.partitionBy("query_id")) > 1
    return F.when(repeated, "query_id of several queries").when(barred, "a kind that is never recommended")


def queries(asked: DataFrame, users: DataFrame, facts: Facts) -> DataFrame:
    """With a hashed `key`, a `position` and any `fault`. `user` is the `asker`, if that user is known."""
    rows = map_chunks(asked.dropDuplicates(asked.drop("file").columns), _placed, PLACED).withColumn(
        "fault", _fault(facts)
    )
    rows = rows.join(users.select("user", F.col("position").alias("at_home")), "user", "left")
    known = {"user": F.when(F.col("at_home").isNotNull(), F.col("user")), "position": F.coalesce("at_home", "at_spot")}
    return rows.withColumns({"asker": F.col("user")} | known).drop("at_home", "at_spot")


def rejected_queries(rows: DataFrame) -> DataFrame:
    """Those with a fault, as rows of the `rejected` table."""
    shown = {
        "input": F.lit("queries"),
        "reason": F.col("fault"),
        "row": F.concat_ws(",", "query_id", "user_id", "kind"),
    }
    return rows.where(F.col("fault").isNotNull()).withColumns(shown).select(*columns.REJECTED.names)
