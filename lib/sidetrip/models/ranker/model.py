"""Train at cuts inside the history, on a sample of users; then score everyone's candidates."""

from collections.abc import Iterator
from functools import partial
from typing import Self

import numpy as np
import pyarrow as pa
from pydantic import Field

from sidetrip.arrays import (
    Array,
    column,
    lookup,
    matrix_of,
    mean_in_run,
    ordering,
    ratio,
    rows_as_lists,
    starts_run,
    table_of,
)
from sidetrip.blocks.block import Block
from sidetrip.blocks.reach import Reach
from sidetrip.blocks.request import Request
from sidetrip.config.component import Preparation
from sidetrip.errors import SidetripError
from sidetrip.keys import fraction, scrambled
from sidetrip.models.base import Model, Scores
from sidetrip.models.ranker.candidates import candidates
from sidetrip.models.ranker.features import Feature, features_of, values_of
from sidetrip.models.ranker.learning import Examples, Learnt, softmax
from sidetrip.models.ranker.links import Links
from sidetrip.models.ranker.occasion import Occasion
from sidetrip.models.ranker.reasons import reasons
from sidetrip.models.ranker.signals import ALPHA, Evidence, Group
from sidetrip.tables.facts import Facts

EXAMPLES = pa.schema(
    {"cut": pa.int64(), "user": pa.int64(), "poi": pa.int64(), "chosen": pa.bool_(), "values": pa.list_(pa.float32())}
)
NEGATIVE_SHARE = 0.2
INPUT_OF = {"friends": "friendships", "category": "categories", "hours": "times of day"}
FAMOUS, NEWCOMER_KM = 1.5, 2


def _fame(evidence: Evidence) -> Array:
    """How far a candidate's visitors of the last season exceed those of the user's usual candidate."""
    visitors = evidence.block.pois["new_season"][evidence.poi]
    return np.maximum(ratio(visitors, FAMOUS * mean_in_run(evidence.row, visitors)) - 1, 0)


def _distance_for_newcomers(evidence: Evidence) -> Array:
    """Nobody without a check-in is among the examples, and all that is known of them is where they are."""
    is_new = evidence.profiles.sizes[evidence.row] == 0
    return is_new * np.log1p((evidence.pairs.km_nearest / NEWCOMER_KM) ** 2)


class Ranker(Model):
    name = "ranker"
    serves_nobody = True

    discovery: float = Field(0.35, ge=0, le=2)
    """Less of the famous: how far a POI sinks for having many more visitors than a user's other candidates."""
    links: int = Field(60, ge=1, le=1000)
    """The strongest links of each POI, which lead to the candidates."""
    candidates: int = Field(220, ge=10, le=1000)
    """Candidates scored for each user; a third as many for a shelf or a query."""
    signals: tuple[Group, ...] = Field(
        ("people", "friends", "place", "trend", "standing", "category", "hours"), min_length=1
    )
    """The groups of signals in use. `alpha` and `npmi` can be added."""
    trees: int = Field(80, ge=1, le=1000)
    """Boosted trees."""
    training_users: int = Field(2_000, ge=1, le=20_000)
    """About this many users are sampled to train on, whatever the size of the data."""
    min_positives: int = Field(300, ge=1)
    """With fewer later visits than this among the training candidates, the ranker is linear, without trees."""
    seed: int = Field(0, ge=0, lt=2**31)
    """Seed of the samples and the trees."""

    _learnt: Learnt | None = None

    def reach(self) -> Reach:
        alpha, friends = ALPHA * ("alpha" in self.signals), "friends" in self.signals
        return Reach(links=self.links, favourites=True, circles=True, alpha=alpha, friends=friends)

    def check(self) -> None:
        try:
            import lightgbm  # noqa: F401
        except OSError as error:
            raise SidetripError(
                f"LightGBM needs OpenMP (Debian: libgomp1; macOS: brew install libomp): {error}"
            ) from None

    def features(self, facts: Facts) -> list[Feature]:
        usable = [name for name in dict.fromkeys(self.signals) if name not in INPUT_OF or INPUT_OF[name] in facts.has]
        return features_of(usable or ["people"])

    def _evidence(self, request: Request) -> Evidence:
        links = Links.of(request.block, self.links)
        count = self.candidates if request.is_main else self.candidates // 3
        return Evidence(request, links, candidates(request, links, count))

    def _examples(self, block: Block) -> Iterator[pa.Table]:
        later = block.all_checkins[block.all_checkins.time >= block.now].matrix(block.shape)
        teachers = block.own[(block.sizes[block.own] > 0) & (np.diff(later.indptr)[block.own] > 0)]
        for users in block.chunks(teachers, self.reach()):
            every = self._evidence(Request.at_home(block, users, self.candidates))
            chosen = lookup(later, users[every.row], every.poi) > 0
            teaching = np.flatnonzero(np.isin(every.row, every.row[chosen]))
            if not len(teaching):
                continue
            evidence, chosen = Evidence(every.request, every.links, every.pairs.take(teaching)), chosen[teaching]
            user, poi = block.user_keys[users][evidence.row], block.pois.key[evidence.poi]
            kept = chosen | (fraction(scrambled(scrambled(user, block.now) ^ poi, self.seed)) < NEGATIVE_SHARE)
            values = rows_as_lists(values_of(self.features(block.facts), evidence).T[kept])
            cut = np.full(kept.sum(), block.now)
            yield table_of(EXAMPLES, cut=cut, user=user[kept], poi=poi[kept], chosen=chosen[kept], values=values)

    def examples(self, history: Preparation) -> Examples:
        """Each sampled user's candidates at each cut, and whether they went there afterwards."""
        rows = history.at_cuts(self.training_users, self.seed, self.reach(), self._examples, EXAMPLES)
        rows = rows.take(ordering(*(column(rows, name) for name in ("cut", "user", "poi"))))
        run = np.cumsum(starts_run(column(rows, "cut"), column(rows, "user"))) - 1
        values = matrix_of(rows, "values", len(self.features(history.facts)))
        return Examples(run, column(rows, "chosen"), np.ascontiguousarray(values.T))

    def _learn(self, history: Preparation) -> Learnt:
        examples = self.examples(history)
        if few := (positives := examples.chosen.sum()) < self.min_positives:
            history.note(
                f"The ranker found {positives:,} later visits to learn from, under ranker.min_positives, "
                "so it has no trees and stays close to its built-in weights."
            )
        return Learnt.fit(self.features(history.facts), examples, 0 if few else self.trees, self.seed)

    def prepared(self, history: Preparation) -> Self:
        ready = self.model_copy()
        ready._learnt = history.once(self.model_dump_json(exclude={"discovery"}), lambda: self._learn(history))
        return ready

    def learnt_scores(self, request: Request) -> tuple[Evidence, Array]:
        """The candidates, and the log of their odds by the trained model alone."""
        learnt, evidence = self._learnt, self._evidence(request)
        assert learnt is not None
        return evidence, learnt.scores(values_of(learnt.features, evidence)) if len(evidence.row) else np.zeros(0)

    def score(self, request: Request) -> Scores:
        evidence, scores = self.learnt_scores(request)
        if not len(scores):
            return Scores.none()
        if request.is_at_home:  # whoever asks at another spot may well want its sights
            scores -= self.discovery * np.log1p(_fame(evidence))
        elif request.is_personal:
            scores = Occasion(evidence).scores(scores)
        scores -= _distance_for_newcomers(evidence)
        explain = partial(reasons, evidence, {feature.group for feature in self.features(request.block.facts)})
        return Scores(evidence.row, evidence.poi, softmax(evidence.row, scores), explain)
