"""What a model is."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from sidetrip.arrays import Array, highest_in_run
from sidetrip.blocks.request import Request
from sidetrip.config.component import Component


@dataclass
class Reasons:
    """Each field is one value for all the pairs, or an array."""

    code: Array | str
    text: Array | str
    because: Array | int = -1
    """The user's own POI that the text names."""


@dataclass
class Scores:
    """Scored pairs of a request's row and a block's POI: each pair once, in rising order of the row."""

    row: Array
    poi: Array
    value: Array
    explain: Callable[[Array], Reasons] | None = None
    """The reasons for the pairs of finished lists, by index. Without it, every pair has the model's `reason`."""

    @classmethod
    def none(cls) -> "Scores":
        return cls(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))


class Model(Component):
    reason: ClassVar[str] = "Picked for you from your check-ins"
    serves_nobody: ClassVar[bool] = False
    """Whether it scores a request without users. If not, the top-up answers."""

    @abstractmethod
    def score(self, request: Request) -> Scores:
        """Score any POIs, higher for better. The pipeline drops those that are not permitted, and ranks the rest."""


def as_chances(row: Array, value: Array) -> Array:
    """Any model's scores serve as chances, once none of a row is negative."""
    return value + np.maximum(highest_in_run(row, -value), 0)


def worded(values: Array, say: Callable[..., str]) -> Array:
    """The text for each value, made once for each distinct one."""
    distinct, index = np.unique(values, return_inverse=True)
    return np.array(list(map(say, distinct.tolist())), object)[index]
