"""What a query at a spot adds to the ranker: where this user goes at such an hour, and for what.

The ranker learns which POIs of a whole region a user will find. Within a few streets and at one hour, the choice turns
more on habit and on what is next door. So a linear model of fixed weights joins the ranker's score to these signals.
"""

import json
from functools import cache, cached_property
from importlib.resources import files

import numpy as np
from scipy.sparse import csr_array

from sidetrip.arrays import Array, lookup, mean_in_run, numbered, positions, refilled, row_of, sparse
from sidetrip.blocks.block import Block
from sidetrip.models.ranker.nearness import within_reach
from sidetrip.models.ranker.signals import Evidence, Signals
from sidetrip.signals import hours
from sidetrip.signals.circles import unit_length
from sidetrip.signals.ranking import pointers

WEIGHTS_FILE = files(__package__) / "occasion.json"
REGULAR = 0.6
"""A POI's check-ins are divided by their number to this power, so that the tenth says less than the first."""
SAME_DOOR_KM, NEXT_DOOR_KM, STRANGE_KM = 0.05, 0.2, 2
UNSEEN_VISITORS, TIE_VISITORS, RAREST_CATEGORY = 20, 10, 1e-4
FLOORS = {
    **{"kind": 10, "kind_then": 8, "category": 100, "at_hand": 0.0001, "at_hand_then": 0.0015},
    **{"ties": 0.03, "new_month": 1},
}
"""Added before the log. A signal far under its floor has no say, as with a user who is new to the place."""
NEARER_FIRST = 0.25
"""What a POI at the edge of the radius loses besides. The spots that the weights were fitted on tell nothing of the
distance, and real ones do."""


@cache
def built_in_weights() -> dict[str, float]:
    return json.loads(WEIGHTS_FILE.read_text())


def _everyones_taste(block: Block) -> Signals:
    """By POI: its kind's and its category's share of all visitors, and how well its category's POIs are visited."""
    facts, pois = block.facts, block.pois
    all_visitors, categories = sum(facts.kind_visitors.values()), (*pois.categories, "")
    of_kind = np.array([facts.kind_visitors.get(name, 0) for name in pois.kinds])
    of_category = np.array([np.sum(facts.category_visitors.get(name, 0)) for name in categories])
    offered = np.array([facts.category_pois.get(name, 0) for name in categories])
    return {
        "kind": (of_kind / all_visitors)[pois.kind],
        "category": (of_category / all_visitors + RAREST_CATEGORY)[pois.category],
        "turnout": ((of_category * facts.offered_pois / all_visitors + 1) / (offered + 1))[pois.category],
    }


class Occasion:
    """Of a request that has users."""

    def __init__(self, evidence: Evidence) -> None:
        self.request, self.profiles, self.pairs = evidence.request, evidence.profiles, evidence.pairs
        self.block, self.row, self.poi, self.rows = evidence.block, evidence.row, evidence.poi, len(self.request.users)
        self.visitors = self.block.pois.visitors[self.poi].astype(np.float32)

    @cached_property
    def habits(self) -> csr_array:
        """Rows by POIs: the user's visits, each fading with its age and with its distance from the hour asked for."""
        profiles, checkins = self.profiles, self.profiles.checkins
        by_slot = hours.likeness(self.request.wish.slots)
        likeness = np.append(by_slot, by_slot.mean())[checkins.slot]  # the last is for a check-in without a time of day
        visits = profiles.summed(profiles.recency * likeness)
        return refilled(visits, visits.data / profiles.summed(checkins.count).data ** REGULAR)

    def _taste(self) -> Signals:
        """The user's POIs of the candidate's kind and category, and their habits of that kind, against everyone's."""
        pois, own_row, own = self.block.pois, row_of(self.habits), self.habits.indices
        usual = self.block.cached("everyone's taste", lambda: _everyones_taste(self.block))

        def liking(name: str, group: Array, weights: Array | None = None) -> Array:
            sums = sparse(own_row, group[own], (self.rows, group.max() + 2), weights)  # the last is for no group
            return lookup(sums, self.row, group[self.poi]) / usual[name][self.poi]

        return {
            "kind": liking("kind", pois.kind),
            "kind_then": liking("kind", pois.kind, self.habits.data),
            "category": liking("category", pois.category),
            "turnout": usual["turnout"][self.poi],
        }

    def _at_hand(self) -> Signals:
        """The user's haunts and habits next door to the candidate, over the visitors of the candidates there."""
        candidates = pointers(self.row, self.rows), self.block.pois.points_of(self.poi)
        own = self.habits.indptr.astype(np.int64), self.profiles.points[self.habits.indices]
        crowd = within_reach(*candidates, *candidates, self.visitors, NEXT_DOOR_KM) + UNSEEN_VISITORS
        return {
            "at_hand": within_reach(*candidates, *self.profiles.haunts, NEXT_DOOR_KM) / crowd,
            "at_hand_then": within_reach(*candidates, *own, self.habits.data.astype(np.float32), NEXT_DOOR_KM) / crowd,
        }

    def _ties(self) -> Array:
        """The shared visitors with the user's POIs, like a cosine. As a share of the best, few would count as many."""
        own = self.profiles.recent
        lately = np.bincount(row_of(own), np.minimum(own.data, 1), self.rows)
        return self.pairs.sums[:, 2] / np.sqrt((self.visitors + TIE_VISITORS) * (lately[self.row] + 1))

    def _circles(self) -> Signals:
        """How far the candidate's visitors are of the user's circles, and how far they are all of one."""
        (region, pull, audience), own = self.block.pois.circles, self.profiles.recent
        regions = int(region.max()) + 1  # the circles of one region mean nothing in another
        users_in_regions, number = numbered(row_of(own) * regions + region[own.indices])
        visited = sparse(number, own.indices, (len(users_in_regions) + 1, len(pull)))  # the last is for a stranger
        asking = positions(users_in_regions, self.row.astype(np.int64) * regions + region[self.poi])
        mine, theirs = (
            unit_length(visited @ pull).astype(np.float32).take(asking, axis=0),
            audience.take(self.poi, axis=0),
        )
        return {
            "circles": np.einsum("pc,pc->p", mine, theirs),
            "clique": np.einsum("pc,pc->p", theirs, theirs) * mine.any(axis=1),
        }

    def _fame_afar(self) -> Array:
        """Visitors count for more where the user has no place nearby."""
        usual = mean_in_run(self.row, self.visitors)
        return np.log(self.visitors / usual) * np.log(np.minimum(self.pairs.km_nearest, STRANGE_KM) + SAME_DOOR_KM)

    def signals(self, ranker: Array) -> Signals:
        """By candidate, as the weights take them. `ranker` is its score."""
        amounts = self._taste() | self._at_hand() | {"ties": self._ties(), "visitors": self.visitors}
        amounts["new_month"] = self.block.pois["new_month"][self.poi]
        logs = {name: np.log(values + FLOORS.get(name, 0)) for name, values in amounts.items()}
        edge = (self.request.km_from_home(self.row, self.poi) / self.request.limits_km[self.row]) ** 2
        return logs | self._circles() | {"ranker": ranker, "fame_afar": self._fame_afar(), "edge": edge}

    def scores(self, ranker: Array) -> Array:
        weights, signals = built_in_weights(), self.signals(ranker)
        return sum((weights[name] * values for name, values in signals.items()), -NEARER_FIRST * signals["edge"])
