"""Masud 2021, equation 4.2: keep a POI whose category is far from every category that the user has visited."""

from typing import Self

import numpy as np
from pydantic import Field

from sidetrip.arrays import Array, crosstab, row_of
from sidetrip.blocks.request import Request
from sidetrip.config.component import Preparation
from sidetrip.errors import InputError
from sidetrip.filters.base import Filter
from sidetrip.signals import categories


class Novel(Filter):
    name = "novel"
    reason = "a kind of place that is new to you"

    model: str = "en_core_web_lg"
    """The spaCy model with the word vectors: a package name or a folder."""
    min_distance: float = Field(0.5, gt=0, le=1)
    """Least distance from each of the user's categories."""

    _numbers: dict[str, int] = {}
    _distances: Array | None = None

    def needs(self) -> set[str]:
        return {"categories"}

    def check(self) -> None:
        categories.require_model(self.model)

    def prepared(self, history: Preparation) -> Self:
        names = history.categories
        if history.facts.categories > len(names):
            raise InputError(f"the novel filter compares all pairs of categories, and takes at most {len(names):,}")
        vectors = categories.word_vectors(names, self.model)
        if unknown := np.count_nonzero(~vectors.any(axis=1)):
            history.note(f"{unknown} of {len(names)} categories have no word vector, and are never novel.")
        ready = self.model_copy()
        ready._numbers, ready._distances = {name: n for n, name in enumerate(names)}, categories.distances(vectors)
        return ready

    def keeps(self, request: Request, row: Array, poi: Array) -> Array:
        assert self._distances is not None
        block = request.block
        numbers = np.array([self._numbers[name] for name in block.pois.categories], int)
        own = block.visited[request.users]
        seen = crosstab(row_of(own), block.pois.category[own.indices], (len(request.users), len(numbers)))
        # The least known distance is high enough if none is too low, and one is known.
        distances = self._distances[np.ix_(numbers, numbers)]
        too_close, far = (
            seen.astype(np.float32) @ test for test in (distances < self.min_distance, distances >= self.min_distance)
        )
        novel = np.pad((too_close == 0) & (far > 0), ((0, 0), (0, 1)))  # a POI without a category is not novel
        return novel[row, block.pois.category[poi]]
