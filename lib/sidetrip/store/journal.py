"""One job's place in an output folder: its scratch space, its turn to write, and its row in `runs`.

A job keeps its record in its scratch folder, and rewrites it before every commit. Whoever next takes the turn finds
the record of a job that died, sees from the tables how far it came, and finishes its bookkeeping.
"""

import json
import random
import re
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, date, datetime
from importlib import metadata
from typing import Any, Self

from pyspark.sql import DataFrame

from sidetrip import columns
from sidetrip.config.registry import Config
from sidetrip.engine.session import Engine
from sidetrip.engine.workspace import Workspace
from sidetrip.errors import HeldBack, InputError, summary_of
from sidetrip.progress import Progress
from sidetrip.store.lease import lease
from sidetrip.store.tables import Tables

Record = dict[str, Any]

SCRATCH = "_scratch"
RUN_ID = re.compile(rf".*/{SCRATCH}/(\d{{8}}T\d{{6}}Z-[0-9a-f]{{8}})/.*")
QUOTED_INPUT = re.compile(r"""(?:(?<=found )|(?<=rows after )|(?<= ids ))['"].*['"]""")
"""A refusal may quote the input, and `runs` is kept for ever."""
RECORD_BYTES = 1 << 26
PUBLISHED = "published"
VERSION_COLUMNS = {"pois": "pois_version", "recommendations": "lists_version"}


def run_id_at(moment: datetime) -> str:
    """The start of the id of a run at this moment. Ids sort by time."""
    return f"{moment:%Y%m%dT%H%M%SZ}"


def versions_of(run: Record) -> dict[str, int]:
    """The Delta version of each table that a row of `runs` published."""
    others = json.loads(run.get("other_versions") or "{}")
    return others | {name: run[column] for name, column in VERSION_COLUMNS.items()}


class Journal:
    def __init__(self, engine: Engine, folder: str, kind: str, source: str, config: Config, progress: Progress) -> None:
        started = datetime.now(UTC)
        self.id = f"{run_id_at(started)}-{uuid.uuid4().hex[:8]}"
        self.tables, self.config = Tables(engine, folder), config
        self.work = Workspace(engine, f"{self._scratch(self.id)}/stages", progress)
        self.record: Record = {"run_id": self.id, "kind": kind, "status": "interrupted", "started": started}
        self.record |= {"input": source, "config": config.model_dump_json(), "as_of": config.window.as_of}
        self.record |= {"version": metadata.version("sidetrip"), "engine": engine.name}
        self._files = self.tables.files
        self._alive = lease(self._files, f"{self._scratch(self.id)}/lease")
        self._recorded = False

    def _scratch(self, name: str) -> str:
        return f"{self.tables.folder}/{SCRATCH}/{name}"

    def __enter__(self) -> Self:
        try:
            with self.turn():
                self._alive.acquire()
                self._save()
        except OSError as error:
            raise InputError(f"cannot write to {self.tables.folder}: {error.strerror or error}") from None
        return self

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        with suppress(Exception):  # whatever fails here, the next run finds the record and does it
            self._files.remove(f"{self._scratch(self.id)}/stages")
            if isinstance(error, Exception) and not self._recorded:
                status = (
                    "held" if isinstance(error, HeldBack) else "refused" if isinstance(error, InputError) else "failed"
                )
                self._conclude(status, summary_of(error))
                with self.turn(wait=not isinstance(error, Busy)):
                    self._settle(self.record)
                    self._recorded = True
        with suppress(Exception):
            if self._recorded:
                self._files.remove(f"{self._scratch(self.id)}/record.json")
            self._alive.release()
            self._files.prune(self._scratch(self.id))
            self._files.prune(f"{self.tables.folder}/{SCRATCH}")

    @contextmanager
    def turn(self, wait: bool = True) -> Iterator[None]:
        """Only one job at a time changes the tables. It first settles for the jobs that died."""
        lock = lease(self._files, self._scratch("lease"))
        deadline = time.monotonic() + 60 * self.config.store.wait_minutes * wait
        while not lock.acquire():
            if time.monotonic() >= deadline:
                raise Busy(f"another run is writing to {self.tables.folder} (store.wait_minutes)")
            self.work.progress.note("Waited for another run that was writing to the same folder.")
            time.sleep(random.uniform(0.2, 1))
        try:
            self._recover()
            yield
            if self.record.pop("writing", None):
                self._save()
        except Exception:
            with suppress(Exception):  # no other job may write before this one's half-done work is undone
                if "writing" in self.record:
                    self._undo(self.record)
                    self._save()
            raise
        finally:
            lock.release()

    def _recover(self) -> None:
        found = self._files.under(f"{self.tables.folder}/{SCRATCH}", literal=True) or []
        dead = {}
        for run_id in sorted({match[1] for file in found if (match := RUN_ID.fullmatch(file.path))} - {self.id}):
            record, claim = self._load(run_id), lease(self._files, f"{self._scratch(run_id)}/lease")
            # A job that is marked as writing, and does not have the turn, is dead even if its lease has yet to expire.
            if taken := claim.acquire():
                claim.release()
            if taken or (record and "writing" in record):
                dead[run_id] = record
        for record in filter(None, dead.values()):
            self._remove_uncommitted(record)
        self.tables.check()
        for run_id, record in dead.items():
            if record:
                self._settle(record)
            self._files.remove(self._scratch(run_id))

    def _remove_uncommitted(self, record: Record) -> None:
        if writing := record.get("writing"):
            self.tables.remove_uncommitted(*writing)

    def _undo(self, record: Record) -> None:
        """Find out whether a job published. If it did not, put back the tables of the run that is published."""
        self._remove_uncommitted(record)
        if "writing" in record and record.get("lists_run_id"):
            before = record.get("before") or {"pois": record["pois_before"]}  # the latter in format 1
            lists_version = self.tables.version("recommendations")
            replaced = lists_version != before.get("recommendations")
            if replaced and self.tables.current_run_id() in (record["lists_run_id"], None):
                record |= {"status": PUBLISHED, "lists_version": lists_version}
            else:
                for name, version in before.items():
                    if self.tables.version(name) != version:
                        self._put_back(name, version)
                record |= dict.fromkeys(("lists_run_id", "lists_version", "pois_version", "other_versions"))
        record.pop("writing", None)

    def _put_back(self, name: str, version: int | None) -> None:
        self.write(name, [] if version is None else self.tables.read(name, version), "overwrite", stamp=False)

    def _settle(self, record: Record) -> None:
        if record["run_id"] not in {row["run_id"] for row in self.tables.rows("runs", "run_id")}:
            self._undo(record)
            self._mark("runs")
            self.tables.write("runs", [record], record["run_id"], "append")

    def _save(self) -> None:
        self._files.write(f"{self._scratch(self.id)}/record.json", json.dumps(self.record, default=str).encode())

    def _load(self, run_id: str) -> Record | None:
        try:
            record = json.loads(self._files.read(f"{self._scratch(run_id)}/record.json", RECORD_BYTES))
        except FileNotFoundError:
            return None
        parsers = {
            "started": datetime.fromisoformat,
            "latest_checkin": datetime.fromisoformat,
            "as_of": date.fromisoformat,
        }
        return record | {name: parse(record[name]) for name, parse in parsers.items() if record.get(name)}

    def _mark(self, name: str) -> None:
        """Note which table is about to be written, and its state now."""
        before = [file.path.rpartition("/")[2] for file in self.tables.data_files(name)]
        self.record["writing"] = [name, before, self.tables.version(name)]
        self._save()

    def write(self, name: str, rows: DataFrame | Sequence[dict[str, Any]], mode: str, stamp: bool = True) -> int:
        """One commit, during this job's turn."""
        self._mark(name)
        return self.tables.write(name, rows, self.id if stamp else None, mode)

    def publish(self, tables: Mapping[str, DataFrame], run_id: str) -> None:
        """Overwrite the run's other tables, empty those that it did not make, and then overwrite `recommendations`.

        That last commit publishes. `tables` has `recommendations`, `pois` and any others of `columns.PUBLISHED`.
        """
        if not {"recommendations", "pois"} <= set(tables) <= set(columns.PUBLISHED):
            raise ValueError(f"a run cannot publish the tables {', '.join(tables)}")
        names = [name for name in columns.PUBLISHED if name in tables or self.tables.current_run_id(name)]
        self.record |= {"lists_run_id": run_id, "before": {name: self.tables.version(name) for name in names}}
        others = {}
        for name in names:
            self._mark(name)
            version = self.tables.write(name, tables.get(name, []), run_id, "overwrite")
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
        self.write("runs", [self.record], "append")
        self._recorded = True


class Busy(HeldBack):
    """Another run kept the turn for too long."""
