"""The bytes of one file to chunks of rows: text, gzip or Parquet, told apart by content."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO, TextIO

import pyarrow as pa
import pyarrow.parquet as pq

from sidetrip.errors import InputError
from sidetrip.ingest.headers import Matcher
from sidetrip.ingest.text import Chunk, read_text

GZIP, PARQUET, ZIP = b"\x1f\x8b", b"PAR1", b"PK\x03\x04"
START_BYTES = 1 << 16
CHUNK_ROWS = 400_000


def encoding_of(matcher: Matcher) -> str:
    latin = matcher.settings.format == "foursquare" and matcher.role.name == "checkins"
    return matcher.settings.encoding or ("iso8859-1" if latin else "utf-8")


@contextmanager
def reading_file(path: str, matcher: Matcher) -> Iterator[None]:
    """Whatever is wrong with a file becomes a refusal that names it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except UnicodeError:
        advice = "set input.encoding, as to latin-1, cp1252 or utf-16"
        raise InputError(f"{path}: holds bytes that are not {encoding_of(matcher)}: {advice}") from None
    except (EOFError, gzip.BadGzipFile, zlib.error):
        raise InputError(f"{path}: the gzip file is cut off or damaged") from None
    except PermissionError:
        raise InputError(f"{path}: no permission to read it") from None
    except FileNotFoundError:
        raise InputError(f"{path}: was removed during the job, or lies where the executors cannot reach it") from None


def start_of(file: BinaryIO) -> bytes:
    """The first bytes, which tell what a file is."""
    start = file.read(START_BYTES)
    file.seek(0)
    return start


def as_text(file: BinaryIO, matcher: Matcher) -> TextIO:
    start = start_of(file)
    if start.startswith(ZIP):
        raise InputError("is a zip archive or a spreadsheet: unpack it, or save it as CSV")
    stream: Any = gzip.GzipFile(fileobj=file) if start.startswith(GZIP) else file
    return io.TextIOWrapper(stream, encoding_of(matcher))


def is_parquet(path: str, start: bytes) -> bool:
    return start.startswith(PARQUET) or path.endswith(".parquet")


def splits_by_lines(start: bytes, matcher: Matcher) -> bool:
    """Whether each line feed among the bytes of a text file ends a line."""
    plain = not start.startswith((GZIP, ZIP)) and b"\n" in start
    return plain and b"\n".decode(encoding_of(matcher), "ignore") == "\n"


def read_file(path: str, file: BinaryIO, matcher: Matcher) -> Iterator[Chunk]:
    if is_parquet(path, start_of(file)):
        return read_parquet(file, matcher)
    return read_text(as_text(file, matcher), matcher)


def read_parquet(file: BinaryIO, matcher: Matcher, part: int = 0, parts: int = 1) -> Iterator[Chunk]:
    """One of so many shares of the row groups."""
    with _parquet(file) as parquet:
        schema, groups = _needed_schema(parquet, matcher), range(parquet.num_row_groups)[part::parts]
        for batch in parquet.iter_batches(CHUNK_ROWS, groups, schema.names, use_threads=False) if groups else ():
            yield Chunk(pa.table(batch).cast(schema))


def parquet_schema(tail: bytes, matcher: Matcher) -> pa.Schema:
    """The columns to load, from the last bytes of a file."""
    with _parquet(io.BytesIO(tail)) as parquet:
        return _needed_schema(parquet, matcher)


@contextmanager
def _parquet(file: BinaryIO) -> Iterator[pq.ParquetFile]:
    try:
        yield pq.ParquetFile(file, coerce_int96_timestamp_unit="us", pre_buffer=False)
    except (pa.ArrowInvalid, OSError):
        raise InputError("the Parquet file is cut off or damaged") from None


def _needed_schema(file: pq.ParquetFile, matcher: Matcher) -> pa.Schema:
    """Spark writes instants as INT96, which Arrow takes for times without a zone."""
    instants = {column.path for column in file.schema if column.physical_type == "INT96"}
    fields = map(file.schema_arrow.field, matcher.needed(file.schema_arrow.names))
    return pa.schema(f.with_type(pa.timestamp("us", "UTC")) if f.name in instants else f for f in fields)
