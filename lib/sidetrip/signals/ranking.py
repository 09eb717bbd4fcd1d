"""The best few of each user's candidates, in time linear in their number."""

import numpy as np

from sidetrip.arrays import Array, starts_run
from sidetrip.signals.compiled import compiled


@compiled
def _is_ahead(one: int, other: int, score: Array, tie: Array) -> bool:
    return score[one] > score[other] or (score[one] == score[other] and tie[one] < tie[other])


@compiled
def keep_best(items: Array, score: Array, tie: Array, count: int) -> None:
    """Move the `count` items with the highest `score[item]` to the front, in no order: Hoare's selection."""
    low, high = 0, len(items) - 1
    while low < high and count < len(items):
        pivot, left, right = items[(low + high) // 2], low, high
        while left <= right:
            while _is_ahead(items[left], pivot, score, tie):
                left += 1
            while _is_ahead(pivot, items[right], score, tie):
                right -= 1
            if left <= right:
                items[left], items[right] = items[right], items[left]
                left, right = left + 1, right - 1
        if count > right:
            low = left
        if count < left:
            high = right


@compiled
def put_in_order(items: Array, score: Array, tie: Array) -> None:
    """Best first, by insertion: there are a few hundred at most."""
    for done in range(1, len(items)):
        item, place = items[done], done
        while place and _is_ahead(item, items[place - 1], score, tie):
            items[place] = items[place - 1]
            place -= 1
        items[place] = item


@compiled
def _best(starts: Array, score: Array, tie: Array, counts: Array, in_order: bool) -> Array:
    items, kept = np.arange(len(score)).astype(np.int32), 0
    for run, count in enumerate(counts):
        own = items[starts[run] : starts[run + 1]]
        keep_best(own, score, tie, count)
        if in_order:
            put_in_order(own[:count], score, tie)
        for item in own[:count]:
            items[kept] = item
            kept += 1
    return items[:kept]


def _best_of_runs(run: Array, score: Array, tie: Array, count: int | Array, in_order: bool) -> Array:
    first = np.flatnonzero(starts_run(run))
    counts = count[run[first]] if isinstance(count, np.ndarray) else np.full(len(first), count)
    starts = np.append(first, len(run))
    return _best(starts, score.astype(float), tie.astype(np.int32), counts.astype(np.int64), in_order).astype(np.int64)


def top_in_runs(run: Array, score: Array, tie: Array, count: int | Array) -> Array:
    """Indices of the `count` highest scores in each run, in rising order of the index. Ties go to the lower `tie`.

    `run` is sorted. `count` is one number, or one for each value of `run`.
    """
    kept = np.zeros(len(run), bool)
    kept[_best_of_runs(run, score, tie, count, in_order=False)] = True
    return np.flatnonzero(kept)


def best_in_runs(run: Array, score: Array, tie: Array, count: int | Array) -> Array:
    """As `top_in_runs`, with the best of each run first."""
    return _best_of_runs(run, score, tie, count, in_order=True)


def pointers(row: Array, rows: int) -> Array:
    """Where each row's stretch of a sorted `row` begins, and where the last ends."""
    return np.searchsorted(row, np.arange(rows + 1))
