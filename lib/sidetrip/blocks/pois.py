"""A block's POIs, as arrays."""

from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sidetrip.arrays import Array, coded, column, matrix_of
from sidetrip.signals import opening
from sidetrip.signals.circles import CIRCLES
from sidetrip.signals.geo import unit_vectors
from sidetrip.signals.hours import HOURS, SLOTS


class Pois:
    """Numbered in the order of their ids: the lower number wins a tie."""

    def __init__(self, rows: pa.Table) -> None:
        self.rows = rows = rows.take(pc.sort_indices(rows["poi_id"])).combine_chunks()
        self._columns: dict[str, Array] = {}
        self.key, self.visitors, self.allowed = self["poi"], self["visitors"], self["allowed"]
        self.latitude, self.longitude = self["latitude"], self["longitude"]
        self.point = unit_vectors(self.latitude, self.longitude)
        self.hours = matrix_of(rows, "hours", HOURS)
        """Check-ins in each local hour."""
        self.category, self.categories = coded(rows["category"])
        kind, self.kinds = coded(rows["kind"])
        self.kind = kind.astype(np.int64)
        self._index = pd.Index(self.key)

    def __len__(self) -> int:
        return len(self.key)

    def __getitem__(self, name: str) -> Array:
        if name not in self._columns:
            self._columns[name] = column(self.rows, name)
        return self._columns[name]

    def numbers(self, keys: Array) -> Array:
        """-1 for a POI that the block does not hold."""
        return self._index.get_indexer(keys)

    def points_of(self, pois: Array) -> Array:
        return self.point.take(pois, axis=0)  # several times as fast as indexing

    @cached_property
    def by_popularity(self) -> Array:
        """The POIs that may be recommended, the most visited first."""
        allowed = np.flatnonzero(self.allowed)
        return allowed[np.argsort(-self.visitors[allowed], kind="stable")]

    @cached_property
    def public_slots(self) -> Array:
        """The share of visitors in each slot. See `Reach.slots`."""
        return matrix_of(self.rows, "public_slots", SLOTS)

    @cached_property
    def circles(self) -> tuple[Array, Array, Array]:
        """The `region`, `pull` and `audience`: all 0 for a POI without circles. See `Reach.circles`."""
        pull, audience = (matrix_of(self.rows, name, CIRCLES) for name in ("pull", "audience"))
        return self.rows["region"].fill_null(0).to_numpy(), pull, audience

    @cached_property
    def _opening_hours(self) -> tuple[Array, list[str]]:
        return coded(self.rows["opening_hours"])

    def are_open(self, pois: Array, spans: Array) -> Array:
        """Each in its own span of local minutes."""
        code, texts = self._opening_hours
        return opening.are_open(texts, code[pois], spans[:, 0], spans[:, 1])
