"""The tables of earlier runs, for rollbacks.

They are old Delta versions. An erasure must vacuum those, and first copies them to `_earlier` without the erased users.
"""

import json
from collections import defaultdict
from datetime import datetime
from itertools import pairwise
from typing import Any

from pyspark.sql import DataFrame

from sidetrip.store.lineage import publications
from sidetrip.store.tables import Tables

EARLIER = "_earlier"
COMPLETE = "_complete"
VERSION_COLUMNS = {"pois": "pois_version", "recommendations": "lists_version"}


def versions_of(run: dict[str, Any]) -> dict[str, int]:
    """The Delta version of each table that a row of `runs` published."""
    others = json.loads(run.get("other_versions") or "{}")
    return others | {name: run[column] for name, column in VERSION_COLUMNS.items()}


def retained_versions(tables: Tables, limit: datetime) -> set[tuple[str, int]]:
    """The tables and versions of the published run, and of those that were replaced after `limit`."""
    runs = publications(tables.rows("runs"))
    replaced = [run for run, successor in pairwise(runs) if successor["started"] > limit]
    return {item for run in replaced + runs[-1:] for item in versions_of(run).items()}


class Earlier:
    def __init__(self, tables: Tables) -> None:
        self._tables, self._root = tables, tables.path(EARLIER)

    def _folders(self) -> dict[str, list[str]]:
        """The names of the files in each copy. A copy is named TABLE-VERSION-NUMBER."""
        folders = defaultdict(list)
        for file in self._tables.files.under(self._root, literal=True) or ():
            folder, _, name = file.path.rpartition(f"/{EARLIER}/")[2].partition("/")
            folders[folder].append(name)
        return folders

    def _copy_of(self, name: str, version: int) -> str | None:
        complete = (folder for folder, files in self._folders().items() if COMPLETE in files)
        return max((folder for folder in complete if folder.startswith(f"{name}-{version}-")), default=None)

    def has(self, name: str, version: int) -> bool:
        return self._copy_of(name, version) is not None or self._tables.is_whole(name, version)

    def read(self, name: str, version: int) -> DataFrame:
        engine, copy = self._tables.engine, self._copy_of(name, version)
        if copy is None:
            return self._tables.read(name, version)
        files = [f"{self._root}/{copy}/{file}" for file in self._folders()[copy] if file.endswith(".parquet")]
        return engine.spark.read.parquet(*map(engine.literal, files)) if files else self._tables.frame(name, [])

    def save(self, name: str, version: int, rows: DataFrame) -> None:
        """From now on `read` gives these rows. `keep_only` removes the copy that they replace."""
        latest = self._copy_of(name, version)
        number = int(latest.rpartition("-")[2]) + 1 if latest else 0
        folder = f"{self._root}/{name}-{version}-{number:06}"
        self._tables.files.remove(folder)
        rows.write.parquet(self._tables.engine.address(folder))
        self._tables.files.write(f"{folder}/{COMPLETE}", b"")

    def keep_only(self, limit: datetime) -> None:
        """Remove the copies that are unfinished, superseded, or of runs that were replaced before `limit`."""
        if not (folders := set(self._folders())):
            return
        wanted = {self._copy_of(name, version) for name, version in retained_versions(self._tables, limit)}
        for folder in folders - wanted:
            self._tables.files.remove(f"{self._root}/{folder}/{COMPLETE}")
            self._tables.files.remove(f"{self._root}/{folder}")
        self._tables.files.prune(self._root)
