"""Users who share at least alpha POIs: the exact self-join of users on their POIs (Masud 2021, algorithm 1)."""

from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sidetrip.arrays import Array, as_lists, column, flat, numbered, owners, positions, row_of, sparse, table_of
from sidetrip.engine.frames import fetch, map_cogroups
from sidetrip.engine.ranges import Budget, Ranges
from sidetrip.tables.facts import Facts

NEIGHBOURS = pa.schema({"user": pa.int64(), "neighbour": pa.list_(pa.int64()), "shared": pa.list_(pa.int32())})
USERS_AT_ONCE = 128
WORK_PER_USER = 1_000


def _sharing(alpha: int, heavy_users: Array, users: pa.Table, pois: pa.Table) -> pa.Table:
    keys, visitor = numbered(flat(pois, "visitor"))
    visitor[np.isin(keys, heavy_users)[visitor]] = -1
    came = sparse(owners(pois, "visitor"), visitor, (len(pois), len(keys)))
    went = sparse(
        owners(users, "visited"), positions(column(pois, "poi"), flat(users, "visited")), (len(users), len(pois))
    )
    itself, tables = positions(keys, column(users, "user")), []
    for start in range(0, len(users), USERS_AT_ONCE):
        shared = went[start : start + USERS_AT_ONCE] @ came
        row = row_of(shared)
        kept = (shared.data >= alpha) & (shared.indices != itself[start + row])
        arrays = {"neighbour": keys[shared.indices[kept]], "shared": shared.data[kept]}
        lists = {name: as_lists(row[kept], values, shared.shape[0]) for name, values in arrays.items()}
        tables.append(table_of(NEIGHBOURS, users[start : start + USERS_AT_ONCE], **lists))
    return pa.concat_tables(tables)


def neighbours(visitors: DataFrame, users: DataFrame, facts: Facts, budget: Budget, alpha: int, most: int) -> DataFrame:
    """A row of `NEIGHBOURS` for each user with alpha POIs or more. A POI links about `most` of its visitors.

    A block of nearby users is joined to the visitors of their POIs, and is sized by how many those are.
    """
    users = users.where(F.col("size") >= alpha)
    work = WORK_PER_USER + F.col("size") * facts.visitors_per_visit(most)
    ranges = Ranges.of(users, "user", facts.users, work, budget)
    own = users.select(ranges.block, "user", "visited")
    wanted = own.select("block", F.explode("visited").alias("poi")).distinct()
    fetched = fetch(wanted, visitors.select("poi", "visitor"), ["poi"], ranges.blocks * facts.pois)
    return map_cogroups(own, fetched, "block", ranges.blocks, partial(_sharing, alpha, facts.heavy_users), NEIGHBOURS)


def neighbour_pairs(found: DataFrame, users: DataFrame) -> DataFrame:
    """The published form: `user_id`, `neighbour_id` and `shared`, in both directions."""
    ids = users.select("user", "user_id")
    pairs = found.join(ids, "user", "inner").select("user_id", F.inline(F.arrays_zip("neighbour", "shared")))
    named = pairs.join(ids.toDF("neighbour", "neighbour_id"), "neighbour", "inner")
    return named.select("user_id", "neighbour_id", F.col("shared").cast("long").alias("shared"))
