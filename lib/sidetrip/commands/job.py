"""What the commands that write to an output folder have in common."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from sidetrip import columns
from sidetrip.config.registry import Config
from sidetrip.engine.counters import total
from sidetrip.engine.files import located
from sidetrip.engine.frames import frame
from sidetrip.errors import InputError, summary_of
from sidetrip.evaluation.statistics import Row
from sidetrip.ingest.inputs import Exclusions, Inputs
from sidetrip.progress import Progress
from sidetrip.store.journal import Journal, Record
from sidetrip.store.retention import expire
from sidetrip.tables.reading import Read, Refused


@dataclass(frozen=True)
class Outcome:
    folder: str
    record: Record
    metrics: Sequence[Row]


@contextmanager
def job(kind: str, checkins: str, output: str, config: Config, progress: Progress) -> Iterator[tuple[Journal, Inputs]]:
    """Look at the inputs, claim a place in the output folder, and only then start the engine."""
    held_back = {
        "run": {},
        "evaluate": {"test": config.evaluate.test_file},
        "tune": {"tune": config.evaluate.tune_file},
    }
    with config.engine_for(checkins, output, *held_back[kind].values()) as engine:
        inputs = Inputs(engine, {"checkins": checkins} | held_back[kind], config.input)
        source = checkins if config.input.catalog else located(checkins)
        if f"{located(output)}/".startswith(f"{source}/"):
            raise InputError(f"--output {output} lies inside the input, and the next run would read it as check-ins")
        with Journal(engine, output, kind, source, config, progress) as journal:
            with progress.stage("start"):
                _ = engine.spark
            try:
                yield journal, inputs
            except Refused as refusal:
                journal.record |= refusal.read.rows
                with journal.turn():
                    store_rejected(journal, refusal.read)
                    journal.finish("refused", str(refusal))
                raise


def store_rejected(journal: Journal, read: Read) -> None:
    if any(total(counts) for name, counts in read.counts.items() if name.startswith("rejected/")):
        journal.write("rejected", read["rejected"], "append")
    elif journal.tables.version("rejected") is None:
        journal.write("rejected", [], "append")


def store_exclusions(journal: Journal, exclusions: Exclusions) -> None:
    """Keep the keys of the latest lists, so that a rollback respects them without being told."""
    given = journal.config.exclude
    if not (given.users or given.pois):
        return
    with journal.turn():
        stored = stored_exclusions(journal)
        keys = {
            "user": exclusions.users if given.users else stored.users,
            "poi": exclusions.pois if given.pois else stored.pois,
        }
        if not (np.array_equal(keys["user"], stored.users) and np.array_equal(keys["poi"], stored.pois)):
            kinds = np.repeat(list(keys), [len(values) for values in keys.values()])
            rows = pa.table({"kind": kinds, "key": np.concatenate(list(keys.values()))}, columns.EXCLUSIONS)
            journal.write("exclusions", frame(journal.work.spark, rows), "overwrite")


def stored_exclusions(journal: Journal) -> Exclusions:
    rows = journal.tables.rows("exclusions", "kind", "key")
    return Exclusions(
        *(np.array(sorted(r["key"] for r in rows if r["kind"] == kind), np.int64) for kind in ("user", "poi"))
    )


def close(journal: Journal, metrics: Sequence[Row] = ()) -> Outcome:
    """Record the job as done, and then drop what is past the retention period. Called during its turn."""
    journal.finish("done")
    try:
        expire(journal)
    except Exception as error:  # the job's own work stands, and the next one tries again
        journal.work.progress.note(f"Old data could not be removed: {summary_of(error)}")
    return Outcome(journal.tables.folder, journal.record, metrics)
