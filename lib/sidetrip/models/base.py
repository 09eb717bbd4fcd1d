"""What a model is."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from sidetrip.arrays import Array
from sidetrip.config.component import Component, Request


@dataclass
class Scores:
    """Scored pairs of a request's row and a block's POI: each pair once, in rising order of the row."""

    row: Array
    poi: Array
    value: Array
    explain: Callable[[Array], Sequence[str]] | None = None
    """The reasons for some pairs, by index. Without it, every pair has the model's `reason`."""


class Model(Component):
    reason: ClassVar[str] = "Picked for you from your check-ins"

    @abstractmethod
    def score(self, request: Request) -> Scores:
        """Score any POIs, higher for better. The pipeline drops those that are not permitted, and ranks the rest."""
