"""The `exclusions` table: the keys of the users who opted out or were erased, and of the POIs last listed as closed."""

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from sidetrip import columns
from sidetrip.engine.frames import frame
from sidetrip.ingest.inputs import Exclusions
from sidetrip.store.tables import Tables


def stored_exclusions(tables: Tables) -> Exclusions:
    rows = tables.rows("exclusions", "kind", "key")
    users, pois = (sorted(row["key"] for row in rows if row["kind"] == kind) for kind in ("user", "poi"))
    return Exclusions(np.array(users, np.int64), np.array(pois, np.int64))


def exclusion_rows(tables: Tables, excluded: Exclusions) -> DataFrame:
    kinds = np.repeat(["user", "poi"], [len(excluded.users), len(excluded.pois)])
    rows = pa.table({"kind": kinds, "key": np.concatenate([excluded.users, excluded.pois])}, columns.EXCLUSIONS)
    return frame(tables.engine.spark, rows)
