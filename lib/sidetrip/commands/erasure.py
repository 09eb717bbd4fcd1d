"""Remove users from every file of an output folder.

A request is a file of keys in `_erasing`. It stays until the work is done, and every step can be repeated, so any job
can finish an erasure that was killed.
"""

import uuid
from dataclasses import replace

import numpy as np

from sidetrip import columns
from sidetrip.arrays import Array
from sidetrip.engine.files import File
from sidetrip.report.page import MARK as REPORT_MARK
from sidetrip.store.earlier import EARLIER, Earlier, retained_versions
from sidetrip.store.journal import Journal
from sidetrip.store.mentions import redacted
from sidetrip.store.recovery import SCRATCH
from sidetrip.store.retention import days_ago, retention_days
from sidetrip.store.scrubbing import WITH_USERS, without_users
from sidetrip.store.tables import Tables

REQUESTS = "_erasing"
WITHOUT_IDS = ("tuning", "tuned.toml")
MOST_NAMED = 10


def request_erasure(tables: Tables, users: Array) -> None:
    tables.files.write(tables.path(f"{REQUESTS}/{uuid.uuid4().hex}.keys"), users.astype("<i8").tobytes())


def erasure_requests(tables: Tables) -> list[File]:
    found = tables.files.under(tables.path(REQUESTS), literal=True) or []
    return [file for file in found if file.path.endswith(".keys")]


def finish_erasures(journal: Journal) -> None:
    """During the job's turn."""
    tables, files = journal.tables, journal.tables.files
    if not (requests := erasure_requests(tables)):
        return
    with journal.work.progress.stage("erase"):
        users = np.concatenate([np.frombuffer(files.read(file.path, file.size), "<i8") for file in requests])
        journal.exclude(replace(journal.excluded, users=np.union1d(journal.excluded.users, users)))
        _copy_earlier_runs(journal)
        for name in WITH_USERS:
            if tables.current_run_id(name):
                journal.write(name, tables.read(name), "overwrite", stamp=False)  # which leaves out the excluded
            if tables.data_files(name):
                journal.vacuum(name, 0)
        _redact_runs(journal, users)
        _remove_reports(journal)
    for file in requests:
        files.remove(file.path)
    files.prune(tables.path(REQUESTS))
    if journal.record["kind"] != "erase":
        journal.work.progress.note("Finished an erasure that another job had begun.")


def _copy_earlier_runs(journal: Journal) -> None:
    earlier, limit = Earlier(journal.tables), days_ago(retention_days(journal))
    for name, version in sorted(retained_versions(journal.tables, limit)):
        if name in WITH_USERS and earlier.has(name, version):
            earlier.save(name, version, without_users(name, earlier.read(name, version), journal.excluded.users))
    earlier.keep_only(limit)


def _redact_runs(journal: Journal, users: Array) -> None:
    runs = journal.tables.rows("runs")
    if (cleaned := [redacted(run, users) for run in runs]) != runs:
        journal.write("runs", cleaned, "overwrite", stamp=False)
    if journal.tables.holds_replaced_files("runs", float("inf")):
        journal.vacuum("runs", 0)


def _remove_reports(journal: Journal) -> None:
    """A report can show a user. Files that are not Sidetrip's are never touched, so they are named."""
    tables, note = journal.tables, journal.work.progress.note
    known, others = {*columns.TABLES, *WITHOUT_IDS, SCRATCH, EARLIER, REQUESTS}, []
    for name in sorted(set(tables.files.names_in(tables.folder)) - known):
        for file in tables.files.under(tables.path(name), literal=True) or ():
            if REPORT_MARK.encode() in tables.files.read(file.path, 1000):
                tables.files.remove(file.path)
                note("Removed the reports in the folder; `sidetrip report` writes a new one.")
            elif name not in others:
                others.append(name)
    if others:
        named = ", ".join(others[:MOST_NAMED]) + (" and more" if len(others) > MOST_NAMED else "")
        note(f"Not searched, since they are not Sidetrip's tables or reports: {named}.")
