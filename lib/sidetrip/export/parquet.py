"""One Parquet file, with a row group for each partition."""

from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

MARK = b"sidetrip.export"


def write(file: BinaryIO, table: str, schema: pa.Schema, partitions: Iterable[pa.Table]) -> None:
    with pq.ParquetWriter(file, schema) as writer:
        writer.add_key_value_metadata({MARK: table})
        for rows in partitions:
            writer.write_table(rows)


def is_export(path: Path) -> bool:
    try:
        return MARK in (pq.read_metadata(path).metadata or {})
    except pa.ArrowInvalid:
        return False
