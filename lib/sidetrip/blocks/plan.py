"""Which block each user belongs to. Users of one district share a block, so that it touches few POIs."""

import math
from dataclasses import dataclass, replace

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from sidetrip.blocks.reach import Reach
from sidetrip.engine.frames import union
from sidetrip.engine.ranges import Ranges
from sidetrip.tables.history import History

WORK_PER_USER, WORK_PER_CHECKIN, WORK_PER_POI = 2_500, 10, 40
WORK_PER_FETCHED_VISIT = 4
PRIME = 2**31 - 1


@dataclass(frozen=True)
class Plan:
    users: DataFrame
    """Rows of the `users` table, each with its `block`."""
    blocks: int
    moments: tuple[int, ...]
    """The blocks take these in turn: each sees the history before its own."""
    ranges: Ranges | None = None

    @property
    def as_of(self) -> Column:
        """The moment of a row's `block`."""
        moments = F.array(*(F.lit(moment).cast("long") for moment in self.moments))
        return F.element_at(moments, F.col("block") % len(self.moments) + 1).alias("as_of")


def plan_for(history: History, users: DataFrame, reach: Reach) -> Plan:
    """Blocks of these users, sized by what they fetch."""
    facts, budget = history.facts, history.budget
    weighed, work = users, WORK_PER_USER + WORK_PER_CHECKIN * F.size("poi") + WORK_PER_POI * F.col("size")
    if reach.everyone:  # blocks that each hold the whole history are costly, and more of them would not be smaller
        budget = replace(budget, most_rounds=2)
    elif reach.alpha and facts.visits * WORK_PER_FETCHED_VISIT > budget.work:
        weighed = users.join(history.neighbours(reach.alpha), "user", "left")
        fetched = F.coalesce(F.array_size("neighbour"), F.lit(0)) * (facts.visits / facts.users)
        work += WORK_PER_FETCHED_VISIT * fetched
    ranges = Ranges.of(weighed, "user", facts.listed_users, work, budget)
    return Plan(users.select(ranges.block, "*"), ranges.blocks, (facts.now,), ranges)


def plan_for_nobody(history: History, blocks: int) -> Plan:
    """Blocks without users of their own, in which models are fitted."""
    return Plan(history.users.limit(0).select(F.lit(0).alias("block"), "*"), blocks, (history.facts.now,))


def plan_for_training(history: History, users: int, seed: int) -> Plan:
    """A fixed sample of about this many users, each at every cut, with their area as it was then."""
    facts = history.facts
    draw = F.pmod(F.pmod(F.col("user"), F.lit(PRIME)) * (1 + 48_271 * seed % (PRIME - 1)), F.lit(PRIME))
    sample = history.users.where(F.col("teaches") & (draw < PRIME * users / facts.teachers))
    each = WORK_PER_USER + (WORK_PER_CHECKIN * facts.checkins + WORK_PER_POI * facts.visits) / facts.users
    parts = math.ceil(min(users, facts.teachers) * each / history.limits.block_work)
    at_cuts = (
        sample.withColumns(
            {name: F.col(f"{name}_at_cut")[number] for name in ("latitude", "longitude")}
            | {"block": (F.pmod(F.col("user"), F.lit(parts)) * len(facts.cuts) + number).cast("int")}
        )
        for number in range(len(facts.cuts))
    )
    return Plan(union(*at_cuts), parts * len(facts.cuts), facts.cuts)
