"""All the tables of one history. The users and the POIs are staged at once, and the others at their first use."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sidetrip.arrays import column, crosstab, flat, owners, shares
from sidetrip.config.settings import Limits
from sidetrip.engine.counters import COUNTERS, Counts, total, totals
from sidetrip.engine.frames import Bundle, member, union
from sidetrip.engine.ranges import Budget
from sidetrip.engine.workspace import Workspace
from sidetrip.errors import InputError
from sidetrip.signals.hours import HOUR, SLOTS, counted
from sidetrip.tables import affinity, categories, circles, covisits, favourites, friends, neighbours, pois
from sidetrip.tables.facts import Facts, Histogram, training_cuts
from sidetrip.tables.reading import Read, batches_of, grouped
from sidetrip.tables.users import USERS, ByUser

MOST_CATEGORIES = 5_000


@dataclass
class History:
    work: Workspace
    read: Read
    """The first pass, with the account of the rows and the side tables."""
    grouped: Read
    """The check-ins by POI: the same, or in an evaluation those before the split."""
    users: DataFrame
    pois_by_moment: DataFrame
    """The POIs as of now, and as of each training cut."""
    facts: Facts
    categories: pa.Table
    """Rows of the `categories` table: the largest `MOST_CATEGORIES`."""
    _affinity: dict[int, DataFrame] = field(default_factory=dict)
    _neighbours: dict[int, DataFrame] = field(default_factory=dict)

    @property
    def limits(self) -> Limits:
        return self.read.step.limits

    @property
    def hours(self) -> Histogram:
        """The check-ins by the hour since 1970."""
        return Histogram.of(self.grouped.counts["hours"])

    @property
    def budget(self) -> Budget:
        return Budget(self.limits.block_work, self.work.engine.cores)

    @property
    def pois(self) -> DataFrame:
        return self.pois_by_moment.where(F.col("as_of") == self.facts.now)

    def most_visited(self, count: int) -> DataFrame:
        """Enough of the most visited POIs that may be recommended for any user to find `count` new ones."""
        allowed = self.pois.where("allowed").select("poi", "poi_id", "visitors")
        return allowed.orderBy(F.desc("visitors"), "poi_id").limit(count + self.facts.most_pois).select("poi")

    def favourites(self, of_pois: DataFrame) -> DataFrame:
        return favourites.favourites(of_pois, self.limits.favourites, self.facts)

    def affinity(self, most: int, earlier: DataFrame | None = None) -> DataFrame:
        """Links as of now, and for the `earlier` POIs as of the training cuts: one pass serves both."""
        if earlier is not None or most not in self._affinity:
            links = affinity.affinity(self.grouped["visitors"], self.users, self.facts, self.budget, most, earlier)
            self._affinity[most] = self.work.stage(links)
        return self._affinity[most]

    def neighbours(self, alpha: int) -> DataFrame:
        if alpha not in self._neighbours:
            found = neighbours.neighbours(
                self.grouped["visitors"], self.users, self.facts, self.budget, alpha, self.limits.poi_visitors
            )
            self._neighbours[alpha] = self.work.stage(found)
        return self._neighbours[alpha]

    @cached_property
    def seldom_together(self) -> DataFrame:
        visitors, most = self.grouped["visitors"], self.limits.poi_visitors
        return self.work.stage(covisits.seldom_together(visitors, self.users, self.facts, self.budget, most))

    @cached_property
    def circles(self) -> DataFrame:
        return self.work.stage(circles.circles(self.grouped["visitors"], self.read.step.partitions))

    @cached_property
    def friends(self) -> DataFrame:
        return self.work.stage(friends.friends(self.read["friends"]))


def _facts(read: Read, by_poi: Read, of_users: Counts, cuts: tuple[int, ...]) -> Facts:
    counts, slots = by_poi.counts, Histogram.of(by_poi.counts["slots"])
    latest, visits = int(Histogram.of(counts["latest"]).keys[-1]), of_users["visits"]
    present = {
        "timestamps": latest > 0,
        "times of day": total(read.counts["timed rows"]) and total(counts["rows past local midnight"]),
        "categories": counts["sizes"]["with category"],
        "names": counts["sizes"]["with name"],
        "friendships": total(read.counts["read/friends"]),
    }
    return Facts(
        users=round(of_users["users"]["with check-ins"]),
        listed_users=round(of_users["users"]["all"]),
        teachers=round(of_users["users"]["teaching"]),
        heavy_users=Histogram.of(of_users["heavy users"]).keys,
        pois=round(counts["sizes"]["pois"]),
        safe_pois=round(counts["sizes"]["safe"]),
        offered_pois=round(counts["sizes"]["offered"]),
        checkins=round(counts["sizes"]["checkins"]),
        visits=round(visits["all"]),
        most_pois=int(Histogram.of(of_users["most POIs"]).keys[-1]),
        targets_per_visitor=visits["pairs"] / visits["all"],
        pois_by_visitors=Histogram.of(counts["pois by visitors"]),
        earliest=int(Histogram.of(counts["hours"]).keys[0]) * HOUR,
        latest=latest,
        cuts=cuts,
        slot_profile=shares(counted(0 * slots.keys, slots.keys, slots.counts, 1)[0]),
        has=frozenset(name for name, found in present.items() if found),
        safety=by_poi.step.safety,
        rules=by_poi.step.rules,
        kind_visitors=counts["visitors by kind"],
    )


def _with_categories(facts: Facts, parts: DataFrame) -> tuple[Facts, pa.Table]:
    if "categories" not in facts.has:
        return facts, pa.table({"category": pa.array([], pa.string()), "unknown": pa.array([], pa.int64())})
    every = categories.categories(parts)
    largest = every.orderBy(F.desc("pois"), "category").limit(MOST_CATEGORIES).toArrow()
    profiles = crosstab(owners(largest, "slot"), flat(largest, "slot"), (len(largest), SLOTS), flat(largest, "share"))
    names, visitors = largest["category"].to_pylist(), profiles * column(largest, "visitors")[:, None]
    return replace(
        facts,
        categories=len(largest) if len(largest) < MOST_CATEGORIES else every.count(),
        allowed_categories=int(np.count_nonzero(column(largest, "offered"))),
        category_visitors=dict(zip(names, visitors, strict=True)),
        category_pois=dict(zip(names, largest["offered"].to_pylist(), strict=True)),
    ), largest


def index(work: Workspace, read: Read, by_poi: Read) -> History:
    """Group the check-ins by user, and work out each POI's statistics."""
    step = by_poi.step
    if not by_poi.counts["sizes"]["safe"]:
        raise InputError(
            f"no list can be made: no POI that is not private has {step.safety.min_visitors} distinct visitors "
            "(safety.min_visitors)"
        )
    cuts = training_cuts(Histogram.of(by_poi.counts["hours"]))
    batches = by_poi["batches"] if by_poi is read else union(by_poi["batches"], batches_of(read, "users"))
    tables = Bundle({"users": USERS, "counters": COUNTERS})
    by_user = work.stage(grouped(batches, step.partitions, ByUser(step.limits.user_checkins, cuts), tables))
    facts = _facts(read, by_poi, totals(member(by_user, "counters")), cuts)
    facts, largest = _with_categories(facts, by_poi["categories"])
    of_pois = work.stage(pois.pois(by_poi["checkins"], facts))
    return History(work, read, by_poi, member(by_user, "users"), of_pois, facts, largest)
