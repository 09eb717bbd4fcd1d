"""The best few of each user's candidates, in time linear in their number."""

import numpy as np

from sidetrip.arrays import Array, starts_run
from sidetrip.signals.compiled import compiled


@compiled
def _nth_highest(values: Array, place: int) -> float:
    """Quickselect, which reorders the values. Its passes do not branch on them, and so run several times as fast."""
    low, high = 0, len(values)
    while True:
        pivot, above = values[(low + high) // 2], low
        for at in range(low, high):
            value = values[at]
            values[at], values[above] = values[above], value
            above += value > pivot
        if place < above:
            high = above
            continue
        low = above
        for at in range(above, high):
            value = values[at]
            values[at], values[low] = values[low], value
            low += not value < pivot
        if place < low:
            return pivot


@compiled
def keep_best(items: Array, score: Array, tie: Array, count: int) -> int:
    """Move the `count` items with the highest `score[item]` to the front, in their order. Gives their number."""
    if count >= len(items) or not count:
        return min(count, len(items))
    values = np.empty(len(items))
    for place, item in enumerate(items):
        values[place] = score[item]
    level, room, equals = _nth_highest(values, count - 1), count, 0
    for item in items:
        room -= score[item] > level
        if score[item] == level:
            values[equals] = -tie[item]
            equals += 1
    last_tie, kept = -_nth_highest(values[:equals], room - 1), 0
    for item in items:
        items[kept] = item
        kept += (score[item] > level) | ((score[item] == level) & (tie[item] <= last_tie))
    return kept


@compiled
def put_in_order(items: Array, score: Array, tie: Array) -> None:
    """Best first. For a few hundred, counting those ahead of each is vector code, and quicker than a sort."""
    given, scores, ties = items.copy(), np.empty(len(items)), np.empty(len(items))
    for place, item in enumerate(items):
        scores[place], ties[place] = score[item], tie[item]
    for place, item in enumerate(given):
        ahead, own, own_tie = 0, scores[place], ties[place]
        for other in range(len(given)):
            ahead += (scores[other] > own) | ((scores[other] == own) & (ties[other] < own_tie))
        items[ahead] = item


@compiled
def _best(starts: Array, score: Array, tie: Array, counts: Array, in_order: bool) -> Array:
    items, kept = np.arange(len(score)).astype(np.int32), 0
    for run, count in enumerate(counts):
        own = items[starts[run] : starts[run + 1]]
        own = own[: keep_best(own, score, tie, count)]
        if in_order:
            put_in_order(own, score, tie)
        for item in own:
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

    `run` is sorted, and `tie` differs within a run. `count` is one number, or one for each value of `run`.
    """
    return _best_of_runs(run, score, tie, count, in_order=False)


def best_in_runs(run: Array, score: Array, tie: Array, count: int | Array) -> Array:
    """As `top_in_runs`, with the best of each run first."""
    return _best_of_runs(run, score, tie, count, in_order=True)


def pointers(row: Array, rows: int) -> Array:
    """Where each row's stretch of a sorted `row` begins, and where the last ends."""
    return np.searchsorted(row, np.arange(rows + 1))
