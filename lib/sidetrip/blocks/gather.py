"""Join to each block of users the rows that its `Reach` asks for, and run a step on it in a cogrouped UDF."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from sidetrip.blocks.block import Block
from sidetrip.blocks.plan import Plan
from sidetrip.blocks.reach import MOST_FRIENDS, Reach
from sidetrip.engine.counters import with_refusals
from sidetrip.engine.frames import Bundle, Named, fetch, map_cogroups, stack, union, unstack
from sidetrip.signals.geo import RADII_KM
from sidetrip.signals.hours import SLOTS
from sidetrip.tables.favourites import CUBE, IN_VIEW, in_patches, patches_around
from sidetrip.tables.history import History
from sidetrip.tables.hours import histograms
from sidetrip.tables.users import AREA, CHECKIN_ARRAYS

OWN_COLUMNS = ("block", "user", "user_id", *AREA, *CHECKIN_ARRAYS, "earlier", "truth")
WORK_PER_SENT_POI = 250


@dataclass(frozen=True)
class Blocks:
    """What `each_block` runs on. Every row has its `block`."""

    history: History
    plan: Plan
    users: DataFrame
    pois: DataFrame
    beside: dict[str, DataFrame]

    def with_tables(self, **more: DataFrame) -> "Blocks":
        return replace(self, beside=self.beside | more)

    def staged(self) -> "Blocks":
        stage = self.history.work.stage
        beside = {name: stage(rows) for name, rows in self.beside.items()}
        return replace(self, users=stage(self.users), pois=stage(self.pois), beside=beside)


def _widest() -> list[Column]:
    return [F.max(name).alias(name) for name in IN_VIEW]


def to_every_block(history: History, plan: Plan, rows: DataFrame) -> DataFrame:
    blocks = history.work.spark.range(plan.blocks, numPartitions=1).select(F.col("id").cast("int").alias("block"))
    return F.broadcast(blocks).crossJoin(rows)


@dataclass(frozen=True)
class Gathering:
    """The joins that fill the blocks of a plan."""

    history: History
    plan: Plan
    reach: Reach

    @property
    def _training(self) -> bool:
        return self.plan.moments != (self.history.facts.now,)

    @property
    def _whole(self) -> bool:
        """Whether every block gets every POI."""
        return self.reach.everyone or self.history.facts.checkins <= self.history.limits.small_checkins

    @property
    def _pois(self) -> DataFrame:
        return self.history.pois_by_moment.where(F.col("as_of").isin(*self.plan.moments))

    @property
    def _described(self) -> DataFrame:
        """The POIs, with all the columns that a block gets."""
        if self.reach.circles and "queries" in self.plan.extras:
            return self._pois.join(self.history.circles, "poi", "left")
        return self._pois

    def _to_all(self, rows: DataFrame) -> DataFrame:
        rows = to_every_block(self.history, self.plan, rows)
        return rows.where(F.col("as_of") == self.plan.as_of) if "as_of" in rows.columns else rows

    def _join(self, wanted: DataFrame, rows: DataFrame, *keys: str) -> DataFrame:
        """Each block's rows with the wanted keys, as of its own moment."""
        if "as_of" in rows.columns:
            wanted, keys = wanted.select("*", self.plan.as_of), (*keys, "as_of")
            rows = rows.where(F.col("as_of").isin(*self.plan.moments))
        facts = self.history.facts
        return fetch(wanted, rows, keys, self.plan.blocks * max(facts.pois, facts.listed_users))

    def _of_own_users(self, rows: DataFrame) -> DataFrame:
        return self._join(self.plan.users.select("block", "user"), rows, "user")

    @cached_property
    def _own_pois(self) -> DataFrame:
        own = self.plan.users.select("block", F.explode("visited").alias("poi"))
        if "sources" in self.plan.extras:
            own = union(own, self.plan.extras["sources"].select("block", "poi"))
        return own.distinct()

    def _of_own_pois(self, rows: DataFrame) -> DataFrame:
        return (self._to_all(rows) if self._whole else self._join(self._own_pois, rows, "poi")).drop("as_of")

    def _affinity(self) -> DataFrame:
        earlier = self._own_pois.select("poi").distinct() if self._training else None
        return self._of_own_pois(self.history.affinity(self.reach.links, earlier))

    def _friends(self) -> DataFrame:
        if self.reach.everyone:
            return self._to_all(self.history.friends)
        return self._of_own_users(self.history.friends.withColumn("friend", F.slice("friend", 1, MOST_FRIENDS)))

    def _others(self, tables: dict[str, DataFrame]) -> DataFrame | None:
        """The rows of the users' friends and neighbours."""
        people = [
            tables[table].select("block", F.explode(name).alias("user"))
            for table, name in (("friends", "friend"), ("neighbours", "neighbour"))
            if table in tables
        ]
        return self._join(union(*people).distinct(), self.history.users, "user") if people else None

    def _around(self, pois_in_patches: DataFrame, radii: tuple[float, ...]) -> DataFrame:
        located = (rows for rows in (self.plan.users, *self.plan.extras.values()) if "latitude" in rows.columns)
        spots = union(*(rows.select("block", "latitude", "longitude") for rows in located)).dropna()
        return self._join(patches_around(spots, radii), pois_in_patches, *CUBE)

    def _all_offered(self) -> DataFrame:
        """Every POI that may be recommended, for every block, and the others that its users have visited."""
        pois = unseen = self._described.withColumns(dict.fromkeys(IN_VIEW, F.lit(0.0)))
        if self.reach.favourites:
            in_view = self.history.favourites(self._pois).groupBy("as_of", "poi").agg(*_widest())
            pois = self._described.join(F.broadcast(in_view), ["as_of", "poi"], "left").fillna(0.0, list(IN_VIEW))
        if self._whole:
            return self._to_all(pois)
        return union(
            self._to_all(pois.where("allowed")), self._join(self._own_pois, unseen.where("NOT allowed"), "poi")
        )

    def _only_wanted(self, tables: dict[str, DataFrame], others: DataFrame | None) -> DataFrame:
        reach, wanted = self.reach, [self._own_pois]
        if "affinity" in tables:
            wanted.append(tables["affinity"].select("block", F.explode("other").alias("poi")))
        if "candidates" in tables:
            wanted.append(tables["candidates"])
        if others is not None:
            wanted.append(others.select("block", F.explode("target").alias("poi")))
        if reach.popular:
            wanted.append(self._to_all(self.history.most_visited(reach.popular)))
        if reach.nearby_km:
            radii = (reach.nearby_km,)
            wanted.append(self._around(in_patches(self._pois, radii).select("poi", "as_of", *CUBE), radii))
        wanted = [rows.select("block", "poi").withColumns(dict.fromkeys(IN_VIEW, F.lit(0.0))) for rows in wanted]
        if reach.favourites:
            wanted.append(self._around(self.history.favourites(self._pois), RADII_KM).select("block", "poi", *IN_VIEW))
        return self._join(union(*wanted).groupBy("block", "poi").agg(*_widest()), self._described, "poi")

    def _poi_rows(self, tables: dict[str, DataFrame], others: DataFrame | None) -> DataFrame:
        """Where all that may be recommended fit into a block, sending them is cheaper than finding the wanted."""
        fit = self.history.facts.offered_pois * WORK_PER_SENT_POI <= self.history.limits.block_work
        rows = self._all_offered() if fit or self._whole else self._only_wanted(tables, others)
        return rows.drop("as_of", "position", "slots", *(() if self.reach.slots else ("public_slots",)))

    def blocks(self) -> Blocks:
        history, reach, tables = self.history, self.reach, dict(self.plan.extras)
        if reach.links:
            tables["affinity"] = self._affinity()
        if reach.seldom:
            tables["seldom"] = self._of_own_pois(history.seldom_together)
        if reach.alpha:
            tables["neighbours"] = self._of_own_users(history.neighbours(reach.alpha))
        if "friendships" in history.facts.has and (reach.friends or reach.everyone):
            tables["friends"] = self._friends()
        if "candidates" in history.read.inputs and not self._training:
            tables["candidates"] = self._of_own_users(history.read["candidates"])

        others = None if reach.everyone else self._others(tables)
        pois = self._poi_rows(tables, others)
        if reach.everyone:
            tables["everyone"] = self._to_all(history.users.select("user", *CHECKIN_ARRAYS))
        elif others is not None:
            tables["others"] = others.select("block", "user", "visited", "discovered", "visits")
        if reach.histograms:
            tables["user_hours"] = self._of_own_users(histograms(history.users, "user", "hours", SLOTS))
            of_pois = histograms(history.pois, "poi", "slots", SLOTS)
            tables["poi_hours"] = self._join(pois.select("block", "poi"), of_pois, "poi")
        return Blocks(history, self.plan, self.plan.users.select(*OWN_COLUMNS), pois, tables)


def gather(history: History, plan: Plan, reach: Reach) -> Blocks:
    return Gathering(history, plan, reach).blocks()


def each_block(blocks: Blocks, step: Callable[[Block], Iterable[Named]], results: Bundle) -> DataFrame:
    """Run a step on every block: its POIs are cogrouped with its users and all that was joined to them."""
    facts, moments = blocks.history.facts, blocks.plan.moments

    def run(pois: pa.Table, rest: pa.Table) -> pa.Table:
        number = pois["block"][0].as_py()
        block = Block(number, pois, unstack(rest), facts, moments[number % len(moments)])
        return results.of(with_refusals(step(block)))

    rest = stack({"users": blocks.users} | blocks.beside, "block")
    return map_cogroups(blocks.pois, rest, "block", blocks.plan.blocks, run, results.schema)


def feedback_for(history: History, plan: Plan, feedback: DataFrame | None) -> dict[str, DataFrame]:
    """The table `feedback` of each block, if there is any: that of its users, and of those who ask its queries."""
    if feedback is None:
        return {}
    people = plan.users.select("block", "user")
    if "queries" in plan.extras:
        people = union(people, plan.extras["queries"].select("block", F.col("asker").alias("user"))).distinct()
    return {"feedback": fetch(people, feedback, ["user"], plan.blocks * history.facts.listed_users)}
