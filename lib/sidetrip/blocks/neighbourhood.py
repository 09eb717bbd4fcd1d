"""The first half of filling blocks: find out whose check-ins and which POIs each block needs.

user shards --own visits--> POI shards --their visitors--> blocks --wanted users and areas--> shards
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from sidetrip.arrays import Array, column, matches, numbered, spans, sparse, starts_run
from sidetrip.blocks.block import friendships, in_order, is_recent
from sidetrip.blocks.plan import Plan
from sidetrip.blocks.reach import MOST_FRIENDS, Reach
from sidetrip.config.settings import Limits
from sidetrip.engine.parcels import Kind, Mail, Parcel
from sidetrip.history import kinds
from sidetrip.history.facts import Facts
from sidetrip.ingest.rows import KEY, REAL
from sidetrip.signals.geo import chord_of, unit_vectors
from sidetrip.signals.neighbours import WALK_VISITORS, Links, in_sample

BLOCK = pa.int32()
HOMES = Kind("homes", pa.schema({"latitude": REAL, "longitude": REAL, "size": KEY}))
OWN_VISITS = Kind("own_visits", pa.schema({"user": KEY, "poi": KEY, "local": pa.uint8()}))
VISITORS = Kind("visitors", pa.schema({"user": KEY, "poi": KEY, "local": pa.uint8(), "visitors": pa.int32()}))
WANTED_POIS = Kind("wanted_pois", pa.schema({"poi": KEY, "block": BLOCK}))
WANTED_USERS = Kind("wanted_users", pa.schema({"user": KEY, "block": BLOCK}))
WANTED_AREAS = Kind("wanted_areas", pa.schema({"point": pa.list_(REAL, 3), "block": BLOCK}))
WANTED_POPULAR = Kind("wanted_popular", pa.schema({"least_visitors": KEY, "block": BLOCK}))
USERS_AT_ONCE = 256
GRID_STEPS = 2


def area_radius(km: float) -> float:
    """Homes are snapped to a grid, so an area reaches further by half the diagonal of a grid cube."""
    return chord_of(km) * (1 + 0.87 / GRID_STEPS)


class Profiles:
    """The check-ins of a user shard, to be looked up by user."""

    def __init__(self, mail: Mail) -> None:
        rows = mail[kinds.PROFILES]
        self.rows = rows.take(in_order(rows, np.zeros(0, np.int64))[2])
        self.user, self.poi, self.time = (column(self.rows, name) for name in ("user", "poi", "time"))
        self._starts = np.flatnonzero(starts_run(self.user))
        self._keys, self._lengths = self.user[self._starts], np.diff(self._starts, append=len(self.user))

    def of(self, users: Array, cut: int | None) -> Array:
        """Row numbers of their check-ins before the cut."""
        found = np.searchsorted(self._keys, users[np.isin(users, self._keys)])
        rows = spans(self._starts[found], self._lengths[found])
        return rows if cut is None else rows[self.time[rows] < cut]


def _wanted_users(keys: Array, block: int) -> pa.Table:
    return WANTED_USERS.table(user=keys, block=np.full(len(keys), block, np.int32))


def wanted_pois(by_block: dict[int, Array], shards: int) -> Iterator[Parcel]:
    keys = [pd.unique(pois) for pois in by_block.values()]
    if keys:
        blocks = np.repeat(np.array(list(by_block), np.int32), list(map(len, keys)))
        yield from WANTED_POIS.shard("poi", shards, WANTED_POIS.table(poi=np.concatenate(keys), block=blocks))


@dataclass(frozen=True)
class Neighbourhood:
    plan: Plan
    reach: Reach
    facts: Facts
    limits: Limits
    shards: int

    @property
    def is_needed(self) -> bool:
        return bool(self.reach.strongest or self.reach.alpha)

    def send_own_visits(self, mail: Mail) -> Iterator[Parcel]:
        users, profiles, touched = mail[kinds.USERS].sort_by("user"), Profiles(mail), {}
        friends, asked = friendships(mail, MOST_FRIENDS), [WANTED_USERS.schema.empty_table()]
        for block, own in self.plan.assign(users):
            keys = np.unique(column(friends, "friend")[np.isin(column(friends, "user"), column(users, "user")[own])])
            asked.append(_wanted_users(keys, block))
            yield HOMES.to(block, users.take(own))
            if self.is_needed:
                rows = profiles.of(column(users, "user")[own], self.plan.cut_of(block))
                rows = rows[is_recent(profiles.user[rows], self.limits.user_checkins)]
                touched[block] = profiles.poi[rows]
                yield OWN_VISITS.to(block, OWN_VISITS.table(profiles.rows).take(rows))
        yield from wanted_pois(touched, self.shards)
        yield from WANTED_USERS.shard("user", self.shards, pa.concat_tables(asked))

    def send_visitors(self, mail: Mail) -> Iterator[Parcel]:
        if WANTED_POIS not in mail:
            return
        wanted = mail[WANTED_POIS].group_by(["poi", "block"], use_threads=False).aggregate([])
        firsts = mail[kinds.FIRST_VISITS].drop_columns("traits")
        firsts = firsts.take(np.argsort(column(firsts, "poi")))
        cap = self.limits.poi_visitors if self.reach.alpha else min(WALK_VISITORS, self.limits.poi_visitors)
        for number, cut in enumerate(self.plan.cuts):
            rows = firsts if cut is None else firsts.filter(column(firsts, "time") < cut)
            run = np.cumsum(starts_run(column(rows, "poi"))) - 1
            visitors = np.bincount(run).astype(np.int32)[run]
            user = column(rows, "user")
            linking = in_sample(user, visitors, cap) & ~np.isin(user, self.facts.heavy_users)
            rows = VISITORS.table(rows, visitors=visitors).filter(linking)
            asking = wanted.filter(column(wanted, "block") % len(self.plan.cuts) == number)
            request, found = matches(column(rows, "poi"), column(asking, "poi"))
            yield from VISITORS.route(column(asking, "block")[request], rows, found)

    def send_wishes(self, mail: Mail) -> Iterator[Parcel]:
        block = mail.address
        if OWN_VISITS in mail:
            keys = self._neighbours(mail[OWN_VISITS], mail[VISITORS], self.plan.cut_of(block))
            yield from WANTED_USERS.shard("user", self.shards, _wanted_users(keys, block))
        homes = mail[HOMES]
        if self.reach.nearby_km:
            step = chord_of(self.reach.nearby_km) / GRID_STEPS
            points = unit_vectors(column(homes, "latitude"), column(homes, "longitude"))
            points = np.unique(np.rint(points / step), axis=0) * step
            areas = WANTED_AREAS.table(point=points.tolist(), block=[block] * len(points))
            yield from (WANTED_AREAS.to(shard, areas) for shard in range(self.shards))
        if self.reach.popular:
            ranked = self.facts.allowed_by_visitors
            least = ranked.key_at(ranked.total() - self.reach.popular - column(homes, "size").max())
            popular = WANTED_POPULAR.table(least_visitors=[least], block=[block])
            yield from (WANTED_POPULAR.to(shard, popular) for shard in range(self.shards))

    def _neighbours(self, own: pa.Table, others: pa.Table, cut: int | None) -> Array:
        user_keys, user = numbered(np.concatenate([column(own, "user"), column(others, "user")]))
        poi, poi_keys = pd.factorize(np.concatenate([column(own, "poi"), column(others, "poi")]))
        visitors = np.full(len(poi_keys), np.iinfo(np.int32).max)  # stays for a POI none of whose visitors is sampled
        visitors[poi[len(own) :]] = column(others, "visitors")
        local = np.concatenate([self.facts.is_local(rows, cut) for rows in (own, others)])
        shape = (len(user_keys), len(poi_keys))
        visits = (sparse(user, poi, shape).sign(), sparse(user[local], poi[local], shape).sign())
        links = Links(visits[0], visits[1], user_keys, visitors, self.facts.heavy_users, self.limits.poi_visitors)
        users, wanted = np.unique(user[: len(own)]), np.zeros(len(user_keys), bool)
        for start in range(0, len(users), USERS_AT_ONCE):
            if self.reach.strongest:
                wanted[links.strongest(users[start : start + USERS_AT_ONCE], self.reach.strongest).indices] = True
            if self.reach.alpha:
                wanted[links.sharing(users[start : start + USERS_AT_ONCE], self.reach.alpha).indices] = True
        return user_keys[wanted]
