"""The first grouping of raw check-ins, by POI and by user. Nothing outside this package sees a packed value.

Parsing and grouping single check-ins would be over half of the JVM's work. So each partition's share of a chunk
crosses the shuffle as one compressed Arrow batch, and the grouped UDF behind it makes ordinary rows.
"""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sidetrip.arrays import Array, column

BATCHES = pa.schema({"partition": pa.int32(), "table": pa.string(), "payload": pa.binary()})
BATCH_BYTES = 2 << 20
WRITING = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
READING = pa.ipc.IpcReadOptions(use_threads=False)


def _payloads(rows: pa.Table) -> Iterator[bytes]:
    size = max(1, len(rows) * BATCH_BYTES // max(rows.nbytes, 1))
    for start in range(0, len(rows), size):
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, rows.schema, options=WRITING) as writer:
            writer.write_table(rows.slice(start, size))
        yield sink.getvalue().to_pybytes()


def pack(table: str, rows: pa.Table, keys: Array, partitions: int) -> pa.Table:
    """Batches of the rows, each for the partition of its keys."""
    partition = (keys % partitions).astype(np.min_scalar_type(partitions))  # NumPy radix-sorts small integers
    order, sizes = np.argsort(partition, kind="stable"), np.bincount(partition)
    batches = [
        (number, table, payload)
        for number, picks in enumerate(np.split(order, np.cumsum(sizes)[:-1]))
        if len(picks)
        for payload in _payloads(rows.take(picks))
    ]
    return pa.table(list(map(list, zip(*batches, strict=True))), schema=BATCHES) if batches else BATCHES.empty_table()


def pack_by(key: str, table: str, rows: pa.Table, partitions: int) -> pa.Table:
    return pack(table, rows, column(rows, key), partitions)


def unpack(batches: pa.Table, table: str, schema: pa.Schema) -> pa.Table:
    """The rows of one table, in no fixed order."""
    payloads = batches["payload"].filter(pc.equal(batches["table"], table))
    tables = [pa.ipc.open_stream(payload.as_buffer(), options=READING).read_all() for payload in payloads]
    return pa.concat_tables(tables or [schema.empty_table()]).combine_chunks()
