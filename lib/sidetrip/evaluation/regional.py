"""The baseline of the realised metrics: the most visited places of each user's region, as of the previous run."""

from collections.abc import Iterator

import pyarrow as pa
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from sidetrip.arrays import table_of
from sidetrip.engine.frames import map_chunks
from sidetrip.keys import keys_of
from sidetrip.tables.favourites import CUBE, in_patches, patches_around

KEYED = pa.schema({"block": pa.int64(), "rank": pa.int32(), "poi": pa.int64()})
REGION_KM = 30.0
SPOTS_PER_DEGREE = 10
SPARE = 200
"""Places beyond k, for those that a user has been to."""


def _most_visited(pois: DataFrame, within: list[str], most: int) -> DataFrame:
    rank = F.row_number().over(Window.partitionBy(*within).orderBy(F.desc("visitors"), "poi_id"))
    return pois.withColumn("rank", rank).where(F.col("rank") <= most)


def _keyed(chunks: Iterator[pa.Table]) -> Iterator[pa.Table]:
    return (table_of(KEYED, rows, poi=keys_of(rows["poi_id"])) for rows in chunks)


def with_popular(users: DataFrame, pois: DataFrame, most: int) -> DataFrame:
    """In place of their area, the users get `popular`: the `rank` and `poi` of the `most` visited around it.

    `pois` are rows of the published table. Users share spots on a coarse grid, so that each region is ranked once.
    """
    north, east = (F.round(F.col(name) * SPOTS_PER_DEGREE).cast("long") for name in ("latitude", "longitude"))
    spot = {"block": north * 1000 * SPOTS_PER_DEGREE + east}
    users = users.withColumns(spot | {"latitude": north / SPOTS_PER_DEGREE, "longitude": east / SPOTS_PER_DEGREE})
    leading = _most_visited(in_patches(pois.withColumn("allowed", F.lit(True)), (REGION_KM,)), CUBE, most)
    around = patches_around(users, (REGION_KM,)).join(leading.select(*CUBE, "poi_id", "visitors"), CUBE, "inner")
    ranked = map_chunks(_most_visited(around, ["block"], most).select("block", "rank", "poi_id"), _keyed, KEYED)
    popular = ranked.groupBy("block").agg(F.collect_list(F.struct("rank", "poi")).alias("popular"))
    return users.join(popular, "block", "left").drop("block", "latitude", "longitude")
