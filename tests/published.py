"""Output folders written without an engine, in the order in which a run writes them."""

import random
import subprocess
import sys

import pyarrow as pa
from deltalake import write_deltalake

from sidetrip import columns

ADDED = ("kind", "reason_code", "because_poi_id", "variant")
RELEASED = pa.schema([field for field in columns.TABLES["recommendations"] if field.name not in ADDED])
AWKWARD = ['say "hi", \\ then\nleave', "東京 🍜", "'); DROP TABLE recommendations --", "a\u2028b", "\x1b[2J", "", None]


def lists(users=3, k=3, **same):
    return [
        {"user_id": f"u{user}", "poi_id": f"p{user + rank}", "rank": rank, "score": 1 / (user + rank + 2)} | same
        for user in range(users)
        for rank in range(1, k + 1)
    ]


def store(folder, name, rows, run_id, schema=None, mode="overwrite"):
    """The rows are shuffled, so that no list is in one piece."""
    stamp = {"run_id": run_id, "format_version": columns.FORMAT_VERSION}
    rows = [row | stamp for row in random.Random(0).sample(rows, len(rows))]
    table = pa.Table.from_pylist(rows, pa.schema([*(schema or columns.TABLES[name]), *columns.STAMP]))
    write_deltalake(folder / name, table, mode=mode, schema_mode="overwrite" if mode == "overwrite" else None)


def publish(folder, run_id, recommendations=None, **others):
    for name, rows in others.items():
        store(folder, name, rows, run_id)
    store(folder, "recommendations", lists() if recommendations is None else recommendations, run_id)


KILLED_HALFWAY = """
import os, signal, sys
import sidetrip
from sidetrip.export import command, sorting

def first_partition_only(rows, key):
    yield next(sorting.sorted_partitions(rows, key))
    os.kill(os.getpid(), signal.SIGKILL)

sorting.PARTITION_ROWS, command.sorted_partitions = 40, first_partition_only
sidetrip.call(sys.argv[1:])
"""


def export_and_be_killed(folder, to):
    assert subprocess.run([sys.executable, "-c", KILLED_HALFWAY, "export", folder, "--to", to]).returncode == -9
