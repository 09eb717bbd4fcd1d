"""A row for each category: its POIs, and the hours at which its visitors come."""

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sidetrip.arrays import Array, coded, rows_as_lists, sparse, table_of
from sidetrip.signals.hours import SLOTS
from sidetrip.tables.hours import histograms
from sidetrip.tables.safety import has_kind
from sidetrip.tables.visitors import Visits

SIZES = ("pois", "unknown", "offered", "visitors")
"""All its POIs, those of no known kind, those that may be recommended, and the visitors of these."""
CATEGORY_PARTS = pa.schema({"category": pa.string(), **dict.fromkeys(SIZES, pa.int64()), "steps": pa.list_(pa.int64())})
STEPS_PER_VISITOR = 1 << 20  # whole numbers add up to the same in any order


def category_rows(pois: pa.Table, kinds: pa.ChunkedArray, visits: Visits, offered: Array) -> pa.Table:
    """The sums of one partition of POIs."""
    category, names = coded(pois["category"])
    members = sparse(category, np.arange(len(pois)), (len(names), len(pois)))
    sizes = (np.ones(len(pois)), has_kind(kinds, ["other"]), offered, offered * visits.visitors)
    sums = {name: members @ values.astype(np.int64) for name, values in zip(SIZES, sizes, strict=True)}
    steps = visits.by_slot() * STEPS_PER_VISITOR * offered[:, None] if names else np.zeros((len(pois), 0))
    return table_of(CATEGORY_PARTS, category=names, steps=rows_as_lists(members @ steps.astype(np.int64)), **sums)


def categories(parts: DataFrame) -> DataFrame:
    """`category`, its `SIZES`, and the `slot` and `share` of its histogram."""
    sizes = parts.groupBy("category").agg(*(F.sum(name).alias(name) for name in SIZES))
    return sizes.join(histograms(parts, "category", "steps", SLOTS), "category", "left")
