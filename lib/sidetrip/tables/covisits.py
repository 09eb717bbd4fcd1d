"""Co-visit probabilities for PMI: the exact self-join of POIs on their visitors (Masud 2021, algorithm 2)."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sidetrip import columns
from sidetrip.arrays import as_lists, column, flat, numbered, owners, positions, row_of, sparse, table_of
from sidetrip.engine.frames import fetch, map_chunks, map_cogroups
from sidetrip.engine.ranges import Budget, Ranges
from sidetrip.signals.npmi import npmi
from sidetrip.tables.facts import Facts

SELDOM = pa.schema({"poi": pa.int64(), "other": pa.list_(pa.int64())})
POIS_AT_ONCE = 256


def visitors_of_blocks(sources: DataFrame, users: DataFrame, most: int) -> DataFrame:
    """For each `block` of POIs, the row of each `visitor` who is not heavy, once: `most` rows at most."""
    wanted = sources.select("block", F.explode("visitor").alias("user")).distinct()
    return fetch(wanted, users.where(~F.col("heavy")).drop("heavy"), ["user"], most)


def _seldom(users: int, sources: pa.Table, visitors: pa.Table) -> pa.Table:
    keys, target = numbered(flat(visitors, "target"))
    of_target, of_source = np.zeros(len(keys), np.int64), column(sources, "visitors")
    of_target[target] = flat(visitors, "target_visitors")
    # With one shared visitor or more, a negative NPMI takes visitors(i) * visitors(j) > users.
    target[of_target[target] * int(of_source.max()) <= users] = -1
    went = sparse(owners(visitors, "target"), target, (len(visitors), len(keys)))
    visitor = positions(column(visitors, "user"), flat(sources, "visitor"))
    came = sparse(owners(sources, "visitor"), visitor, (len(sources), len(visitors)))
    tables = []
    for start in range(0, len(sources), POIS_AT_ONCE):
        together = came[start : start + POIS_AT_ONCE] @ went
        row = row_of(together)
        negative = npmi(together.data, of_source[start + row], of_target[together.indices], users) < 0
        other = as_lists(row[negative], keys[together.indices[negative]], together.shape[0])
        tables.append(table_of(SELDOM, sources[start : start + POIS_AT_ONCE], other=other))
    return pa.concat_tables(tables)


def seldom_together(
    visitors: DataFrame, users: DataFrame, facts: Facts, budget: Budget, most_visitors: int
) -> DataFrame:
    """For each POI, the others that share a visitor with it, but fewer than by chance: those of a negative NPMI.

    POIs with over `most_visitors` are left out, since their visitors are only a sample.
    """
    busiest = int(facts.pois_by_visitors.keys[-1])
    sources = visitors.where((F.col("visitors") <= most_visitors) & (F.col("visitors") > facts.users // busiest))
    ranges = Ranges.of(sources, "poi", facts.pois, F.col("visitors") * facts.targets_per_visitor, budget)
    sources = sources.select(ranges.block, "poi", "visitors", "visitor")
    fetched = visitors_of_blocks(
        sources, users.select("user", "heavy", "target", "target_visitors"), ranges.blocks * facts.users
    )
    return map_cogroups(sources, fetched, "block", ranges.blocks, partial(_seldom, facts.users), SELDOM)


def _with_npmi(users: int, chunks: Iterator[pa.Table]) -> Iterator[pa.Table]:
    for rows in chunks:
        one, other = column(rows, "visitors"), column(rows, "other_visitors")
        together = np.minimum(column(rows, "together"), np.minimum(one, other))  # an estimate may overshoot
        yield table_of(
            columns.AFFINITY, rows, together=together.astype(np.int64), npmi=npmi(together, one, other, users)
        )


def linked_pairs(affinity: DataFrame, pois: DataFrame, users: int) -> DataFrame:
    """The published form of the affinity table: a row of `columns.AFFINITY` for each link."""
    ends = pois.select("poi", "poi_id", "visitors")
    links = affinity.join(ends, "poi", "inner").select(
        "poi_id", "visitors", F.inline(F.arrays_zip("other", "together"))
    )
    links = links.join(ends.toDF("other", "other_id", "other_visitors"), "other", "inner")
    return map_chunks(links, partial(_with_npmi, users), columns.AFFINITY)
