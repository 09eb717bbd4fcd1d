"""From per-user metrics in many blocks to means, confidence intervals and paired t-tests."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from scipy.special import stdtr, stdtrit

from sidetrip.arrays import Array
from sidetrip.engine.counters import Counts, counter, totals
from sidetrip.engine.frames import Named, member, union
from sidetrip.evaluation.metrics import PerUser
from sidetrip.tables.facts import Facts

CONFIDENCE = 0.95

Row = dict[str, Any]


@dataclass(frozen=True)
class Estimate:
    """A value whose error follows Student's t."""

    value: float
    standard_error: float
    freedom: float

    def interval(self) -> tuple[float, float]:
        half = float(stdtrit(self.freedom, (1 + CONFIDENCE) / 2)) * self.standard_error
        return self.value - half, self.value + half

    def p_value(self) -> float:
        """Two-tailed, that the true value is 0."""
        if not self.standard_error:
            return float(self.value == 0)
        return float(2 * stdtr(self.freedom, -abs(self.value) / self.standard_error))


@dataclass(frozen=True)
class Moments:
    n: float = 0
    sum: float = 0
    squares: float = 0

    @property
    def mean(self) -> float:
        return self.sum / self.n

    def _estimate(self) -> Estimate:
        variance = max(self.squares - self.sum * self.mean, 0) / (self.n - 1) / self.n
        return Estimate(self.mean, math.sqrt(variance), self.n - 1)

    def interval(self) -> tuple[float, float] | tuple[None, None]:
        return self._estimate().interval() if self.n >= 2 else (None, None)

    def p_value(self) -> float | None:
        """On differences by user, this is the paired t-test."""
        return self._estimate().p_value() if self.n >= 2 else None


class Sums:
    """The moments of one block. A group is one pipeline at one k."""

    def __init__(self) -> None:
        self._sums: defaultdict[str, Array] = defaultdict(lambda: np.zeros(3))

    def add(self, group: str, metrics: PerUser, baseline: PerUser | None = None) -> None:
        for name, values in metrics.items():
            self._add(f"{group}|{name}", values.astype(float))
            if baseline is not None:
                self._add(f"{group}|{name}|gap", values.astype(float) - baseline[name])

    def _add(self, key: str, values: Array) -> None:
        values = values[~np.isnan(values)]
        self._sums[key] += len(values), values.sum(), values @ values

    def counters(self) -> Iterator[Named]:
        for place, name in enumerate(vars(Moments())):
            yield counter(name, {key: sums[place] for key, sums in self._sums.items()})


def totals_of(results: DataFrame, *more: DataFrame) -> Counts:
    """The sums of a bundle's `counters` and of any more, with the distinct POIs and categories of its `picks`."""
    picks = member(results, "picks")
    distinct = (
        picks.groupBy("group")
        .agg(F.count_distinct(values).cast("double").alias("value"))
        .select(F.lit(name).alias("name"), F.col("group").alias("key"), "value")
        for name, values in (("coverage", "poi"), ("category_coverage", "category"))
    )
    return totals(union(member(results, "counters"), *distinct, *more))


def rows_of(counts: Mapping[str, Mapping[str, float]], group: str, facts: Facts) -> dict[str, Row]:
    """A group's metrics by name, in the columns of the `metrics` table."""

    def moments(key: str) -> Moments:
        return Moments(*(counts[name].get(key, 0) for name in vars(Moments())))

    rows: dict[str, Row] = {}
    for key in sorted(counts["n"]):
        name = key.removeprefix(f"{group}|")
        if name != key and "|" not in name and (own := moments(key)).n:
            low, high = own.interval()
            rows[name] = {"value": own.mean, "low": low, "high": high, "users": round(own.n)}
            rows[name]["p_value"] = moments(f"{key}|gap").p_value()
    if "precision" in rows:
        precision, recall = rows["precision"]["value"], rows["recall"]["value"]
        rows["f"] = {"value": 2 * precision * recall / (precision + recall) if precision else 0.0}
    if "served" in rows:
        for name, whole in (("coverage", facts.pois), ("category_coverage", facts.categories)):
            if whole:
                rows[name] = {"value": counts[name].get(group, 0) / whole}
    return {name: row | {"metric": name} for name, row in rows.items()}
