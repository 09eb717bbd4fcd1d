"""The published `pois` table: each POI that may be recommended."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sidetrip import columns
from sidetrip.arrays import coded, matrix_of, rows_as_lists, table_of
from sidetrip.engine.frames import map_chunks
from sidetrip.signals.hours import SLOTS, folded
from sidetrip.tables.facts import Facts


def _with_public_hours(facts: Facts, chunks: Iterator[pa.Table]) -> Iterator[pa.Table]:
    for rows in chunks:
        hours = pa.nulls(len(rows), columns.POIS.field("hours").type)
        if "times of day" in facts.has:
            slots = facts.public_slots(matrix_of(rows, "visitor_slots", SLOTS), *coded(rows["category"]))
            hours = rows_as_lists(folded(slots).astype(np.float64))
        yield table_of(columns.POIS, rows, hours=hours)


def catalogue(pois: DataFrame, picks: DataFrame, facts: Facts) -> DataFrame:
    """`picks` has a `poi` and a number of `lists`, from each block."""
    described = [name for name in columns.POIS.names if name not in ("hours", "lists")]
    lists = picks.groupBy("poi").agg(F.sum("lists").alias("lists"))
    rows = pois.where("allowed").select("poi", *described, "visitor_slots").join(lists, "poi", "left")
    return map_chunks(rows.fillna({"lists": 0}), partial(_with_public_hours, facts), columns.POIS)
