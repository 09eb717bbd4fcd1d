"""A block's POIs, as arrays."""

from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sidetrip.arrays import Array, coded, column, matrix_of
from sidetrip.signals.geo import unit_vectors
from sidetrip.signals.hours import HOURS, SLOTS
from sidetrip.tables.facts import Facts


class Pois:
    """Numbered in the order of their ids: the lower number wins a tie."""

    def __init__(self, rows: pa.Table, facts: Facts) -> None:
        self.rows = rows = rows.take(pc.sort_indices(rows["poi_id"])).combine_chunks()
        self._facts, self._columns = facts, dict[str, Array]()
        self.key, self.visitors, self.allowed = self["poi"], self["visitors"], self["allowed"]
        self.latitude, self.longitude = self["latitude"], self["longitude"]
        self.point = unit_vectors(self.latitude, self.longitude)
        self.hours = matrix_of(rows, "hours", HOURS)
        """Check-ins in each local hour."""
        self.category, self.categories = coded(rows["category"])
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

    @cached_property
    def by_popularity(self) -> Array:
        """The POIs that may be recommended, the most visited first."""
        allowed = np.flatnonzero(self.allowed)
        return allowed[np.argsort(-self.visitors[allowed], kind="stable")]

    @cached_property
    def public_slots(self) -> Array:
        """The share of visitors in each slot, in the form that is nobody's routine."""
        own = matrix_of(self.rows, "visitor_slots", SLOTS)
        return self._facts.public_slots(own, self.category, self.categories)
