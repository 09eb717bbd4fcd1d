"""POI affinity: each POI's strongest links to others, from the people who went to both.

A block of nearby POIs is joined to a fixed sample of each one's visitors, and those to their latest POIs. So the work
for a POI is bounded, however many users there are. No link starts from a POI that is not safe, or rests on one person.
"""

from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sidetrip.arrays import as_lists, column, flat, lengths_of, matrix_of, numbered, positions, ratio, table_of
from sidetrip.engine.frames import map_cogroups
from sidetrip.engine.ranges import Budget, Ranges
from sidetrip.signals.hours import HOUR
from sidetrip.signals.links import Moment, Visited, strongest_links
from sidetrip.tables.covisits import visitors_of_blocks
from sidetrip.tables.facts import Facts

AFFINITY = pa.schema(
    {"poi": pa.int64(), "as_of": pa.int64(), "other": pa.list_(pa.int64()), "together": pa.list_(pa.int32())}
    | {"walk": pa.list_(pa.float32())}
)
"""The strongest link comes first. `together` counts shared visitors, scaled up where they are a sample. `walk` is the
sum over them of `P(visitor | poi) P(other | visitor)`, where a recent visit counts up to double."""

MOST_VISITORS, MOST_POIS = 400, 200
WORK_PER_POI = 1_000


def _links(facts: Facts, most: int, at_cuts: bool, sources: pa.Table, visitors: pa.Table) -> pa.Table:
    keys, target = numbered(flat(visitors, "target"))
    went = Visited.of(lengths_of(visitors, "target"), target, flat(visitors, "target_hour"))
    came = Visited.of(
        lengths_of(sources, "visitor"),
        positions(column(visitors, "user"), flat(sources, "visitor")),
        flat(sources, "hour"),
    )
    itself = positions(keys, column(sources, "poi"))
    scale = ratio(column(sources, "visitors"), lengths_of(sources, "visitor"))
    sizes = np.column_stack([column(visitors, "size"), matrix_of(visitors, "size_at_cut", len(facts.cuts))])
    least, tables = min(facts.safety.min_visitors, MOST_VISITORS), []
    for number, moment in enumerate((facts.now, *(facts.cuts if at_cuts else ()))):
        wanted, now = (
            np.flatnonzero(column(sources, "earlier") | (number == 0)),
            Moment.of(went, sizes[:, number], moment / HOUR),
        )
        others, values = strongest_links(came, went, now, wanted, itself, len(keys), least, most)
        row, (together, walk) = wanted[np.nonzero(others >= 0)[0]], values[others >= 0].T
        arrays = {"other": keys[others[others >= 0]], "together": np.rint(together * scale[row]).astype(np.int32)}
        arrays |= {"walk": walk}
        lists = {name: as_lists(row, values, len(sources)) for name, values in arrays.items()}
        rows = table_of(AFFINITY, sources, as_of=np.full(len(sources), moment), **lists)
        tables.append(rows.filter(lengths_of(rows, "other") > 0))
    return pa.concat_tables(tables)


def affinity(
    visitors: DataFrame, users: DataFrame, facts: Facts, budget: Budget, most: int, earlier: DataFrame | None = None
) -> DataFrame:
    """A row of `AFFINITY` for each safe POI that has links, with `most` of them at most.

    Each `poi` of `earlier` gets a row as of each training cut too.
    """
    sampled = {name: F.slice(name, 1, MOST_VISITORS) for name in ("visitor", "hour")}
    sources = visitors.where("safe").withColumns(sampled)
    work = WORK_PER_POI + F.least("visitors", F.lit(MOST_VISITORS)) * min(facts.targets_per_visitor, MOST_POIS)
    ranges = Ranges.of(visitors.where("safe"), "poi", facts.safe_pois, work, budget)
    sources = sources.select(ranges.block, "poi", "visitors", "visitor", "hour")

    latest = F.greatest(F.size("target") - MOST_POIS + 1, F.lit(1))
    latest_targets = (F.slice(name, latest, MOST_POIS).alias(name) for name in ("target", "target_hour"))
    histories = users.select("user", "heavy", "size", "size_at_cut", *latest_targets)
    fetched = visitors_of_blocks(sources, histories, ranges.blocks * facts.users)
    if earlier is not None:
        sources = sources.join(F.broadcast(earlier.withColumn("earlier", F.lit(True))), "poi", "left")
    sources = sources.withColumn("earlier", F.lit(False) if earlier is None else F.col("earlier").isNotNull())
    step = partial(_links, facts, most, earlier is not None)
    return map_cogroups(sources, fetched, "block", ranges.blocks, step, AFFINITY)
