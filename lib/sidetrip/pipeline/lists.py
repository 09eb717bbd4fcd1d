"""Finished lists, with their reasons, and as rows of the published tables."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from sidetrip import columns
from sidetrip.arrays import Array
from sidetrip.blocks.request import Request
from sidetrip.filters.base import Filter
from sidetrip.models.base import Model, Reasons
from sidetrip.pipeline.top_k import Candidates

Cells = tuple[Array, Array]


@dataclass
class Lists:
    """A row of k for each row of a request. A short row ends in POIs of -1."""

    poi: Array
    score: Array
    fallback: Array
    reason: Array
    reason_code: Array
    because: Array
    """The user's own POI that the reason names, or -1."""

    @classmethod
    def empty(cls, rows: int, k: int) -> "Lists":
        poi, text = np.full((rows, k), -1), np.full((rows, k), "", object)
        return cls(poi, np.zeros((rows, k)), np.zeros((rows, k), bool), text, text.copy(), poi.copy())

    def explain(self, cells: Cells, model: Model, filters: Sequence[Filter], source: Candidates, picks: Cells) -> None:
        """Give these cells the reasons of the `picks` of a shortlist."""
        if not len(cells[0]):
            return
        explain, pairs = source.scores.explain, source.pair[picks]
        found = explain(pairs) if explain else Reasons(model.name, model.reason)
        self.reason[cells], self.reason_code[cells], self.because[cells] = found.text, found.code, found.because
        if ending := "".join(f"; {one.reason}" for one in filters if one.reason):
            self.reason[cells] += ending

    def rows(self, request: Request, source: str) -> tuple[Array, pa.Table]:
        """The request's row for each POI in the lists, and the columns that tell of it."""
        block, pois = request.block, request.block.pois
        row, place = cells = np.nonzero(self.poi >= 0)
        poi, because = self.poi[cells], self.because[cells]
        named = pois.rows.select(["poi_id", "name", "category", "kind", "best_hours"]).take(poi)
        users = (
            block.about(request.users)["user_id"].take(row) if request.is_personal else pa.nulls(len(row), pa.string())
        )
        return row, pa.table(
            dict(zip(named.column_names, named.columns, strict=True))
            | {"user_id": users, "rank": (place + 1).astype(np.int32), "score": self.score[cells]}
            | {"source": pa.array([source, columns.FALLBACK]).take(self.fallback[cells].astype(np.int8))}
            | {"reason": self.reason[cells], "reason_code": self.reason_code[cells]}
            | {"because_poi_id": pois.rows["poi_id"].take(pa.array(because, mask=because < 0))}
            | {"distance_km": pa.array(request.km_from_home(row, poi).round(1), from_pandas=True)}
        )
