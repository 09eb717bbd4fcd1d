"""Numbers that tasks report beside their results. Spark adds them up, and the driver gets only the sums."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, SupportsFloat

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sidetrip.arrays import Array
from sidetrip.engine.frames import Named
from sidetrip.errors import InputError

COUNTERS = pa.schema({"name": pa.string(), "key": pa.string(), "value": pa.float64()})
REFUSAL = "refusal"

Counts = defaultdict[str, dict[str, float]]
"""Sums by name and key."""


def _rows(name: str, keys: pa.Array, values: object) -> Named:
    return "counters", pa.table([pa.repeat(name, len(keys)), keys, values], schema=COUNTERS)


def counter(name: str, counts: Mapping[Any, SupportsFloat] | SupportsFloat) -> Named:
    counts = counts if isinstance(counts, Mapping) else {"": counts}
    return _rows(name, pa.array(map(str, counts), pa.string()), list(map(float, counts.values())))


def counter_of(name: str, keys: Array, weights: Array | None = None) -> Named:
    """How often each key occurs, or the sum of its weights."""
    index, distinct = pd.factorize(keys)
    return _rows(name, pa.array(distinct).cast(pa.string()), np.bincount(index, weights).astype(float))


def with_refusals(parts: Iterable[Named]) -> Iterator[Named]:
    """A refusal in a task travels as a counter: engines wrap exceptions beyond recognition."""
    try:
        yield from parts
    except InputError as error:
        yield counter(REFUSAL, {str(error): 1})


def totals(counters: DataFrame) -> Counts:
    """Raises any refusal among them."""
    sums = counters.groupBy("name", "key").agg(F.sum("value").alias("value")).toArrow()
    counts: Counts = defaultdict(dict)
    for name, key, value in zip(*sums.to_pydict().values(), strict=True):
        counts[name][key] = value
    if counts[REFUSAL]:
        raise InputError(min(counts[REFUSAL]))
    return counts


def total(counts: Mapping[str, float]) -> int:
    return round(sum(counts.values()))
