"""Score published lists against the check-ins that have arrived since."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sidetrip.arrays import flat, owners
from sidetrip.engine.counters import COUNTERS
from sidetrip.engine.frames import map_chunks
from sidetrip.evaluation.metrics import accuracy
from sidetrip.evaluation.statistics import Sums
from sidetrip.keys import keys_of
from sidetrip.tables.history import History

GROUP = "realised"


def _pairs(rows: pa.Table, name: str) -> pd.MultiIndex:
    return pd.MultiIndex.from_arrays([owners(rows, name), flat(rows, name)])


def _score(k: int, since: int, chunks: Iterator[pa.Table]) -> Iterator[pa.Table]:
    sums = Sums()
    for rows in chunks:
        new = _pairs(rows, "visited")[flat(rows, "discovered") > since].difference(_pairs(rows, "earlier"))
        wanted = np.bincount(new.get_level_values(0), minlength=len(rows))
        listed, user = pc.list_flatten(rows["listed"]).combine_chunks(), owners(rows, "listed")
        hit = np.zeros((len(rows), k), bool)
        pairs = pd.MultiIndex.from_arrays([user, keys_of(listed.field("poi_id"))])
        hit[user, listed.field("rank").to_numpy() - 1] = pairs.isin(new)
        sums.add(GROUP, accuracy(hit[wanted > 0], wanted[wanted > 0]))
    return (rows for _, rows in sums.counters())


def realised(history: History, lists: DataFrame, k: int, since: int) -> DataFrame:
    """Counters of accuracy, over the users who had a list and first visited some POI after `since`."""
    active = history.users.where(F.array_max("discovered") > since).select(
        "user_id", "visited", "discovered", "earlier"
    )
    listed = lists.groupBy("user_id").agg(F.collect_list(F.struct("rank", "poi_id")).alias("listed"))
    return map_chunks(active.join(listed, "user_id", "inner"), partial(_score, k, since), COUNTERS)
