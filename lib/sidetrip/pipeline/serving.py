"""All that one run makes for people, block by block: each user's list and shelves, and the answers to queries."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from operator import or_

import numpy as np
import pyarrow as pa

from sidetrip import columns
from sidetrip.arrays import Array, column, table_of
from sidetrip.blocks.block import Block
from sidetrip.blocks.reach import Reach
from sidetrip.blocks.request import Request
from sidetrip.config.component import Preparation
from sidetrip.config.shelves import Shelf
from sidetrip.config.variants import Variant, variant_of
from sidetrip.pipeline.lists import Lists
from sidetrip.pipeline.pipeline import Pipeline
from sidetrip.pipeline.requests import for_queries, for_shelf


@dataclass(frozen=True)
class Serving:
    """For the users of one variant, or for all where there are none."""

    pipeline: Pipeline
    k: int
    shelves: Mapping[str, Shelf]
    variant: str | None = None
    hidden: bool = False

    @property
    def reach(self) -> Reach:
        longest = max(self.k, *(shelf.k or 0 for shelf in self.shelves.values()), 0)
        reach = self.pipeline.reach(self.pipeline.reranker.depth(longest))
        return reach | Reach(slots=any(shelf.is_timed for shelf in self.shelves.values()))

    def _rows(self, lists: Lists, request: Request, pipeline: Pipeline) -> tuple[Array, pa.Table]:
        row, rows = lists.rows(request, pipeline.model.name)
        return row, rows.append_column("variant", pa.repeat(pa.scalar(self.variant, pa.string()), len(rows)))

    def main_lists(self, block: Block, users: Array) -> Iterator[tuple[Request, Lists, pa.Table]]:
        for chunk in block.chunks(users, self.reach):
            request = self.pipeline.request(block, chunk)
            lists = self.pipeline.lists(request, self.k)
            yield request, lists, self._rows(lists, request, self.pipeline)[1]

    def on_shelves(self, plain: Request) -> Iterator[tuple[str, Lists, pa.Table]]:
        for name, shelf in self.shelves.items():
            request = for_shelf(plain, shelf)
            # Spreading over the hours would undo a shelf's own.
            lists = (self.pipeline.unreranked if shelf.is_timed else self.pipeline).lists(request, shelf.k or self.k)
            _, rows = self._rows(lists, request, self.pipeline)
            yield name, lists, table_of(columns.SHELVES, rows, shelf=pa.repeat(name, len(rows)))

    def answers(self, block: Block, queries: pa.Table) -> Iterator[tuple[Lists, pa.Table]]:
        for asked, request in for_queries(block, queries, self.pipeline):
            pipeline = self.pipeline.for_query(request)
            lists = pipeline.lists(request, self.k)
            row, rows = self._rows(lists, request, pipeline)
            ids = {name: asked[name].take(row) for name in ("query_id", "user_id")}
            yield lists, table_of(columns.ANSWERS, rows, **ids)


@dataclass(frozen=True)
class Audience:
    """Who is served how. The serving without a variant has the run's own settings."""

    servings: tuple[Serving, ...]
    variants: Mapping[str, Variant]
    seed: int

    @property
    def reach(self) -> Reach:
        return reduce(or_, (serving.reach for serving in self.servings))

    def prepared(self, history: Preparation) -> "Audience":
        ready = (replace(serving, pipeline=serving.pipeline.prepared(history)) for serving in self.servings)
        return replace(self, servings=tuple(ready))

    def users(self, block: Block) -> Iterator[tuple[Serving, Array]]:
        """The block's users, or the `chosen` among them, by variant."""
        users = block.own
        if "chosen" in block.tables:
            users = users[np.isin(block.user_keys[users], column(block.tables["chosen"], "user"))]
        names = variant_of(block.user_keys[users], self.variants, self.seed)
        return ((serving, users[names == serving.variant]) for serving in self.servings)

    def queries(self, block: Block) -> Iterator[tuple[Serving, pa.Table]]:
        """The block's queries by their user's variant. One without a user has none."""
        if (rows := block.tables.get("queries")) is not None:
            names = variant_of(rows["asker"].fill_null(0).to_numpy(), self.variants, self.seed)
            names[rows["asker"].is_null().to_numpy()] = None
            yield from ((serving, rows.filter(names == serving.variant)) for serving in self.servings)
