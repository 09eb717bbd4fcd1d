"""What a user's own POIs say of others, through their links."""

from typing import NamedTuple

import numpy as np

from sidetrip.arrays import Array, column, flat, lengths_of
from sidetrip.blocks.block import Block
from sidetrip.signals.compiled import compiled
from sidetrip.signals.ranking import keep_best

SUMS = ("walk", "recent", "together")
"""The walk from all of a user's POIs alike, the walk from each by its recency, and the shared visitors."""
UNLIKE = 2


class Links(NamedTuple):
    """A block's part of the affinity table: POI `p` has the entries from `start[p]` to `stop[p]`."""

    start: Array
    stop: Array
    other: Array
    walk: Array
    together: Array

    @classmethod
    def of(cls, block: Block, most: int) -> "Links":
        def read() -> Links:
            rows = block.tables["affinity"]
            source, lengths = block.pois.numbers(column(rows, "poi")), lengths_of(rows, "other")
            start, stop = np.zeros((2, len(block.pois) + 1), np.int64)  # the last is for a POI that is not there
            start[source] = np.cumsum(lengths) - lengths
            stop[source] = start[source] + np.minimum(lengths, most)
            other = block.pois.numbers(flat(rows, "other")).astype(np.int32)
            return cls(
                start, stop, other, *(np.require(flat(rows, name), requirements="W") for name in ("walk", "together"))
            )

        return block.cached(("links", most), read)


class Own(NamedTuple):
    """The POIs of each row's user: row `r` has the entries from `start[r]` to `start[r + 1]`."""

    start: Array
    poi: Array
    weights: Array
    """Entries by `SUMS`."""


@compiled
def _add_links(own: Own, links: Links, row: int, sums: Array, found: Array) -> int:
    """Add one user's links to the `sums` of the POIs that they lead to. Gives how many it has put in `found`."""
    reached, others, walk, together = 0, links.other, links.walk, links.together
    for entry in range(own.start[row], own.start[row + 1]):
        of_walk, of_recent, of_together = own.weights[entry, 0], own.weights[entry, 1], own.weights[entry, 2]
        for link in range(np.uint64(links.start[own.poi[entry]]), np.uint64(links.stop[own.poi[entry]])):
            found[reached] = other = others[link]
            reached += sums[other, 0] == 0
            sums[other, 0] += of_walk * walk[link]
            sums[other, 1] += of_recent * walk[link]
            sums[other, 2] += of_together * np.float32(together[link])
    return reached


class Bounds(NamedTuple):
    """By row: a spot, and the longest chord from it that is worth following. By POI: its point."""

    spots: Array
    chords: Array
    points: Array


@compiled
def _is_within(bounds: Bounds, row: int, poi: int) -> bool:
    spot, point = bounds.spots[row], bounds.points[poi]
    return (spot[0] - point[0]) ** 2 + (spot[1] - point[1]) ** 2 + (spot[2] - point[2]) ** 2 <= bounds.chords[row] ** 2


@compiled
def follow(
    own: Own, links: Links, fit: Array, bounds: Bounds, seen_start: Array, seen: Array, counts: Array
) -> tuple[Array, Array, Array]:
    """Row, POI and `SUMS`: for the `counts` most promising POIs that links lead to, and for the `seen` ones.

    `fit` weighs each POI's promise, and 0 rules it out. So does being the user's own, or out of `bounds`.
    """
    room, size = len(seen) + counts.sum(), len(fit) + 1
    rows, pois, values = np.empty(room, np.int32), np.empty(room, np.int32), np.empty((room, 3), np.float32)
    sums, settled_by, done = np.zeros((size, 3), np.float32), np.full(size, -1, np.int32), 0
    found, promise, open_ = np.empty(size + 1, np.int32), np.empty(size), np.empty(size, np.int32)
    for row, count in enumerate(counts):
        for poi in own.poi[own.start[row] : own.start[row + 1]]:
            settled_by[poi] = row
        is_bounded = np.isfinite(bounds.chords[row])
        reached, choices, walk, recent = found[: _add_links(own, links, row, sums, found)], 0, 1e-30, 1e-30
        for place, poi in enumerate(reached):
            is_open = (poi >= 0) & (fit[poi] > 0) & (settled_by[poi] != row)
            if is_bounded:
                is_open &= _is_within(bounds, row, poi)
            open_[choices] = place
            choices, walk, recent = choices + is_open, walk + is_open * sums[poi, 0], recent + is_open * sums[poi, 1]
        for place, poi in enumerate(reached):
            promise[place] = fit[poi] * (sums[poi, 0] / walk + sums[poi, 1] / recent)
        best = open_[: keep_best(open_[:choices], promise, found, count)]
        for group in (seen[seen_start[row] : seen_start[row + 1]], reached[best]):
            for poi in group:
                if settled_by[poi] != row:
                    settled_by[poi], rows[done], pois[done] = row, row, poi
                    values[done, 0], values[done, 1], values[done, 2] = sums[poi, 0], sums[poi, 1], sums[poi, 2]
                    done += 1
        for poi in reached:
            sums[poi, 0] = sums[poi, 1] = sums[poi, 2] = 0
    return rows[:done], pois[:done], values[:done]


@compiled
def closest_tie(own: Own, links: Links, least: Array, start: Array, poi: Array, visitors: Array, kind: Array) -> Array:
    """For each pair, the user's own POI whose link to it has the most shared visitors by weight, or -1.

    A link counts if it has more of them than `least[own] * visitors[poi]`, which is what chance would give.
    Between POIs of two kinds it must have `UNLIKE` times that, since such a pair explains less.
    """
    because, strength = np.full(len(poi), -1), np.zeros(len(poi))
    pair_of = np.full(len(visitors) + 1, -1)
    for row in range(len(start) - 1):
        for pair in range(start[row], start[row + 1]):
            pair_of[poi[pair]] = pair
        for entry in range(own.start[row], own.start[row + 1]):
            source, weight = own.poi[entry], own.weights[entry, 0]
            for link in range(links.start[source], links.stop[source] if weight else 0):
                pair = pair_of[links.other[link]]
                if pair < start[row]:
                    continue
                together = links.together[link] / (1 if kind[source] == kind[poi[pair]] else UNLIKE)
                if together > max(least[source] * visitors[poi[pair]], 1) and weight * together > strength[pair]:
                    because[pair], strength[pair] = source, weight * together
    return because
