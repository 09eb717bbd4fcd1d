"""Peer: Spark MLlib's implicit ALS, from a check-in CSV to each user's ten best unvisited POIs.

python benchmarks/mllib_als.py CHECKINS.csv OUT [K]
"""

import os
import sys

from pyspark.ml.recommendation import ALS
from pyspark.sql import DataFrame, SparkSession, Window
from pyspark.sql import functions as F

# ALS cannot leave out visited POIs, so it is asked for more. Asking for enough to fill every list would slow it down.
DEPTH = 100


def numbered(visits: DataFrame, name: str) -> DataFrame:
    ids = visits.select(f"{name}_id").distinct()
    return ids.withColumn(name, F.row_number().over(Window.orderBy(f"{name}_id"))).cache()


def main(checkins: str, out: str, k: str = "10") -> None:
    cores = os.cpu_count() or 1
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Spark runs a task on each core already
    settings = {
        "spark.driver.memory": "8g",
        "spark.sql.shuffle.partitions": str(2 * cores),
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    spark = SparkSession.builder.master("local[*]").config(map=dict(settings)).getOrCreate()
    visits = spark.read.csv(checkins, header=True).groupBy("user_id", "poi_id").count().cache()
    users, pois = numbered(visits, "user"), numbered(visits, "poi")
    ratings = visits.join(users, "user_id", "inner").join(pois, "poi_id", "inner")
    ratings = ratings.select("user", "poi", F.log1p("count").alias("rating")).cache()
    als = ALS(rank=64, maxIter=10, implicitPrefs=True, alpha=10, regParam=0.1, userCol="user", itemCol="poi", seed=0)
    model = als.setNumBlocks(2 * cores).fit(ratings)
    best = model.recommendForAllUsers(DEPTH).select("user", F.inline("recommendations"))
    rank = F.row_number().over(Window.partitionBy("user").orderBy(F.desc("rating"), "poi"))
    top = best.join(ratings, ["user", "poi"], "left_anti").withColumn("rank", rank).where(F.col("rank") <= int(k))
    named = top.join(users, "user", "inner").join(pois, "poi", "inner")
    named.select("user_id", "poi_id", "rank").write.mode("overwrite").parquet(out)


if __name__ == "__main__":
    main(*sys.argv[1:])
