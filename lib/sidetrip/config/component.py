"""What models, filters and rerankers have in common. Each is the class of its own settings."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from sidetrip.arrays import Array, among_best, column, lookup, top_in_runs
from sidetrip.blocks.block import Block
from sidetrip.blocks.reach import Reach
from sidetrip.config.settings import Settings
from sidetrip.history.build import History
from sidetrip.signals.geo import km_between, unit_vectors


class Component(Settings):
    name: ClassVar[str] = "custom"

    def needs(self) -> set[str]:
        """What the input must hold, out of `Facts.has`."""
        return set()

    def reach(self) -> Reach:
        return Reach()

    def check(self) -> None:
        """Refuse, before Spark starts, if something that is not input is missing."""

    def prepared(self, history: History) -> Self:
        """Called once on the driver. May return a copy that carries something small to the executors."""
        return self

    @property
    def label(self) -> str:
        """Equal for components that give equal results."""
        return f"{type(self).__qualname__}{self.model_dump_json()}"


@dataclass
class Request:
    """Some of a block's own users, who want lists. A `row` is an index into `users`."""

    block: Block
    users: Array
    pool: int
    """How many permitted POIs are worth offering to each."""
    max_km: float | None = None

    @cached_property
    def homes(self) -> Array:
        about = self.block.about(self.users)
        return unit_vectors(column(about, "latitude"), column(about, "longitude"))

    @cached_property
    def limits_km(self) -> Array:
        return np.fmin(column(self.block.about(self.users), "max_km"), self.max_km or np.inf)

    @cached_property
    def sizes(self) -> Array:
        """How many POIs each user has visited: a model that offers these too must offer that many more."""
        return column(self.block.about(self.users), "size")

    def km_from_home(self, row: Array, poi: Array) -> Array:
        return km_between(self.homes[row], self.block.pois.point[poi])

    def permitted(self, row: Array, poi: Array) -> Array:
        """The safety rules, the visited POIs and the distance limit. Every list passes through here."""
        keep = self.block.pois.allowed[poi] & (lookup(self.block.ever_visited, self.users[row], poi) == 0)
        if np.isfinite(self.limits_km).any():
            keep &= self.km_from_home(row, poi) <= self.limits_km[row]
        return keep

    def best_permitted(self, row: Array, poi: Array, score: Array, count: int) -> Array:
        """Indices of each user's `count` best permitted pairs, out of pairs whose POIs pass the safety rules."""
        limited = np.isfinite(self.limits_km)  # a distance limit may rule out any share of the best
        best = among_best(row, score, np.where(limited, len(self.block.pois), count + self.sizes))
        best = best[self.permitted(row[best], poi[best])]
        return best[top_in_runs(row[best], score[best], poi[best], count)]
