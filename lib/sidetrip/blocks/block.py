"""A block in memory: what models, filters and rerankers compute on."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from sidetrip.arrays import (
    Array,
    column,
    crosstab,
    ordering,
    place_in_run,
    positions,
    refilled,
    spans,
    sparse,
    starts_run,
)
from sidetrip.blocks.poi_statistics import POIS, hour_counts
from sidetrip.blocks.reach import MOST_FRIENDS, Reach
from sidetrip.config.settings import Limits
from sidetrip.engine.parcels import Kind, Mail
from sidetrip.history import kinds
from sidetrip.history.facts import Facts
from sidetrip.ingest.rows import FRIENDS
from sidetrip.signals.geo import unit_vectors
from sidetrip.signals.hours import counted
from sidetrip.signals.neighbours import Links

T = TypeVar("T")

MEMBERS = Kind("members", kinds.USERS.schema.append(pa.field("own", pa.bool_())))
CHUNK_USERS = 256
CHUNK_CELLS = 12_000_000


class Pois:
    """A block's POIs, numbered in the order of their ids: the lower number wins a tie."""

    def __init__(self, rows: pa.Table) -> None:
        self.rows = rows = rows.take(pc.sort_indices(rows["poi_id"])).combine_chunks()
        self.key, self.visitors, self.allowed = (column(rows, name) for name in ("poi", "visitors", "allowed"))
        self.latitude, self.longitude = column(rows, "latitude"), column(rows, "longitude")
        self.point = unit_vectors(self.latitude, self.longitude)
        self.hours = hour_counts(rows)
        """Check-ins in each local hour."""
        categories = pc.dictionary_encode(rows["category"].combine_chunks())
        self.category = categories.indices.fill_null(-1).to_numpy()
        """An index into `categories`, or -1."""
        self.categories: list[str] = categories.dictionary.to_pylist()

    def __len__(self) -> int:
        return len(self.key)

    def __getitem__(self, name: str) -> Array:
        return column(self.rows, name)

    @cached_property
    def by_popularity(self) -> Array:
        """The POIs that may be recommended, the most visited first."""
        allowed = np.flatnonzero(self.allowed)
        return allowed[np.argsort(-self.visitors[allowed], kind="stable")]


@dataclass(frozen=True)
class Checkins:
    """In the order of user and time. `poi` is -1 where a neighbour went to a POI that the block does not hold."""

    user: Array
    poi: Array
    poi_key: Array
    time: Array
    slot: Array
    count: Array
    first: Array
    local: Array

    def __getitem__(self, rows: Array) -> "Checkins":
        return Checkins(*(values[rows] for values in vars(self).values()))

    def matrix(self, shape: tuple[int, int], values: Array | None = None) -> csr_array:
        return sparse(self.user, self.poi, shape, self.count.astype(float) if values is None else values)


def in_order(profiles: pa.Table, other_keys: Array) -> tuple[Array, Array, Array]:
    """The sorted keys of these users and the others, each row's user among them, and the rows by user and time."""
    keys = column(profiles, "user")
    starts = np.flatnonzero(starts_run(keys))
    user_keys = np.union1d(keys[starts], other_keys)
    user = np.repeat(np.searchsorted(user_keys, keys[starts]), np.diff(starts, append=len(keys)))
    lengths, order = np.bincount(user), np.empty(len(keys), np.int64)
    order[(np.cumsum(lengths) - lengths)[user] + column(profiles, "place")] = np.arange(len(keys))
    return user_keys, user, order


def friendships(mail: Mail, most: float = np.inf) -> pa.Table:
    """Each user's friends once, without the user. Past `most`, those with the lowest keys."""
    rows = mail[FRIENDS]
    rows = rows.take(ordering(column(rows, "user"), column(rows, "friend")))
    user, friend = column(rows, "user"), column(rows, "friend")
    rows = rows.filter(starts_run(user, friend) & (user != friend))
    return rows.filter(place_in_run(column(rows, "user")) < most)


def is_recent(user: Array, limit: int) -> Array:
    """Of check-ins in the order of user and time, each user's last `limit`."""
    return place_in_run(user[::-1])[::-1] < limit


class Block:
    """Some users, with the check-ins and POIs that their `Reach` asked for. Users are numbered in key order."""

    def __init__(self, mail: Mail, facts: Facts, limits: Limits, cut: int | None = None) -> None:
        self.mail, self.facts, self.limits = mail, facts, limits
        self.now = facts.now if cut is None else cut
        self.pois = Pois(mail[POIS])
        self._cache: dict[Hashable, Any] = {}

        profiles, members = mail[kinds.PROFILES], mail[MEMBERS].sort_by("user")
        self.user_keys, user, order = in_order(profiles, column(members, "user"))
        self.shape = (len(self.user_keys), len(self.pois))
        as_sent = {name: column(profiles, name) for name in ("time", "slot", "count", "first")}
        keys, local = column(profiles, "poi"), facts.is_local(profiles, cut)
        self._all = Checkins(user, positions(self.pois.key, keys), keys, local=local, **as_sent)[order]
        self.checkins = self._all
        if len(facts.heavy_users):
            self.checkins = self._all[is_recent(self._all.user, limits.user_checkins)]
        self.sizes = np.bincount(self._all.user[self._all.first], minlength=self.shape[0])
        """The number of POIs that each user has visited."""

        self._members = members.filter(members["own"])
        self.own = np.searchsorted(self.user_keys, column(self._members, "user"))
        """The users who get their lists here."""

    def about(self, users: Array) -> pa.Table:
        """The `kinds.USERS` rows of some of the block's own users."""
        return self._members.take(np.searchsorted(self.own, users))

    def chunks(self, users: Array, reach: Reach) -> Iterator[Array]:
        """Own users in groups of one region. Where a user's scores can span all POIs, the groups are smaller."""
        size = CHUNK_USERS
        if reach.alpha or reach.everyone:
            size = int(np.clip(CHUNK_CELLS // max(*self.shape, 1), 16, CHUNK_USERS))
        users = users[np.argsort(column(self.about(users), "cell"), kind="stable")]
        return (np.sort(users[start : start + size]) for start in range(0, len(users), size))

    def cached(self, key: Hashable, make: Callable[[], T]) -> T:
        """Something that all chunks of users need, made once."""
        if key not in self._cache:
            self._cache[key] = make()
        return self._cache[key]

    def checkins_of(self, users: Array) -> Checkins:
        """Their check-ins, with `user` as the index into `users`."""
        starts, ends = (np.searchsorted(self.checkins.user, users, side) for side in ("left", "right"))
        found = self.checkins[spans(starts, ends - starts)]
        return Checkins(**vars(found) | {"user": np.repeat(np.arange(len(users)), ends - starts)})

    def hours_of(self, users: Array) -> Array:
        """Their check-ins in each local hour."""
        own = self.checkins_of(users)
        return counted(own.user, own.slot, own.count, len(users))

    def pairs(self, kind: Kind, values: str | None = None) -> csr_array:
        """A table of `user` and `poi` that came with the block, as a matrix."""
        rows = self.mail[kind]
        user, poi = positions(self.user_keys, column(rows, "user")), positions(self.pois.key, column(rows, "poi"))
        return sparse(user, poi, self.shape, column(rows, values) if values else None)

    def by_slot(self, kind: Kind, slots: int) -> Array:
        """A table of `user` or `poi`, `slot` and a value that came with the block, with a row for each of them."""
        rows = self.mail[kind]
        key, _, value = rows.column_names
        keys = self.user_keys if key == "user" else self.pois.key
        return crosstab(
            positions(keys, column(rows, key)), column(rows, "slot"), (len(keys), slots), column(rows, value)
        )

    @cached_property
    def counts(self) -> csr_array:
        """Users by POIs: the number of visits."""
        return self.checkins.matrix(self.shape)

    @cached_property
    def visited(self) -> csr_array:
        """Users by POIs: 1 where visited."""
        return refilled(self.counts, np.ones(self.counts.nnz, np.int32))

    @cached_property
    def ever_visited(self) -> csr_array:
        """As `visited`, with the visits that the history window or a limit leaves out of the signals."""
        if self.checkins is self._all and kinds.EARLIER not in self.mail:
            return self.visited
        return self._all.matrix(self.shape) + self.pairs(kinds.EARLIER)

    def _among_users(self, pairs: pa.Table) -> csr_array:
        user, friend = (positions(self.user_keys, column(pairs, name)) for name in ("user", "friend"))
        return sparse(user, friend, (self.shape[0], self.shape[0])).astype(float)

    @cached_property
    def friends(self) -> csr_array:
        """Users by users: 1 between friends. For a block that holds everyone."""
        return self._among_users(friendships(self.mail))

    @cached_property
    def close_friends(self) -> csr_array:
        """The friends that `Reach.friends` brings."""
        return self._among_users(friendships(self.mail, MOST_FRIENDS))

    @cached_property
    def links(self) -> Links:
        local = self.checkins[self.checkins.local]
        visits = self.visited, sparse(local.user, local.poi, self.shape)
        return Links(*visits, self.user_keys, self.pois.visitors, self.facts.heavy_users, self.limits.poi_visitors)
