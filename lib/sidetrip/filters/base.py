"""What a filter is."""

from abc import abstractmethod
from typing import ClassVar

from sidetrip.arrays import Array
from sidetrip.blocks.request import Request
from sidetrip.config.component import Component


class Filter(Component):
    reason: ClassVar[str] = ""
    """Added to the reason of every POI that passes."""

    @abstractmethod
    def keeps(self, request: Request, row: Array, poi: Array) -> Array:
        """True for each pair that stays. Rows are in rising order."""
