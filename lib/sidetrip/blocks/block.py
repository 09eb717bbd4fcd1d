"""A block in memory: what models, filters and rerankers compute on."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from sidetrip.arrays import (
    Array,
    column,
    crosstab,
    entries_where,
    flat,
    owners,
    place_in_run,
    positions,
    refilled,
    spans,
    sparse,
)
from sidetrip.blocks.feedback import Said
from sidetrip.blocks.pois import Pois
from sidetrip.blocks.reach import MOST_FRIENDS, Reach
from sidetrip.signals.geo import position_of
from sidetrip.signals.hours import SLOTS, counted, folded
from sidetrip.tables.facts import Facts

T = TypeVar("T")

CHUNK_USERS = 512
CHUNK_CELLS = 4_000_000


@dataclass(frozen=True)
class Checkins:
    """In the order of user and time. `poi` is -1 where someone else went to a POI that the block does not hold."""

    user: Array
    poi: Array
    time: Array
    slot: Array
    count: Array

    def __getitem__(self, rows: Array) -> "Checkins":
        return Checkins(*(values[rows] for values in vars(self).values()))

    def hours(self, users: int) -> Array:
        return folded(counted(self.user, self.slot, self.count, users))

    def matrix(self, shape: tuple[int, int], values: Array | None = None) -> csr_array:
        return sparse(self.user, self.poi, shape, self.count.astype(float) if values is None else values)


class Block:
    """Some users, with the POIs and the other tables that their `Reach` asked for. Users are numbered in key order."""

    def __init__(self, number: int, pois: pa.Table, tables: Mapping[str, pa.Table], facts: Facts, now: int) -> None:
        self.number, self.tables, self.facts, self.now = number, tables, facts, now
        self.pois = Pois(pois)
        self._cache: dict[Hashable, Any] = {}

        self._own_rows = tables["users"].sort_by("user").combine_chunks()
        people = [column(tables[name], "user") for name in ("users", "others", "everyone") if name in tables]
        self.user_keys = np.unique(np.concatenate(people))
        self.shape = (len(self.user_keys), len(self.pois))
        self.own = np.searchsorted(self.user_keys, column(self._own_rows, "user"))
        """The users who get their lists here."""

    def _checkins_in(self, rows: pa.Table, poi: str = "poi", time: str = "time", count: str = "count") -> Checkins:
        user = positions(self.user_keys, column(rows, "user"))[owners(rows, poi)]
        slot = flat(rows, "slot") if "slot" in rows.column_names else np.full(len(user), -1, np.int8)
        return Checkins(user, self.pois.numbers(flat(rows, poi)), flat(rows, time), slot, flat(rows, count))

    @cached_property
    def all_checkins(self) -> Checkins:
        """With those from `now` on, in a block that is made as of a training cut."""
        found = self._checkins_in(
            self.tables["everyone"].sort_by("user") if "everyone" in self.tables else self._own_rows
        )
        if "others" not in self.tables:
            return found
        # Of friends and neighbours, all visits to a POI stand as one check-in, at the time of the first.
        others = self.tables["others"]
        others = others.filter(~np.isin(column(others, "user"), self.user_keys[self.own]))
        parts = vars(found).values(), vars(self._checkins_in(others, "visited", "discovered", "visits")).values()
        both = Checkins(*map(np.concatenate, zip(*parts, strict=True)))
        return both[np.argsort(both.user, kind="stable")]

    @cached_property
    def checkins(self) -> Checkins:
        every = self.all_checkins
        return every if self.now == self.facts.now else every[every.time < self.now]

    def about(self, users: Array) -> pa.Table:
        """The `user_id`, and the area and `max_km`, of some of the block's own users."""
        rows = self._own_rows.select(["user_id", "latitude", "longitude", "max_km"])
        return rows.take(np.searchsorted(self.own, users))

    def chunks(self, users: Array, reach: Reach) -> Iterator[Array]:
        """Own users in groups of one district. Where a user's scores can span all POIs, the groups are smaller."""
        size, about = CHUNK_USERS, self.about(users)
        if reach.alpha or reach.everyone or reach.seldom:
            size = int(np.clip(CHUNK_CELLS // max(*self.shape, 1), 16, CHUNK_USERS))
        order = np.argsort(position_of(column(about, "latitude"), column(about, "longitude"), self.user_keys[users]))
        return (np.sort(users[order[start : start + size]]) for start in range(0, len(users), size))

    def cached(self, key: Hashable, make: Callable[[], T]) -> T:
        """Something that all chunks of users need, made once."""
        if key not in self._cache:
            self._cache[key] = make()
        return self._cache[key]

    def checkins_of(self, users: Array) -> Checkins:
        """Their check-ins, with `user` as the index into `users`. The user -1 has none."""
        starts, ends = (np.searchsorted(self.checkins.user, users, side) for side in ("left", "right"))
        found = self.checkins[spans(starts, ends - starts)]
        return Checkins(**vars(found) | {"user": np.repeat(np.arange(len(users)), ends - starts)})

    def hours_of(self, users: Array) -> Array:
        """Their check-ins in each local hour."""
        return self.checkins_of(users).hours(len(users))

    def own_pois(self, name: str) -> csr_array:
        """Users by POIs: 1 for each in an array of the own users' rows, `earlier` or `truth`."""
        rows = self._own_rows
        return sparse(self.own[owners(rows, name)], self.pois.numbers(flat(rows, name)), self.shape)

    def own_lengths(self, name: str) -> Array:
        """By user: the length of such an array, with the POIs that the block does not hold."""
        return np.bincount(self.own[owners(self._own_rows, name)], minlength=self.shape[0])

    def histograms(self, key: str) -> Array:
        """Mo's, over the 48 slots: a row for each `user`, or each `poi`."""
        rows, keys = self.tables[f"{key}_hours"], self.user_keys if key == "user" else self.pois.key
        row = positions(keys, column(rows, key))[owners(rows, "slot")]
        return crosstab(row, flat(rows, "slot"), (len(keys), SLOTS), flat(rows, "share"))

    @cached_property
    def counts(self) -> csr_array:
        """Users by POIs: the number of visits."""
        return self.checkins.matrix(self.shape)

    @cached_property
    def visited(self) -> csr_array:
        """Users by POIs: 1 where visited."""
        return refilled(self.counts, np.ones(self.counts.nnz, np.int32))

    @cached_property
    def sizes(self) -> Array:
        """The number of POIs that each own user has visited."""
        return np.diff(self.visited.indptr)

    @cached_property
    def ever_visited(self) -> csr_array:
        """As `visited`, with the visits that the history window or a limit leaves out of the signals."""
        return self.visited + self.own_pois("earlier")

    @cached_property
    def said(self) -> Said | None:
        """None if nobody here has given feedback."""
        rows = self.tables.get("feedback")
        return Said(rows, self.pois) if rows else None

    def _among_users(self, table: str, name: str, values: str | None = None, most: float = np.inf) -> csr_array:
        shape = (self.shape[0], self.shape[0])
        if table not in self.tables:
            return csr_array(shape)
        rows = self.tables[table]
        row, other = owners(rows, name), positions(self.user_keys, flat(rows, name))
        other[place_in_run(row) >= most] = -1
        user = positions(self.user_keys, column(rows, "user"))[row]
        return sparse(user, other, shape, flat(rows, values) if values else np.ones(len(row)))

    @cached_property
    def friends(self) -> csr_array:
        """Users by users: 1 between friends. For a block that holds everyone."""
        return self._among_users("friends", "friend")

    @cached_property
    def close_friends(self) -> csr_array:
        """The friends that `Reach.friends` brings."""
        return self._among_users("friends", "friend", most=MOST_FRIENDS)

    def neighbours(self, users: Array, alpha: int) -> csr_array:
        """These users by all: the POIs that they share, where those are at least alpha. See `Reach.alpha`."""
        shared = self.cached("neighbours", lambda: self._among_users("neighbours", "neighbour", "shared"))[users]
        return entries_where(shared, shared.data >= alpha)

    @cached_property
    def seldom(self) -> csr_array:
        """POIs by POIs: 1 where their NPMI is negative. See `Reach.seldom`."""
        rows = self.tables["seldom"]
        source = self.pois.numbers(column(rows, "poi"))[owners(rows, "other")]
        return sparse(source, self.pois.numbers(flat(rows, "other")), (len(self.pois), len(self.pois)))
