"""What a block must hold beyond its own users and their POIs."""

from dataclasses import dataclass
from typing import Any

MOST_FRIENDS = 200


@dataclass(frozen=True)
class Reach:
    """A block may hold more than was asked for, so a step's result must not depend on the surplus."""

    links: int = 0
    """This many of the strongest links from each of a user's POIs, and the POIs that they lead to."""
    favourites: bool = False
    """The favourites in view from a user's area."""
    circles: bool = False
    """Each POI's circles, if there are queries."""
    alpha: int = 0
    """The visits of all who share this many POIs with a user; 0 for nobody's."""
    seldom: bool = False
    """The pairs of a negative NPMI with each of a user's POIs."""
    friends: bool = False
    """The visits of each user's friends, up to `MOST_FRIENDS` of them."""
    popular: int = 0
    """This many of the most visited POIs that a user has not visited. Every pipeline asks for its pool."""
    nearby_km: float = 0
    """The POIs this close to a user's area."""
    histograms: bool = False
    """Mo's hour histograms."""
    slots: bool = False
    """Each POI's share of visitors by slot."""
    everyone: bool = False
    """The whole history."""

    def __or__(self, other: "Reach") -> "Reach":
        widest: dict[str, Any] = {name: max(value, getattr(other, name)) for name, value in vars(self).items()}
        widest["alpha"] = min(filter(None, (self.alpha, other.alpha)), default=0)
        return Reach(**widest)
