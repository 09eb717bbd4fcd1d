"""A row for each user with friends."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F


def friends(pairs: DataFrame) -> DataFrame:
    """`user`, and each `friend` once, in key order. A friendship counts both ways."""
    both_ways = pairs.unionByName(pairs.toDF("friend", "user")).where(F.col("user") != F.col("friend"))
    return both_ways.groupBy("user").agg(F.sort_array(F.collect_set("friend")).alias("friend"))
