"""`sidetrip rollback`: publish an earlier run's lists again, without excluded users and closed POIs."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from sidetrip.arrays import Array
from sidetrip.commands.job import Outcome, close, store_exclusions, stored_exclusions
from sidetrip.config.registry import Config
from sidetrip.errors import InputError
from sidetrip.ingest.inputs import read_exclusions
from sidetrip.keys import keys_of
from sidetrip.progress import Progress
from sidetrip.store.journal import PUBLISHED, Journal, Record
from sidetrip.store.tables import Tables


def rollback(output: str, run_id: str | None, config: Config, progress: Progress) -> Outcome:
    with config.engine_for(output) as engine:
        _target(Tables(engine, output), run_id)
        with Journal(engine, output, "rollback", run_id or "", config, progress) as journal:
            store_exclusions(journal, read_exclusions(engine, config.exclude, config.input))
            with journal.turn():
                with progress.stage("publish"):
                    _publish(journal, _target(journal.tables, run_id))
                return close(journal)


def _target(tables: Tables, run_id: str | None) -> Record:
    """The latest publication of the wanted lists. By default they are those of the run before the current one."""
    published = sorted(
        (run for run in tables.rows("runs") if run["status"] == PUBLISHED), key=lambda run: run["lists_version"]
    )
    if run_id is None:
        originals, current = [run["run_id"] for run in published if run["kind"] == "run"], tables.current_run_id()
        earlier = originals[: originals.index(current)] if current in originals else originals
        if not earlier:
            raise InputError(f"{tables.folder} has no earlier published run to go back to")
        run_id = earlier[-1]
    matching = [run for run in published if run_id in (run["lists_run_id"], run["run_id"])]
    if not matching:
        raise InputError(f"{run_id!r} is not a published run of {tables.folder}; `sidetrip runs` lists them")
    target = matching[-1]
    if not (
        tables.is_whole("recommendations", target["lists_version"]) and tables.is_whole("pois", target["pois_version"])
    ):
        raise InputError(f"the lists of {run_id} were removed after the retention period (store.retention_days)")
    return target


def _without(rows: DataFrame, column: str, keys: Array) -> DataFrame:
    def keep(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        return (batch.filter(~np.isin(keys_of(batch[column]), keys)) for batch in batches)

    return rows.mapInArrow(keep, rows.schema) if len(keys) else rows


def _publish(journal: Journal, target: Record) -> None:
    tables, excluded = journal.tables, stored_exclusions(journal)
    lists = _without(tables.read("recommendations", target["lists_version"]), "user_id", excluded.users)
    if len(excluded.pois):
        closed_up = F.row_number().over(Window.partitionBy("user_id").orderBy("rank"))
        lists = _without(lists, "poi_id", excluded.pois).withColumn("rank", closed_up)
    pois = _without(tables.read("pois", target["pois_version"]), "poi_id", excluded.pois)
    journal.record |= {"input": target["lists_run_id"], "as_of": target["as_of"]}
    journal.publish(lists, pois, target["lists_run_id"])
