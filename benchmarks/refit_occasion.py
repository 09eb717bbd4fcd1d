"""Refit the weights by which the ranker answers a user's query at a spot.

python benchmarks/refit_occasion.py FOLDER...

Each folder holds a checkins.csv with categories and times of day. It is cut at several moments. Each first visit that
follows becomes a query, as in `sidetrip evaluate --query-km`, and is a choice among that query's candidates.
"""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from measure import arguments
from sidetrip.arrays import column, matrix_of, ordering, rows_as_lists, starts_run, table_of
from sidetrip.blocks.block import Block
from sidetrip.blocks.gather import each_block, gather
from sidetrip.blocks.plan import Wanted, plan_for
from sidetrip.blocks.reach import Reach
from sidetrip.config.registry import Config
from sidetrip.engine.frames import Bundle, Named, member
from sidetrip.engine.workspace import Workspace
from sidetrip.evaluation.queries import WITHIN, held_back_queries
from sidetrip.evaluation.split import split_history
from sidetrip.ingest.inputs import Inputs, read_exclusions
from sidetrip.models.ranker.learning import Examples, pulled_weights
from sidetrip.models.ranker.occasion import WEIGHTS_FILE, Occasion, built_in_weights
from sidetrip.pipeline.pipeline import Pipeline
from sidetrip.pipeline.preparation import Preparing
from sidetrip.pipeline.requests import for_queries

CUT_PERCENTS, WINDOW_PERCENT, QUERY_KM = (45, 55, 65, 75, 85, 92), 20, 2
NAMES = [*built_in_weights(), "timeliness"]
ROWS = pa.schema({"query": pa.int64(), "poi": pa.int64(), "chosen": pa.bool_(), "values": pa.list_(pa.float64())})


def candidate_rows(pipeline: Pipeline, block: Block) -> Iterator[Named]:
    for asked, request in for_queries(block, block.tables["queries"], pipeline):
        if not request.is_personal:
            continue
        evidence, scores = pipeline.model.learnt_scores(request)
        signals = Occasion(evidence).signals(scores)
        signals["timeliness"] = np.log(request.wish.timeliness(block)[evidence.poi])
        poi, values = block.pois.key[evidence.poi], np.column_stack([signals[name] for name in NAMES])
        query, visited = (column(asked, name)[evidence.row] for name in ("key", "poi"))
        rows = table_of(ROWS, query=query, poi=poi, chosen=poi == visited, values=rows_as_lists(values))
        # No visit lies at the very edge, and the weights must not learn that.
        yield "rows", rows.filter(signals["edge"] <= WITHIN**2)


def examples_of(folder: Path, percent: int) -> Examples:
    window = min(WINDOW_PERCENT, 99 - percent)
    split = (percent, window, 100 - percent - window)
    config = Config().changed({"engine": "sail", "evaluate.shares": split})
    with config.engine_for() as engine:
        inputs = Inputs(engine, {"checkins": folder / "checkins.csv"}, config.input)
        exclusions = read_exclusions(engine, config.exclude, config.input)
        history = split_history(Workspace(engine), inputs, exclusions, config, tuning=True)
        pipeline = config.pipeline().prepared(Preparing(history))
        users, reach = history.users.where("size > 0"), pipeline.reach(config.k) | Reach(slots=True)
        plan = plan_for(history, Wanted(users, queries=held_back_queries(history, users, QUERY_KM)), reach)
        found = each_block(gather(history, plan, reach), partial(candidate_rows, pipeline), Bundle({"rows": ROWS}))
        rows = member(found, "rows").toArrow()
    rows = rows.take(ordering(column(rows, "query"), column(rows, "poi")))
    run = np.cumsum(starts_run(column(rows, "query"))) - 1
    return Examples(run, column(rows, "chosen"), matrix_of(rows, "values", len(NAMES)).T)


def main(*folders: Path) -> None:
    pooled = Examples.pooled([examples_of(folder, percent) for folder in folders for percent in CUT_PERCENTS])
    *found, timeliness = pulled_weights(np.zeros(len(NAMES)), pooled.values, pooled)
    # The pipeline multiplies every model's chances by the timeliness, so its weight is 1.
    weights = {name: round(weight / timeliness, 3) for name, weight in zip(NAMES, found, strict=False)}
    Path(str(WEIGHTS_FILE)).write_text(json.dumps(weights, indent=1) + "\n")
    print(f"Wrote {WEIGHTS_FILE} from {pooled.chosen.sum():,} later visits")


if __name__ == "__main__":
    main(*arguments(__doc__, 1))
