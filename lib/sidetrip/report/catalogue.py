"""Totals and samples of the published `pois`, gathered a batch at a time."""

from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds

from sidetrip.arrays import Array, column
from sidetrip.config.rules import Safety
from sidetrip.kinds import kind_of
from sidetrip.signals.hours import HOURS
from sidetrip.store.scanning import batches

MOST_POINTS = 10_000
WEIGHTS = ("lists", "visitors")


def safe_pois(pois: ds.Dataset) -> Iterator[pa.Table]:
    """A run may have relaxed the safety rules; a page that is passed around keeps to the default ones too."""
    safety = Safety()
    for batch in batches(pois):
        rows = pa.table(batch)
        stated = rows["kind"].to_pylist() if "kind" in rows.column_names else [None] * len(rows)
        categories = rows["category"].to_pylist()
        kinds = [kind or kind_of(category) or "other" for kind, category in zip(stated, categories, strict=True)]
        rows = rows.select([name for name in rows.column_names if name != "kind"])
        rows = rows.append_column("kind", pa.array(kinds, pa.string()))
        yield rows.filter((column(rows, "visitors") >= safety.min_visitors) & ~np.isin(kinds, safety.private_kinds))


def points_of(rows: pa.Table) -> Array:
    return np.column_stack([column(rows, "longitude"), column(rows, "latitude")])


def hours_of(pois: pa.Table, weights: str | None = None) -> Array:
    """The sum of their histograms."""
    timed = pois.filter(pois["hours"].is_valid())
    histograms = pc.list_flatten(timed["hours"]).to_numpy().reshape(-1, HOURS)
    return (column(timed, weights) if weights else np.ones(len(timed))) @ histograms


class Catalogue:
    """Each attribute has one entry for each of the `WEIGHTS`."""

    def __init__(self, parts: Iterable[pa.Table]) -> None:
        self.kinds: dict[str, Counter[str]] = {weight: Counter() for weight in WEIGHTS}
        self.categories: dict[str, Counter[str]] = {weight: Counter() for weight in WEIGHTS}
        self.hours = {weight: np.zeros(HOURS) for weight in WEIGHTS}
        self.top: dict[str, pa.Table] = {}
        """The POIs with the most, in falling order."""
        for rows in parts:
            for weight in WEIGHTS:
                self._add(rows.filter(pc.field(weight) > 0), weight)

    def _add(self, rows: pa.Table, weight: str) -> None:
        for name, totals in (("kind", self.kinds), ("category", self.categories)):
            sums = rows.filter(rows[name].is_valid()).group_by(name).aggregate([(weight, "sum")])
            totals[weight].update(dict(zip(sums[name].to_pylist(), sums[f"{weight}_sum"].to_pylist(), strict=True)))
        self.hours[weight] += hours_of(rows, weight)
        rows = rows.drop_columns("hours")
        both = pa.concat_tables([self.top.get(weight, rows[:0]), rows])
        self.top[weight] = both.sort_by([(weight, "descending"), ("poi_id", "ascending")])[:MOST_POINTS]
