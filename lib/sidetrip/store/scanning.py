"""Scan a table a batch at a time. Arrow's own scanner reads whole row groups ahead, which takes gigabytes."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

BATCH_ROWS = 20_000
BUFFER_BYTES = 1 << 20


def _batches_of(fragment: ds.ParquetFileFragment, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    with fragment.open() as source:
        file = pq.ParquetFile(source, metadata=fragment.metadata, buffer_size=BUFFER_BYTES, pre_buffer=False)
        for group in fragment.row_groups:
            for batch in file.iter_batches(BATCH_ROWS, [group.id], schema.names):
                yield batch.cast(schema)


def batches(rows: ds.FileSystemDataset, columns: list[str] | None = None) -> Iterator[pa.RecordBatch]:
    schema = pa.schema(map(rows.schema.field, columns)) if columns else rows.schema
    for fragment in rows.get_fragments():
        yield from _batches_of(fragment, schema)


def matching(rows: ds.FileSystemDataset, where: ds.Expression) -> pa.Table:
    """A few rows. The other columns are read only from the row groups that hold a match."""
    found = []
    for fragment in rows.get_fragments(where):
        for group in fragment.split_by_row_group(where, rows.schema):
            if group.scanner(rows.schema, filter=where).count_rows():
                found += [pa.Table.from_batches([batch]).filter(where) for batch in _batches_of(group, rows.schema)]
    return pa.concat_tables([rows.schema.empty_table(), *found])
