"""From per-user metrics in many blocks to means, confidence intervals and paired t-tests."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from pyspark.sql import DataFrame
from scipy.special import stdtr, stdtrit

from sidetrip.arrays import Array
from sidetrip.engine.parcels import TALLY, Mail, Parcel, Tallies, exchange, merged, only, tallies, tally
from sidetrip.evaluation.metrics import PerUser
from sidetrip.history.build import History
from sidetrip.history.kinds import DISTINCT

CONFIDENCE = 0.95

Row = dict[str, Any]


@dataclass(frozen=True)
class Moments:
    n: float = 0
    sum: float = 0
    squares: float = 0

    @property
    def mean(self) -> float:
        return self.sum / self.n

    @property
    def standard_error(self) -> float:
        return math.sqrt(max(self.squares - self.sum * self.mean, 0) / (self.n - 1) / self.n)

    def interval(self) -> tuple[float, float] | tuple[None, None]:
        if self.n < 2:
            return None, None
        half = float(stdtrit(self.n - 1, (1 + CONFIDENCE) / 2)) * self.standard_error
        return self.mean - half, self.mean + half

    def p_value(self) -> float | None:
        """Two-tailed, that the mean is 0. On differences by user, this is the paired t-test."""
        if self.n < 2:
            return None
        if not self.standard_error:
            return float(self.sum == 0)
        return float(2 * stdtr(self.n - 1, -abs(self.mean) / self.standard_error))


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

    def parcels(self) -> Iterator[Parcel]:
        for place, name in enumerate(vars(Moments())):
            yield tally(name, {key: sums[place] for key, sums in self._sums.items()})


def _count_distinct(mail: Mail) -> Iterator[Parcel]:
    counts = mail[DISTINCT].group_by("group", use_threads=False).aggregate([("key", "count_distinct")])
    yield tally(
        "distinct", dict(zip(counts["group"].to_pylist(), counts["key_count_distinct"].to_pylist(), strict=True))
    )


def totals(history: History, *measured: DataFrame) -> Tallies:
    parcels = merged(history[DISTINCT,], *(only(one, TALLY, DISTINCT) for one in measured))
    return tallies(exchange(parcels, _count_distinct, history.shards), history.shards)


def rows_of(counts: Mapping[str, Mapping[str, float]], group: str, pois: int) -> dict[str, Row]:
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
        for name, whole in (("coverage", pois), ("category_coverage", counts["distinct"].get("categories"))):
            if whole:
                rows[name] = {"value": counts["distinct"].get(f"{group}|{name}", 0) / whole}
    return {name: row | {"metric": name} for name, row in rows.items()}
