"""What the commands that write to an output folder have in common."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from pyspark.sql import DataFrame

from sidetrip import columns
from sidetrip.commands.erasure import erasure_requests, finish_erasures
from sidetrip.config.registry import Config
from sidetrip.engine.counters import total
from sidetrip.engine.files import located
from sidetrip.errors import InputError, summary_of
from sidetrip.evaluation.statistics import Row
from sidetrip.ingest.inputs import Exclusions, Inputs, read_exclusions
from sidetrip.progress import Progress
from sidetrip.store.journal import Journal
from sidetrip.store.recovery import Record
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
                journal.refuse_unshared_folder()
            if erasure_requests(journal.tables):
                with journal.turn():
                    finish_erasures(journal)
            try:
                yield journal, inputs
            except Refused as refusal:
                journal.record |= refusal.read.rows
                with journal.turn():
                    store_rejected(journal, refusal.read)
                    journal.finish("refused", str(refusal))
                raise


def store_rejected(journal: Journal, read: Read, more: DataFrame | None = None) -> None:
    if more is not None:
        journal.write("rejected", read["rejected"].unionByName(more), "append")
    elif any(total(counts) for name, counts in read.counts.items() if name.startswith("rejected/")):
        journal.write("rejected", read["rejected"], "append")
    elif journal.tables.version("rejected") is None:
        journal.write("rejected", [], "append")


def exclusions_of(journal: Journal) -> Exclusions:
    """What a job leaves out: the users of its own file and of the folder, and the POIs of its own file."""
    given = read_exclusions(journal.work.engine, journal.config.exclude, journal.config.input)
    journal.dropped_users = users = np.union1d(given.users, journal.excluded.users)
    if earlier := len(users) - len(given.users):
        journal.work.progress.note(
            f"Users left out since earlier jobs: {earlier:,}. `sidetrip readmit` lets one back in."
        )
    return Exclusions(users, given.pois, given.users)


def store_exclusions(journal: Journal, exclusions: Exclusions) -> None:
    """Opt-outs add up. Closed POIs are those of the latest file, which a rollback respects without being told."""
    given = journal.config.exclude
    if given.users or given.pois:
        with journal.turn():
            stored = journal.excluded
            journal.exclude(
                Exclusions(np.union1d(stored.users, exclusions.users), exclusions.pois if given.pois else stored.pois)
            )


def store_dismissed(journal: Journal, given: DataFrame | None) -> DataFrame | None:
    """Dismissals add up, so that later runs and rollbacks respect them without being told. Gives all, if any."""
    tables, pair = journal.tables, columns.DISMISSED.names
    if given is None and tables.version("dismissed") is None:
        return None
    with journal.turn():
        is_first = tables.version("dismissed") is None
        if given is not None:
            new = given if is_first else given.join(tables.read("dismissed").select(*pair), pair, "left_anti")
            if is_first or not new.isEmpty():
                journal.write("dismissed", new, "append")
        journal.dismissed_version = tables.version("dismissed")
        return journal.work.stage(tables.read("dismissed").select(*pair))  # an erasure may vacuum the table meanwhile


def close(journal: Journal, metrics: Sequence[Row] = ()) -> Outcome:
    """Record the job as done, and then drop what is past the retention period. Called during its turn."""
    journal.finish("done")
    try:
        finish_erasures(journal)
        expire(journal)
    except Exception as error:  # the job's own work stands, and the next one tries again
        journal.work.progress.note(f"Old data could not be removed: {summary_of(error)}")
    return Outcome(journal.tables.folder, journal.record, metrics)
