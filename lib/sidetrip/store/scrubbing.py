"""Take users and POIs out of a table's rows."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F
from pyspark.sql.types import BooleanType, StructField, StructType

from sidetrip import columns
from sidetrip.arrays import Array
from sidetrip.keys import keys_of
from sidetrip.store.mentions import mentions

USER_COLUMNS = ("user_id", "neighbour_id")
WITH_USERS = tuple(name for name, schema in columns.TABLES.items() if "user_id" in schema.names)
POI_COLUMNS = ("poi_id", "similar_id", "other_id")
RANKED_WITHIN = {
    "recommendations": ["user_id"],
    "hidden_lists": ["user_id"],
    "shelves": ["shelf", "user_id"],
    "answers": ["query_id"],
    "similar": ["poi_id"],
}
UNNAMED_REASON = "Related to a place that you have been to"
LISTED = "listed"


def _is_among(ids: pa.Array, keys: Array) -> Array:
    return np.isin(keys_of(ids.fill_null("")), keys)


def _flagged(
    rows: DataFrame, names: Iterable[str], keys: Array, test: Callable[[pa.Array, Array], Array] = _is_among
) -> DataFrame:
    """With a column `listed`: whether any of the named columns holds an id with one of the keys."""
    present = [name for name in names if name in rows.columns]
    if not (present and len(keys)):
        return rows.withColumn(LISTED, F.lit(False))

    def flag(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            found = [test(batch[name], keys) for name in present]
            yield batch.append_column(LISTED, pa.array(np.any(found, axis=0)))

    return rows.mapInArrow(flag, StructType([*rows.schema, StructField(LISTED, BooleanType())]))


def count_users(rows: DataFrame, users: Array) -> int:
    """How many of the users have a row."""
    return _flagged(rows.select("user_id"), USER_COLUMNS, users).where(LISTED).distinct().count()


def without_users(name: str, rows: DataFrame, users: Array) -> DataFrame:
    if not len(users):
        return rows
    rows = _flagged(rows, USER_COLUMNS, users).where(~F.col(LISTED)).drop(LISTED)
    return _without_mentions(rows, users) if name == "rejected" else rows


def _without_mentions(rejected: DataFrame, users: Array) -> DataFrame:
    """Other people's rejected rows stay, but lose a text that names one of the users, or that may be theirs."""
    for name in ("row", "file"):
        blanked = F.when(F.col(LISTED), "").otherwise(F.col(name))
        rejected = _flagged(rejected, [name], users, mentions).withColumn(name, blanked).drop(LISTED)
    of_unknown_people = F.col("reason").startswith("ragged") | (F.col("input") == "friends")
    return rejected.withColumn("row", F.when(of_unknown_people, "").otherwise(F.col("row")))


def without_pois(name: str, rows: DataFrame, pois: Array) -> DataFrame:
    """Ranks close up. A row whose reason names one of the POIs stays, with a reason that names none."""
    if not len(pois):
        return rows
    rows = _flagged(rows, POI_COLUMNS, pois).where(~F.col(LISTED)).drop(LISTED)
    if "because_poi_id" in rows.columns:
        reworded = {
            "reason": F.when(F.col(LISTED), UNNAMED_REASON).otherwise(F.col("reason")),
            "because_poi_id": F.when(~F.col(LISTED), F.col("because_poi_id")),
        }
        rows = _flagged(rows, ["because_poi_id"], pois).withColumns(reworded).drop(LISTED)
    return _ranked_again(name, rows)


def without_dismissed(name: str, rows: DataFrame, dismissed: DataFrame) -> DataFrame:
    """Ranks close up. `dismissed` holds rows of that table."""
    if name not in RANKED_WITHIN or name not in WITH_USERS:
        return rows
    pair = columns.DISMISSED.names
    return _ranked_again(name, rows.join(dismissed.select(*pair), pair, "left_anti"))


def _ranked_again(name: str, rows: DataFrame) -> DataFrame:
    if name not in RANKED_WITHIN:
        return rows
    return rows.withColumn("rank", F.row_number().over(Window.partitionBy(*RANKED_WITHIN[name]).orderBy("rank")))
