"""Take users and POIs out of rows that are already stored."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F
from pyspark.sql.types import BooleanType, StructField, StructType

from sidetrip.arrays import Array
from sidetrip.keys import keys_of

USER_COLUMNS = ("user_id", "neighbour_id")
POI_COLUMNS = ("poi_id", "similar_id", "other_id")
RANKED_WITHIN = {
    "recommendations": ["user_id"],
    "shelves": ["shelf", "user_id"],
    "answers": ["query_id"],
    "similar": ["poi_id"],
}
UNNAMED_REASON = "Related to a place that you have been to"
LISTED = "listed"


def flagged(rows: DataFrame, names: Iterable[str], keys: Array) -> DataFrame:
    """With a column `listed`: whether an id in any of the named columns has one of the keys."""
    present = [name for name in names if name in rows.columns]
    if not (present and len(keys)):
        return rows.withColumn(LISTED, F.lit(False))

    def flag(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            found = [np.isin(keys_of(batch[name].fill_null("")), keys) for name in present]
            yield batch.append_column(LISTED, pa.array(np.any(found, axis=0)))

    return rows.mapInArrow(flag, StructType([*rows.schema, StructField(LISTED, BooleanType())]))


def without_users(rows: DataFrame, users: Array) -> DataFrame:
    return flagged(rows, USER_COLUMNS, users).where(~F.col(LISTED)).drop(LISTED)


def without_pois(name: str, rows: DataFrame, pois: Array) -> DataFrame:
    """Ranks close up. A row whose reason names one of the POIs stays, with a reason that names none."""
    if not len(pois):
        return rows
    rows = flagged(rows, POI_COLUMNS, pois).where(~F.col(LISTED)).drop(LISTED)
    if "because_poi_id" in rows.columns:
        reworded = {
            "reason": F.when(F.col(LISTED), UNNAMED_REASON).otherwise(F.col("reason")),
            "because_poi_id": F.when(~F.col(LISTED), F.col("because_poi_id")),
        }
        rows = flagged(rows, ["because_poi_id"], pois).withColumns(reworded).drop(LISTED)
    if name in RANKED_WITHIN:
        rows = rows.withColumn("rank", F.row_number().over(Window.partitionBy(*RANKED_WITHIN[name]).orderBy("rank")))
    return rows
