"""One job's place in an output folder: its scratch space, its turn to write, and its row in `runs`."""

import json
import re
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Any, Self

import numpy as np
from pyspark.sql import DataFrame

from sidetrip import columns
from sidetrip.arrays import Array
from sidetrip.config.registry import Config
from sidetrip.engine.files import is_remote
from sidetrip.engine.launch import cancel_tasks, ends_with_process
from sidetrip.engine.session import Engine
from sidetrip.engine.workspace import Workspace
from sidetrip.errors import HeldBack, InputError, summary_of
from sidetrip.ingest.inputs import Exclusions
from sidetrip.progress import Progress
from sidetrip.store import interruption
from sidetrip.store.earlier import VERSION_COLUMNS
from sidetrip.store.exclusions import exclusion_rows, stored_exclusions
from sidetrip.store.lease import Lease, acquire_within, lease
from sidetrip.store.mending import mend
from sidetrip.store.mentions import redacted
from sidetrip.store.recovery import PUBLISHED, SCRATCH, Record, Recovery, save_record, scratch_of
from sidetrip.store.scrubbing import WITH_USERS, without_dismissed, without_users
from sidetrip.store.tables import LocalTables, Overtaken, Tables
from sidetrip.version import __version__

QUOTED_INPUT = re.compile(r"""(?:(?<=found )|(?<=rows after )|(?<= ids ))['"].*['"]""")
"""A refusal may quote the input, and `runs` is kept for ever."""


def run_id_at(moment: datetime) -> str:
    """The start of the id of a run at this moment. Ids sort by time."""
    return f"{moment:%Y%m%dT%H%M%SZ}"


class Journal:
    def __init__(self, engine: Engine, folder: str, kind: str, source: str, config: Config, progress: Progress) -> None:
        started = datetime.now(UTC)
        self.id = f"{run_id_at(started)}-{uuid.uuid4().hex[:8]}"
        self.tables, self.config = Tables(engine, folder, self.id), config
        self._scratch = scratch_of(self.tables, self.id)
        self.work = Workspace(engine, f"{self._scratch}/stages", progress)
        self.record: Record = {"run_id": self.id, "kind": kind, "status": "interrupted", "started": started}
        self.record |= {"input": source, "config": config.model_dump_json(), "as_of": config.window.as_of}
        self.record |= {"version": __version__, "engine": engine.name}
        self.record |= config.store.model_dump(include={"retention_days"}, exclude_unset=True)
        self.dropped_users: Array = np.zeros(0, np.int64)
        """Those whom the job left out as it read, and whom `publish` therefore need not look for."""
        self.dismissed_version: int | None = None
        """Likewise, the version of the `dismissed` table that the job's lists respect."""
        self._files = self.tables.files
        self._alive = lease(self._files, f"{self._scratch}/lease")
        self._leases: list[Lease] = []
        self._recovery = Recovery(self.tables, self._mark)
        self._excluded: tuple[int | None, Exclusions] | None = None
        self._recorded = self._is_mended = False

    def __enter__(self) -> Self:
        try:
            with self.turn():
                self._files.make_private(self._scratch)
                self._alive.acquire()
                self._leases.append(self._alive)
                self._save()
        except OSError as error:
            raise InputError(f"cannot write to {self.tables.folder}: {error.strerror or error}") from None
        if not is_remote(self.tables.folder) and ends_with_process():
            interruption.running[self.id] = self._hand_over
        return self

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        with suppress(Exception):
            if error and not isinstance(error, Exception):
                cancel_tasks()
        with suppress(Exception):  # whatever fails here, the next run finds the record and does it
            self._files.remove(f"{self._scratch}/stages")
            if error and not self._recorded:
                self._record_end(error)
        with suppress(Exception):
            if self._recorded:
                self._files.remove(f"{self._scratch}/record.json")
            self._alive.release()
            self._files.prune(self._scratch)
            self._files.prune(self.tables.path(SCRATCH))
        interruption.running.pop(self.id, None)

    def _record_end(self, error: BaseException) -> None:
        recovery, interrupted = self._recovery, not isinstance(error, Exception)
        if interrupted:
            self._conclude("interrupted", str(error) or None)
            if "writing" in self.record:  # the engine may still commit, so the next job judges
                return
            if not is_remote(self.tables.folder):  # the same signal may have ended the engine
                recovery = Recovery(LocalTables(self.tables.folder), self._mark)
        else:
            status = "held" if isinstance(error, HeldBack) else "refused" if isinstance(error, InputError) else "failed"
            self._conclude(status, summary_of(error))
        with self.turn(wait=not (interrupted or isinstance(error, Busy))):
            recovery.settle(self.record)
            self._recorded = True

    def _hand_over(self, message: str) -> str:
        """Leave a last record, and give the folder in which it is to be settled."""
        self.work.progress.ended("", None)
        self._conclude("interrupted", message)
        return self.tables.folder

    @contextmanager
    def turn(self, wait: bool = True) -> Iterator[None]:
        """Only one job at a time changes the tables. It first settles for the jobs that died."""
        lock = lease(self._files, self.tables.path(f"{SCRATCH}/lease"))
        if not lock.acquire():
            if not acquire_within(lock, 60 * self.config.store.wait_minutes * wait):
                raise Busy(f"another run is writing to {self.tables.folder} (store.wait_minutes)")
            self.work.progress.note("Waited for another run that was writing to the same folder.")
        self._leases.append(lock)
        try:
            self._mend_once()
            self._recovery.recover(self.id)
            yield
            if self.record.pop("writing", None):
                self._save()
        except Exception:
            with suppress(Exception):  # no other job may write before this one's half-done work is undone
                if "writing" in self.record:
                    self._confirm_leases()
                    self._recovery.undo(self.record)
                    self._save()
            raise
        finally:
            self._leases.remove(lock)
            lock.release()

    def _mend_once(self) -> None:
        if not self._is_mended and (names := ", ".join(mend(self.tables))):
            self.work.progress.note(f"Mended tables that had collations or deletion vectors: {names}.")
        self._is_mended = True

    @property
    def excluded(self) -> Exclusions:
        """Those whom the folder leaves out now. Another job may add to them, except during this one's turn."""
        version = self.tables.version("exclusions")
        if self._excluded is None or self._excluded[0] != version:
            self._excluded = version, stored_exclusions(self.tables)
        return self._excluded[1]

    def exclude(self, excluded: Exclusions) -> None:
        """Replace the folder's exclusions, during this job's turn."""
        stored = self.excluded
        if not (np.array_equal(excluded.users, stored.users) and np.array_equal(excluded.pois, stored.pois)):
            self._excluded = self.write("exclusions", exclusion_rows(self.tables, excluded), "overwrite"), excluded

    def refuse_unshared_folder(self) -> None:
        self.work.engine.refuse_unshared(f"{self._scratch}/record.json")

    def _save(self) -> None:
        save_record(self.tables, self.record)

    def _confirm_leases(self) -> None:
        if not all(held.renew() for held in self._leases):
            raise Overtaken(self.tables.folder)

    def _mark(self, name: str) -> None:
        """Note which table is about to be written, and its state now."""
        self._confirm_leases()
        before = [file.path.rpartition("/")[2] for file in self.tables.data_files(name)]
        self.record["writing"] = [name, before, self.tables.version(name)]
        self._save()
        self._confirm_leases()  # a job that takes over from now on finds the note, and fences this one off

    def write(self, name: str, rows: DataFrame | Sequence[dict[str, Any]], mode: str, stamp: bool = True) -> int:
        """One commit, during this job's turn. No excluded user gets through."""
        if name in WITH_USERS and not isinstance(rows, Sequence):
            rows = without_users(name, rows, self.excluded.users)
        self._mark(name)
        return self.tables.write(name, rows, self.id if stamp else None, mode)

    def vacuum(self, name: str, hours: float) -> None:
        self._confirm_leases()
        self.work.engine.vacuum(self.tables.path(name), hours)

    def publish(self, tables: Mapping[str, DataFrame], run_id: str) -> None:
        """Overwrite the run's other tables, empty those that it did not make, and then overwrite `recommendations`.

        That last commit publishes. `tables` has `recommendations`, `pois` and any others of `columns.PUBLISHED`.
        """
        if not {"recommendations", "pois"} <= set(tables) <= set(columns.PUBLISHED):
            raise ValueError(f"a run cannot publish the tables {', '.join(tables)}")
        excluded_since = np.setdiff1d(self.excluded.users, self.dropped_users)
        names = [name for name in columns.PUBLISHED if name in tables or self.tables.current_run_id(name)]
        self.record |= {"lists_run_id": run_id, "before": {name: self.tables.version(name) for name in names}}
        others = {}
        for name in names:
            rows = without_users(name, tables[name], excluded_since) if name in tables else self.tables.frame(name, [])
            if self.tables.version("dismissed") != self.dismissed_version:
                rows = without_dismissed(name, rows, self.tables.read("dismissed"))
            self._mark(name)
            version = self.tables.write(name, rows, run_id, "overwrite")
            if name in VERSION_COLUMNS:
                self.record[VERSION_COLUMNS[name]] = version
            elif name in tables:
                others[name] = version
                self.record["other_versions"] = json.dumps(others)
        self.record["status"] = PUBLISHED

    def _conclude(self, status: str, message: str | None) -> None:
        progress = self.work.progress
        if self.record["status"] != PUBLISHED:
            self.record |= {"status": status, "message": message and QUOTED_INPUT.sub("...", message)}
        self.record |= {"stages": json.dumps(progress.seconds), "notes": json.dumps(progress.notes)}
        self.record["seconds"] = round((datetime.now(UTC) - self.record["started"]).total_seconds(), 1)
        self._save()

    def finish(self, status: str, message: str | None = None) -> None:
        """Write this job's row of `runs`, during its turn."""
        self._conclude(status, message)
        self.write("runs", [redacted(self.record, self.excluded.users)], "append")
        self._recorded = True


class Busy(HeldBack):
    """Another run kept the turn for too long."""
