"""All that one run makes, block by block: each user's list and shelves, answers to queries, and similar places."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from sidetrip import columns
from sidetrip.arrays import column, table_of
from sidetrip.blocks.block import Block
from sidetrip.blocks.reach import Reach
from sidetrip.blocks.request import Request
from sidetrip.config.shelves import Shelf, Similar
from sidetrip.pipeline.lists import Lists
from sidetrip.pipeline.pipeline import Pipeline
from sidetrip.pipeline.requests import for_queries, for_shelf
from sidetrip.pipeline.similar import similar

POIS_AT_ONCE = 4_096


@dataclass(frozen=True)
class Serving:
    pipeline: Pipeline
    k: int
    shelves: Mapping[str, Shelf]
    similar: Similar
    links: int
    """Of each POI, for its similar places."""

    def reach(self, queries: bool) -> Reach:
        longest = max(self.k, *(shelf.k or 0 for shelf in self.shelves.values()), 0)
        reach = self.pipeline.reach(self.pipeline.reranker.depth(longest))
        reach |= Reach(slots=queries or any(shelf.is_timed for shelf in self.shelves.values()))
        return reach | Reach(links=self.links, favourites=True) if self.similar.enabled else reach

    def requests(self, block: Block) -> Iterator[Request]:
        """For the main lists of the block's users, or of the `chosen` among them."""
        users = block.own
        if "chosen" in block.tables:
            users = users[np.isin(block.user_keys[users], column(block.tables["chosen"], "user"))]
        return (self.pipeline.request(block, chunk) for chunk in block.chunks(users, self.reach(queries=False)))

    def on_shelves(self, plain: Request) -> Iterator[tuple[str, Lists, pa.Table]]:
        for name, shelf in self.shelves.items():
            request = for_shelf(plain, shelf)
            # Spreading over the hours would undo a shelf's own.
            lists = (self.pipeline.unreranked if shelf.is_timed else self.pipeline).lists(request, shelf.k or self.k)
            _, rows = lists.rows(request, self.pipeline.model.name)
            yield name, lists, table_of(columns.SHELVES, rows, shelf=pa.repeat(name, len(rows)))

    def answers(self, block: Block) -> Iterator[tuple[Lists, pa.Table]]:
        for asked, request in for_queries(block, self.pipeline) if "queries" in block.tables else ():
            pipeline = self.pipeline.for_query(request)
            lists = pipeline.lists(request, self.k)
            row, rows = lists.rows(request, pipeline.model.name)
            yield (
                lists,
                table_of(columns.ANSWERS, rows, **{name: asked[name].take(row) for name in ("query_id", "user_id")}),
            )

    def similar_places(self, block: Block) -> Iterator[pa.Table]:
        if not self.similar.enabled:
            return
        by_district = block.tables["sources"].sort_by("position")
        sources = block.pois.numbers(column(by_district, "poi"))
        for start in range(0, len(sources), POIS_AT_ONCE):
            yield similar(block, sources[start : start + POIS_AT_ONCE], self.links, self.similar.k)
