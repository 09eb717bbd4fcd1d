"""Metrics of one user's list, for many users at once. NaN means that a metric does not apply to a user."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from sidetrip.arrays import Array, ratio, shares, table_of
from sidetrip.blocks.block import Block
from sidetrip.engine.frames import Named
from sidetrip.pipeline.lists import Lists
from sidetrip.signals import geo, hours

PerUser = dict[str, Array]

PICKS = pa.schema({"group": pa.string(), "poi": pa.int64(), "category": pa.string(), "lists": pa.int64()})


def mean_pair_distance(vectors: Array, real: Array, distance: Callable[[Array, Array], Array]) -> Array:
    """Intra-list distance: the mean over all pairs of a list; 0 with under two POIs."""
    total = np.zeros(len(vectors))
    for gap in range(1, vectors.shape[1]):
        total += (distance(vectors[:, gap:], vectors[:, :-gap]) * real[:, gap:]).sum(axis=1)
    length = real.sum(axis=1)
    return ratio(total, length * (length - 1) / 2)


def of_lists(block: Block, lists: Lists) -> PerUser:
    """What can be told without later visits."""
    real, pois = lists.poi >= 0, block.pois
    metrics = {
        "served": real.all(axis=1),
        "with_list": real.any(axis=1),
        "top_up": lists.fallback.mean(axis=1),
        "ild_geo": mean_pair_distance(pois.point[lists.poi], real, geo.km_between),
    }
    if "times of day" in block.facts.has:
        metrics["ild"] = mean_pair_distance(shares(pois.hours[lists.poi]), real, hours.distance)
    if "categories" in block.facts.has:
        categories = np.sort(np.where(real, pois.category[lists.poi], -1), axis=1)
        metrics["divcat"] = (np.diff(categories, axis=1, prepend=-1) > 0).sum(axis=1)
    return metrics


def accuracy(hit: Array, wanted: Array) -> PerUser:
    """`hit` is users by ranks, and `wanted` the number of POIs that each user first visits later."""
    k = hit.shape[1]
    ranks, best = np.arange(1, k + 1), np.minimum(wanted, k)
    gains = 1 / np.log2(ranks + 1)
    return {
        "precision": hit.sum(axis=1) / k,
        "recall": hit.sum(axis=1) / wanted,
        "ndcg": hit @ gains / np.cumsum(gains)[best - 1],
        "map": (hit * np.cumsum(hit, axis=1) / ranks).sum(axis=1) / best,
        "hit_rate": hit.any(axis=1),
    }


def serendipity(hit: Array, user: Array, listed: Array, base: Array, real_base: Array) -> Array:
    """Mo's: the share of k that are hits, and farther from the user's hours than the base candidates on average."""
    usual = ratio((hours.distance(base, user[:, None]) * real_base).sum(axis=1), real_base.sum(axis=1))
    unusual = hours.distance(listed, user[:, None]) > usual[:, None]
    return (hit & unusual & real_base.any(axis=1, keepdims=True)).mean(axis=1)


def picked(block: Block, group: str, lists: Array) -> Named:
    """From the number of `lists` that each POI is in, for coverage over all blocks."""
    rows = block.pois.rows.select(["poi", "category"]).filter(lists > 0)
    return "picks", table_of(PICKS, rows, group=pa.repeat(group, len(rows)), lists=lists[lists > 0])
