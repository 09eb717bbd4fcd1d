"""Score queries: each held-back first visit is asked for, by its user, at its time and from a spot near it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sidetrip.arrays import Array, column, place_in_run
from sidetrip.blocks.block import Block
from sidetrip.blocks.request import Request, Wish
from sidetrip.evaluation.metrics import PerUser
from sidetrip.models.nearby import Nearby
from sidetrip.pipeline.pipeline import Pipeline
from sidetrip.pipeline.requests import for_queries
from sidetrip.signals.geo import EARTH_KM
from sidetrip.signals.ranking import best_in_runs
from sidetrip.tables.history import History

DRAWS = 1 << 20
WITHIN = 0.98
"""The part of the radius in which spots are drawn, so that no rounding puts the visited POI out of reach."""


def held_back_queries(history: History, users: DataFrame, km: float) -> DataFrame:
    """Rows as of the `queries` table, with the `poi` that was visited.

    The spot is uniform within `km` of that POI, so that its distance tells nothing.
    """
    visits = history.grouped["later_visits"].join(users.select("user", "position"), "user", "inner")
    key = F.col("user").bitwiseXOR(F.col("poi"))
    reach, turn = (F.pmod(F.shiftright(key, bits), F.lit(DRAWS)) / DRAWS for bits in (0, 20))
    degrees, angle = F.degrees(WITHIN * km / EARTH_KM * F.sqrt(reach)), 2 * np.pi * turn
    spot = {"latitude": F.col("latitude") + degrees * F.sin(angle), "max_km": F.lit(float(km))}
    spot["longitude"] = F.col("longitude") + degrees * F.cos(angle) / F.cos(F.radians("latitude"))
    unstated = {name: F.lit(None).cast("string") for name in ("kind", "category")}
    return visits.withColumns(spot | unstated | {"asker": F.col("user"), "key": key, "query_id": key.cast("string")})


def _most_visited_in_reach(request: Request, k: int) -> Array:
    plain = replace(request, wish=Wish(), filters=(), spans=None, pool=k)
    scores = Nearby(km=float(request.limits_km.max())).score(plain)
    kept = plain.permitted(scores.row, scores.poi)
    row, poi = scores.row[kept], scores.poi[kept]
    best, lists = best_in_runs(row, scores.value[kept], poi, k), np.full((len(request.users), k), -1)
    lists[row[best], place_in_run(row[best])] = poi[best]
    return lists


def scored_queries(block: Block, pipeline: Pipeline, ks: Sequence[int]) -> Iterator[tuple[int, PerUser]]:
    """Metrics by query, for each k."""
    for asked, request in for_queries(block, block.tables["queries"], pipeline):
        visited = block.pois.numbers(column(asked, "poi"))[:, None]
        own, popular = pipeline.for_query(request).lists(request, max(ks)).poi, _most_visited_in_reach(request, max(ks))
        for k in ks:
            hit, popular_hit = ((lists[:, :k] == visited) & (visited >= 0) for lists in (own, popular))
            found = {"query_hit_rate": hit.any(axis=1), "query_mrr": hit @ (1 / np.arange(1, k + 1))}
            yield k, found | {"query_hit_rate_popular": popular_hit.any(axis=1)}
