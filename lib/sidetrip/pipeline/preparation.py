"""The Spark side of getting parts ready: the ranker's training sample, and the fitting of the published baselines."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame

from sidetrip.blocks.block import Block
from sidetrip.blocks.gather import each_block, gather, to_every_block
from sidetrip.blocks.plan import Plan, plan_for_nobody, plan_for_training
from sidetrip.blocks.reach import Reach
from sidetrip.config.component import T
from sidetrip.config.settings import Limits
from sidetrip.engine.frames import Bundle, Named, member
from sidetrip.models.base import Model
from sidetrip.models.catalogue import CatalogueModel
from sidetrip.tables.facts import Facts
from sidetrip.tables.history import History

FITTED = pa.schema({"label": pa.string(), "piece": pa.int64(), "data": pa.binary()})
PIECE_BYTES = 2 << 20


@dataclass(frozen=True)
class Preparing:
    """The `Preparation` of a history."""

    history: History
    _made: dict[str, Any] = field(default_factory=dict)

    @property
    def facts(self) -> Facts:
        return self.history.facts

    @property
    def limits(self) -> Limits:
        return self.history.limits

    @property
    def categories(self) -> list[str]:
        return sorted(self.history.categories["category"].to_pylist())

    def note(self, text: str) -> None:
        self.history.work.progress.note(text)

    def once(self, key: str, make: Callable[[], T]) -> T:
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]

    def at_cuts(
        self, users: int, seed: int, reach: Reach, step: Callable[[Block], Iterable[pa.Table]], schema: pa.Schema
    ) -> pa.Table:
        if not self.facts.teachers:
            return schema.empty_table()
        blocks = gather(self.history, plan_for_training(self.history, users, seed), reach)
        made = each_block(blocks, lambda block: (("rows", rows) for rows in step(block)), Bundle({"rows": schema}))
        return member(made, "rows").toArrow()


def fitted_models(history: History, plan: Plan, models: Iterable[Model]) -> dict[str, DataFrame]:
    """The table `fitted` for every block of the plan, if there are baselines to fit. Each has a task of its own."""
    distinct = list({model.label: model for model in models if isinstance(model, CatalogueModel)}.values())
    if not distinct:
        return {}

    def fit(block: Block) -> Iterator[Named]:
        model = distinct[block.number]
        data = pickle.dumps(model.fit(block))
        pieces = [data[start : start + PIECE_BYTES] for start in range(0, len(data), PIECE_BYTES)]
        yield "fitted", pa.table([[model.label] * len(pieces), range(len(pieces)), pieces], schema=FITTED)

    tasks = gather(history, plan_for_nobody(history, len(distinct)), Reach(everyone=True))
    fitted = member(each_block(tasks, fit, Bundle({"fitted": FITTED})), "fitted")
    return {"fitted": to_every_block(history, plan, fitted)}
