"""The records that jobs keep in `_scratch`, and what is done with that of a job that died.

A job rewrites its record before every commit. Whoever next takes the turn sees from the record and the tables how far
the job came, puts back what it left half done, and writes its row of `runs`.
"""

import json
import re
from collections.abc import Callable
from datetime import date, datetime
from typing import Any

from sidetrip.store.exclusions import stored_exclusions
from sidetrip.store.lease import lease
from sidetrip.store.mentions import redacted
from sidetrip.store.tables import Tables

Record = dict[str, Any]

SCRATCH = "_scratch"
RUN_ID = re.compile(r"\d{8}T\d{6}Z-[0-9a-f]{8}")
RECORD_BYTES = 1 << 26
PUBLISHED = "published"
PARSERS = {"started": datetime.fromisoformat, "latest_checkin": datetime.fromisoformat, "as_of": date.fromisoformat}


def scratch_of(tables: Tables, run_id: str) -> str:
    return tables.path(f"{SCRATCH}/{run_id}")


def jobs_in(tables: Tables) -> list[str]:
    """The ids of the jobs that have a scratch folder. After a recovery, they are all alive."""
    return sorted(filter(RUN_ID.fullmatch, tables.files.names_in(tables.path(SCRATCH))))


def save_record(tables: Tables, record: Record) -> None:
    tables.files.write(f"{scratch_of(tables, record['run_id'])}/record.json", json.dumps(record, default=str).encode())


def _load_record(tables: Tables, run_id: str) -> Record | None:
    try:
        record = json.loads(tables.files.read(f"{scratch_of(tables, run_id)}/record.json", RECORD_BYTES))
    except FileNotFoundError:
        return None
    return record | {name: parse(record[name]) for name, parse in PARSERS.items() if record.get(name)}


class Recovery:
    """Used during a turn. `mark` is called with a table's name before each commit to it."""

    def __init__(self, tables: Tables, mark: Callable[[str], None] = lambda _: None) -> None:
        self._tables, self._mark = tables, mark

    def recover(self, own_id: str | None = None) -> None:
        tables, dead = self._tables, {}
        for run_id in (run_id for run_id in jobs_in(tables) if run_id != own_id):
            record, claim = _load_record(tables, run_id), lease(tables.files, f"{scratch_of(tables, run_id)}/lease")
            # A job that is marked as writing, and does not have the turn, is dead even if its lease has yet to expire.
            if taken := claim.acquire():
                claim.release()
            if taken or (record and "writing" in record):
                dead[run_id] = record
        for record in filter(None, dead.values()):
            self._remove_uncommitted(record)
        tables.check()
        for run_id, record in dead.items():
            if record:
                self.settle(record)
            tables.files.remove(scratch_of(tables, run_id))

    def _remove_uncommitted(self, record: Record) -> None:
        if not (writing := record.get("writing")):
            return
        name, files, version = writing
        if self._tables.version(name) == version:
            fenced = self._tables.abandon_write(name, record["run_id"], version, files)
            if record.get("before", {}).get(name) == version != fenced:  # its rows are as they were
                record["before"][name] = fenced

    def undo(self, record: Record) -> None:
        """Find out whether a job published. If it did not, put back the tables of the run that is published."""
        tables = self._tables
        self._remove_uncommitted(record)
        if "writing" in record and record.get("lists_run_id"):
            before = record.get("before") or {"pois": record["pois_before"]}  # the latter in format 1
            lists_version = tables.version("recommendations")
            replaced = lists_version != before.get("recommendations")
            if replaced and tables.current_run_id() in (record["lists_run_id"], None):
                record["status"] = PUBLISHED
                record["lists_version"] = record.get("lists_version") or lists_version
            else:
                for name, version in before.items():
                    if tables.version(name) != version:
                        self._mark(name)
                        tables.restore(name, version)
                record |= dict.fromkeys(("lists_run_id", "lists_version", "pois_version", "other_versions"))
        record.pop("writing", None)

    def settle(self, record: Record) -> None:
        tables = self._tables
        if record["run_id"] not in {row["run_id"] for row in tables.rows("runs", "run_id")}:
            self.undo(record)
            self._mark("runs")
            tables.write("runs", [redacted(record, stored_exclusions(tables).users)], record["run_id"], "append")
