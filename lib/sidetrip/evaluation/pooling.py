"""Realised metrics by variant, of one night or of many, with intervals that allow for the same users returning.

Each user belongs to one of a fixed number of buckets, and a night is kept as sums by bucket. A user's nights depend on
each other, but two buckets share no user. So each metric is a ratio of two sums, and its variance comes from how the
buckets differ: the cluster-robust estimate of Cameron and Miller (2015), with Student's t on the number of buckets.
"""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from sidetrip.arrays import Array
from sidetrip.engine.counters import Counts, counter
from sidetrip.engine.frames import Named
from sidetrip.evaluation.statistics import Estimate, Row

BUCKETS = 64
SUMS = ("users", "active", "visits", "precision", "popular_precision")
"""Users with a list; those who first visited any place; listed places that they first visited; and two precisions."""
COUNTER, NO_VARIANT = "night of ", ""

Night = dict[str, Array]
"""By variant: `SUMS` by buckets. Without an experiment, the only key is `NO_VARIANT`."""


def counted(variant: str | None, users: Array, active: Array, hit: Array, popular_hit: Array) -> Named:
    """The counters of a night. `users` and `active` are keys, and the hits are active users by ranks."""
    of_active = (None, hit.sum(axis=1), hit.mean(axis=1), popular_hit.mean(axis=1))
    sums = [np.bincount(users % BUCKETS, minlength=BUCKETS)]
    sums += [np.bincount(active % BUCKETS, values, BUCKETS) for values in of_active]
    return counter(COUNTER + (variant or NO_VARIANT), dict(enumerate(np.ravel(sums))))


def night_of(counts: Counts) -> Night:
    return {
        name.removeprefix(COUNTER): np.reshape([sums[key] for key in sorted(sums, key=int)], (len(SUMS), BUCKETS))
        for name, sums in counts.items()
        if name.startswith(COUNTER)
    }


def dumped(night: Night) -> dict[str, dict[str, list[float]]]:
    return {variant: dict(zip(SUMS, sums.round(6).tolist(), strict=True)) for variant, sums in night.items()}


def loaded(night: Mapping[str, Mapping[str, list[float]]]) -> Night:
    return {variant: np.array([sums[name] for name in SUMS]) for variant, sums in night.items()}


@dataclass(frozen=True)
class Ratio:
    """Of two sums by bucket."""

    above: Array
    below: Array

    @property
    def value(self) -> float:
        return float(self.above.sum() / self.below.sum())

    @property
    def buckets(self) -> int:
        return int(np.count_nonzero(self.below))

    @property
    def scatter(self) -> float:
        """The sum of each bucket's squared distance from its due."""
        return float(np.square(self.above - self.value * self.below).sum())

    def estimate(self) -> Estimate:
        variance = self.scatter * self.buckets / max(self.buckets - 1, 1) / self.below.sum() ** 2
        return Estimate(self.value, math.sqrt(variance), self.buckets - 1)

    def minus(self, other: "Ratio") -> Estimate:
        """For other users. Both sides share one variance: a small control group may see no visit at all by chance."""
        sizes, freedom = (self.below.sum(), other.below.sum()), self.buckets + other.buckets - 2
        of_one_user = (self.scatter + other.scatter) * (freedom + 2) / max(freedom, 1) / sum(sizes)
        return Estimate(self.value - other.value, math.sqrt(of_one_user * (1 / sizes[0] + 1 / sizes[1])), freedom)


def _row(metric: str, estimate: Estimate, users: Array, is_gap: bool = False) -> Row:
    row: Row = {"metric": metric, "value": estimate.value, "users": round(users.sum())}
    if not (estimate.freedom and estimate.standard_error > 1e-12):  # nothing has happened yet to measure doubt by
        return row
    low, high = estimate.interval()
    return row | ({"low": low, "p_value": estimate.p_value()} if is_gap else {"low": max(low, 0)}) | {"high": high}


def _visits(sums: Array) -> Ratio:
    return Ratio(sums[SUMS.index("visits")], sums[SUMS.index("users")])


def _own_rows(sums: Array) -> Iterator[Row]:
    users, active, _, precision, popular = sums
    yield _row("visits", _visits(sums).estimate(), users)
    if active.any():
        yield _row("precision", Ratio(precision, active).estimate(), active)
        yield _row("popular_precision", Ratio(popular, active).estimate(), active)
        yield _row("gain", Ratio(precision - popular, active).estimate(), active, is_gap=True)


def rows_of(nights: Sequence[Night], variants: Sequence[str], hidden: Collection[str]) -> Iterator[Row]:
    """For all published lists, and for each variant. The first of the `variants` is the one to beat."""
    totals: Mapping[str, Array] = {
        name: np.sum([night[name] for night in nights if name in night], axis=0)
        for name in variants or [NO_VARIANT]
        if any(name in night for night in nights)
    }
    if shown := [sums for name, sums in totals.items() if name not in hidden]:
        yield from _own_rows(np.sum(shown, axis=0))
    for name in (name for name in variants if name in totals):
        yield from (row | {"variant": name} for row in _own_rows(totals[name]))
        if name != variants[0] and variants[0] in totals:
            own, reference = _visits(totals[name]), _visits(totals[variants[0]])
            uplift = _row("uplift", own.minus(reference), own.below, is_gap=True)
            yield uplift | {"variant": name, "baseline": variants[0]}
