"""Which block each user belongs to. Users of one district share a block, so that it touches few POIs."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from sidetrip.blocks.reach import Reach
from sidetrip.engine.counters import total
from sidetrip.engine.frames import union
from sidetrip.engine.ranges import Ranges
from sidetrip.tables.history import History

WORK_PER_USER, WORK_PER_CHECKIN, WORK_PER_POI = 1_500, 5, 25
WORK_PER_QUERY, WORK_PER_SOURCE, WORK_PER_FETCHED_VISIT = 500, 200, 4
PRIME = 2**31 - 1


@dataclass(frozen=True)
class Plan:
    users: DataFrame
    """Rows of the `users` table, each with its `block`."""
    blocks: int
    moments: tuple[int, ...]
    """The blocks take these in turn: each sees the history before its own."""
    extras: Mapping[str, DataFrame] = field(default_factory=dict)
    """With their `block` too: any `chosen` users, `queries`, and POIs that are the `sources` of similar places."""

    @property
    def as_of(self) -> Column:
        """The moment of a row's `block`."""
        moments = F.array(*(F.lit(moment).cast("long") for moment in self.moments))
        return F.element_at(moments, F.col("block") % len(self.moments) + 1).alias("as_of")


@dataclass(frozen=True)
class Wanted:
    users: DataFrame
    chosen: DataFrame | None = None
    """The only `user`s to get lists, if not all do."""
    queries: DataFrame | None = None
    similar: bool = False


def _work_of_users(history: History, users: DataFrame, reach: Reach) -> DataFrame:
    facts, work = history.facts, WORK_PER_USER + WORK_PER_CHECKIN * F.size("poi") + WORK_PER_POI * F.col("size")
    if reach.alpha and not reach.everyone and facts.visits * WORK_PER_FETCHED_VISIT > history.budget.work:
        users = users.join(history.neighbours(reach.alpha), "user", "left")
        work += WORK_PER_FETCHED_VISIT * F.coalesce(F.array_size("neighbour"), F.lit(0)) * (facts.visits / facts.users)
    return users.select(F.col("user").alias("key"), "position", work.cast("double").alias("work"))


def plan_for(history: History, wanted: Wanted, reach: Reach) -> Plan:
    """Blocks by `position`, sized by what they fetch."""
    facts, users, budget = history.facts, wanted.users, history.budget
    extras: dict[str, DataFrame] = {}
    if wanted.chosen is not None:
        extras["chosen"] = users.select("user", "position").join(wanted.chosen, "user", "left_semi")
        needed = wanted.chosen if wanted.queries is None else union(wanted.chosen, wanted.queries.select("user"))
        users = users.join(needed, "user", "left_semi")
    weighed, count = [_work_of_users(history, users, reach)], facts.listed_users
    if wanted.queries is not None:
        extras["queries"] = wanted.queries
        weighed.append(wanted.queries.select("key", "position", F.lit(float(WORK_PER_QUERY)).alias("work")))
        count += total(history.read.counts["read/queries"])
    if wanted.similar:
        extras["sources"] = sources = history.pois.where("allowed").select("poi", "position", "latitude", "longitude")
        weighed.append(
            sources.select(F.col("poi").alias("key"), "position", F.lit(float(WORK_PER_SOURCE)).alias("work"))
        )
        count += facts.offered_pois
    if reach.everyone:  # blocks that each hold the whole history are costly, and more of them would not be smaller
        budget = replace(budget, most_rounds=2)
    ranges = Ranges.of(union(*weighed), "key", count, F.col("work"), budget)
    placed = {name: rows.select(ranges.block, "*") for name, rows in extras.items()}
    return Plan(users.select(ranges.block, "*"), ranges.blocks, (facts.now,), placed)


def plan_for_nobody(history: History, blocks: int) -> Plan:
    """Blocks without users of their own, in which models are fitted."""
    return Plan(history.users.limit(0).select(F.lit(0).alias("block"), "*"), blocks, (history.facts.now,))


def plan_for_training(history: History, users: int, seed: int) -> Plan:
    """A fixed sample of about this many users, each at every cut, with their area as it was then."""
    facts = history.facts
    draw = F.pmod(F.pmod(F.col("user"), F.lit(PRIME)) * (1 + 48_271 * seed % (PRIME - 1)), F.lit(PRIME))
    sample = history.users.where(F.col("teaches") & (draw < PRIME * users / facts.teachers))
    each = WORK_PER_USER + (WORK_PER_CHECKIN * facts.checkins + WORK_PER_POI * facts.visits) / facts.users
    parts = math.ceil(history.budget.blocks(min(users, facts.teachers) * each * len(facts.cuts)) / len(facts.cuts))
    at_cuts = (
        sample.withColumns(
            {name: F.col(f"{name}_at_cut")[number] for name in ("latitude", "longitude")}
            | {"block": (F.pmod(F.col("user"), F.lit(parts)) * len(facts.cuts) + number).cast("int")}
        )
        for number in range(len(facts.cuts))
    )
    return Plan(union(*at_cuts), parts * len(facts.cuts), facts.cuts)
