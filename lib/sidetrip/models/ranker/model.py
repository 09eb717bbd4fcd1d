"""Train at cuts inside the history, on a sample of users; then score everyone's candidates."""

from collections.abc import Iterator
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field

from sidetrip.arrays import Array, column, entries_where, lookup, ordering, row_of, starts_run
from sidetrip.blocks.block import Block
from sidetrip.blocks.gather import each_block, gather
from sidetrip.blocks.plan import plan_for_training
from sidetrip.blocks.reach import Reach
from sidetrip.config.component import Request
from sidetrip.engine.parcels import Kind, Parcel, collect
from sidetrip.errors import SidetripError
from sidetrip.history import kinds
from sidetrip.history.build import History
from sidetrip.history.facts import Facts
from sidetrip.keys import fraction, scrambled
from sidetrip.models.base import Model, Scores
from sidetrip.models.ranker.candidates import candidates, cosine_votes
from sidetrip.models.ranker.features import Features
from sidetrip.models.ranker.learning import Learnt
from sidetrip.models.ranker.reasons import PEOPLE, reasons
from sidetrip.models.ranker.signals import ALPHA, Group

EXAMPLES = Kind(
    "examples",
    pa.schema(
        {"cut": pa.int64(), "user": pa.int64(), "poi": pa.int64(), "chosen": pa.bool_()}
        | dict.fromkeys(("raw", "logs"), pa.list_(pa.float32()))
    ),
)
NEGATIVE_SHARE = 0.2
INPUT_OF = {"friends": "friendships", "category": "categories", "hours": "times of day"}


def _as_lists(features: Array) -> pa.Array:
    return pa.ListArray.from_arrays(len(features) * np.arange(features.shape[1] + 1), features.T.ravel())


class Ranker(Model):
    name = "ranker"
    reason = PEOPLE.capitalize()

    neighbours: int = Field(100, ge=1, le=1000)
    """The strongest neighbours of each user, whose POIs are the candidates."""
    candidates: int = Field(150, ge=10, le=1000)
    """Candidates scored for each user."""
    signals: tuple[Group, ...] = Field(
        ("people", "friends", "place", "trend", "standing", "category", "hours"), min_length=1
    )
    """The groups of signals in use. `alpha` and `npmi` can be added."""
    trees: int = Field(80, ge=1, le=1000)
    """Boosted trees."""
    training_users: int = Field(2_000, ge=1, le=20_000)
    """About this many users are sampled to train on, whatever the size of the data."""
    min_positives: int = Field(300, ge=1)
    """With fewer later visits than this among the training candidates, the ranker is plain user CF."""
    seed: int = Field(0, ge=0, lt=2**31)
    """Seed of the samples and the trees."""

    _learnt: Learnt | None = None

    def reach(self) -> Reach:
        alpha = 1 if "npmi" in self.signals else ALPHA * ("alpha" in self.signals)
        return Reach(strongest=self.neighbours, alpha=alpha, friends="friends" in self.signals)

    def check(self) -> None:
        try:
            import lightgbm  # noqa: F401
        except OSError as error:
            raise SidetripError(
                f"LightGBM needs OpenMP (Debian: libgomp1; macOS: brew install libomp): {error}"
            ) from None

    def _groups(self, facts: Facts) -> list[Group]:
        usable = [
            group for group in dict.fromkeys(self.signals) if group not in INPUT_OF or INPUT_OF[group] in facts.has
        ]
        return usable or ["people"]

    def _examples(self, block: Block) -> Iterator[Parcel]:
        truth = block.pairs(kinds.TRUTH)
        for users in block.chunks(block.own, self.reach()):
            pairs = candidates(Request(block, users, self.candidates), self.neighbours, self.candidates)
            chosen = lookup(truth, users[pairs.row], pairs.poi) > 0
            teaching = np.isin(pairs.row, pairs.row[chosen])
            if not teaching.any():
                continue
            pairs, chosen = pairs[teaching], chosen[teaching]
            features = Features.of(pairs, self._groups(block.facts))
            user, poi = block.user_keys[users][pairs.row], block.pois.key[pairs.poi]
            kept = chosen | (fraction(scrambled(scrambled(user, block.now) ^ poi, self.seed)) < NEGATIVE_SHARE)
            values = {"raw": _as_lists(features.raw[:, kept]), "logs": _as_lists(features.logs[:, kept])}
            cut = np.full(kept.sum(), block.now)
            yield EXAMPLES.to(0, EXAMPLES.table(cut=cut, user=user[kept], poi=poi[kept], chosen=chosen[kept], **values))

    def prepared(self, history: History) -> Self:
        examples = EXAMPLES.schema.empty_table()
        if history.teachers_by_cell.total():
            plan = plan_for_training(history, self.training_users, self.seed)
            examples = collect(
                each_block(history, plan, gather(history, plan, self.reach()), self._examples), EXAMPLES
            )[EXAMPLES]
        if (positives := column(examples, "chosen").sum()) < self.min_positives:
            history.work.progress.note(
                f"The ranker found {positives:,} later visits to learn from, under ranker.min_positives, "
                "so it is plain user CF."
            )
            return self
        examples = examples.take(ordering(*(column(examples, name) for name in ("cut", "user", "poi"))))
        run = np.cumsum(starts_run(column(examples, "cut"), column(examples, "user"))) - 1
        raw, logs = (pc.list_flatten(examples[name]).to_numpy().reshape(len(run), -1).T for name in ("raw", "logs"))
        ready = self.model_copy()
        ready._learnt = Learnt.fit(
            run, column(examples, "chosen"), raw, np.ascontiguousarray(logs), self.trees, self.seed
        )
        return ready

    def score(self, request: Request) -> Scores:
        block, learnt = request.block, self._learnt
        # One check-in says too little of anyone's taste: those users are left to the top-up.
        known = block.counts[request.users].sum(axis=1) > 1
        if learnt is None:
            votes = cosine_votes(request, self.neighbours)
            votes = entries_where(votes, known[row_of(votes)])
            return Scores(row_of(votes), votes.indices, votes.data)
        pairs = candidates(request, self.neighbours, self.candidates)
        pairs = pairs[known[pairs.row]]
        if not len(pairs.row):
            return Scores(pairs.row, pairs.poi, pairs.walk)
        features = Features.of(pairs, self._groups(block.facts))

        def explain(picks: Array) -> list[str]:
            return (
                reasons(pairs, features.signals, learnt.pushes(pairs.row, features, picks), picks) if len(picks) else []
            )

        return Scores(pairs.row, pairs.poi, learnt.chances(pairs.row, features), explain)
