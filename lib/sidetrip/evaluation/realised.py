"""Score published lists against the check-ins that have arrived since."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from sidetrip.arrays import column, numbered, positions
from sidetrip.engine.parcels import Kind, Mail, Parcel, exchange, gathered, merged, pack
from sidetrip.evaluation.metrics import accuracy
from sidetrip.evaluation.statistics import Sums
from sidetrip.history import kinds
from sidetrip.history.build import History
from sidetrip.ingest.rows import KEY
from sidetrip.keys import keys_of

GROUP = "realised"
PUBLISHED = Kind("published", pa.schema({"user": KEY, "poi": KEY, "rank": pa.int32()}))
PAIR = ["user", "poi"]


def realised(history: History, lists: DataFrame, k: int, since: int) -> DataFrame:
    """Sums of accuracy over the users who had a list and first visited some POI after `since`."""
    shards = history.shards

    def send(batches: Iterator[pa.RecordBatch]) -> Iterator[Parcel]:
        for rows in gathered(batches):
            keyed = PUBLISHED.table(rows, user=keys_of(rows["user_id"]), poi=keys_of(rows["poi_id"]))
            yield from PUBLISHED.shard("user", shards, keyed)

    def score(mail: Mail) -> Iterator[Parcel]:
        published, profiles = mail[PUBLISHED], mail[kinds.PROFILES]
        new = profiles.select(PAIR).filter(column(profiles, "first") & (column(profiles, "time") > since))
        new = new.join(mail[kinds.EARLIER], PAIR, join_type="left anti", use_threads=False)
        users, user = numbered(column(new, "user")[np.isin(column(new, "user"), column(published, "user"))])
        hits = published.join(new, PAIR, join_type="left semi", use_threads=False)
        hit = np.zeros((len(users), k), bool)
        hit[positions(users, column(hits, "user")), column(hits, "rank") - 1] = True
        sums = Sums()
        sums.add(GROUP, accuracy(hit, np.bincount(user)))
        return sums.parcels()

    parcels = merged(pack(lists.select("user_id", "poi_id", "rank"), send), history[kinds.PROFILES, kinds.EARLIER])
    return exchange(parcels, score, shards)
