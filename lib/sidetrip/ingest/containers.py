"""The bytes of one file to chunks of rows: text, gzip or Parquet, told apart by content."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TextIO
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from sidetrip.config.input import Input
from sidetrip.errors import InputError
from sidetrip.ingest.layouts import Role
from sidetrip.ingest.text import Chunk, read_text

GZIP, PARQUET, ZIP = b"\x1f\x8b", b"PAR1", b"PK\x03\x04"
CHUNK_ROWS = 400_000
NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def encoding_of(settings: Input) -> str:
    return settings.encoding or ("iso8859-1" if settings.format == "foursquare" else "utf-8")


def wrong_encoding(settings: Input) -> str:
    return f"holds bytes that are not {encoding_of(settings)}: set input.encoding, as to latin-1, cp1252 or utf-16"


@contextmanager
def reading_file(path: str, settings: Input) -> Iterator[None]:
    """Whatever is wrong with a file becomes a refusal that names it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except UnicodeError:
        raise InputError(f"{path}: {wrong_encoding(settings)}") from None
    except (EOFError, gzip.BadGzipFile, zlib.error):
        raise InputError(f"{path}: the gzip file is cut off or damaged") from None
    except PermissionError:
        raise InputError(f"{path}: no permission to read it") from None


def as_text(data: bytes, settings: Input) -> TextIO:
    if data.startswith(ZIP):
        raise InputError("is a zip archive or a spreadsheet: unpack it, or save it as CSV")
    stream: Any = io.BytesIO(data)
    stream = gzip.GzipFile(fileobj=stream) if data.startswith(GZIP) else stream
    return io.TextIOWrapper(stream, encoding_of(settings))


def is_parquet(path: str, data: bytes) -> bool:
    return data.startswith(PARQUET) or path.endswith(".parquet")


def read_file(path: str, data: bytes, role: Role, settings: Input) -> Iterator[Chunk]:
    if not is_parquet(path, data):
        yield from read_text(as_text(data, settings), role, settings)
        return
    with _parquet(data) as file:
        for batch in file.iter_batches(CHUNK_ROWS, use_threads=False):
            yield Chunk(with_partitions(pa.table(batch).cast(_schema(file)), path))


def parquet_schema(tail: bytes) -> pa.Schema:
    """From the last bytes of a file."""
    with _parquet(tail) as file:
        return _schema(file)


@contextmanager
def _parquet(data: bytes) -> Iterator[pq.ParquetFile]:
    try:
        yield pq.ParquetFile(pa.BufferReader(data), coerce_int96_timestamp_unit="us")
    except (pa.ArrowInvalid, OSError):
        raise InputError("the Parquet file is cut off or damaged") from None


def _schema(file: pq.ParquetFile) -> pa.Schema:
    """Spark writes instants as INT96, which Arrow takes for times without a zone."""
    instants = {column.path for column in file.schema if column.physical_type == "INT96"}
    return pa.schema(f.with_type(pa.timestamp("us", "UTC")) if f.name in instants else f for f in file.schema_arrow)


def with_partitions(rows: pa.Table, path: str) -> pa.Table:
    """Folders named `column=value` hold columns that their files leave out."""
    for folder in path.split("/")[:-1]:
        name, equals, value = folder.partition("=")
        if equals and name not in rows.column_names:
            scalar = pa.scalar(None if value == NULL_PARTITION else unquote(value), pa.string())
            rows = rows.append_column(name, pa.repeat(scalar, len(rows)))
    return rows
