"""Fill blocks: user shards send the wanted check-ins, then POI shards send a row for each POI in them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from scipy.spatial import KDTree

from sidetrip.arrays import Array, column, matches
from sidetrip.blocks import neighbourhood as near
from sidetrip.blocks.block import MEMBERS, Block
from sidetrip.blocks.plan import Plan
from sidetrip.blocks.poi_statistics import POIS, poi_statistics
from sidetrip.blocks.reach import Reach
from sidetrip.engine.parcels import Kind, Mail, Parcel, exchange, gathered, merged, pack, unpack
from sidetrip.history import kinds
from sidetrip.history.build import History
from sidetrip.history.facts import Facts
from sidetrip.ingest.rows import FRIENDS, OFFERS
from sidetrip.signals.geo import unit_vectors
from sidetrip.signals.hours import histograms

OF_OWN_USERS = (kinds.EARLIER, kinds.TRUTH, kinds.USER_HOURS, OFFERS)
OF_POIS = (kinds.POI_HOURS, kinds.LATER_HOURS)
USER_SHARD = (kinds.USERS, kinds.PROFILES)
POI_SHARD = (kinds.PLACES, kinds.POI_CHECKINS, kinds.FIRST_VISITS)
NOTHING = np.zeros(0, np.int64)


def _rows_by_block(kind: Kind, mail: Mail, keys: dict[int, Array]) -> Iterator[Parcel]:
    """Send each block the rows of a side table for its keys."""
    if kind in mail and keys:
        name = kind.schema.names[0]
        rows = mail[kind].sort_by(name)
        request, found = matches(column(rows, name), np.concatenate(list(keys.values())))
        yield from kind.route(np.repeat(list(keys), list(map(len, keys.values())))[request], rows, found)


def _grouped(wanted: pa.Table, key: str) -> dict[int, Array]:
    sorting = Kind("", wanted.schema).route(column(wanted, "block"), wanted)
    return defaultdict(lambda: NOTHING, {parcel.address: column(parcel.rows, key) for parcel in sorting})


@dataclass(frozen=True)
class Supply:
    plan: Plan
    reach: Reach
    facts: Facts
    min_visitors: int
    shards: int
    whole: bool
    """Every block gets every check-in and POI."""

    def send_users(self, mail: Mail) -> Iterator[Parcel]:
        if kinds.USERS not in mail:
            return
        users, profiles = mail[kinds.USERS].sort_by("user"), near.Profiles(mail)
        keys, wanted = column(users, "user"), _grouped(mail[near.WANTED_USERS], "user")
        own = {block: keys[rows] for block, rows in self.plan.assign(users)}
        allowed, first = column(profiles.rows, "allowed"), column(profiles.rows, "first")
        offers, touched = mail[OFFERS], {}
        for block in self.plan.addresses if self.whole else sorted({*own, *wanted}):
            cut, own_keys = self.plan.cut_of(block), own.get(block, NOTHING)
            members = MEMBERS.table(users, own=np.isin(keys, own_keys))
            yield MEMBERS.to(block, members if self.whole else members.filter(members["own"]))
            rows = profiles.of(keys if self.whole else np.union1d(own_keys, wanted[block]), cut)
            yield kinds.PROFILES.to(block, profiles.rows.take(rows))
            own_rows = profiles.of(own_keys, None)
            if cut is not None:
                later = own_rows[first[own_rows] & (profiles.time[own_rows] >= cut)]
                yield kinds.TRUTH.to(block, profiles.rows.take(later))
                own_rows = own_rows[profiles.time[own_rows] < cut]
            if not self.whole:
                offered = column(offers, "poi")[np.isin(column(offers, "user"), own_keys)]
                touched[block] = np.concatenate(
                    [profiles.poi[rows[allowed[rows] & first[rows]]], profiles.poi[own_rows], offered]
                )
            if self.reach.everyone:
                yield FRIENDS.to(block, mail[FRIENDS])
        yield from near.wanted_pois(touched, self.shards)
        for kind in OF_OWN_USERS if self.reach.everyone else (*OF_OWN_USERS, FRIENDS):
            yield from _rows_by_block(kind, mail, own)

    def send_pois(self, mail: Mail) -> Iterator[Parcel]:
        if kinds.PLACES not in mail:
            return
        sent, places = {}, mail[kinds.PLACES]
        if not (self.whole or self.reach.popular or self.reach.nearby_km):
            places = places.filter(pc.is_in(places["poi"], mail[near.WANTED_POIS]["poi"]))
        for cut in self.plan.cuts:
            pois = poi_statistics(mail, self.facts, self.facts.now if cut is None else cut, self.min_visitors, places)
            blocks = [block for block in self.plan.addresses if self.plan.cut_of(block) == cut]
            chosen = (
                ((block, np.arange(len(pois))) for block in blocks) if self.whole else self._chosen(mail, pois, blocks)
            )
            for block, rows in chosen:
                sent[block] = column(pois, "poi")[rows]
                yield POIS.to(block, pois.take(rows))
        for kind in OF_POIS:
            yield from _rows_by_block(kind, mail, sent)

    def _chosen(self, mail: Mail, pois: pa.Table, blocks: list[int]) -> Iterator[tuple[int, Array]]:
        wanted, index = _grouped(mail[near.WANTED_POIS], "poi"), pd.Index(column(pois, "poi"))
        popular = _grouped(mail[near.WANTED_POPULAR], "least_visitors")
        allowed = np.flatnonzero(column(pois, "allowed"))
        areas, visitors = mail[near.WANTED_AREAS], column(pois, "visitors")[allowed]
        points, asking = pc.list_flatten(areas["point"]).to_numpy().reshape(-1, 3), column(areas, "block")
        tree = KDTree(unit_vectors(column(pois, "latitude")[allowed], column(pois, "longitude")[allowed]))
        for block in blocks:
            chosen = np.zeros(len(pois) + 1, bool)  # the last takes the keys that are not found
            chosen[index.get_indexer(wanted[block])] = True
            for least in popular[block]:
                chosen[allowed[visitors >= least]] = True
            for found in tree.query_ball_point(points[asking == block], near.area_radius(self.reach.nearby_km)):
                chosen[allowed[found]] = True
            yield block, np.flatnonzero(chosen[:-1])

    def send_all(self, mail: Mail) -> Iterator[Parcel]:
        yield from self.send_users(mail)
        yield from self.send_pois(mail)


def _histograms(history: History, kind: Kind) -> DataFrame:
    key, shards = kind.schema.names[0], history.shards
    shares = histograms(unpack(history.parcels, kinds.POI_CHECKINS), key)
    return pack(
        shares, lambda batches: (parcel for rows in gathered(batches) for parcel in kind.shard(key, shards, rows))
    )


def gather(history: History, plan: Plan, reach: Reach) -> DataFrame:
    """The parcels of each block of the plan."""
    shards, blocks = history.shards, len(plan.addresses)
    whole = reach.everyone or history.facts.checkins <= history.limits.small_checkins
    supply = Supply(plan, reach, history.facts, history.safety.min_visitors, shards, whole)
    training = plan.cuts != (None,)
    users = [history[*USER_SHARD, kinds.EARLIER] if training else history[*USER_SHARD, *OF_OWN_USERS]]
    friends = [history[FRIENDS,]] if "friendships" in history.facts.has and (reach.friends or reach.everyone) else []
    users += friends
    pois = [history[POI_SHARD] if training else history[*POI_SHARD, *OF_POIS]]
    if reach.histograms:
        users.append(_histograms(history, kinds.USER_HOURS))
        pois.append(_histograms(history, kinds.POI_HOURS))
    if whole:
        return exchange(merged(*users, *pois), supply.send_all, shards)

    search = near.Neighbourhood(plan, reach, history.facts, history.limits, shards)
    found = exchange(merged(history[USER_SHARD], *friends), search.send_own_visits, shards)
    if search.is_needed:
        visits = merged(found, history[kinds.FIRST_VISITS,])
        found = exchange(visits, search.send_visitors, shards, (near.HOMES, near.OWN_VISITS, near.WANTED_USERS))
    wishes = exchange(found, search.send_wishes, blocks, (near.WANTED_USERS,))
    supplied = exchange(merged(wishes, *users), supply.send_users, shards, (near.WANTED_AREAS, near.WANTED_POPULAR))
    return exchange(
        merged(supplied, *pois), supply.send_pois, shards, (MEMBERS, kinds.PROFILES, FRIENDS, *OF_OWN_USERS)
    )


def each_block(
    history: History, plan: Plan, parcels: DataFrame, step: Callable[[Block], Iterable[Parcel]]
) -> DataFrame:
    """Run a step on every block that `gather` has filled."""
    facts, limits = history.facts, history.limits

    def run(mail: Mail) -> Iterable[Parcel]:
        return step(Block(mail, facts, limits, plan.cut_of(mail.address))) if MEMBERS in mail and POIS in mail else ()

    return exchange(parcels, run, len(plan.addresses))
