"""What a user's own POIs say of others, through their links."""

from typing import NamedTuple

import numpy as np

from sidetrip.arrays import Array, column, flat, lengths_of
from sidetrip.blocks.block import Block
from sidetrip.signals.compiled import compiled
from sidetrip.signals.ranking import keep_best

SUMS = ("walk", "recent", "together")


class Links(NamedTuple):
    """A block's part of the affinity table: POI `p` has the entries from `start[p]` to `stop[p]`."""

    start: Array
    stop: Array
    other: Array
    walk: Array
    recent: Array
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
            return cls(start, stop, other, *(np.require(flat(rows, name), requirements="W") for name in SUMS))

        return block.cached(("links", most), read)


class Own(NamedTuple):
    """The POIs of each row's user: row `r` has the entries from `start[r]` to `start[r + 1]`."""

    start: Array
    poi: Array
    weights: Array
    """Entries by `SUMS`."""


@compiled
def follow(
    own: Own, links: Links, fit: Array, seen_start: Array, seen: Array, counts: Array
) -> tuple[Array, Array, Array]:
    """Row, POI and `SUMS`: for the `counts` most promising POIs that links lead to, and for the `seen` ones.

    `fit` weighs each POI's promise, and 0 rules it out. So does being the user's own.
    """
    room = len(seen) + counts.sum()
    rows, pois, values = np.empty(room, np.int32), np.empty(room, np.int32), np.empty((room, 3), np.float32)
    sums, promise = np.zeros((len(fit), 3), np.float32), np.zeros(len(fit))
    touched_by, settled_by = np.full(len(fit), -1, np.int32), np.full(len(fit), -1, np.int32)
    found, numbers, done = np.empty(len(fit), np.int32), np.arange(len(fit)).astype(np.int32), 0
    for row, count in enumerate(counts):
        reached, walk, recent = 0, 1e-30, 1e-30
        for entry in range(own.start[row], own.start[row + 1]):
            settled_by[own.poi[entry]] = row
        for entry in range(own.start[row], own.start[row + 1]):
            for link in range(links.start[own.poi[entry]], links.stop[own.poi[entry]]):
                other = links.other[link]
                if other < 0 or fit[other] == 0 or settled_by[other] == row:
                    continue
                if touched_by[other] != row:
                    touched_by[other], found[reached] = row, other
                    sums[other, 0] = sums[other, 1] = sums[other, 2] = 0
                    reached += 1
                sums[other, 0] += own.weights[entry, 0] * links.walk[link]
                sums[other, 1] += own.weights[entry, 1] * links.recent[link]
                sums[other, 2] += own.weights[entry, 2] * links.together[link]
        for other in found[:reached]:
            walk, recent = walk + sums[other, 0], recent + sums[other, 1]
        for other in found[:reached]:
            promise[other] = fit[other] * (sums[other, 0] / walk + sums[other, 1] / recent)
        keep_best(found[:reached], promise, numbers, count)
        for group in (seen[seen_start[row] : seen_start[row + 1]], found[: min(count, reached)]):
            for other in group:
                if settled_by[other] != row:
                    settled_by[other], rows[done], pois[done] = row, row, other
                    for part in range(3):
                        values[done, part] = sums[other, part] if touched_by[other] == row else 0
                    done += 1
    return rows[:done], pois[:done], values[:done]


@compiled
def closest_tie(own: Own, links: Links, least: Array, start: Array, poi: Array, visitors: Array) -> Array:
    """For each pair, the user's own POI whose link to it has the most shared visitors by weight, or -1.

    A link counts if it has more of them than `least[own] * visitors[poi]`, which is what chance would give.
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
                backs = pair >= start[row] and links.together[link] > least[source] * visitors[poi[pair]]
                if backs and weight * links.together[link] > strength[pair]:
                    because[pair], strength[pair] = source, weight * links.together[link]
    return because
