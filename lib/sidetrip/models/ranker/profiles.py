"""What the ranker knows of the users of a request."""

from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from sidetrip.arrays import Array, cells_of, column, refilled, row_shares
from sidetrip.blocks.block import Block
from sidetrip.blocks.request import Request
from sidetrip.models.ranker.links import Own
from sidetrip.signals.areas import coarse
from sidetrip.signals.geo import unit_vectors
from sidetrip.signals.hours import DAY

HALF_LIFE_DAYS = 90
LEAST_WEIGHT = 1e-4


def recency(time: Array, now: int) -> Array:
    return np.maximum(np.exp2((time - now) / (DAY * HALF_LIFE_DAYS)), LEAST_WEIGHT)


def _blurred_points(block: Block) -> Array:
    """A private POI stands at the centre of its area, so that no score tells how near to a home a POI lies."""
    pois, points = block.pois, block.pois.point.copy()
    private = pois["private"]
    points[private] = unit_vectors(*coarse(pois.latitude[private], pois.longitude[private]))
    return points


class Profiles:
    def __init__(self, request: Request) -> None:
        self.block, self._users = request.block, request.users
        self._spots_of_nobody = None if request.is_personal else request.spots
        self.checkins = self.block.checkins_of(request.users)
        shape = (len(request.users), len(self.block.pois))
        self._cells, self._cell = cells_of(self.checkins.user, self.checkins.poi, shape)
        self.recency = recency(self.checkins.time, self.block.now)
        """By check-in."""
        self.recent = self.summed(self.recency)
        """Rows by POIs: the visits, each fading with its age."""
        self.sizes = np.diff(self.recent.indptr)
        self.points = self.block.cached("blurred points", lambda: _blurred_points(self.block))

    @classmethod
    def of(cls, request: Request) -> "Profiles":
        if "profiles" not in request.of_rows:
            request.of_rows["profiles"] = cls(request)
        return request.of_rows["profiles"]

    def summed(self, values: Array) -> csr_array:
        """Rows by POIs: the sums of a value for each check-in."""
        return refilled(self._cells, np.bincount(self._cell, values, self._cells.nnz))

    def weighted(self, *weights: Array) -> Own:
        values = np.column_stack(weights).astype(np.float32)
        return Own(self.recent.indptr.astype(np.int64), self.recent.indices.astype(np.int32), values)

    @cached_property
    def own(self) -> Own:
        """Each POI starts the walk alike, a recent one more so, and a much-visited one counts by its visitors."""
        visitors = self.block.pois.visitors[self.recent.indices]
        fresh = np.minimum(self.recent.data, 1)
        return self.weighted(np.ones(len(fresh)), fresh, np.sqrt(fresh / visitors))

    @cached_property
    def hours(self) -> Array:
        return self.checkins.hours(len(self.sizes))

    @cached_property
    def area(self) -> Array:
        if self._spots_of_nobody is not None:
            return self._spots_of_nobody
        about = self.block.about(self._users)
        return unit_vectors(column(about, "latitude"), column(about, "longitude"))

    @cached_property
    def last(self) -> Array:
        """Where each user last checked in, or else their area."""
        last, latest = self.area.copy(), self.checkins[np.flatnonzero(np.diff(self.checkins.user, append=-1))]
        last[latest.user] = self.points[latest.poi]
        return last

    @cached_property
    def haunts(self) -> tuple[Array, Array, Array]:
        """Pointers by row, points and weights: where each user spends time. Without check-ins, that is their area."""
        # A POI that everyone goes to says little of where this user spends time.
        telling = np.sqrt(self.recent.data / self.block.pois.visitors[self.recent.indices])
        weights, empty = row_shares(refilled(self.recent, telling)).data, self.sizes == 0
        at = self.recent.indptr[:-1][empty]
        points = np.insert(self.points[self.recent.indices], at, self.area[empty], axis=0)
        return np.cumsum(np.append(0, np.maximum(self.sizes, 1))), points, np.insert(weights, at, 1).astype(np.float32)
