"""Sort a table of any size in bounded memory, by cutting it into ranges of its first key column on disk."""

import tempfile
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import pairwise

import pyarrow as pa
import pyarrow.dataset as ds

from sidetrip.store.scanning import batches

PARTITION_ROWS = 100_000
SAMPLES_PER_PARTITION = 20


def _chunks(rows: ds.Dataset, columns: list[str] | None = None) -> Iterator[pa.Table]:
    """The rows as they are stored, about a partition's worth at a time."""
    held, count = [], 0
    for batch in batches(rows, columns):
        held.append(batch)
        count += len(batch)
        if count >= PARTITION_ROWS:
            yield pa.Table.from_batches(held)
            held, count = [], 0
    if count:
        yield pa.Table.from_batches(held)


def _boundaries(rows: ds.Dataset, column: str) -> list[str]:
    """The values at which the second and later partitions start."""
    step = PARTITION_ROWS // SAMPLES_PER_PARTITION
    chunks = (chunk[column] for chunk in _chunks(rows, [column]))
    sample = sorted(values[index].as_py() for values in chunks for index in range(0, len(values), step))
    return sample[SAMPLES_PER_PARTITION::SAMPLES_PER_PARTITION]


def sorted_partitions(rows: ds.Dataset, key: Sequence[str]) -> Iterator[pa.Table]:
    """All rows in the order of `key`. Rows that share its first column are in one partition, and none is empty."""
    boundaries = _boundaries(rows, key[0])
    batches_of: list[list[int]] = [[] for _ in range(len(boundaries) + 1)]
    # The file has no name, so even a killed export leaves no personal data behind.
    with tempfile.TemporaryFile() as spill:
        with pa.ipc.new_file(spill, rows.schema, options=pa.ipc.IpcWriteOptions(compression="lz4")) as writer:
            for chunk in _chunks(rows):
                chunk = chunk.sort_by(key[0])
                cuts = [bisect_left(chunk[key[0]], value, key=lambda cell: cell.as_py()) for value in boundaries]
                for partition, (start, end) in enumerate(pairwise([0, *cuts, len(chunk)])):
                    for batch in chunk[start:end].to_batches() if end > start else ():
                        batches_of[partition].append(writer.stats.num_record_batches)
                        writer.write_batch(batch)
        spilled = pa.ipc.open_file(spill)
        for numbers in filter(None, batches_of):
            rows_in_range = pa.Table.from_batches(map(spilled.get_batch, numbers)).combine_chunks()
            yield rows_in_range.sort_by([(name, "ascending") for name in key])
