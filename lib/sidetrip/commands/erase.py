"""`sidetrip erase` and `sidetrip readmit`: remove users from an output folder for good, and let them in again."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from sidetrip.arrays import Array
from sidetrip.commands.erasure import finish_erasures, request_erasure
from sidetrip.commands.job import Outcome, close
from sidetrip.config.registry import Config
from sidetrip.config.store import Exclude
from sidetrip.errors import InputError
from sidetrip.ingest.inputs import read_exclusions
from sidetrip.keys import keys_of
from sidetrip.progress import Progress
from sidetrip.store.journal import Busy, Journal
from sidetrip.store.recovery import SCRATCH, jobs_in
from sidetrip.store.scrubbing import count_users
from sidetrip.store.tables import Tables


def erase(output: str, ids: Sequence[str], file: str | None, config: Config, progress: Progress) -> Outcome:
    with config.engine_for(output, file) as engine:
        tables = Tables(engine, output)
        users = _named_users(tables, ids, file, config)
        request_erasure(tables, users)
        try:
            with Journal(engine, output, "erase", "", config, progress) as journal, journal.turn():
                listed = count_users(tables.read("recommendations"), users) if tables.current_run_id() else 0
                finish_erasures(journal)
                progress.note(f"Users erased: {len(users):,}, of whom {listed:,} had a published list.")
                for run_id in sorted(set(jobs_in(tables)) - {journal.id}):
                    progress.note(f"{run_id} is still running. It will store none of them; its staged data go with it.")
                return close(journal)
        except Busy as error:
            raise Busy(f"{error}. The erasure is noted, and that job or the next will carry it out") from None


def readmit(output: str, ids: Sequence[str], file: str | None, config: Config, progress: Progress) -> Outcome:
    with config.engine_for(output, file) as engine:
        users = _named_users(Tables(engine, output), ids, file, config)
        with Journal(engine, output, "readmit", "", config, progress) as journal, journal.turn():
            finish_erasures(journal)
            before = journal.excluded
            staying = np.setdiff1d(before.users, users)
            journal.exclude(replace(before, users=staying))
            lifted = len(before.users) - len(staying)
            progress.note(
                f"Users readmitted: {lifted:,} of the {len(users):,} named. Still left out: {len(staying):,}."
            )
            return close(journal)


def _named_users(tables: Tables, ids: Sequence[str], file: str | None, config: Config) -> Array:
    if not (ids or file) or not all(given.strip() for given in ids):
        raise InputError("name the users with --user ID or --users FILE")
    if tables.version("runs") is None and not tables.files.names_in(tables.path(SCRATCH)):
        raise InputError(f"{tables.folder} has no runs table: is it the --output of a run?")
    listed = read_exclusions(tables.engine, Exclude(users=file), config.input).users
    users = np.union1d(listed, keys_of(pa.array([given.strip() for given in ids], pa.string())))
    if not len(users):
        raise InputError(f"{file} names no user")
    return users
