"""Score the previous lists against the check-ins that have arrived since, and compare them with tonight's."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from sidetrip.arrays import Array, column, flat, owners, place_in_run
from sidetrip.engine.counters import COUNTERS
from sidetrip.engine.frames import Named, map_chunks, union
from sidetrip.evaluation import pooling
from sidetrip.evaluation.metrics import accuracy
from sidetrip.evaluation.regional import SPARE, with_popular
from sidetrip.evaluation.statistics import Sums
from sidetrip.keys import keys_of
from sidetrip.tables.history import History

GROUP = "realised"
HISTORY = ("visited", "discovered", "earlier", "latitude", "longitude")


@dataclass(frozen=True)
class Previous:
    """The run whose lists are published."""

    lists: DataFrame
    """`user_id`, `poi_id`, `rank` and `variant`, the hidden variants' too."""
    pois: DataFrame
    ks: Mapping[str | None, int]
    """By variant."""
    hidden: frozenset[str]
    since: int | None
    """The time of its last check-in; None if there has been none after it."""


def churn_group(variant: str | None) -> str:
    return "churn" if variant is None else f"churn of {variant}"


def _by_user(previous: DataFrame, tonight: DataFrame) -> DataFrame:
    """Each user's previous list and variant, tonight's variant, and the share of tonight's list that is new."""

    def side(rows: DataFrame, is_new: bool) -> DataFrame:
        return rows.select("user_id", "poi_id", "rank", "variant", F.lit(is_new).alias("is_new"))

    def old(values: Column) -> Column:
        return F.when(~F.col("is_new"), values)

    def new(values: Column) -> Column:
        return F.when(F.col("is_new"), values)

    both = union(side(previous, False), side(tonight, True))
    lists = both.groupBy("user_id").agg(
        F.collect_list(old(F.struct("rank", "poi_id"))).alias("listed"),
        F.max(old(F.col("variant"))).alias("variant"),
        F.max(new(F.col("variant"))).alias("new_variant"),
        F.count(old(F.col("poi_id"))).alias("before"),
        F.count(new(F.col("poi_id"))).alias("now"),
        F.size(F.array_distinct(F.collect_list("poi_id"))).alias("either"),
    )
    churn = F.when(F.col("now") > 0, (F.col("either") - F.col("before")) / F.greatest("now", F.lit(1)))
    return lists.where("before > 0").select("user_id", "listed", "variant", "new_variant", churn.alias("churn"))


def _pairs(rows: pa.Table, name: str, kept: Array | slice = slice(None)) -> pd.MultiIndex:
    return pd.MultiIndex.from_arrays([owners(rows, name)[kept], flat(rows, name)[kept]])


def _ranked(rows: pa.Table, name: str, field: str) -> tuple[Array, Array, pa.Array]:
    """Row, rank and a field of an array of structs, by row and rank."""
    entries, row = pc.list_flatten(rows[name]).combine_chunks(), owners(rows, name)
    order = np.lexsort([entries.field("rank").to_numpy(), row])
    return row[order], entries.field("rank").to_numpy()[order], entries.field(field).take(order)


def _hits(rows: pa.Table, k: int, since: int) -> tuple[Array, Array, Array]:
    """Users by ranks, for the lists and for the most visited places; and how many places each first visited."""
    is_later = flat(rows, "discovered") > since
    known = _pairs(rows, "visited", ~is_later).append(_pairs(rows, "earlier"))
    found = _pairs(rows, "visited", is_later).difference(known)
    hit, popular_hit = np.zeros((2, len(rows), k), bool)

    row, rank, poi_id = _ranked(rows, "listed", "poi_id")
    hit[row, rank - 1] = pd.MultiIndex.from_arrays([row, keys_of(poi_id)]).isin(found)

    row, _, poi = _ranked(rows, "popular", "poi")
    popular = pd.MultiIndex.from_arrays([row, poi.to_numpy()])
    unknown = ~popular.isin(known)
    row, place, is_hit = row[unknown], place_in_run(row[unknown]), popular[unknown].isin(found)
    popular_hit[row[place < k], place[place < k]] = is_hit[place < k]
    return hit, popular_hit, np.bincount(found.get_level_values(0), minlength=len(rows))


def _variants(rows: pa.Table, name: str) -> Iterator[tuple[str | None, pa.Table]]:
    for variant in rows[name].unique().to_pylist():
        yield variant, rows.filter(rows[name].is_null() if variant is None else pc.equal(rows[name], variant))


@dataclass(frozen=True)
class Scoring:
    ks: Mapping[str | None, int]
    hidden: frozenset[str]
    since: int | None
    hidden_tonight: frozenset[str]

    def __call__(self, chunks: Iterator[pa.Table]) -> Iterator[pa.Table]:
        sums = Sums()
        for chunk in chunks:
            for variant, rows in _variants(chunk.select(["new_variant", "churn"]), "new_variant"):
                for group in {variant} if variant in self.hidden_tonight else {variant, None}:
                    sums.add(churn_group(group), {"churn": column(rows, "churn")})
            for variant, rows in _variants(chunk, "variant") if self.since else ():
                yield self._night(variant, rows, sums)[1]
        yield from (rows for _, rows in sums.counters())

    def _night(self, variant: str | None, rows: pa.Table, sums: Sums) -> Named:
        assert self.since
        went_out = rows.filter(rows["went_out"])
        hit, popular_hit, wanted = _hits(went_out, self.ks[variant], self.since)
        hit, popular_hit, active = hit[wanted > 0], popular_hit[wanted > 0], column(went_out, "user")[wanted > 0]
        if variant not in self.hidden:
            sums.add(GROUP, accuracy(hit, wanted[wanted > 0]))
        return pooling.counted(variant, column(rows, "user"), active, hit, popular_hit)


def realised(history: History, previous: Previous, tonight: DataFrame, hidden_tonight: frozenset[str]) -> DataFrame:
    """Counters of churn, of accuracy, and of the sums that `pooling` reads. `tonight` is like `previous.lists`."""
    rows = _by_user(previous.lists, tonight)
    if previous.since:
        # Only those who went somewhere new need their arrays.
        went_out = F.coalesce(F.array_max("discovered") > previous.since, F.lit(False))
        users = history.users.select("user_id", "user", went_out.alias("went_out"), *HISTORY)
        most = max(previous.ks.values()) + SPARE
        active = with_popular(users.where("went_out").drop("user"), previous.pois, most)
        rows = rows.join(users.select("user_id", "user"), "user_id", "inner").join(active, "user_id", "left")
        rows = rows.withColumn("listed", F.when(F.col("went_out"), F.col("listed"))).drop("user_id")
    return map_chunks(rows, Scoring(previous.ks, previous.hidden, previous.since, hidden_tonight), COUNTERS)
