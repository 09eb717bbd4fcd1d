"""The step that makes every pipeline's lists for one block, and scores them against the held-back visits."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from sidetrip import columns
from sidetrip.arrays import Array, column, lookup, positions, ratio, shares
from sidetrip.blocks.block import Block
from sidetrip.blocks.reach import Reach
from sidetrip.engine.parcels import Kind, Parcel, pickled
from sidetrip.evaluation import metrics
from sidetrip.evaluation.entries import Contestant
from sidetrip.evaluation.statistics import Sums
from sidetrip.history import kinds
from sidetrip.models.relevance import relevant
from sidetrip.pipeline import Lists, Pipeline, rank
from sidetrip.rerankers.base import Shortlist
from sidetrip.signals import hours

EVALUATED_LISTS = Kind("evaluated_lists", columns.EVALUATED_LISTS)
BASE_CANDIDATES = 20
CONFIRMING_PRIOR = 5


def shortlist_label(pipeline: Pipeline, depth: int) -> str:
    """Equal for pipelines that can share their candidates."""
    return repr([pipeline.model.label, [one.label for one in pipeline.filters], pipeline.max_km, depth])


def _holds(matrix: csr_array, rows: Array, poi: Array) -> Array:
    cells = lookup(matrix, np.repeat(rows, poi.shape[1]), np.maximum(poi, 0).ravel())
    return (cells.reshape(poi.shape) > 0) & (poi >= 0)


class Truth:
    def __init__(self, block: Block) -> None:
        self.block, self.visits = block, block.pairs(kinds.TRUTH)
        self.wanted = np.bincount(
            positions(block.user_keys, column(block.mail[kinds.TRUTH], "user")), minlength=block.shape[0]
        )
        self.users = block.own[(self.wanted[block.own] > 0) & (block.sizes[block.own] > 0)]

    @cached_property
    def confirmed_hours(self) -> Array:
        """Histograms of the held-back check-ins: only differences between POIs that last show in them."""
        later = hours.folded(self.block.by_slot(kinds.LATER_HOURS, hours.SLOTS), hours.HOURS)
        return hours.shrunk(later, self.block.facts.hour_profile, CONFIRMING_PRIOR)

    def score(self, users: Array, lists: Lists, base: Shortlist, neighbours_pois: csr_array | None) -> metrics.PerUser:
        block, real, hit = self.block, lists.poi >= 0, _holds(self.visits, users, lists.poi)
        found = metrics.of_lists(block, lists) | metrics.accuracy(hit, self.wanted[users])
        found["precision_top_up"] = (hit & lists.fallback).mean(axis=1)
        found["precision_model"] = (hit & ~lists.fallback).mean(axis=1)
        for name in ("precision", "recall"):
            found[f"{name}_with_list"] = np.where(found["with_list"], found[name], np.nan)
        if neighbours_pois is not None:
            explained = _holds(neighbours_pois, np.arange(len(users)), lists.poi).sum(axis=1)
            found["fidelity"] = np.where(found["with_list"], ratio(explained, real.sum(axis=1)), np.nan)
        if "times of day" in block.facts.has:
            found["ild_confirmed"] = metrics.mean_pair_distance(self.confirmed_hours[lists.poi], real, hours.distance)
            listed, usual = shares(block.pois.hours[lists.poi]), shares(block.pois.hours[base.poi])
            found["serendipity"] = metrics.serendipity(hit, shares(block.hours_of(users)), listed, usual, base.poi >= 0)
        return found


@dataclass(frozen=True)
class Judge:
    contestants: list[Contestant]
    ks: tuple[int, ...]
    depth: int
    reach: Reach
    shards: int
    fidelity: bool
    saved_k: int | None
    keep_candidates: bool

    def _shortlists(
        self, block: Block, users: Array, number: int, made: dict[str, list[Shortlist]]
    ) -> dict[str, Shortlist]:
        """Each contestant's candidates for one chunk: from an earlier pass, from another contestant, or new."""
        known = block.cached("objects", block.mail.objects)
        found = {}
        for one in self.contestants:
            pipeline, label = one.pipeline, shortlist_label(one.pipeline, self.depth)
            if label not in known and len(made[label]) == number:
                request = pipeline.request(block, users, self.depth)
                made[label].append(rank(request, pipeline.model, pipeline.filters, self.depth).shortlist)
            found[one.name] = (known[label] if label in known else made[label])[number]
        return found

    def __call__(self, block: Block) -> Iterator[Parcel]:
        truth, sums = Truth(block), Sums()
        made: dict[str, list[Shortlist]] = defaultdict(list)
        picked: dict[str, Array] = defaultdict(lambda: np.zeros(len(block.pois) + 1, bool))
        for number, users in enumerate(block.chunks(truth.users, self.reach)):
            shortlists = self._shortlists(block, users, number, made)
            alphas = {one.alpha for one in self.contestants if self.fidelity}
            relevant_at = {alpha: relevant(block, users, alpha) for alpha in alphas}
            for k in self.ks:
                scored = {}
                for index, one in enumerate(self.contestants):
                    lists = one.pipeline.finish(one.pipeline.request(block, users, k), shortlists[one.name], k)
                    base = shortlists[one.baseline].first(BASE_CANDIDATES)
                    scored[one.name] = truth.score(users, lists, base, relevant_at.get(one.alpha))
                    picked[f"{index}@{k}"][lists.poi] = True
                    if k == self.saved_k:
                        yield _saved(block, users, lists, one.name)
                for index, one in enumerate(self.contestants):
                    sums.add(
                        f"{index}@{k}", scored[one.name], scored[one.baseline] if one.baseline != one.name else None
                    )
        yield from sums.parcels()
        for group, chosen in picked.items():
            yield from metrics.distinct_picks(block, group, np.flatnonzero(chosen[:-1]), self.shards)
        for label, shortlists_made in made.items() if self.keep_candidates else ():
            yield from pickled(label, shortlists_made, [block.mail.address])


def _saved(block: Block, users: Array, lists: Lists, name: str) -> Parcel:
    row, place = np.nonzero(lists.poi >= 0)
    ids = {
        "user_id": block.about(users[row])["user_id"],
        "poi_id": block.pois.rows["poi_id"].take(lists.poi[row, place]),
    }
    return EVALUATED_LISTS.to(0, EVALUATED_LISTS.table(pipeline=[name] * len(row), rank=place + 1, **ids))
